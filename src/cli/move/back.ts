import { formatLocation } from '../../client/wording/condition.ts';
import type { Endpoint } from '../../core/model/credential.ts';
import { critical, type Finding } from '../../core/model/finding.ts';
import { writtenSinceSwitch } from '../../postgres/cutover/late-writes.ts';
import { stopActingTwice } from '../../postgres/move/old-primary.ts';
import { CommandError } from '../exit.ts';
import { confirm } from '../terminal/prompt.ts';
import { findingsView } from '../views/health.ts';
import { judged, stopsCopy } from './findings.ts';
import { noteOwnIdentities } from './identities.ts';
import { inspect } from './inspect.ts';
import { heading, type Move } from './move.ts';
import { bringRoles } from './roles.ts';
import { isReleased } from './settle.ts';

export async function checkLateWrites(oldPrimary: Endpoint): Promise<Finding[]> {
  const remedy = 'Copy what is worth keeping to the primary, and then accept this. Catching the old primary up overwrites it.';
  return (await writtenSinceSwitch(oldPrimary)).map(({ object, message }) =>
    critical('data-differs', message, remedy, { object }),
  );
}

/** Makes the old primary a replica again, and answers false if it was one already. `move` heads from the primary to the old one. */
export async function startWayBack(move: Move): Promise<boolean> {
  const { client, output, name, options } = move;
  const { source: primary, target: old } = heading(move);
  if (!(await isReleased(move))) return false;
  const { findings: found, owners } = await inspect(move, true);
  const findings = judged(move, [...(await checkLateWrites(old)), ...found]);
  output.show(findings, findingsView);
  if (findings.some(stopsCopy))
    throw new CommandError('attention', 'The old primary cannot be caught up as things are. Nothing was changed.');
  await confirm(
    `Give ${formatLocation(old)} the schema and the rows of ${formatLocation(primary)}, and drop what that has dropped?`,
    options,
  );
  await noteOwnIdentities(move);
  await bringRoles(move, owners);
  await stopActingTwice(old, primary);
  await client.resync(name);
  return true;
}
