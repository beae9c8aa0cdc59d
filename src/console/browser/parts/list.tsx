import type { ComponentChildren, JSX } from 'preact';
import { useState } from 'preact/hooks';
import { formatNumber } from '../../../client/wording/quantities.ts';

const GROWTH = 10;

interface ListProps<Item> {
  of: Item[];
  /** What the items are, in the plural. */
  noun: string;
  /** What a search looks in. */
  wordsOf(item: Item): string;
  shownAtFirst?: number;
  /** Controls for all that the search has found, shown or not. */
  tools?(found: Item[]): ComponentChildren;
  children(shown: Item[]): ComponentChildren;
}

/** Shows the first few of what may be thousands, with a search and a way to see the rest. */
export function List<Item>({ of, noun, wordsOf, shownAtFirst = 5, tools, children }: ListProps<Item>): JSX.Element {
  const [search, setSearch] = useState('');
  const [limit, setLimit] = useState(shownAtFirst);
  const wanted = search.trim().toLowerCase();
  const found = wanted ? of.filter((item) => wordsOf(item).toLowerCase().includes(wanted)) : of;
  const isSearchable = of.length > shownAtFirst || search !== '';
  const next = Math.min(found.length, limit * GROWTH);
  return (
    <>
      {(isSearchable || tools) && (
        <div class="buttons">
          {isSearchable && (
            <input
              type="search"
              aria-label={`Search the ${noun}`}
              placeholder={`Search ${formatNumber(of.length)} ${noun}`}
              value={search}
              onInput={(event) => setSearch(event.currentTarget.value)}
            />
          )}
          {tools?.(found)}
        </div>
      )}
      {found.length > 0 && children(found.slice(0, limit))}
      {wanted && found.length === 0 && <p class="muted">Nothing matches.</p>}
      {found.length > shownAtFirst && (
        <div class="buttons">
          <small>{`${formatNumber(Math.min(limit, found.length))} of ${formatNumber(found.length)}`}</small>
          {next > limit && (
            <button type="button" class="small" onClick={() => setLimit(next)}>
              {`Show ${next === found.length ? 'all' : formatNumber(next)}`}
            </button>
          )}
          {limit > shownAtFirst && (
            <button type="button" class="small" onClick={() => setLimit(shownAtFirst)}>
              Show fewer
            </button>
          )}
        </div>
      )}
    </>
  );
}

/** The first of each kind, and then the others. A thousand of one kind must not hide the only one of another. */
export function eachKindFirst<Item>(items: Item[], kindOf: (item: Item) => string): Item[] {
  const firsts = new Set(new Map(items.toReversed().map((item) => [kindOf(item), item])).values());
  return [...items.filter((item) => firsts.has(item)), ...items.filter((item) => !firsts.has(item))];
}

/** How many there are of each kind, where that is not plain to see. */
export function Tally({ kinds }: { kinds: string[] }): JSX.Element | null {
  const counts = new Map<string, number>();
  for (const kind of kinds) counts.set(kind, (counts.get(kind) ?? 0) + 1);
  if (kinds.length <= 3) return null;
  return <small>{[...counts].map(([kind, count]) => `${formatNumber(count)} ${kind}`).join(' · ')}</small>;
}
