import { applyObstacle } from '../mirror/obstacles.ts';
import type { Context } from '../model/context.ts';
import { type Definition, type DefinitionKind, is, isInvalidIndex, isRule } from '../model/definition.ts';
import type { Graphs } from '../model/definition-graph.ts';
import { critical, type Finding, warning } from '../model/finding.ts';
import { hidePasswords } from '../model/redact.ts';
import type { Side } from '../model/snapshot.ts';
import { compareDefinitions, type DefinitionDifference, saysTheSame } from '../schema/compare-definitions.ts';
import type { DifferenceKind } from '../schema/difference.ts';
import { identifier } from '../sql/quote.ts';
import { findDifferences } from '../tables/differences.ts';

const OF_ROLES: DefinitionKind[] = ['owner', 'grant', 'revocation'];
/** An application runs the same without these. What a schema holds is named by itself. */
const MINOR: DefinitionKind[] = ['schema', 'comment', 'statistics', 'replica identity'];
/** Besides constraints, what changes the outcome of a write or a read. */
const ACTIVE: DefinitionKind[] = ['trigger', 'rule', 'policy', 'row security'];
const LONGEST_REMEDY = 2000;
const MOST_ROLES_NAMED = 20;

/** The link can stream with these, but an application would notice them. */
const OF_COLUMNS: DifferenceKind[] = ['missing-column', 'column-name', 'column-type'];

/** What an application would find missing or changed on the subscriber. */
export function checkSchema(context: Context, graphs: Graphs, sameViews: ReadonlySet<Definition>): Finding[] {
  const ofColumns = findDifferences(context)
    .filter(({ kind, harm }) => harm && OF_COLUMNS.includes(kind))
    .map(({ text, table, column }) => critical('schema-differs', text, runOrMirror(context, []), { table, column }));
  const tableOf = { source: tableFinder(context, 'source'), subscriber: tableFinder(context, 'subscriber') };
  const wanted = carriedDefinitions(graphs, tableOf.source).filter((each) => !sameViews.has(each));
  const differences = compareDefinitions(context, graphs, wanted, () => true).filter(isNoticeable);

  const [ofObjects, ofOwnRules, ofRoles]: [Finding[], Finding[], Definition[]] = [[], [], []];
  for (const difference of differences) {
    if (difference.kind === 'extra') {
      const { existing } = difference;
      const table = tableOf.subscriber(graphs.subscriber.root(existing));
      if (table) ofOwnRules.push(describeOwnRule(existing, table));
    } else if (OF_ROLES.includes(difference.wanted.kind)) ofRoles.push(difference.wanted);
    else
      ofObjects.push({ ...describe(context, graphs, difference), table: tableOf.source(graphs.source.root(difference.wanted)) });
  }
  return [...ofColumns, ...ofObjects, ...ofOwnRules, ...checkGrants(context, graphs, ofRoles)];
}

/** The source's definitions that the subscriber is to have. Of an object that it lacks, only the object itself is named. */
function carriedDefinitions({ source, subscriber }: Graphs, tableOf: (root: Definition) => string | undefined): Definition[] {
  // A table that is left behind has its own finding, which covers what is built on it.
  const absent = source.all.filter((each) => each.kind === 'table' && !is(each, 'inherited') && !tableOf(each));
  const goWithThem = new Set(source.withDependents(absent.filter((each) => !subscriber.namesake(each))));
  return source.all.filter((each) => {
    const parent = source.get(each.parent);
    const isLeftBehind = goWithThem.has(each) && !tableOf(source.root(each));
    return !isLeftBehind && !(parent && !subscriber.namesake(parent)) && !isInvalidIndex(each);
  });
}

function isNoticeable({ kind, wanted, existing }: DefinitionDifference): boolean {
  // The subscriber's own indexes and views do no harm. Its own constraints and triggers would meet the application's writes.
  if (kind === 'extra') return (isRule(existing) || ACTIVE.includes(existing.kind)) && !is(existing, 'inherited');
  // An index or a constraint works the same under any name.
  if (kind === 'renamed') return wanted.parent === undefined;
  const isOnlyValidated = kind === 'changed' && is(wanted, 'invalid') && wanted.version === existing.version;
  return !isOnlyValidated;
}

function describe(context: Context, graphs: Graphs, difference: Exclude<DefinitionDifference, { kind: 'extra' }>): Finding {
  const { kind, wanted, existing } = difference;
  const tell = MINOR.includes(wanted.kind) || wanted.reason !== undefined ? warning : critical;
  const obstacle = applyObstacle(context, graphs, wanted);
  if (kind === 'missing' || kind === 'renamed') {
    const message = `The subscriber lacks ${wanted.label}${obstacle ? `: ${obstacle.reason}` : ''}.`;
    return tell('schema-differs', message, obstacle?.remedy ?? runOrMirror(context, wanted.create));
  }
  const remedy = obstacle?.remedy ?? runOrMirror(context, wanted.alter ?? [...existing.drop, ...wanted.create]);
  return tell('schema-differs', `The subscriber has another form of ${wanted.label}.`, remedy);
}

function describeOwnRule({ label, drop }: Definition, table: string): Finding {
  const message = `Only the subscriber has ${label}, which the application would meet there.`;
  return critical('schema-differs', message, `Run on the subscriber: ${drop.join('; ')};`, { table });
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

function runOrMirror({ spec }: Context, statements: readonly string[]): string {
  const sql = hidePasswords(statements.join('; '));
  if (statements.length > 0 && sql.length <= LONGEST_REMEDY) return `Run on the subscriber: ${sql};`;
  return spec.mirror === 'all'
    ? `To see why the mirror has not made it equal: replorch health ${spec.name}`
    : `Make it equal yourself, or have the link copy the whole schema: replorch update ${spec.name} --mirror all`;
}

function checkGrants(context: Context, { source, subscriber }: Graphs, lacking: Definition[]): Finding[] {
  const absent = [...source.roles.keys()].filter((role) => !subscriber.roles.has(role) && !/^(pg_|rds)/.test(role));
  const byRole = new Map<string, Definition[]>();
  for (const definition of lacking) {
    const [role = 'PUBLIC'] = definition.roles;
    byRole.set(role, byRole.get(role) ?? []);
    byRole.get(role)?.push(definition);
  }
  // Those that this database names matter most.
  const named = absent.toSorted((one, other) => Number(byRole.has(other)) - Number(byRole.has(one))).slice(0, MOST_ROLES_NAMED);
  const more = absent.length > named.length ? ` and ${absent.length - named.length} more` : '';
  const creation = named.map((role) => `CREATE ROLE ${identifier(role)};`).join(' ');
  const remedy = `Copy them, with their passwords, by pg_dumpall --roles-only. Or run on the subscriber: ${creation}`;
  return [
    ...(absent.length > 0
      ? [warning('grants-differ', `The subscriber lacks the roles ${named.join(', ')}${more}.`, remedy)]
      : []),
    ...[...byRole].map(([role, all]) => {
      const others = all.length > 1 ? `, and in ${all.length - 1} more` : '';
      const statements = all.flatMap(({ create }) => create);
      return warning(
        'grants-differ',
        `The rights of ${role} differ in ${all[0]?.label}${others}.`,
        runOrMirror(context, statements),
      );
    }),
  ];
}
