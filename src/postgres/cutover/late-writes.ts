import * as z from 'zod';
import { WHOLE_FENCE } from '../../core/cutover/copies.ts';
import { LARGE_OBJECTS } from '../../core/cutover/left-behind.ts';
import type { Endpoint } from '../../core/model/credential.ts';
import type { LateWrite } from '../../core/model/cutover.ts';
import { formatTableName } from '../../core/model/table-name.ts';
import { AS_REPLICA, CLOSED, FENCE_SCHEMA, FENCE_TRIGGER, fence, WRITTEN_VIEW } from '../../core/sql/fence.ts';
import type { Marked } from '../../supervisor/ports/switchover.ts';
import { type Session, withSession } from '../session.ts';
import { SEES_PAGES } from './large-objects.ts';

// What the fence cannot refuse is found afterwards, by comparing the old primary's catalogs with what they were in the pause.
// That is kept in materialized views, since a publication FOR ALL TABLES would take up a table.

const MOST_OIDS_NAMED = 10;

/** Disabling the fence's trigger gives its row a new xmin, even if it is enabled again. */
const TABLES = `select c.oid, nspname as schema, relname as name, t.xmin::text as trigger_version, tgenabled
  from pg_class c join pg_namespace n on n.oid = relnamespace left join pg_trigger t on tgrelid = c.oid and tgname = '${FENCE_TRIGGER}'
  where relkind in ('r', 'p') and nspname !~ '^pg_' and nspname <> 'information_schema'`;

const largeObjects = (withPages: boolean): string =>
  withPages
    ? `select m.oid, concat_ws(' ', m.xmin, coalesce(pages, 0)) as version from pg_largeobject_metadata m
      left join (select loid, sum(xmin::text::int8) as pages from pg_largeobject group by 1) written on loid = m.oid`
    : 'select oid, xmin::text as version from pg_largeobject_metadata';

const NOTES = `select oid::regclass from pg_class
  where relnamespace = '${FENCE_SCHEMA}'::regnamespace and relname ~ '^${WRITTEN_VIEW}'`;

const MARK_TABLES = `for note in ${NOTES} loop execute format('drop view %s', note); end loop;
  drop materialized view if exists replorch.tables;
  create materialized view replorch.tables as select oid, schema, name, trigger_version from (${TABLES}) found;`;

const MARK_LARGE_OBJECTS = `if ${SEES_PAGES} then create materialized view replorch.large_objects as ${largeObjects(true)};
  else create materialized view replorch.large_objects as ${largeObjects(false)}; end if;`;

export async function markSwitch(session: Session, marked: Marked, timeoutMs: number): Promise<void> {
  const mark = `do $$ declare note regclass; begin
    ${AS_REPLICA};
    ${marked.tables ? MARK_TABLES : ''}
    drop materialized view if exists replorch.large_objects;
    ${marked.largeObjects ? MARK_LARGE_OBJECTS : ''}
    grant select on all tables in schema replorch to public;
  end $$`;
  await session.lastValue(`set local statement_timeout = ${Math.ceil(timeoutMs)}; ${mark}`, timeoutMs);
}

const HOW = {
  written: 'was written on the old primary after the switch, by a session whose session_replication_role is replica',
  unfenced: "may have been written on the old primary after the switch: the fence's trigger on it was disabled or dropped",
  made: 'was made on the old primary after the switch, and has been written there',
};

// A table that the way back has made is given the trigger, or stays empty.
const changedTables = (isMarked: boolean): string => `select * from (
  select now.schema, now.name, case
    when to_regclass('replorch.${WRITTEN_VIEW}' || oid) is not null then 'written'
    when tgenabled = 'D' then 'unfenced'
    ${isMarked ? "when was.trigger_version is not null and was.trigger_version is distinct from now.trigger_version then 'unfenced'" : ''}
    ${isMarked ? "when was.name is null and now.trigger_version is null and pg_relation_size(oid) > 0 then 'made'" : ''} end as how
  from (${TABLES}) now ${isMarked ? 'left join replorch.tables was using (oid)' : ''}) found where how is not null order by 1, 2`;

/** What was written behind this database's fence. Of a fence that an earlier release closed, it knows only what is open now. */
export async function readLateWrites(session: Session): Promise<LateWrite[]> {
  const has = await session.value(
    z.array(z.string()),
    `select array(select relname::text from pg_class where relnamespace = to_regnamespace('${FENCE_SCHEMA}'))`,
  );
  if (!has.includes('fence')) return [];
  const isOpen = (await session.value(z.coerce.number(), fence.read)) !== CLOSED;
  const tables = await session.rows(
    z.object({ schema: z.string(), name: z.string(), how: z.enum(['written', 'unfenced', 'made']) }),
    changedTables(has.includes('tables')),
  );
  const opened = { object: WHOLE_FENCE, message: "The old primary's fence is open, so any of its tables may have been written." };
  return [
    ...(isOpen ? [opened] : []),
    ...tables.map((table) => ({ object: formatTableName(table), message: `${formatTableName(table)} ${HOW[table.how]}.` })),
    ...(has.includes('large_objects') ? await changedLargeObjects(session) : []),
  ];
}

async function changedLargeObjects(session: Session): Promise<LateWrite[]> {
  // Only a version that counts the pages has two parts.
  const withPages = await session.value(
    z.boolean(),
    `select ${SEES_PAGES} and exists(select from replorch.large_objects where version like '% %')`,
  );
  const wasVersion = withPages ? 'was.version' : "split_part(was.version, ' ', 1)";
  const oids = await session.value(
    z.array(z.number()),
    `select array(select oid from (${largeObjects(withPages)}) now full join replorch.large_objects was using (oid)
      where now.version is distinct from ${wasVersion} order by 1)`,
  );
  if (oids.length === 0) return [];
  const more = oids.length > MOST_OIDS_NAMED ? ` and ${oids.length - MOST_OIDS_NAMED} more` : '';
  const named = `${oids.slice(0, MOST_OIDS_NAMED).join(', ')}${more}`;
  return [
    {
      object: LARGE_OBJECTS,
      message: `Large objects were made, changed or removed on the old primary after the switch: ${named}.`,
    },
  ];
}

export function writtenSinceSwitch(oldPrimary: Endpoint): Promise<LateWrite[]> {
  return withSession(oldPrimary, { applicationName: 'replorch move', statementTimeoutMs: 600_000 }, readLateWrites);
}
