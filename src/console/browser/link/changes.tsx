// What can be asked of a link. A button and a remedy that names the same command both come here.
import { formatLocation } from '../../../client/wording/condition.ts';
import { printableLine } from '../../../client/wording/printable.ts';
import type { FindingCode } from '../../../core/model/finding.ts';
import type { Report, Status } from '../../../core/model/status.ts';
import { STATUS_TONE } from '../parts/badge.tsx';
import type { Change, Outcome } from '../parts/change.tsx';
import type { Subject } from '../session.ts';
import { CollidingRows } from './colliding-rows.tsx';
import { Differences } from './differences.tsx';

const GAPS: FindingCode[] = ['slot-lost', 'publication-lost', 'subscription-lost', 'released'];

/** No repair lasts while the stream has a gap. */
export function needsResync({ findings }: Pick<Report, 'findings'>): boolean {
  return findings.some(({ code }) => GAPS.includes(code));
}

function statusAfter(done: string, name: string, status: Status): Outcome {
  return { tone: STATUS_TONE[status], text: `${done} ${name} is ${status}.` };
}

export function pause({ client, name }: Subject): Change {
  return {
    run: async () => statusAfter('Paused.', name, (await client.pause(name)).status),
    question: {
      title: `Pause ${name}?`,
      verb: 'Pause',
      details: <p>Rows stop reaching the subscriber and nothing is healed. The source keeps WAL until you resume.</p>,
    },
  };
}

export function resume({ client, name }: Subject): Change {
  return { run: async () => statusAfter('Resumed.', name, (await client.resume(name)).status) };
}

export function verify({ client, name }: Subject, tables?: string[], incremental?: true): Change {
  const started = `Started ${incremental ? 'an incremental' : 'a'} verify job.`;
  return { run: () => client.verify(name, tables, { incremental }).then(() => started) };
}

export function repair(subject: Subject, tables?: string[]): Change {
  const { client, name, from } = subject;
  return overwrite(subject, 'Repair', tables, () => client.repair(name, tables, { from }));
}

export function resync(subject: Subject): Change {
  const { client, name, from } = subject;
  return overwrite(subject, 'Resync', undefined, () => client.resync(name, { from }));
}

function overwrite(
  subject: Subject,
  verb: 'Repair' | 'Resync',
  tables: string[] | undefined,
  start: () => Promise<unknown>,
): Change {
  const { client, name, link } = subject;
  const ask = async (): Promise<Change> => {
    const known = (await client.jobSummary(name)).differences.filter(({ table }) => tables?.includes(table) ?? true);
    const isReleased = link.findings.some(({ code }) => code === 'released');
    const details = (
      <>
        <p>
          {tables ? printableLine(tables.join(', ')) : 'Every table'} is made equal to the source's. Rows that the source lacks
          are deleted from <strong>{formatLocation(link.locations.subscriber)}</strong>.
        </p>
        {known.length > 0 && <p>The last jobs found these differences:</p>}
        {known.length === 0 && !isReleased && <p>No difference is known. To see any first, cancel and verify.</p>}
        <Differences {...subject} tables={known} />
      </>
    );
    return {
      run: () => start().then(() => `Started a ${verb.toLowerCase()} job.`),
      question: { title: `${verb} ${name}?`, verb, risky: true, details },
    };
  };
  return { run: ask };
}

export function skip({ client, name }: Subject, lsn: string): Change {
  const ask = async (): Promise<Change> => {
    const { conflicts } = await client.conflicts(name);
    const details = (
      <>
        <p>
          The subscriber keeps its row. All of the source's transaction is left out, its other changes too, so its tables differ
          until they are repaired.
        </p>
        <CollidingRows conflicts={conflicts.filter((conflict) => conflict.lsn === lsn)} />
      </>
    );
    return {
      run: () => client.skip(name, lsn).then(() => `Skipped the transaction at ${lsn}.`),
      question: { title: `Skip the transaction at ${lsn}?`, verb: 'Skip', risky: true, details },
    };
  };
  return { run: ask };
}

export function refreshConnection({ client, name }: Subject): Change {
  const run = async (): Promise<string> =>
    (await client.refreshConnection(name)).changed
      ? 'The subscription has the new login.'
      : 'The subscription already has this login.';
  return { run };
}

export function release({ client, name, link, from }: Subject): Change {
  const details = (
    <>
      <p>
        The slot and the subscription are dropped, so the source keeps no WAL for this link. Rows stop reaching the subscriber
        until a resync, and the changes that are queued now are never streamed.
      </p>
      {link.adopt && <p>The link was adopted, so the service did not make them. A resync makes them with its own options.</p>}
    </>
  );
  return {
    run: async () => statusAfter('Released.', name, (await client.release(name, { adopted: link.adopt, from })).status),
    question: { title: `Release ${name}?`, verb: 'Release', risky: true, details },
  };
}

export function removeFence({ client, name, link }: Subject): Change {
  const oldPrimary = formatLocation(link.locations.source);
  const details = (
    <p>
      <strong>{oldPrimary}</strong> then takes writes again. A client that still writes there is no longer refused, and its rows
      never reach the new primary.
    </p>
  );
  return {
    run: () => client.dropFence(name).then(() => `The fence is gone from ${oldPrimary}.`),
    question: { title: `Remove the fence of ${name}?`, verb: 'Remove', risky: true, details },
  };
}
