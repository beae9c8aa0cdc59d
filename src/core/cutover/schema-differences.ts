import { counterpartOf, versionsOf } from '../mirror/compare.ts';
import { applyObstacle } from '../mirror/obstacles.ts';
import type { Context } from '../model/context.ts';
import type { Inventory } from '../model/cutover.ts';
import { type Definition, type DefinitionKind, is, isIndexed, isRule } from '../model/definition.ts';
import type { Graphs } from '../model/definition-graph.ts';
import { critical, type Finding, warning } from '../model/finding.ts';
import { hidePasswords } from '../model/redact.ts';
import type { Side } from '../model/snapshot.ts';
import { identifier, literal } from '../sql/quote.ts';

const OF_ROLES: DefinitionKind[] = ['owner', 'grant', 'revocation'];
/** An application runs the same without these. What a schema holds is named by itself. */
const MINOR: DefinitionKind[] = ['schema', 'comment', 'statistics', 'replica identity'];
/** Besides constraints, what changes the outcome of a write or a read. */
const ACTIVE: DefinitionKind[] = ['trigger', 'rule', 'policy', 'row security'];
const LONGEST_REMEDY = 2000;
const MOST_ROLES_NAMED = 20;

interface Difference {
  wanted: Definition;
  held: Definition | undefined;
}

/** What an application would find missing or changed on the subscriber. */
export function checkDefinitions(context: Context, graphs: Graphs, sameViews: ReadonlySet<Definition>): Finding[] {
  const tableOf = tableFinder(context, 'source');
  const differences = differencesOf(context, graphs, tableOf).filter(({ wanted }) => !sameViews.has(wanted));
  const ofObjects = differences.filter(({ wanted }) => !OF_ROLES.includes(wanted.kind));
  return [
    ...checkColumns(context),
    ...ofObjects.map(({ wanted, held }) => {
      const isMinor = MINOR.includes(wanted.kind) || wanted.reason !== undefined;
      const obstacle = applyObstacle(context, graphs, wanted);
      const lack = `The subscriber lacks ${wanted.label}${obstacle ? `: ${obstacle.reason}` : ''}.`;
      const message = held ? `The subscriber has another form of ${wanted.label}.` : lack;
      const remedy =
        obstacle?.remedy ?? runOrMirror(context, held ? (wanted.alter ?? [...held.drop, ...wanted.create]) : wanted.create);
      return (isMinor ? warning : critical)('schema-differs', message, remedy, { table: tableOf(graphs.source.root(wanted)) });
    }),
    ...checkOwnRules(context, graphs),
    ...checkGrants(
      context,
      graphs,
      differences.flatMap(({ wanted }) => (OF_ROLES.includes(wanted.kind) ? wanted : [])),
    ),
  ];
}

/** Gives the name of the link's table that a table or a partition of this side belongs to. */
function tableFinder({ pairs, catalogs }: Context, side: Side): (root: Definition) => string | undefined {
  const names = new Map<number | undefined, string>();
  for (const { name, [side]: table } of pairs)
    for (const { oid } of table ? [table, ...catalogs[side].partitions(table)] : []) names.set(oid, name);
  return (root) => (root.kind === 'table' ? names.get(root.oid) : undefined);
}

function differencesOf(context: Context, graphs: Graphs, tableOf: (root: Definition) => string | undefined): Difference[] {
  const { source, subscriber } = graphs;
  // A table that is left behind has its own finding, which covers what is built on it.
  const absent = source.all.filter((each) => each.kind === 'table' && !is(each, 'inherited') && !tableOf(each));
  const goWithThem = new Set(source.withDependents(absent.filter((each) => !subscriber.namesake(each))));
  return source.all.flatMap((wanted): Difference[] => {
    const parent = source.get(wanted.parent);
    if (goWithThem.has(wanted) && !tableOf(source.root(wanted))) return [];
    if ((parent && !subscriber.namesake(parent)) || (wanted.kind === 'index' && is(wanted, 'invalid'))) return [];
    if (is(wanted, 'inherited') && !isIndexed(wanted) && wanted.kind !== 'table') return [];
    const held = subscriber.namesake(wanted);
    if (held ? isSame(context, wanted, held) : hasAlike(graphs, 'subscriber', wanted)) return [];
    return [{ wanted, held }];
  });
}

function isSame({ state }: Context, wanted: Definition, held: Definition): boolean {
  if (is(held, 'invalid') && !is(wanted, 'invalid')) return false;
  return wanted.version === held.version || state.mirror?.agreed[wanted.key] === versionsOf(wanted, held);
}

/** The views whose texts differ. From 16 on, a column is printed without its table where that is clear. */
export function viewsInQuestion(context: Context, { source, subscriber }: Graphs): { wanted: Definition; held: Definition }[] {
  return source.all.flatMap((wanted) => {
    const held = wanted.kind === 'view' || wanted.kind === 'materialized view' ? subscriber.namesake(wanted) : undefined;
    return held?.kind === wanted.kind && !isSame(context, wanted, held) ? { wanted, held } : [];
  });
}

/** Whether the same table has the same index or constraint on `side`, under another name. */
function hasAlike(graphs: Graphs, side: Side, definition: Definition): boolean {
  const parent = graphs[side === 'source' ? 'subscriber' : 'source'].get(definition.parent);
  const there = parent && definition.body !== undefined ? graphs[side].namesake(parent) : undefined;
  return (there ? graphs[side].parts(there) : []).some((each) => each.body === definition.body && !is(each, 'invalid'));
}

function runOrMirror({ spec }: Context, statements: readonly string[]): string {
  const sql = hidePasswords(statements.join('; '));
  if (statements.length > 0 && sql.length <= LONGEST_REMEDY) return `Run on the subscriber: ${sql};`;
  return spec.mirror === 'all'
    ? `To see why the mirror has not made it equal: replorch health ${spec.name}`
    : `Make it equal yourself, or have the link copy the whole schema: replorch update ${spec.name} --mirror all`;
}

function checkColumns(context: Context): Finding[] {
  return context.pairs.flatMap(({ name: table, columns }) =>
    columns.flatMap(({ source, subscriber }) => {
      if (source.name === subscriber?.name && source.type === subscriber.type) return [];
      const held = subscriber ? `${subscriber.name} ${subscriber.type}` : 'missing';
      const message = `The column ${source.name} ${source.type} of ${table} is ${held} on the subscriber.`;
      return critical('schema-differs', message, runOrMirror(context, []), { table, column: source.name });
    }),
  );
}

/** The subscriber's own indexes and views do no harm. Its own constraints and triggers would meet the application's writes. */
function checkOwnRules(context: Context, graphs: Graphs): Finding[] {
  const { subscriber } = graphs;
  const tableOf = tableFinder(context, 'subscriber');
  return subscriber.all.flatMap((held) => {
    const table = isRule(held) || ACTIVE.includes(held.kind) ? tableOf(subscriber.root(held)) : undefined;
    if (!table || is(held, 'inherited') || counterpartOf(graphs, held) || hasAlike(graphs, 'source', held)) return [];
    const message = `Only the subscriber has ${held.label}, which the application would meet there.`;
    return critical('schema-differs', message, `Run on the subscriber: ${held.drop.join('; ')};`, { table });
  });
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

/** What belongs to the database as a whole. */
export function checkDatabase({ snapshot }: Context, { source, subscriber }: Record<Side, Inventory>): Finding[] {
  const alter = `ALTER DATABASE ${identifier(snapshot.subscriber?.database ?? '')}`;
  const settings = Object.entries(source.settings).filter(([name, value]) => subscriber.settings[name] !== value);
  const triggers = source.eventTriggers.filter((name) => !subscriber.eventTriggers.includes(name));
  const findings = [
    ...settings.map(([name]) => {
      // A setting's value can be a secret, so it is not shown.
      const remedy = `Set it there with ${alter} SET. To see its value, run on the source: SELECT current_setting(${literal(name)});`;
      return warning('schema-differs', `The source's database sets ${name}, and the subscriber's not in the same way.`, remedy);
    }),
    ...triggers.map((name) =>
      warning(
        'schema-differs',
        `The subscriber lacks the event trigger ${name}.`,
        `Create it there. To see it, run on the source: SELECT * FROM pg_event_trigger WHERE evtname = ${literal(name)};`,
      ),
    ),
  ];
  if (source.collation !== subscriber.collation) {
    const message = `Text sorts by ${source.collation} on the source, and by ${subscriber.collation} on the subscriber.`;
    const remedy = 'If that matters, move to a database with the same locale. To compare them: SELECT * FROM pg_database;';
    findings.push(warning('schema-differs', message, remedy));
  }
  if (subscriber.isReadOnly) {
    const remedy = `Run on the subscriber: ${alter} SET default_transaction_read_only = off;`;
    findings.push(
      critical('unsupported', "The subscriber's transactions are read-only by default, so it would take no write.", remedy),
    );
  }
  return findings;
}
