import type { ComponentChildren } from 'preact';
import { counted } from '../../../client/wording/quantities.ts';
import type { Action } from '../../../core/model/action.ts';
import { Actions } from '../parts/action.tsx';
import type { Change, Result } from '../parts/change.tsx';
import type { Subject } from '../session.ts';
import { CollidingRows } from './colliding-rows.tsx';
import { Differences } from './differences.tsx';

const ROW_CHANGED = 'A row that this would delete has changed since the plan was read. Nothing was done. Look at it again.';

/** Asks about these actions of a plan, with the rows that they would change as those are now. */
export function approval(subject: Subject, planId: string, chosen: Action[]): Change {
  const { client, name, from } = subject;
  const ids = new Set(chosen.map(({ id }) => id));
  const ofKind = (wanted: string): Action[] => chosen.filter(({ kind }) => kind === wanted);

  const apply = async (): Promise<string> => {
    // The id makes the service refuse if the plan changed while the person was reading it.
    const { actions } = await client.heal(name, { planId, actions: [...ids], from });
    // The answer also holds the routine actions that followed, which nobody was asked about.
    return outcomeOf(actions.filter(({ id }) => ids.has(id)));
  };

  const ask = async (): Promise<Result> => {
    const removals = ofKind('remove-conflicting-rows');
    const read = removals.length > 0 ? await client.conflicts(name) : { conflicts: [], ahead: [] };
    const collisions = [...read.conflicts, ...read.ahead];
    if (removals.some(({ id }) => !collisions.some(({ actionId }) => actionId === id)))
      return { tone: 'warning', text: ROW_CHANGED };
    const differences = ofKind('repair-table').length > 0 ? (await client.jobSummary(name)).differences : [];
    const rowsOf = ({ id, kind, table }: Action): ComponentChildren =>
      kind === 'repair-table' ? (
        <Differences {...subject} tables={differences.filter((result) => result.table === table)} />
      ) : (
        <CollidingRows conflicts={collisions.filter(({ actionId }) => actionId === id)} />
      );
    return {
      run: apply,
      question: {
        title: `Apply ${counted(chosen.length, 'action')} to ${name}?`,
        verb: 'Apply',
        risky: chosen.some(({ level }) => level === 'manual'),
        details: <Actions actions={chosen} shownAtFirst={10} detailsOf={rowsOf} />,
      },
    };
  };
  return { run: ask };
}

export function refusal({ client, name }: Subject, offers: Action[]): Change {
  const count = counted(offers.length, 'offer');
  const details = (
    <>
      <p>Nothing is changed on either server. The plan leaves these out, until the settings ask for declined offers again.</p>
      <Actions actions={offers} noun="offers" shownAtFirst={3} />
    </>
  );
  const ids = offers.map(({ id }) => id);
  return {
    run: () => client.decline(name, ids).then(() => `Declined ${count}.`),
    question: { title: `Decline ${count}?`, verb: 'Decline', details },
  };
}

function outcomeOf(actions: Action[]): string {
  const count = (isCounted: (action: Action) => unknown): number => actions.filter(isCounted).length;
  const [applied, waiting] = [count((action) => action.applied), count((action) => action.approvedBy)];
  const sentences = [
    applied > 0 && `Applied ${counted(applied, 'action')}.`,
    waiting > 0 && `Approved ${counted(waiting, 'action')} that could not run yet: see the plan.`,
  ].filter(Boolean);
  const failed = actions.find(({ error, approvedBy }) => error && !approvedBy);
  if (failed) throw new Error([...sentences, `${failed.kind} failed: ${failed.error}`].join(' '));
  return sentences.join(' ') || 'The plan no longer held anything to apply.';
}
