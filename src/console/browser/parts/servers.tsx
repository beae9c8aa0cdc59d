import type { JSX } from 'preact';
import type { Answer } from '../../../client/shapes.ts';
import { formatLocation, sideWithWrites } from '../../../client/wording/condition.ts';
import type { Side } from '../../../core/model/snapshot.ts';
import { useIsStale } from './panel.tsx';

type Shown = Pick<Answer<'link'>, 'locations' | 'status' | 'cutoverStep' | 'fenced'>;

/** A link's two databases, and which of them takes the writes. */
export function Servers({ link }: { link: Shown }): JSX.Element {
  const isStale = useIsStale();
  const writes = sideWithWrites(link);
  const roleOf = (side: Side): string => {
    if (side === writes) return `Writes ${isStale ? 'went' : 'go'} to the ${side}`;
    if (!writes) return side === 'source' ? 'Writes stand still on the source' : 'The subscriber is about to take them';
    if (side === 'source')
      return link.fenced === true || link.status !== 'cut-over'
        ? 'The source refuses writes'
        : 'The source has no fence, and is left behind';
    return link.fenced ? 'The subscriber is a replica, and refuses writes' : 'The subscriber is a replica';
  };
  return (
    <ul class={writes === 'subscriber' ? 'servers apart' : 'servers'} aria-label="Servers">
      {(['source', 'subscriber'] as const).map((side) => (
        <li key={side} class={side === writes ? 'database primary' : 'database'}>
          <DatabaseIcon />
          <p>
            <small>{roleOf(side)}</small> <strong>{formatLocation(link.locations[side])}</strong>
          </p>
        </li>
      ))}
    </ul>
  );
}

export function DatabaseIcon(): JSX.Element {
  return (
    <svg viewBox="0 0 20 20" aria-hidden="true">
      <ellipse cx="10" cy="5" rx="7" ry="2.8" />
      <path d="M3 5v10c0 3.7 14 3.7 14 0V5M3 10c0 3.7 14 3.7 14 0" />
    </svg>
  );
}
