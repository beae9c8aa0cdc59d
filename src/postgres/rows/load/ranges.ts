import type { RowTask } from '../../../core/model/row-task.ts';
import { identifiers, literal, ownRows, qualified } from '../../../core/sql/quote.ts';
import { copyBetween } from '../../copy-between.ts';
import type { Session } from '../../session.ts';
import { transferOf, travelEncoding } from '../sql/encoding.ts';
import type { ColumnFacts, TableFacts } from '../table-facts.ts';

/** An empty tsquery has no binary form, and that of money depends on lc_monetary. */
const NOT_IN_BINARY = /^(tsquery|money)(\[\])?$/;
const STAGE = 'pg_temp.replorch_range';

export interface Pair {
  source: Session;
  subscriber: Session;
}

/** The pages from `from` up to `to`, in each partition. The last range has no end. */
export interface PageRange {
  from: number;
  to: number | undefined;
}

function columnsOf({ columns }: TableFacts, names: readonly string[]): ColumnFacts[] {
  return columns
    .filter(({ name }) => names.includes(name))
    .toSorted((one, other) => names.indexOf(one.name) - names.indexOf(other.name));
}

/** Each side's options of COPY. Binary is quicker, and silently wrong unless both sides have the same built-in types. */
export function copyOptions({ columns, load }: RowTask, source: TableFacts, subscriber: TableFacts): string {
  const [theirs, ours] = [columnsOf(source, columns), columnsOf(subscriber, load?.targets ?? [])];
  const transfer = transferOf([...theirs, ...ours], source.encoding, subscriber.encoding);
  if (transfer) return `encoding ${literal(transfer.converts ? travelEncoding(transfer) : 'SQL_ASCII')}`;
  const isAlike = ({ base, sendFunction }: ColumnFacts, place: number): boolean =>
    sendFunction !== null && base === ours[place]?.base && !NOT_IN_BINARY.test(base);
  return theirs.every(isAlike) ? 'format binary' : 'format text';
}

/**
 * Copies a range in one transaction, and answers the number of its rows. With `staged`, those whose key is there already are
 * passed over. That is slower, and needed for a row that has moved here from an earlier range, or that a killed run had copied.
 */
export async function copyRange(pair: Pair, task: RowTask, options: string, range: PageRange, staged: boolean): Promise<number> {
  const { source, subscriber } = pair;
  const conditions = [
    `ctid >= '(${range.from},0)'`,
    ...(range.to === undefined ? [] : [`ctid < '(${range.to},0)'`]),
    ...(task.rowFilter === null ? [] : [`(${task.rowFilter})`]),
  ];
  const read = `copy (select ${identifiers(task.columns)} from ${ownRows(task.source)} where ${conditions.join(' and ')}) to stdout (${options})`;
  const [table, columns] = [qualified(task.subscriber), identifiers(task.load?.targets ?? [])];
  if (!staged) return copyBetween(source, read, subscriber, `copy ${table} (${columns}) from stdin (${options})`);
  return subscriber.transaction(async () => {
    await subscriber.query(`create table ${STAGE} on commit drop as select ${columns} from ${table} with no data`);
    await copyBetween(source, read, subscriber, `copy ${STAGE} from stdin (${options})`);
    const insert = `insert into ${table} (${columns}) overriding system value table ${STAGE} on conflict do nothing`;
    return (await subscriber.query(insert)).rowCount ?? 0;
  });
}
