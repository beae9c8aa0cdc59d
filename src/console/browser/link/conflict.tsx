import type { JSX } from 'preact';
import { Loaded, Panel } from '../parts/panel.tsx';
import type { Subject } from '../session.ts';
import { usePolled } from '../use-polled.ts';
import { skip } from './changes.tsx';
import { CollidingRows } from './colliding-rows.tsx';

const POLL_MS = 10_000;

/** `lsn` is the transaction that the link is stalled on. */
export function Conflict({ lsn, ...subject }: Subject & { lsn: string }): JSX.Element {
  const { client, name, epoch, request } = subject;
  const read = usePolled(() => client.conflicts(name), POLL_MS, [client, epoch, lsn]);
  const conflicts = read.raw?.conflicts.filter((conflict) => conflict.lsn === lsn) ?? [];
  const tools = (
    <button type="button" onClick={() => request(skip(subject, lsn))}>
      Skip
    </button>
  );
  return (
    <Panel title="Conflict" tools={tools}>
      <p>Approving remove-conflicting-rows loses the subscriber's row. Skip loses the source's, with its whole transaction.</p>
      <Loaded from={read}>{() => <CollidingRows conflicts={conflicts} shownAtFirst={2} />}</Loaded>
    </Panel>
  );
}
