import { type Definition, is } from '../model/definition.ts';
import { isJobOrder, type Proposal } from '../model/proposal.ts';
import { hidePasswords } from '../model/redact.ts';
import { NO_REMEDY } from '../model/remedy.ts';
import type { Difference } from '../schema/difference.ts';
import { type MirrorChange, subjectOf } from './changes.ts';
import type { Scope } from './scope.ts';

// The link is as healthy with any of these, so each is only `info`.

export function notMirrored(text: string, remedy = NO_REMEDY): Difference {
  return { kind: 'definition', text, harm: { code: 'not-mirrored', severity: 'info', remedy } };
}

/** One that needs no finding, since the mirror is about to remove it. */
export function fixedBy(fix: Proposal): Difference {
  return { kind: 'definition', text: fix.reason, fix };
}

/** One whose fix was tried again and again. */
export function failing({ label }: Definition, fix: Proposal): Difference {
  const sql = isJobOrder(fix.work) ? '' : hidePasswords(fix.work.statements.join('; '));
  const remedy = `To see the server's error, run there: ${sql};`;
  const text = `The subscriber could not be given ${label}. It is tried again, less and less often.`;
  return { kind: 'definition', text, harm: { code: 'not-mirrored', severity: 'info', remedy, refused: true }, fix };
}

/** One that something of the subscriber's own stands in the way of. */
export function blocked(change: MirrorChange, blocker: Definition): Difference {
  return notMirrored(
    `The source has ${change.wanted ? 'changed' : 'dropped'} ${subjectOf(change).label}, but on the subscriber ${blocker.label} is in the way.`,
    `Change that or, if it can go, run there: ${blocker.drop.join('; ')};`,
  );
}

/** What the spec asks for and cannot be copied. */
export function findWithheld({ withheld, wanted, subscriber, pairs }: Scope): Difference[] {
  const ofRoles = new Map(
    [...withheld.values()].flatMap((each) => (each.role === undefined ? [] : [[each.role, each] as const])),
  );
  const others = [...withheld].filter(([each, { reason, role }]) => reason && role === undefined && !subscriber.namesake(each));
  const unlogged = [...wanted].filter((each) => is(each, 'unlogged') && !pairs.has(each.oid));
  return [
    ...[...ofRoles].map(([role, { reason, remedy }]) =>
      notMirrored(`The grants, policies and ownership that name the role ${role} are not copied: ${reason}.`, remedy),
    ),
    ...others.map(([{ label }, { reason, remedy }]) => notMirrored(`The subscriber does not get ${label}: ${reason}.`, remedy)),
    ...unlogged.map(({ label }) => notMirrored(`The subscriber gets the rows of ${label} only at a cutover: it is unlogged.`)),
  ];
}
