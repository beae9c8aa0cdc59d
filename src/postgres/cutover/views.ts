import * as z from 'zod';
import { type Definition, underSearchPath } from '../../core/model/definition.ts';
import { FENCE_SCHEMA } from '../../core/sql/fence.ts';
import { unlessServerRefused } from '../../supervisor/failure.ts';
import type { Session } from '../session.ts';

const QUERY_BEGINS = ' as\n';

function partsOf({ clause = '' }: Definition): { options: string; query: string } {
  const place = clause.indexOf(QUERY_BEGINS);
  return { options: clause.slice(0, place), query: clause.slice(place + QUERY_BEGINS.length) };
}

/** Two versions print one view differently, so the subscriber prints both: its own, and the source's as a temporary view. */
export async function isSameView(session: Session, wanted: Definition, existing: Definition): Promise<boolean> {
  const { options, query } = partsOf(wanted);
  if (options !== partsOf(existing).options) return false;
  const compare = async (): Promise<boolean> => {
    await session.script('set transaction read write');
    for (const statement of underSearchPath(wanted, [`create temporary view replorch_probe as ${query}`]))
      await session.query(statement);
    return session.value(z.boolean(), "select pg_get_viewdef('pg_temp.replorch_probe'::regclass) = pg_get_viewdef($1::oid)", [
      existing.oid,
    ]);
  };
  return (await session.transaction(compare, 'rollback').catch(unlessServerRefused)) ?? false;
}

// Each view after those that it reads, also through plain views.
const FILLED_VIEWS = `
  with recursive chain(oid, path) as (
    select oid, array[oid] from pg_class where relkind = 'm' and relnamespace::regnamespace::text <> '${FENCE_SCHEMA}'
    union all
    select w.ev_class, path || w.ev_class from chain join pg_depend d on d.refclassid = 'pg_class'::regclass and d.refobjid = chain.oid
    join pg_rewrite w on d.classid = 'pg_rewrite'::regclass and w.oid = d.objid where w.ev_class <> all(path))
  select c.oid, c.oid::regclass::text as name from chain join pg_class c on c.oid = chain.oid where relkind = 'm' and relispopulated
  group by c.oid order by max(cardinality(path)), c.oid`;

export function listFilledViews(session: Session): Promise<{ oid: number; name: string }[]> {
  return session.rows(z.object({ oid: z.number(), name: z.string() }), FILLED_VIEWS);
}

/** It changes the session's settings, since the view's functions expect the database's own. */
export async function refreshView(session: Session, name: string): Promise<void> {
  await session.script('set session_replication_role = replica').catch(unlessServerRefused);
  await session.script('set lock_timeout = 0; reset search_path; reset timezone');
  await session.query(`refresh materialized view ${name}`);
  await session.query(`analyze ${name}`);
}
