import type { Context } from '../model/context.ts';
import { excludedColumns } from '../model/exclusions.ts';
import { critical, type Finding, type FindingCode } from '../model/finding.ts';
import { editLinksFile, shellWord, withFlag } from '../model/remedy.ts';
import type { Table } from '../model/structure.ts';
import { formatTableName } from '../model/table-name.ts';
import { mappedColumns, matchesWholeRows, type TablePair } from '../model/table-pair.ts';
import { supports } from '../model/versions.ts';
import { identifier, qualified } from '../sql/quote.ts';

/** A publication that sends neither UPDATE nor DELETE asks for no replica identity. */
function needsIdentity({ snapshot }: Context): boolean {
  return !['update', 'delete'].every((operation) => snapshot.source?.publication?.omits.includes(operation));
}

function partsOf({ catalogs }: Context, { source }: TablePair): Table[] {
  return [source, ...catalogs.source.leaves(source).filter((leaf) => leaf !== source)];
}

/** Changes are described by the root's identity but carry the partition's, so that must have as much. */
export function partsWithoutIdentity(context: Context, pair: TablePair): Table[] {
  const { source } = pair;
  const lacks = (part: Table): boolean => {
    if (part.identity === 'full') return context.dialect.traits.needsKey === true;
    // A partition that is sent under its own name is described by its own identity.
    if (context.snapshot.source?.sendsPartitions) return !part.partitioning && part.identityColumns.length === 0;
    return (
      part.identityColumns.length === 0 ||
      source.identity === 'full' ||
      source.identityColumns.some((name) => !part.identityColumns.includes(name))
    );
  };
  return needsIdentity(context) ? partsOf(context, pair).filter(lacks) : [];
}

/** Can every change to this table be published and applied? If not, it is often the source's own writes that fail. */
export function checkPublishable(context: Context, pair: TablePair): Finding[] {
  const { source, name: table, published } = pair;
  const { needsKey } = context.dialect.traits;
  const parts = partsOf(context, pair);
  const failure = needsKey ? 'be lost or stop the stream' : 'fail on the source';
  const effect = published ? `will ${failure}` : `would ${failure} once it is published`;
  const way =
    published && !needsKey
      ? `ALTER PUBLICATION ${identifier(context.spec.publicationName)} DROP TABLE ${qualified(source)};`
      : '';
  const refusal = (code: FindingCode, cause: string, remedy: string, column?: string): Finding => ({
    ...critical(code, `${cause}, so UPDATE and DELETE ${effect}.`, remedy, { table, column }),
    ...(way && { stopsWrites: true }),
  });
  const orUnpublish = way && context.snapshot.source?.publication?.listsTables ? ` Until then, run on the source: ${way}` : '';
  const full = (part: Table): string => `ALTER TABLE ${qualified(part)} REPLICA IDENTITY FULL;`;
  const findings = parts
    .filter(({ unlogged }) => unlogged)
    .map((part) => {
      const message = `${formatTableName(part)} is unlogged, so its changes never reach the WAL.`;
      return critical('unlogged-table', message, `Run on the source: ALTER TABLE ${qualified(part)} SET LOGGED;`, { table });
    });
  if (!needsIdentity(context)) return findings;

  const lacking = partsWithoutIdentity(context, pair);
  const keyless = lacking.findLast(({ identityColumns }) => identityColumns.length === 0);
  if (keyless) {
    const lack = keyless.identity === 'full' ? 'REPLICA IDENTITY FULL, which this engine cannot use' : 'no replica identity';
    const remedy = needsKey
      ? `Give it a primary key that is not deferrable, and run on the source: ALTER TABLE ${qualified(keyless)} REPLICA IDENTITY DEFAULT;`
      : `Give it a primary key that is not deferrable, set setReplicaIdentity, or run on the source: ${lacking.slice(0, 10).map(full).join(' ')}`;
    const finding = refusal('no-replica-identity', `${formatTableName(keyless)} has ${lack}`, remedy);
    // Only a table that holds rows is ever written to, and the source refuses nothing on a partition that is not published.
    const isHarmless = keyless.partitioning || (published?.parts && !lacking.some(({ oid }) => published.parts?.includes(oid)));
    return [...findings, isHarmless ? { ...finding, stopsWrites: undefined } : finding];
  }
  for (const weaker of lacking.slice(0, 1)) {
    const message = `The partition ${formatTableName(weaker)} has less of a replica identity than ${table}, so its UPDATEs and DELETEs would find no row.`;
    findings.push(critical('no-replica-identity', message, `Run on the source: ${full(weaker)}`, { table }));
  }
  const incomparable = matchesWholeRows(pair) && mappedColumns(pair).find(({ subscriber }) => !subscriber.comparable)?.subscriber;
  if (incomparable && pair.subscriber) {
    const message = `${table} has no key, and ${incomparable.name} is of type ${incomparable.type}, which has no equality: apply stops at the first UPDATE or DELETE.`;
    const remedy = `Give the table a primary key on both sides, or run on the subscriber: ALTER TABLE ${qualified(pair.subscriber)} ALTER COLUMN ${identifier(incomparable.name)} TYPE text;`;
    findings.push(critical('no-replica-identity', message, remedy, { table, column: incomparable.name }));
  }

  const list = published ? published.hasColumnList && published.columns : pair.columnList;
  const isWhole = ({ identity }: Table): boolean => identity === 'full';
  const keyOf = (part: Table): string[] => (isWhole(part) ? part.columns.map(({ name }) => name) : part.identityColumns);
  const key = parts.flatMap(keyOf);
  const unlisted = list ? key.find((name) => !list.includes(name)) : undefined;
  const whole = parts.find(isWhole);
  const giveKey = `give the table a primary key, and run on the source: ALTER TABLE ${qualified(whole ?? source)} REPLICA IDENTITY DEFAULT;`;
  // PostgreSQL refuses any column list under FULL, even one that names every column.
  const excludes = pair.columnList !== pair.selection?.columns;
  if (list && whole) {
    const cause = `${table} has a column list${excludes ? ' for excludeColumns' : ''}, and ${formatTableName(whole)} has REPLICA IDENTITY FULL`;
    const everything = excludes
      ? 'Exclude the whole table, narrow the patterns so that none can fit it'
      : 'Replicate every column';
    findings.push(refusal('no-replica-identity', cause, `${everything}, or ${giveKey}`, unlisted));
  } else if (unlisted && excludedColumns(context, source).some(({ name }) => name === unlisted)) {
    const cause = `${unlisted} of ${table} is excluded, but it is in the replica identity, which is always sent`;
    const remedy = withFlag('Give the table a key without it, or exclude the whole table', `--exclude ${shellWord(table)}`);
    findings.push(refusal('no-replica-identity', cause, remedy, unlisted));
  } else if (unlisted) {
    const cause = `The column list of ${table} leaves out ${unlisted}, which is in its replica identity`;
    const advice = 'Give the table a key within the list, or add the column to the list';
    findings.push(
      refusal('no-replica-identity', cause, orUnpublish ? `${advice}.${orUnpublish}` : editLinksFile(advice), unlisted),
    );
  }
  const isSent = (name: string): boolean => pair.columns.some((column) => column.source.name === name);
  const generated = source.columns.find((column) => column.generated && key.includes(column.name) && !isSent(column.name));
  if (generated && !list && supports(context.snapshot.source, 'publishedGeneratedColumns')) {
    const cause = `The replica identity of ${table} holds the generated column ${generated.name}, which is not published`;
    findings.push(refusal('no-replica-identity', cause, `Drop that column, or ${giveKey}`, generated.name));
  }
  const outside = published?.filterColumns.find((name) => parts.some((part) => !keyOf(part).includes(name)));
  if (outside) {
    const cause = `The row filter of ${table} uses ${outside}, which is not in its replica identity`;
    const remedy = needsKey ? editLinksFile('Change the filter') : `Change the filter, or run on the source: ${full(source)}`;
    findings.push(refusal('bad-row-filter', cause, remedy, outside));
  }
  return findings;
}
