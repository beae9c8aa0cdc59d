import { type Context, catalogOf, isEstablished, selectionsOf } from '../model/context.ts';
import { critical, type Finding } from '../model/finding.ts';
import { grantOwnersRights } from '../model/grants.ts';
import { editLinksFile } from '../model/remedy.ts';
import { EVERY_SCHEMA } from '../model/spec.ts';
import { columnNamed } from '../model/structure.ts';
import { splitTableName } from '../model/table-name.ts';
import { awaitsCopy, awaitsPublishing, holdsForeignRows, isShared, skipsCopy, type TablePair } from '../model/table-pair.ts';
import { isReplicated } from '../model/table-state.ts';
import { identifier, qualified } from '../sql/quote.ts';
import { rowFilterProblem } from '../sql/row-filter.ts';
import { checkExclusions } from './left-out.ts';
import { checkPublishable } from './replica-identity.ts';

/** Is each table fit to be in the link? One that joins later gets the same preflight as the first. */
export function checkTableReadiness(context: Context): Finding[] {
  return context.pairs
    .filter(({ leaving }) => !leaving)
    .flatMap((pair) => [...tableObstacles(context, pair), ...checkEmptiness(context, pair)]);
}

/** What no approval can get past. */
export function tableObstacles(context: Context, pair: TablePair): Finding[] {
  const toPublish = awaitsPublishing(context, pair);
  return [
    ...checkPublishable(context, toPublish ? { ...pair, published: undefined } : pair),
    ...checkExclusions(context, pair),
    ...(toPublish ? [...checkSelection(pair), ...checkOwnership(context, pair)] : []),
    ...(toPublish || isUncopied(context, pair)
      ? [...checkReadable(context, pair), ...context.dialect.checkTable(context, pair)]
      : []),
  ];
}

function isUncopied(context: Context, pair: TablePair): boolean {
  return context.snapshot.subscriber ? pair.syncState !== 'ready' : !isReplicated(pair.stored);
}

function checkSelection({ name: table, source, selection }: TablePair): Finding[] {
  const problem = selection?.where && rowFilterProblem(selection.where);
  const absent = selection?.columns?.filter((column) => !columnNamed(source, column)) ?? [];
  return [
    ...(problem
      ? [
          critical(
            'bad-row-filter',
            `The row filter of ${table} is not one expression: ${problem}.`,
            editLinksFile('Write it as one boolean expression'),
            { table },
          ),
        ]
      : []),
    ...absent.map((column) =>
      critical(
        'column-missing',
        `The source's ${table} has no column ${column}.`,
        editLinksFile("Names keep their case. Correct the table's column list"),
        { table, column },
      ),
    ),
  ];
}

function checkOwnership({ snapshot: { admin } }: Context, { name: table, source }: TablePair): Finding[] {
  if (!admin || admin.actsAs.includes(source.owner)) return [];
  const message = `${admin.login.name} does not own ${table} on the source, so it may not publish it.`;
  const grant = grantOwnersRights(admin, source.owner);
  return [
    critical(
      'missing-privilege',
      message,
      `Give a sourceAdminCredentialId for ${source.owner}, create the publication beforehand, or run: ${grant}`,
      { table },
    ),
  ];
}

function checkReadable(context: Context, pair: TablePair): Finding[] {
  const { name: table, source, columns } = pair;
  const state = context.snapshot.source;
  if (!state || skipsCopy(context, pair)) return [];
  const role = identifier(state.login.name);
  const findings: Finding[] = [];
  if (columns.some((column) => source.unreadable.includes(column.source.name))) {
    const remedy = `Run on the source: GRANT USAGE ON SCHEMA ${identifier(source.schema)} TO ${role}; GRANT SELECT ON ${qualified(source)} TO ${role};`;
    findings.push(
      critical('missing-privilege', `${state.login.name} may not read ${table}, so the first copy would fail.`, remedy, {
        table,
      }),
    );
  }
  if (source.rowsHidden) {
    const message = `Row-level security on ${table} applies to ${state.login.name}, so the first copy would miss rows.`;
    findings.push(critical('row-security', message, `Run on the source: ALTER ROLE ${role} BYPASSRLS;`, { table }));
  }
  if (isEstablished(context) && awaitsCopy(pair) && state.freeSlots < 1) {
    findings.push(
      critical(
        'no-free-slots',
        `The source has no free slot for copying ${table}.`,
        'Raise max_replication_slots, or drop a slot that is not used: SELECT slot_name FROM pg_replication_slots WHERE NOT active;',
        { table },
      ),
    );
  }
  return findings;
}

function checkEmptiness(context: Context, pair: TablePair): Finding[] {
  if (!pair.subscriber || !holdsForeignRows(context, pair)) return [];
  const message = `The subscriber's ${pair.name} holds rows, which the first copy would collide with or double.`;
  const remedy = isShared(context, pair)
    ? `Another source writes to it. To add this one's rows to those, create the link with merge: replorch create ${context.spec.name} --merge`
    : `${pair.joining ? 'Turn off copyData if they are right' : 'Approve the plan, which repairs them instead'}, or run on the subscriber: TRUNCATE ${qualified(pair.subscriber)};`;
  return [critical('target-not-empty', message, remedy, { table: pair.name })];
}

/** Is everything that the spec names on the source? */
export function checkMissingOnSource(context: Context): Finding[] {
  const catalog = catalogOf(context, 'source');
  if (!catalog) return [];
  const listed = new Set(context.pairs.map(({ stored }) => stored.listedAs));
  const listedSchemas = new Set([...listed].map((name) => splitTableName(name).schema));
  const tables = [...selectionsOf(context.spec).keys()].filter((name) => !listed.has(name) && !catalog.named(name));
  const schemas = (context.spec.schemas ?? []).filter(
    (name) => name !== EVERY_SCHEMA && !catalog.structure.schemas.includes(name) && !listedSchemas.has(name),
  );
  const remedy = `Names keep their case, and views cannot be replicated. Create it there, or take it out of the link's tables: replorch update ${context.spec.name} --help`;
  return [
    ...tables.map((table) => critical('table-missing-on-source', `The source has no table ${table}.`, remedy, { table })),
    ...schemas.map((schema) => critical('table-missing-on-source', `The source has no schema ${schema}.`, remedy)),
  ];
}
