import { critical, type Finding, warning } from '../../../core/model/finding.ts';
import {
  type Grantee,
  grantOriginFunctions,
  grantOwnersRights,
  grantReplicaRole,
  grantSuperuser,
} from '../../../core/model/grants.ts';
import { enableLogicalWal, shellWord } from '../../../core/model/remedy.ts';
import { formatTableName } from '../../../core/model/table-name.ts';
import { majorVersion } from '../../../core/model/versions.ts';
import { identifier } from '../../../core/sql/quote.ts';
import { type Contents, patiently } from '../../../postgres/move/contents.ts';
import { findOutOfReach, granteeOf, readOthersTables } from '../../../postgres/move/owners.ts';
import { maySetReplicaRole, maySubscribe } from '../../../postgres/rights.ts';
import type { Session } from '../../../postgres/session.ts';
import { listed } from '../findings.ts';
import { heading, isLeftOut, type Subject, scopeOf } from '../move.ts';

// What a login that is no superuser may lack. Each right is named once, however many objects need it.

/** Only an owner may publish a table, and fence it. */
export function checkSourceOwners(move: Subject, source: Contents): Promise<Finding[]> {
  const scope = scopeOf(move);
  return patiently(heading(move).source, async (session) => {
    const others = (await readOthersTables(session)).filter((table) => !isLeftOut(scope, table));
    if (others.length === 0) return [];
    const grantee = await granteeOf(session);
    const isWholeSchema = (name: string): boolean =>
      source.tables.filter(({ schema }) => schema === name).length === others.filter(({ schema }) => schema === name).length;
    return [...new Set(others.map(({ owner }) => owner))].map((owner) => {
      const tables = others.filter((table) => table.owner === owner);
      const patterns = tables.map((table) =>
        table.schema !== 'public' && isWholeSchema(table.schema) ? everyTableOf(table.schema) : formatTableName(table),
      );
      const flags = [...new Set(patterns)].map((pattern) => `--exclude ${shellWord(pattern)}`);
      const leaving = flags.length > MOST_FLAGS ? '--exclude' : flags.join(' ');
      return critical(
        'missing-privilege',
        `On the source, ${grantee.login.name} lacks the rights of ${owner}, which owns ${listed(tables.map(formatTableName))}.`,
        `Leave them behind with \`${leaving}\`, or run on the source: ${grantOwnersRights(grantee, owner)}`,
        { object: `owner:${owner}` },
      );
    });
  });
}

const MOST_FLAGS = 5;

export const everyTableOf = (schema: string): string => formatTableName({ schema, name: 'x' }).replace(/x$/, '*');

/** The owners that the target's login could not give their objects, each with its finding. */
export async function checkTargetOwners(target: Session, owners: readonly string[]): Promise<Map<string, Finding>> {
  const outOfReach = await findOutOfReach(target, owners);
  if (outOfReach.length === 0) return new Map();
  const grantee = await granteeOf(target);
  return new Map(
    outOfReach.map((owner) => [
      owner,
      critical(
        'missing-privilege',
        `On the target, ${grantee.login.name} cannot act as ${owner}, so that role would be locked out of what it owns.`,
        `Run on the target: ${grantOwnersRights(grantee, owner)}`,
        { object: `role:${owner}` },
      ),
    ]),
  );
}

/** With --stay these stop the move. Otherwise there is time to see to them before --back is needed. */
export async function checkWayBack(
  move: Subject,
  source: Contents,
  target: Contents,
  mayAdvanceOrigins: boolean,
): Promise<Finding[]> {
  const { options } = move;
  if (!options.reverse) return [];
  const [tell, flag] = options.stay ? [critical, '--stay'] : [warning, '--back'];
  const findings: Finding[] = [];
  if (target.walLevel !== 'logical') {
    const remedy = enableLogicalWal({ hosting: target.provider }, 'target');
    findings.push(
      tell('wal-level', `The target's wal_level is ${target.walLevel}, and ${flag} needs logical.`, remedy, {
        object: 'server:wal_level',
      }),
    );
  }
  for (const trigger of options.stay ? source.eagerTriggers : []) {
    const message = `With --stay, the source's trigger ${trigger} would fire a second time for each row that comes back.`;
    findings.push(critical('unsupported', message, 'Leave out --stay. You can still go back with --back.'));
  }
  return patiently(heading(move).source, async (session) => {
    const grantee = await granteeOf(session);
    const { name } = grantee.login;
    const lacks = (right: string, grant: string, say = tell): number =>
      findings.push(
        say(
          'missing-privilege',
          `On the source, ${name} may not ${right}, which ${flag} needs.`,
          `For that, run there: ${grant}`,
          { object: `role:${name}` },
        ),
      );
    if (!(await maySubscribe(session))) lacks('create a subscription', grantSubscribing(grantee));
    if (!maySetReplicaRole(session)) lacks('write with triggers off', grantReplicaRole(grantee), warning);
    if (options.stay && !mayAdvanceOrigins)
      lacks('tell a subscription where to start', grantOriginFunctions(grantee, ['pg_replication_origin_advance(text, pg_lsn)']));
    return findings;
  });
}

function grantSubscribing(grantee: Grantee): string {
  const hasRole = majorVersion(grantee) >= 16 && !grantee.hosting;
  return hasRole ? `GRANT pg_create_subscription TO ${identifier(grantee.login.name)};` : grantSuperuser(grantee);
}
