import * as z from 'zod';
import type { Endpoint } from '../../core/model/credential.ts';
import { DROP_FENCE, FENCE_SCHEMA, READ_FENCE } from '../../core/sql/fence.ts';
import { identifier } from '../../core/sql/quote.ts';
import { StatementFailure } from '../../supervisor/failure.ts';
import { patiently } from './contents.ts';

const PUT_SEQUENCES_BACK = `SELECT setval(sequence, last_value, is_called) FROM ${FENCE_SCHEMA}.sequences;`;

const EAGER_TRIGGERS = `
  select format('alter table only %s enable trigger %I', tgrelid::regclass, tgname) as sql from pg_trigger
  where tgenabled in ('A', 'R') and not tgisinternal and tgfoid::regproc::text !~ '^${FENCE_SCHEMA}\\.'
    and not exists(select from pg_depend where classid = 'pg_class'::regclass and objid = tgrelid and deptype = 'e')
  union all
  select format('alter table only %s enable rule %I', ev_class::regclass, rulename) from pg_rewrite where ev_enabled in ('A', 'R')`;

const EVENT_TRIGGERS = `select array(select evtname::text from pg_event_trigger t
  where not exists(select from pg_depend where classid = 'pg_event_trigger'::regclass and objid = t.oid and deptype = 'e'))`;

/**
 * Keeps the old primary from doing a second time what the new one has done, while it is caught up. The switch back makes these
 * again as the new primary has them, so an event trigger that only the old one has is left alone.
 */
export async function stopActingTwice(oldPrimary: Endpoint, newPrimary: Endpoint): Promise<void> {
  const names = z.array(z.string());
  const returning = await patiently(newPrimary, (session) => session.value(names, EVENT_TRIGGERS));
  await patiently(oldPrimary, async (session) => {
    // An event trigger that stays would write behind the fence, and fail. Not every login may silence it.
    await session.script('set session_replication_role = replica').catch(() => undefined);
    for (const name of await session.value(names, EVENT_TRIGGERS))
      if (returning.includes(name)) await session.query(`drop event trigger ${identifier(name)}`);
    for (const { sql } of await session.rows(z.object({ sql: z.string() }), EAGER_TRIGGERS)) await session.query(sql);
  });
}

/** As `replorch.state` has it, or undefined if the database has no fence. */
export function readFence(endpoint: Endpoint): Promise<string | undefined> {
  return patiently(endpoint, async (session) => {
    const exists = await session.value(z.boolean(), `select to_regnamespace('${FENCE_SCHEMA}') is not null`);
    return exists ? session.value(z.string(), READ_FENCE) : undefined;
  });
}

/** A cutover that could not finish leaves one, which keeps nothing out. If a table is busy, it stays. */
export async function dropOpenFence(endpoint: Endpoint): Promise<void> {
  if ((await readFence(endpoint)) !== 'open') return;
  await patiently(endpoint, (session) => session.script(`set lock_timeout = 150; ${DROP_FENCE}`)).catch((error: unknown) => {
    if (!(error instanceof StatementFailure)) throw error;
  });
}

/** The SQL with which a person takes this database's fence off, if it has one. The switch has set its sequences far ahead. */
export function fenceRemoval(endpoint: Endpoint): Promise<string | undefined> {
  return patiently(endpoint, async (session) => {
    const has = (name: string): Promise<boolean> =>
      session.value(z.boolean(), 'select to_regclass($1) is not null', [`${FENCE_SCHEMA}.${name}`]);
    if (!(await has('fence'))) return undefined;
    return (await has('sequences')) ? `${PUT_SEQUENCES_BACK}\n${DROP_FENCE}` : DROP_FENCE;
  });
}
