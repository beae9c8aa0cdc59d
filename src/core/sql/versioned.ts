import { type Feature, firstVersionWith, supports, type Versioned } from '../model/versions.ts';
import { md5Bits } from './portable.ts';

// The SQL that has no spelling which every supported version takes.

/** The catalogs' later columns. Each has what it would hold on an older server, given the alias of its row with the dot. */
const LATER_COLUMNS = {
  atthasmissing: ['missingValues', () => 'false'],
  attmissingval: ['missingValues', () => 'null::text[]'],
  attgenerated: ['generatedColumns', () => `''::"char"`],
  collisdeterministic: ['nondeterministicCollations', () => 'true'],
  conparentid: ['partitionedIndexes', () => '0::oid'],
  indnkeyatts: ['coveringIndexes', (row) => `${row}indnatts`],
  prokind: ['procedures', (row) => `(case when ${row}proisagg then 'a' when ${row}proiswindow then 'w' else 'f' end)`],
  pubtruncate: ['truncateReplication', () => 'false'],
  pubviaroot: ['partitionedReplication', () => 'false'],
  safe_wal_size: ['slotWalLimit', () => 'null::int8'],
  stxstattarget: ['statisticsTargets', () => '-1'],
  tgparentid: [
    'triggerParents',
    (row) => `coalesce((select min(refobjid) from pg_depend
      where classid = 'pg_trigger'::regclass and objid = ${row}oid and refclassid = classid), 0)`,
  ],
  wal_status: ['slotWalLimit', () => 'null::text'],
} satisfies Record<string, [Feature, (row: string) => string]>;

/** A catalog's column in the row with this alias, or what stands in for it on a server that is too old to have it. */
export function catalogColumn(server: Versioned, alias: string, name: keyof typeof LATER_COLUMNS): string {
  const [feature, standIn] = LATER_COLUMNS[name];
  return supports(server, feature) ? `${alias}.${name}` : standIn(`${alias}.`);
}

/** Each operation, with the SQL condition on this row of pg_publication that it is sent. */
export function publishedOperations(server: Versioned, alias: string): [operation: string, isSent: string][] {
  const ofRows = ['insert', 'update', 'delete'].map((operation): [string, string] => [operation, `${alias}.pub${operation}`]);
  return [...ofRows, ['truncate', catalogColumn(server, alias, 'pubtruncate')]];
}

/** Every column of a catalog's row. Before 12 its OID is a system column, which `*` leaves out. */
export function allColumns(server: Versioned, alias: string): string {
  return supports(server, 'ordinaryOids') ? `${alias}.*` : `${alias}.oid, ${alias}.*`;
}

/** An SQL condition on this row of pg_class: the table was made WITH OIDS. */
export function hasOids(server: Versioned, alias: string): string {
  return supports(server, 'ordinaryOids') ? 'false' : `${alias}.relhasoids`;
}

/** An SQL condition for PL/pgSQL that is written with no server in view. It plans only the branch that it takes. */
export function serverSupports(feature: Feature): string {
  return `current_setting('server_version_num')::int >= ${firstVersionWith(feature)}`;
}

/** 64-bit hashes that some servers all compute alike. */
export interface Hashes {
  /** Whether each type's own hash function has a 64-bit form. */
  areExtended: boolean;
  ofText(text: string): string;
  /** bytea has no hash function that SQL may call before 18, but its arrays have. */
  ofByteaArray(array: string): string;
  /** Spreads the bits of a bigint. */
  mixed(number: string): string;
}

const EXTENDED_HASHES: Hashes = {
  areExtended: true,
  ofText: (text) => `hashtextextended(${text}, 0)`,
  ofByteaArray: (array) => `hash_array_extended(${array}, 0)`,
  mixed: (number) => `hashint4extended(0, ${number})`,
};

const MD5_HASHES: Hashes = {
  areExtended: false,
  ofText: (text) => md5Bits(text, 64),
  ofByteaArray: (array) => md5Bits(`array_send(${array})`, 64),
  mixed: (number) => md5Bits(`int8send(${number})`, 64),
};

/** MD5 is slower and missing under FIPS, so it serves only where a server has nothing else. */
export function hashesFor(...servers: Versioned[]): Hashes {
  return servers.every((server) => supports(server, 'extendedHashes')) ? EXTENDED_HASHES : MD5_HASHES;
}

/**
 * Moves a slot by decoding its changes and throwing them away, which is all that 10 offers. The plugin looks its publication up
 * as of each change, and the oldest one is at least as old as the slot.
 */
export function consumeSlot(slot: string, lsn: string): string {
  return `count(*) from pg_logical_slot_get_binary_changes(${slot}, ${lsn}, null, 'proto_version', '1',
    'publication_names', (select quote_ident(pubname) from pg_publication order by oid limit 1))`;
}

/** What follows SELECT or PERFORM to move a logical slot to a position. */
export function advanceSlotTo(server: Versioned | undefined, slot: string, lsn: string): string {
  return supports(server, 'slotAdvance') ? `pg_replication_slot_advance(${slot}, ${lsn})` : consumeSlot(slot, lsn);
}

/** For these quoted tables. */
export function analyze(server: Versioned | undefined, tables: readonly string[]): string {
  return `analyze ${tables.join(supports(server, 'analyzeSeveral') ? ', ' : '; analyze ')}`;
}

/** How a definition begins as a later server prints it, and the words that an older one has for the same. */
const OLDER_WORDS: [Feature, RegExp, string][] = [
  ['procedures', /^(CREATE (?:CONSTRAINT )?TRIGGER .*?) EXECUTE FUNCTION /s, '$1 EXECUTE PROCEDURE '],
  ['procedures', /^((?:grant|revoke) EXECUTE on) routine /, '$1 function '],
  ['procedures', /^(CREATE OPERATOR .* \(\n +)FUNCTION = /, '$1PROCEDURE = '],
];

/** A definition of the source's, in words that this server takes. */
export function inWordsOf(server: Versioned, statement: string): string {
  const needed = OLDER_WORDS.filter(([feature]) => !supports(server, feature));
  return needed.reduce((text, [, later, older]) => text.replace(later, older), statement);
}

/** Before 12, pg_get_triggerdef says PROCEDURE. */
export function inLaterWords(trigger: string): string {
  return trigger.replace(' EXECUTE PROCEDURE ', ' EXECUTE FUNCTION ');
}
