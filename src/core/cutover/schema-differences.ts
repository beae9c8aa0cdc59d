import { applyObstacle } from '../mirror/obstacles.ts';
import { createAtOnce } from '../mirror/statements.ts';
import type { Context } from '../model/context.ts';
import { type Definition, type DefinitionKind, is, isInvalidIndex, isRule, oidOf } from '../model/definition.ts';
import type { Graphs } from '../model/definition-graph.ts';
import { type Finding, warning } from '../model/finding.ts';
import { isProvidersOwn } from '../model/providers-own.ts';
import { hidePasswords } from '../model/redact.ts';
import type { Side } from '../model/snapshot.ts';
import { listsSchema } from '../model/spec.ts';
import { compareDefinitions, type DefinitionDifference, saysTheSame } from '../schema/compare-definitions.ts';
import type { Difference, DifferenceKind, Harm } from '../schema/difference.ts';
import { identifier } from '../sql/quote.ts';
import { findDifferences } from '../tables/differences.ts';

/** pg_dump's comparison tells of these, and none of them refuses a cutover. */
const MINOR: DefinitionKind[] = ['owner', 'grant', 'revocation', 'schema', 'comment', 'statistics', 'replica identity'];
/** Besides constraints, what changes the outcome of a write or a read. */
const ACTIVE: DefinitionKind[] = ['trigger', 'rule', 'policy', 'row security'];
/** The link can stream with these, but an application would notice them. */
const OF_COLUMNS: DifferenceKind[] = ['missing-column', 'column-name', 'column-type'];
const LONGEST_REMEDY = 2000;
const MOST_ROLES_NAMED = 20;

/** A difference that the catalogs show, with the OIDs of the source's object and of the table or type that it is a part of. */
export interface ExplainedDifference extends Difference {
  oid?: number | undefined;
  rootOid?: number | undefined;
}

/** What the link's own comparison finds, each with the SQL that removes it. It also sees what a dump hides: see `equalities.ts`. */
export function explainDifferences(
  context: Context,
  graphs: Graphs,
  sameViews: ReadonlySet<Definition>,
  wholeDatabase: boolean,
): ExplainedDifference[] {
  const oids = new Map<string | undefined, number>(context.pairs.map(({ name, source }) => [name, source.oid]));
  const ofColumns = findDifferences(context)
    .filter(({ kind, harm }) => harm && OF_COLUMNS.includes(kind))
    .map((each) => ({ ...each, harm: refusesCutover(runOrMirror(context, '', wholeDatabase)), rootOid: oids.get(each.table) }));
  const tableOf = { source: tableFinder(context, 'source'), subscriber: tableFinder(context, 'subscriber') };
  const wanted = carriedDefinitions(context, graphs, tableOf.source, wholeDatabase).filter((each) => !sameViews.has(each));
  const ofObjects = compareDefinitions(context, graphs, wanted, () => true)
    .filter(isNoticeable)
    .flatMap((difference): ExplainedDifference[] => {
      if (difference.kind === 'extra') {
        const table = tableOf.subscriber(graphs.subscriber.root(difference.existing));
        return table ? [{ ...ownRule(difference.existing), table, rootOid: oids.get(table) }] : [];
      }
      const root = graphs.source.root(difference.wanted);
      const place = { table: tableOf.source(root), oid: oidOf(difference.wanted), rootOid: root.oid };
      return [{ ...unlike(context, graphs, difference, wholeDatabase), ...place }];
    });
  return [...ofColumns, ...ofObjects];
}

/** The source's definitions that the subscriber is to have. Of an object that it lacks, only the object itself is named. */
function carriedDefinitions(
  { spec }: Context,
  { source, subscriber }: Graphs,
  tableOf: (root: Definition) => string | undefined,
  wholeDatabase: boolean,
): Definition[] {
  // A table that is left behind has its own finding, which covers what is built on it.
  const absent = source.all.filter((each) => each.kind === 'table' && !is(each, 'inherited') && !tableOf(each));
  const goWithThem = new Set(source.withDependents(absent.filter((each) => !subscriber.namesake(each))));
  return source.all.filter((each) => {
    const parent = source.get(each.parent);
    const root = source.root(each);
    const isLeftByChoice = wholeDatabase && !listsSchema(spec, root.schema ?? '');
    const isLeftBehind = (goWithThem.has(each) || isLeftByChoice) && !tableOf(root);
    return !isLeftBehind && !(parent && !subscriber.namesake(parent)) && !isInvalidIndex(each);
  });
}

function isNoticeable({ kind, wanted, existing }: DefinitionDifference): boolean {
  // The subscriber's own indexes and views do no harm. Its own constraints and triggers would meet the application's writes.
  if (kind === 'extra') return (isRule(existing) || ACTIVE.includes(existing.kind)) && !is(existing, 'inherited');
  if (MINOR.includes(wanted.kind)) return false;
  // An index or a constraint works the same under any name.
  if (kind === 'renamed') return wanted.parent === undefined;
  const isOnlyValidated = kind === 'changed' && is(wanted, 'invalid') && wanted.version === existing.version;
  return !isOnlyValidated;
}

function refusesCutover(remedy: string): Harm {
  return { code: 'schema-differs', severity: 'critical', remedy };
}

function unlike(
  context: Context,
  graphs: Graphs,
  { kind, wanted, existing }: Exclude<DefinitionDifference, { kind: 'extra' }>,
  wholeDatabase: boolean,
): Difference {
  const obstacle = applyObstacle(context, graphs, wanted);
  const isLacking = kind === 'missing' || kind === 'renamed';
  const statements = isLacking ? createAtOnce(wanted) : (wanted.alter ?? [...existing.drop, ...createAtOnce(wanted)]);
  const remedy =
    obstacle?.remedy ?? runOrMirror(context, statements.map((statement) => `${statement};`).join(' '), wholeDatabase);
  const lack = `The subscriber lacks ${wanted.label}${obstacle ? `: ${obstacle.reason}` : ''}.`;
  const text = isLacking ? lack : `The subscriber has another form of ${wanted.label}.`;
  const isLeftOutOnPurpose = wanted.kind === 'other' && wanted.reason !== undefined;
  const harm: Harm = { ...refusesCutover(remedy), ...(isLeftOutOnPurpose && { severity: 'warning' }) };
  return { kind: 'definition', object: wanted.identity, text, harm };
}

function ownRule({ label, identity, drop }: Definition): Difference {
  const text = `Only the subscriber has ${label}, which the application would meet there.`;
  return { kind: 'definition', object: identity, text, harm: refusesCutover(`Run on the subscriber: ${drop.join('; ')};`) };
}

/** Gives the name of the link's table that a table or a partition of this side belongs to. */
function tableFinder({ pairs, catalogs }: Context, side: Side): (root: Definition) => string | undefined {
  const names = new Map<number | undefined, string>();
  for (const { name, [side]: table } of pairs)
    for (const { oid } of table ? [table, ...catalogs[side].partitions(table)] : []) names.set(oid, name);
  return (root) => (root.kind === 'table' ? names.get(root.oid) : undefined);
}

/** The views whose texts differ. From 16 on, a column is printed without its table where that is clear. */
export function viewsInQuestion(
  context: Context,
  { source, subscriber }: Graphs,
): { wanted: Definition; existing: Definition }[] {
  return source.all.flatMap((wanted) => {
    const existing = wanted.kind === 'view' || wanted.kind === 'materialized view' ? subscriber.namesake(wanted) : undefined;
    return existing?.kind === wanted.kind && !saysTheSame(context, wanted, existing) ? { wanted, existing } : [];
  });
}

/** The source's definitions that the subscriber has too, although it prints them differently. */
export function oidsPrintedOtherwise(context: Context, graphs: Graphs, sameViews: ReadonlySet<Definition>): Set<number> {
  const isAgreed = (wanted: Definition): boolean => {
    const existing = graphs.subscriber.namesake(wanted);
    return existing !== undefined && existing.version !== wanted.version && saysTheSame(context, wanted, existing);
  };
  // A default or a generated column has the OID of its table, of which it says little.
  const objects = graphs.source.all.filter((each) => each.oid !== undefined && (sameViews.has(each) || isAgreed(each)));
  return new Set(objects.map(oidOf));
}

/** A cutover of the whole database is a `move`, which leaves no service to ask. */
export function runOrMirror({ spec }: Context, script: string, wholeDatabase: boolean): string {
  const sql = hidePasswords(script.trim());
  if (sql !== '' && sql.length <= LONGEST_REMEDY) return `Run on the subscriber: ${sql}`;
  if (spec.mirror === 'all' || wholeDatabase)
    return 'Make it equal yourself. To see its SQL, run for each side: pg_dump --schema-only --create';
  return `Make it equal yourself, or have the link copy the whole schema: replorch update ${spec.name} --mirror all`;
}

export function checkRoles({ snapshot }: Context, { source, subscriber }: Graphs): Finding[] {
  const provider = snapshot.source?.hosting;
  const absent = [...source.roles.keys()].filter(
    (role) => !subscriber.roles.has(role) && !role.startsWith('pg_') && !isProvidersOwn(provider, 'role', role),
  );
  if (absent.length === 0) return [];
  // Those that this database names matter most.
  const used = new Set(source.all.flatMap(({ roles }) => roles));
  const named = absent.toSorted((one, other) => Number(used.has(other)) - Number(used.has(one))).slice(0, MOST_ROLES_NAMED);
  const more = absent.length > named.length ? ` and ${absent.length - named.length} more` : '';
  const creation = named.map((role) => `CREATE ROLE ${identifier(role)};`).join(' ');
  const copying = provider
    ? 'Copy them by pg_dumpall --roles-only --no-role-passwords, and set their passwords'
    : 'Copy them, with their passwords, by pg_dumpall --roles-only';
  const remedy = `${copying}. Or run on the subscriber: ${creation}`;
  return [warning('grants-differ', `The subscriber lacks the roles ${named.join(', ')}${more}.`, remedy)];
}
