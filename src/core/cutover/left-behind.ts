import type { Context } from '../model/context.ts';
import type { DatabaseProperties } from '../model/cutover.ts';
import { type Definition, is } from '../model/definition.ts';
import type { DefinitionGraph } from '../model/definition-graph.ts';
import { critical, type Finding } from '../model/finding.ts';
import { shellWord, withFlag } from '../model/remedy.ts';
import { formatTableName, unquote } from '../model/table-name.ts';
import { identifier, literal, type QualifiedName, qualified } from '../sql/quote.ts';
import { hasLedgersName } from '../tables/membership.ts';

export const LARGE_OBJECTS = 'large-objects';

/** The end of a remedy. `cutover` and `move` both take the flag. */
export function acceptWith(code: Finding['code'], name: string | undefined): string {
  return withFlag('accept the loss', `--ignore ${shellWord(`${code}:${name}`)}`);
}

export function stays(message: string, advice: string, subject: Pick<Finding, 'table' | 'object'>): Finding {
  return critical('left-behind', message, `${advice}, or ${acceptWith('left-behind', subject.table ?? subject.object)}`, subject);
}

/** The tables that the source holds and the link does not carry. `settled` names those that are copied, or have a finding already. */
export function checkLeftBehind(context: Context, source: DefinitionGraph, settled: ReadonlySet<string | undefined>): Finding[] {
  const left = [...tablesLeftBehind(context, source)].filter(([table]) => !settled.has(table));
  const ofTables = left.map(([table, described]) => {
    if (described.unlogged)
      return stays(`The rows of ${table} would stay behind: it is unlogged.`, 'Make it logged and add it to the link', { table });
    const effect = hasLedgersName(described) ? ' Without it, a migration tool would run every migration again.' : '';
    return stays(`The link does not carry ${table}, so it would stay behind.${effect}`, "Add it to the link's tables", { table });
  });
  return [...ofTables, ...checkPartialTables(context)];
}

/** No stream carries a row's OID, and from 12 on no table has any. */
export function oidsStay(table: QualifiedName): Finding {
  const name = formatTableName(table);
  return stays(
    `${name} was made WITH OIDS. Its rows arrive, but their OIDs would stay behind.`,
    `If anything reads them, copy them to an ordinary column. Then run on the source: ALTER TABLE ${qualified(table)} SET WITHOUT OIDS; That rewrites it`,
    { object: `oids:${name}` },
  );
}

/** A slot cannot be moved, and whatever reads it would wait for changes for ever. */
export function otherConsumer(slot: string): Finding {
  return stays(
    `Whatever reads the slot ${slot} stays on the source, and would get no change that is made on the new primary.`,
    `If nothing needs it, run on the source: SELECT pg_drop_replication_slot(${literal(slot)}); Otherwise plan to set its reader up anew`,
    { object: `slot:${slot}` },
  );
}

/** The fence lets a session in the role `replica` write once the pause is over, so none must be in that role unknowingly. */
export function checkFenceBypass({ replicaSettings, isReplicaByDefault }: DatabaseProperties): Finding[] {
  const refuse = (role: string | null, altered: string): Finding =>
    stays(
      `${role === null ? 'Every session' : `Each session of ${role}`} on the source starts with session_replication_role = replica, so its writes would pass the fence and stay behind.`,
      `Run on the source: ALTER ${altered} RESET session_replication_role; Then end those sessions`,
      { object: role === null ? 'setting:session_replication_role' : `role:${role}` },
    );
  return [
    ...replicaSettings.map(({ role, database }) =>
      refuse(
        role,
        `ROLE ${role === null ? 'ALL' : identifier(role)}${database === null ? '' : ` IN DATABASE ${identifier(database)}`}`,
      ),
    ),
    ...(isReplicaByDefault ? [refuse(null, 'SYSTEM')] : []),
  ];
}

/** By name. A partition goes by that of its root. */
function tablesLeftBehind(
  { pairs, catalogs }: Context,
  source: DefinitionGraph,
): Map<string, QualifiedName & { unlogged: boolean }> {
  const isPartition = (each: Definition): boolean => each.kind === 'table' && is(each, 'inherited');
  const rootOf = (table: Definition): Definition => {
    const parent = isPartition(table) && source.needs(table).find(({ kind }) => kind === 'table');
    return parent ? rootOf(parent) : table;
  };
  const linked = new Set<number | undefined>(
    pairs.flatMap((pair) => catalogs.source.withPartitions(pair.source).map(({ oid }) => oid)),
  );
  const leaves = source.all.filter(
    (each) => each.kind === 'table' && !linked.has(each.oid) && !source.dependents(each).some(isPartition),
  );
  const tables = leaves.map((leaf) => {
    const { schema = '', name = '' } = rootOf(leaf);
    return { schema, name: unquote(name), unlogged: is(leaf, 'unlogged') };
  });
  return new Map(
    tables.map((table) => [formatTableName(table), table] as const).toSorted(([one], [other]) => one.localeCompare(other)),
  );
}

/** The tables of which the link carries only a part. */
export function checkPartialTables(context: Context): Finding[] {
  const omits = context.snapshot.source?.publication?.omits.filter((each) => !(context.spec.merge && each === 'truncate')) ?? [];
  const message = `The publication leaves out ${omits.join(', ')}, so the subscriber's rows are not the source's.`;
  return [
    ...(omits.length > 0 ? [stays(message, 'Publish every change and repair', { object: 'publication' })] : []),
    ...context.pairs.flatMap(({ name: table, source, published }) => {
      const unsent = source.columns.filter(({ name, generated }) => !generated && published && !published.columns.includes(name));
      const parts = [
        ...(unsent.length > 0 ? [`the columns ${unsent.map(({ name }) => name).join(', ')}`] : []),
        ...(published?.rowFilter ? [`the rows outside the filter ${published.rowFilter}`] : []),
      ];
      return parts.length === 0
        ? []
        : stays(`Of ${table}, ${parts.join(' and ')} would stay behind.`, 'Have the link carry the whole table', {
            table,
          });
    }),
  ];
}
