import * as z from 'zod';
import { DIFFERENCE_KINDS } from '../../../core/model/row-task.ts';
import { identifier } from '../../../core/sql/quote.ts';
import { catalogColumn } from '../../../core/sql/versioned.ts';
import { DatabaseFailure } from '../../../supervisor/failure.ts';
import type { Session } from '../../session.ts';
import type { Comparison } from '../comparison.ts';
import { readRows } from '../row-versions.ts';
import type { Key } from '../sql/keys.ts';
import { ENTANGLED_GROUP, inGroups, USUAL_GROUP } from './groups.ts';
import { incomingFields, incomingValue } from './write.ts';

const indexSchema = z.object({
  predicate: z.string(),
  nullsCollide: z.boolean(),
  parts: z.array(z.object({ expression: z.string(), operator: z.string() })),
});
type Index = z.infer<typeof indexSchema>;

// These expressions are the subscriber's own, and it runs them on every write anyway.
const exclusiveIndexes = (session: Session): string => `
  select distinct coalesce(pg_get_expr(i.indpred, i.indrelid), 'true') as predicate,
    coalesce(to_jsonb(i)->'indnullsnotdistinct', 'false') as "nullsCollide",
    (select jsonb_agg(jsonb_build_object(
        'expression', pg_get_indexdef(i.indexrelid, part, false),
        'operator', (
          select format('operator(%s.%s)', o.oprnamespace::regnamespace, o.oprname) from pg_operator o
          where o.oid = coalesce(k.conexclop[part], (
            select m.amopopr from pg_opclass c join pg_amop m on m.amopfamily = c.opcfamily and m.amopstrategy = 3
              and m.amoplefttype = c.opcintype and m.amoprighttype = c.opcintype
            where c.oid = i.indclass[part - 1])))) order by part)
      from generate_series(1, ${catalogColumn(session, 'i', 'indnkeyatts')}) part) as parts
  from pg_index i left join pg_constraint k on k.conindid = i.indexrelid and k.conexclop is not null
  where i.indrelid = any($1::oid[]) and (i.indisunique or i.indisexclusion) and i.indisready`;

/** Each step of the search follows every chain by only one row. */
const SEARCH_MS = 500;

/** How to make room for rows whose unique values other rows of the subscriber hold. */
export interface Untangling {
  /** To be written in one transaction with the blocked rows. */
  companions: Key[];
  /** Companions to delete, which ends a chain. They are wrong anyway, and the scan brings them back as missing rows. */
  evictions: Key[];
}

/**
 * Follows the chains of rows that block `blocked`, of those that block them, and so on. `candidatesAhead` gives rows that
 * differ further on in the table, for chains too long to follow.
 */
export async function untangle(
  comparison: Comparison,
  blocked: Key[],
  candidatesAhead: () => Promise<Key[]>,
): Promise<Untangling> {
  const { session, facts } = comparison.subscriber;
  const indexes = await session.rows(indexSchema, exclusiveIndexes(session), [facts.relations]);
  const known = new Set(blocked);
  const limit = Date.now() + SEARCH_MS;
  let frontier = blocked;
  do {
    frontier = [...(await directBlockers(comparison, indexes, frontier))].filter((key) => !known.has(key));
    for (const key of frontier) known.add(key);
  } while (frontier.length > 0 && Date.now() < limit && known.size + frontier.length <= ENTANGLED_GROUP.rows);

  const companions = [...known].slice(blocked.length);
  if (frontier.length === 0 || canRestoreRows(comparison)) return { companions, evictions: frontier };
  const ahead = (await candidatesAhead()).filter((key) => !known.has(key));
  return { companions: [...companions, ...ahead.slice(0, Math.max(0, ENTANGLED_GROUP.rows - known.size))], evictions: [] };
}

/** Whether any row may be deleted, will be brought back, and held nothing that the source lacks. */
function canRestoreRows({ task, policy, subscriber }: Comparison): boolean {
  return (
    DIFFERENCE_KINDS.every((kind) => policy.writable.includes(kind)) &&
    task.mode === 'repair' &&
    subscriber.facts.columns.every(({ name, generated }) => generated || task.columns.includes(name))
  );
}

async function directBlockers(comparison: Comparison, indexes: Index[], keys: Key[]): Promise<Set<Key>> {
  const { source, subscriber } = comparison;
  const blockers = new Set<Key>();
  for (const group of inGroups([...(await readRows(source, keys))], USUAL_GROUP, ([, rowVersions]) => ({
    source: rowVersions,
  }))) {
    const near = group.flatMap(([, rowVersions]) => rowVersions);
    const rows = await readRows(source, [...new Set(near.map(({ key }) => key))], { values: true, near });
    const values = [...rows.values()].flat().map((rowVersion) => rowVersion.values);
    for (const index of indexes) {
      try {
        const found = await subscriber.session.value(z.array(z.string()), blockersQuery(comparison, index), [values]);
        for (const key of found) blockers.add(key);
      } catch (error) {
        // The index uses a column that is not moved (42703), or a value does not fit: no row can be named.
        if (!(error instanceof DatabaseFailure && /^(42703|22)/.test(error.sqlState ?? ''))) throw error;
      }
    }
  }
  return blockers;
}

function blockersQuery({ subscriber }: Comparison, { predicate, nullsCollide, parts }: Index): string {
  const columns = subscriber.moved.map((column) => `${incomingValue(subscriber, column)} as ${identifier(column.own.name)}`);
  const collides = parts.map(({ expression, operator }, place) => {
    const needed = `needed."replorch part ${place}"`;
    const equal = `(${expression}) ${operator} ${needed}`;
    return nullsCollide ? `(${equal} or (${expression}) is null and ${needed} is null)` : equal;
  });
  return `
    select array(
      select ${subscriber.key}::text
      from (
        select ${parts.map(({ expression }, place) => `${expression} as "replorch part ${place}"`)}
        from (select ${columns} from (select ${incomingFields(subscriber)} from unnest($1::text[]) fields offset 0) incoming) typed
        where ${predicate} offset 0) needed,
      lateral (select ${subscriber.aliases} from ${subscriber.relation} where ${predicate} and ${collides.join(' and ')}) r
      where ${subscriber.keyed ? `num_nulls(${subscriber.identity.map(({ alias }) => `r.${alias}`)}) = 0` : 'true'})`;
}
