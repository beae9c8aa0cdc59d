import type { RowTask } from '../../core/model/row-task.ts';
import type { Table } from '../../core/model/structure.ts';
import { formatTableName } from '../../core/model/table-name.ts';
import { supports } from '../../core/model/versions.ts';
import { identifier, ownRows } from '../../core/sql/quote.ts';
import { type Hashes, hashesFor } from '../../core/sql/versioned.ts';
import { Failure } from '../../supervisor/failure.ts';
import type { Session } from '../session.ts';
import { type Policy, policyOf } from './policy.ts';
import type { PairedColumn } from './sql/comparable.ts';
import { transferOf } from './sql/encoding.ts';
import { checksum, exactValues } from './sql/hashes.ts';
import { isSearchable, keyText } from './sql/keys.ts';
import { type ColumnFacts, readTableFacts, type TableFacts } from './table-facts.ts';

/** One server's end of a comparison. Its SQL fragments speak of a row as `r`. */
export interface ComparedTable {
  session: Session;
  facts: TableFacts;
  /** The table, for FROM, UPDATE and DELETE. */
  relation: string;
  /** A subquery with the published rows, their columns under aliases and, where readable, their system columns. */
  rows: string;
  /** The same without the row filter. */
  allRows: string;
  /** The select list that gives columns their aliases. */
  aliases: string;
  keyed: boolean;
  /** The columns that pair a row with its counterpart: the key, or all that are not `content`. */
  identity: PairedColumn[];
  /** The columns that are compared between paired rows. */
  content: PairedColumn[];
  /** The columns whose values a repair moves. */
  moved: PairedColumn[];
  /** The key's columns in the order of an index, if one starts with them. */
  indexOrder: PairedColumn[] | undefined;
  /** Whether that index can find any key of the other side. */
  searchable: boolean;
  /** The row's key, or for a keyless table a hash of its identity. */
  key: string;
  checksum: string;
  hashes: Hashes;
  /** In an incremental verify: the checksum of a row that was written since the horizon, and of any other that of its key. */
  recentChecksum?: string;
  /** Whether a read tells the content's columns apart, and which of them are NULL. */
  readsCells: boolean;
}

export interface Comparison {
  task: RowTask;
  policy: Policy;
  keyed: boolean;
  source: ComparedTable;
  subscriber: ComparedTable;
}

interface ColumnRoles {
  keyed: boolean;
  identity: string[];
  content: string[];
  moved: string[];
}

const SYSTEM_COLUMNS = 'tableoid as row_table, ctid as row_place, xmin as row_xmin, xmax as row_xmax';

export async function prepareComparison(task: RowTask, source: Session, subscriber: Session): Promise<Comparison> {
  const [sourceFacts, subscriberFacts] = await Promise.all([
    readTableFacts(source, task.source),
    readTableFacts(subscriber, task.subscriber),
  ]);
  const columnOf = (facts: TableFacts, name: string): ColumnFacts => {
    const column = facts.columns.find((candidate) => candidate.name === name);
    if (column) return column;
    const side = facts === sourceFacts ? 'source' : 'subscriber';
    const message = `${formatTableName(task.source)} has no column ${identifier(name)} on the ${side} now. Heal the link, then try again.`;
    throw new Failure('refused', 'column-missing', message);
  };
  const roles = columnRoles(task, (name) => columnOf(sourceFacts, name).notNull);
  roles.moved = roles.moved.filter((name) => !columnOf(subscriberFacts, name).generated);
  const policy = policyOf(task, roles.keyed);
  const used = [...new Set([...roles.identity, ...roles.content, ...roles.moved])];
  const hashes = hashesFor(source, subscriber);
  const printsFloatsUnequally = supports(source, 'shortestFloats') !== supports(subscriber, 'shortestFloats');

  const side = (session: Session, table: Table, filter: string | null, facts: TableFacts, other: TableFacts): ComparedTable => {
    const paired = (names: string[]): PairedColumn[] =>
      names.map((name) => {
        const [own, theirs] = [columnOf(facts, name), columnOf(other, name)];
        return {
          alias: `c${used.indexOf(name)}`,
          own,
          other: theirs,
          transfer: transferOf([own, theirs], facts.encoding, other.encoding),
          printsFloatsUnequally,
        };
      });
    const identity = paired(roles.identity);
    const relation = ownRows(table);
    const aliases = paired(used).map(aliased).join(', ');
    const list = [aliases, facts.showsVersions && SYSTEM_COLUMNS].filter(Boolean).join(', ');
    // Rows with a NULL in the key fall in no range and match no key, so they are counted apart.
    const complete = roles.keyed ? identity.filter(({ own }) => !own.notNull).map(({ own }) => identifier(own.name)) : [];
    const allRows = `select ${list} from ${relation} where ${complete.length > 0 ? `num_nulls(${complete}) = 0` : 'true'}`;
    const indexOrder = roles.keyed ? indexStartingWith(facts, roles.identity) : undefined;
    return {
      session,
      facts,
      relation,
      rows: filter === null ? `(${allRows})` : `(${allRows} and (${filter}))`,
      allRows: `(${allRows})`,
      aliases,
      keyed: roles.keyed,
      identity,
      content: paired(roles.content),
      moved: paired(roles.moved),
      indexOrder: indexOrder && paired(indexOrder),
      searchable: indexOrder !== undefined && identity.every(isSearchable),
      key: roles.keyed ? keyText(identity) : hashes.ofByteaArray(exactValues(identity)),
      readsCells: policy.onlyNulls,
      checksum: checksum(hashes, paired(used)),
      hashes,
    };
  };
  return {
    task,
    policy,
    keyed: roles.keyed,
    source: side(source, task.source, task.rowFilter, sourceFacts, subscriberFacts),
    subscriber: side(subscriber, task.subscriber, null, subscriberFacts, sourceFacts),
  };
}

/** No operator takes a domain over an enum, so every column is read as its base type. */
function aliased({ alias, own }: PairedColumn): string {
  return `${identifier(own.name)}::${own.base} as ${alias}`;
}

function columnRoles({ mode, key, columns, fillColumns, computed }: RowTask, isNotNull: (name: string) => boolean): ColumnRoles {
  const filled = mode === 'fill' ? fillColumns : [];
  // A key that is itself being filled, or that may hold NULL, pairs no rows.
  const keyed = key.length > 0 && key.every((name) => isNotNull(name) && !filled.includes(name));
  const identity = keyed ? key : columns.filter((name) => !filled.includes(name));
  if (mode === 'fill') return { keyed, identity, content: filled, moved: filled };
  if (mode === 'prune') return { keyed, identity, content: [], moved: [] };
  return { keyed, identity, content: [...columns.filter((name) => !identity.includes(name)), ...computed], moved: columns };
}

function indexStartingWith({ indexes }: TableFacts, key: string[]): string[] | undefined {
  return indexes
    .map((columns) => columns.slice(0, key.length).filter((name) => name !== null))
    .find((leading) => key.every((name) => leading.includes(name)));
}

/** 64 MB at the usual block size: a second or two of hashing. */
const PAGES_PER_PIECE = 8192;

/** Conditions that cut a scan of the whole table into short statements. Ranges of ctid have no scan of their own before 14. */
export function scanPieces({ facts, session }: ComparedTable): string[] {
  if (!facts.showsVersions || !supports(session, 'tidRangeScans')) return ['true'];
  const count = Math.max(1, Math.ceil(facts.pages / PAGES_PER_PIECE));
  return Array.from({ length: count }, (_, piece) => {
    const from = `r.row_place >= '(${piece * PAGES_PER_PIECE},0)'`;
    return piece === count - 1 ? from : `${from} and r.row_place < '(${(piece + 1) * PAGES_PER_PIECE},0)'`;
  });
}
