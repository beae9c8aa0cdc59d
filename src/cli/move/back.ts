import type { Endpoint } from '../../core/model/credential.ts';
import { critical, type Finding } from '../../core/model/finding.ts';
import { writtenSinceSwitch } from '../../postgres/cutover/late-writes.ts';
import { stopActingTwice } from '../../postgres/move/old-primary.ts';
import { CommandError } from '../exit.ts';
import { confirm } from '../terminal/prompt.ts';
import { findingsView } from '../views/health.ts';
import { judged, located, merged, stopsCopy } from './findings.ts';
import { noteOwnIdentities } from './identities.ts';
import { inspect } from './inspection/inspect.ts';
import { heading, ignoresOf, type Move, placeOf } from './move.ts';
import { bringRoles } from './roles.ts';
import { isReleased } from './settle.ts';

export async function checkLateWrites(oldPrimary: Endpoint): Promise<Finding[]> {
  const remedy = 'Copy what is worth keeping to the primary, and then accept this. Catching the old primary up overwrites it.';
  return (await writtenSinceSwitch(oldPrimary)).map(({ object, message }) =>
    critical('data-differs', message, remedy, { object }),
  );
}

/** Makes the old primary a replica again, and answers the moves for which it was none. Each heads from the primary to the old one. */
export async function startWayBack(moves: readonly Move[]): Promise<Move[]> {
  const released: { move: Move; owners: string[]; findings: Finding[] }[] = [];
  for (const move of moves) {
    if (!(await isReleased(move))) continue;
    const { findings, owners } = await inspect(move, true);
    const lateWrites = await checkLateWrites(heading(move).target);
    released.push({ move, owners, findings: located(move, judged(ignoresOf(move), [...lateWrites, ...findings])) });
  }
  const first = released[0]?.move;
  if (!first) return [];
  const findings = merged(released.flatMap((each) => each.findings));
  first.output.show(findings, findingsView);
  if (findings.some(stopsCopy))
    throw new CommandError('attention', 'The old primary cannot be caught up as things are. Nothing was changed.');
  const [primary, old] = [placeOf(first, heading(first).source), placeOf(first, heading(first).target)];
  await confirm(`Give ${old} the schema and the rows of ${primary}, and drop what that has dropped?`, first.options);
  for (const { move, owners } of released) {
    await noteOwnIdentities(move);
    await bringRoles(move, owners);
    await stopActingTwice(heading(move).target, heading(move).source);
    await move.client.resync(move.name);
  }
  return released.map(({ move }) => move);
}
