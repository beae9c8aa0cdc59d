import * as z from 'zod';
import { grantReplicaRole } from '../../../core/model/grants.ts';
import type { RowTask } from '../../../core/model/row-task.ts';
import { formatTableName } from '../../../core/model/table-name.ts';
import { DatabaseFailure, Failure } from '../../../supervisor/failure.ts';
import type { Session } from '../../session.ts';
import type { TableFacts } from '../table-facts.ts';

// A foreign key works through triggers on both of its tables.
const COULD_FIRE = `
  select exists(select from pg_trigger where tgrelid = any($1::oid[]) and tgenabled <> 'D')
    or exists(select from pg_rewrite where ev_class = any($1::oid[]) and ev_enabled <> 'D')`;

/** Makes the subscriber's session write as apply does, without ordinary triggers, rules and cascades, or refuses. */
export async function bypassTriggers(task: RowTask, session: Session, facts: TableFacts): Promise<void> {
  try {
    await session.script('set session_replication_role = replica');
  } catch (error) {
    if (!(error instanceof DatabaseFailure && error.lacksPrivilege)) throw error;
    if (!(await session.value(z.boolean(), COULD_FIRE, [facts.relations]))) return;
    const login = { name: await session.value(z.string(), 'select current_user') };
    const remedy = grantReplicaRole({ ...session.capabilities, version: session.version, login });
    throw new Failure(
      'refused',
      'missing-privilege',
      `Writing to ${formatTableName(task.subscriber)} would fire its triggers, rules or foreign keys, so nothing was changed. ` +
        `On the subscriber, run: ${remedy}`,
    );
  }
}
