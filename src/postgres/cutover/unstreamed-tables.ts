import * as z from 'zod';
import { actsAtOnce, type TableCopy } from '../../core/cutover/copies.ts';
import type { Copied, UnstreamedTable } from '../../core/model/cutover.ts';
import { AS_REPLICA } from '../../core/sql/fence.ts';
import { identifiers, qualified } from '../../core/sql/quote.ts';
import { hashesFor } from '../../core/sql/versioned.ts';
import { copyBetween } from '../copy-between.ts';
import { loadIndexExpressions } from '../index-expressions.ts';
import type { Session } from '../session.ts';
import { inTransactions, isWrittenSince, type Sides } from './sides.ts';

// These tables need have no key. Their rows are put into buckets by a hash of their text, and the buckets that differ are replaced.

const BUCKETS = 16_384;
/** Each table in a statement takes a lock, and the lock table is only so large. */
const TABLES_AT_ONCE = 200;

/** The pause uses the sessions of its trials again, and is spared this. */
const withIndexesLoaded = new WeakSet<Session>();

/** The rows that pg_dump would carry. An extension's filter is a whole clause, which may end in an ORDER BY or a comment. */
function rowsOf(table: UnstreamedTable): string {
  const name = `only ${qualified(table)}`;
  return table.filter === '' ? name : `(select ctid, * from ${name} ${table.filter}\n) filtered`;
}

export async function copyTables(sides: Sides, tables: readonly TableCopy[], copied: Copied | undefined): Promise<void> {
  if (tables.length === 0) return;
  for (const session of Object.values(sides)) {
    if (!withIndexesLoaded.has(session)) await loadIndexExpressions(session);
    withIndexesLoaded.add(session);
  }
  // What an extension's filter lets through can change without a write.
  const known = new Set(copied?.tables);
  const isKnown = ({ source }: TableCopy): boolean => known.has(source.version) && source.filter === '';
  for (const table of tables.filter((each) => !isKnown(each))) await replaceDifferingRows(sides, table);
  if (!copied) return;
  const isNew = isWrittenSince(copied.xid);
  const rest = tables.filter(isKnown);
  for (let start = 0; start < rest.length; start += TABLES_AT_ONCE) {
    const batch = rest.slice(start, start + TABLES_AT_ONCE);
    for (const { table, onlyGrew } of await findChanged(sides, batch, isNew)) {
      const isDone = onlyGrew && (await appendNewRows(sides, table, isNew));
      if (!isDone) await replaceDifferingRows(sides, table);
    }
  }
}

/** The subscriber has each of the source's older rows. So if it has as many rows as those, it has no other. */
async function findChanged(
  { source, subscriber }: Sides,
  tables: readonly TableCopy[],
  isNew: string,
): Promise<{ table: TableCopy; onlyGrew: boolean }[]> {
  const count = (session: Session, counts: string): Promise<number[][]> =>
    session.value(
      z.array(z.array(z.number())),
      `select to_json(array[${tables.map((table) => `(select json_build_array(${counts}) from ${rowsOf(table.source)})`)}])`,
    );
  const [theirs, ours] = await Promise.all([
    count(source, `count(*), count(*) filter (where ${isNew})`),
    count(subscriber, 'count(*)'),
  ]);
  return tables.flatMap((table, place) => {
    const [all = 0, added = 0] = theirs[place] ?? [];
    const onlyGrew = all - added === ours[place]?.[0];
    return onlyGrew && added === 0 ? [] : { table, onlyGrew };
  });
}

/** Answers false, and changes nothing, if an older row has been changed since the rows were counted. */
function appendNewRows(sides: Sides, table: TableCopy, isNew: string): Promise<boolean> {
  const count = (session: Session, condition: string): Promise<number> =>
    session.value(z.coerce.number(), `select count(*) from ${rowsOf(table.source)} where ${condition}`);
  return writing(sides, table, async () => {
    const [older, held] = await Promise.all([count(sides.source, `not (${isNew})`), count(sides.subscriber, 'true')]);
    if (older === held) await copyRows(sides, table.source, isNew);
    return older === held;
  });
}

function replaceDifferingRows(sides: Sides, copy: TableCopy): Promise<void> {
  const table = copy.source;
  const hash = hashesFor(sides.source, sides.subscriber).ofText(`row(${identifiers(table.columns)})::text`);
  const digests = (session: Session): Promise<Record<string, string>> =>
    session.value(
      z.record(z.string(), z.string()),
      `select coalesce(json_object_agg(bucket, digest), '{}') from (select hash & ${BUCKETS - 1} as bucket, count(*) || ' ' || sum(hash) as digest
        from (select ${hash} as hash from ${rowsOf(table)} offset 0) hashed group by 1) buckets`,
    );
  return writing(sides, copy, async () => {
    const [theirs, ours] = await Promise.all([digests(sides.source), digests(sides.subscriber)]);
    const differing = Object.keys({ ...theirs, ...ours }).filter((bucket) => theirs[bucket] !== ours[bucket]);
    const differs = `${hash} & ${BUCKETS - 1} in (select unnest('{${differing.map(Number)}}'::int8[]))`;
    if (differing.some((bucket) => ours[bucket])) {
      const condition = table.filter === '' ? differs : `ctid = any(array(select ctid from ${rowsOf(table)} where ${differs}))`;
      await sides.subscriber.query(`delete from only ${qualified(table)} where ${condition}`);
    }
    if (differing.some((bucket) => theirs[bucket])) await copyRows(sides, table, differs);
  });
}

/** Writes as apply does, without triggers and foreign keys. pg_cron learns of its jobs only through its trigger. */
function writing<Result>(sides: Sides, { source }: TableCopy, work: () => Promise<Result>): Promise<Result> {
  return inTransactions(sides, async () => {
    if (!actsAtOnce(source)) await sides.subscriber.script(`do $$ begin ${AS_REPLICA}; end $$`);
    return work();
  });
}

async function copyRows({ source, subscriber }: Sides, table: UnstreamedTable, condition: string): Promise<void> {
  // They are named because the subscriber may have them in another order. SQL has no empty list.
  const columns = identifiers(table.columns);
  const read = `copy (select ${columns} from ${rowsOf(table)} where ${condition}) to stdout`;
  await copyBetween(source, read, subscriber, `copy ${qualified(table)} ${columns && `(${columns})`} from stdin`);
}
