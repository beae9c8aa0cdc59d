import type { JSX } from 'preact';
import { ApiError } from '../../../client/api-error.ts';
import { formatLocation } from '../../../client/wording/condition.ts';
import { describeDeletion, describeLeftover } from '../../../client/wording/deletion.ts';
import { printable } from '../../../client/wording/printable.ts';
import { goTo } from '../address.ts';
import { Controls } from '../parts/advice.tsx';
import { type Change, Problem, type Result } from '../parts/change.tsx';
import { Tick } from '../parts/fields.tsx';
import { Panel, Sql } from '../parts/panel.tsx';
import type { Subject } from '../session.ts';

export function Deletion({ client, name, link, from, request }: Subject): JSX.Element {
  const isCutOver = link.status === 'cut-over';
  const oldPrimary = formatLocation(link.locations[isCutOver ? 'source' : 'subscriber']);
  const effect = (
    <>
      <p>{isCutOver ? 'The service forgets the link. Tables and rows stay.' : describeDeletion(link.adopt)}</p>
      {link.fenced && (
        <p class="hazard warning">
          The old primary, <strong>{oldPrimary}</strong>, keeps its fence and goes on refusing writes. You are given the SQL that
          removes it.
        </p>
      )}
    </>
  );

  const remove = async (force: boolean): Promise<Result> => {
    const { leftovers } = printable(await client.delete(name, { force, from }));
    goTo('#/');
    if (leftovers.length === 0) return `Deleted ${name}.`;
    const details = leftovers.map((leftover) => (
      <div key={`${leftover.side} ${leftover.sql}`}>
        <h3>On {formatLocation(link.locations[leftover.side])}</h3>
        <p>{describeLeftover(leftover)}</p>
        <Sql text={leftover.sql} />
      </div>
    ));
    return { tone: 'warning', text: `Deleted ${name}. Copy what follows now: it is not shown again.`, details };
  };
  const ask = (problem?: ApiError): Change => ({
    run: (answers) =>
      remove(answers.has('force')).catch((error: unknown) => {
        // A server is down, and that is what the box is for.
        if (error instanceof ApiError && error.status === 502) return ask(error);
        throw error;
      }),
    question: {
      title: `Delete ${name}?`,
      verb: 'Delete',
      risky: true,
      details: (
        <>
          <Controls.Provider value={() => null}>{problem && <Problem error={problem} />}</Controls.Provider>
          {effect}
          {!isCutOver && <Tick name="force" label="Forget the link even if a side is down, and list what is left there" />}
        </>
      ),
    },
  });
  return (
    <Panel title="Deletion">
      {effect}
      <button type="button" onClick={() => request(ask())}>
        Delete the link
      </button>
    </Panel>
  );
}
