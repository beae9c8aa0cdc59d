import * as z from 'zod';
import { type Definition, underSearchPath } from '../../core/model/definition.ts';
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
