import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import { formatKey } from '../../../client/wording/comparison.ts';
import { printableLine } from '../../../client/wording/printable.ts';
import { counted, formatNumber } from '../../../client/wording/quantities.ts';
import type { DifferingKeys, TableResult } from '../../../core/model/job-summary.ts';
import type { DifferenceKind } from '../../../core/model/row-task.ts';
import type { Tone } from '../parts/badge.tsx';
import { Problem } from '../parts/change.tsx';
import { List } from '../parts/list.tsx';
import type { Subject } from '../session.ts';

/** A repair deletes what is extra, so that is the one to look at. */
const KIND_TONE: Record<DifferenceKind, Tone> = { missing: 'info', changed: 'warning', extra: 'critical' };

interface MarkedKey {
  text: string;
  kind: DifferenceKind | null | undefined;
}

type Reader = Pick<Subject, 'client' | 'name' | 'isOperator'>;

export function differing({ missing, extra, changed }: TableResult): number {
  return missing + extra + changed;
}

/** `tables` are as they came, because their names go back to the service. */
export function Differences({ tables, client, name, isOperator }: Reader & { tables: TableResult[] }): JSX.Element {
  return (
    <List of={tables} noun="tables that differ" wordsOf={({ table }) => table} shownAtFirst={3}>
      {(shown) =>
        shown.map((result) => (
          <div key={result.table} class="hazard warning stack tight">
            <p>
              <code>{printableLine(result.table)}</code>: {describe(result)}.
            </p>
            {isOperator && <TableKeys key={describe(result)} {...{ client, name, result }} />}
          </div>
        ))
      }
    </List>
  );
}

/** A job keeps only its first few keys. The others come from comparing the table again, a page at a time. */
function TableKeys({ client, name, result }: Omit<Reader, 'isOperator'> & { result: TableResult }): JSX.Element {
  const [listed, setListed] = useState<{ keys: MarkedKey[]; cursor: string | undefined }>();
  const [reading, setReading] = useState<{ isBusy?: boolean; error?: unknown }>({});
  const readOn = async (): Promise<void> => {
    if (reading.isBusy) return;
    setReading({ isBusy: true });
    try {
      const page = await client.differingKeys(name, result.table, listed?.cursor);
      setListed({ keys: [...(listed?.keys ?? []), ...marked(page)], cursor: page.nextCursor });
      setReading({});
    } catch (error) {
      setReading({ error });
    }
  };
  const samples = marked({ keys: result.sampleKeys, kinds: result.sampleKinds ?? [] });
  const hasMore = listed ? listed.cursor !== undefined : differing(result) - result.repaired > samples.length;
  const label = listed ? 'Read further' : `List all ${formatNumber(differing(result))} keys`;
  return (
    <>
      {listed && (
        <small>{`Compared again: ${counted(listed.keys.length, 'key')} ${hasMore ? 'so far' : 'in the whole table'}.`}</small>
      )}
      <List of={listed?.keys ?? samples} noun="keys" wordsOf={({ kind, text }) => `${kind} ${text}`} shownAtFirst={50}>
        {(shown) => (
          <ul class="keys" aria-label={`Keys that differ in ${printableLine(result.table)}`}>
            {shown.map(({ kind, text }) => (
              <li key={text}>
                {kind && <span class={`toned ${KIND_TONE[kind]}`}>{kind} </span>}
                <code>{printableLine(text)}</code>
              </li>
            ))}
          </ul>
        )}
      </List>
      {reading.error !== undefined && <Problem error={reading.error} />}
      {hasMore && (
        <button type="button" class="small" aria-disabled={reading.isBusy} onClick={readOn}>
          {reading.isBusy ? 'Comparing' : label}
        </button>
      )}
    </>
  );
}

function marked({ keys, kinds }: DifferingKeys): MarkedKey[] {
  return keys.map((key, place) => ({ text: formatKey(key), kind: kinds[place] }));
}

function describe({ missing, extra, changed }: TableResult): string {
  return Object.entries({ missing, changed, extra })
    .flatMap(([kind, count]) => (count > 0 ? `${formatNumber(count)} ${kind}` : []))
    .join(', ')
    .concat(' on the subscriber');
}
