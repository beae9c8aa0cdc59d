import type { Context } from '../model/context.ts';
import { columnNamed, type Table } from '../model/structure.ts';
import { formatTableName } from '../model/table-name.ts';
import { creationCause, hasSourcesColumns, isMapped, type MappedTable, type TablePair } from '../model/table-pair.ts';
import { identifier, qualified } from '../sql/quote.ts';
import { alterTable, BRIEF_LOCK } from './alter-table.ts';
import type { Difference } from './difference.ts';

/** Apply writes to a child as to any table. But a query on the parent reads its children, so they decide its rows. */
export function findInheritance(context: Context): Difference[] {
  const { pairs, catalogs } = context;
  const children = pairs.filter(isMapped).filter(({ source, stored }) => source.parents.length > 0 || stored.sharedParents);
  const mapped = new Map(children.length > 0 ? pairs.map(({ source, subscriber }) => [source.oid, subscriber]) : []);
  const differing = children.flatMap((pair) => {
    const wanted = pair.source.parents.flatMap((oid) => mapped.get(oid) ?? []);
    const shared = (pair.stored.sharedParents ?? []).flatMap((oid) => catalogs.subscriber.table(oid) ?? []);
    return [
      ...shared.filter((parent) => !wanted.includes(parent)).map((parent) => otherParent(context, pair, parent, false)),
      ...wanted
        .filter(({ oid }) => !pair.subscriber.parents.includes(oid))
        .map((parent) => otherParent(context, pair, parent, true)),
    ];
  });
  return [...differing, ...pairs.flatMap((pair) => unlinkedChildren(context, pair))];
}

function otherParent(context: Context, pair: MappedTable, parent: Table, isWanted: boolean): Difference {
  const { name: table, subscriber, stored } = pair;
  const where = isWanted ? 'on the source and not on the subscriber' : 'on the subscriber and no longer on the source';
  // A subscriber that was set up without the inheritance may be meant to be so.
  const isSourcesDoing = stored.created || stored.inheritsAnew || !isWanted;
  const clauses = isWanted
    ? [...preparation(subscriber, parent), `inherit ${qualified(parent)}`]
    : [`no inherit ${qualified(parent)}`];
  return {
    kind: 'inheritance',
    table,
    text: `${table} inherits from ${formatTableName(parent)} ${where}, so a query on that gives other rows.`,
    harm: { code: 'inheritance-differs', severity: isSourcesDoing || stored.sharedParents ? 'warning' : 'info' },
    fix: {
      kind: 'change-inheritance',
      cause: isSourcesDoing ? creationCause(context, pair) : 'mismatch',
      hazards: [BRIEF_LOCK],
      work: alterTable(subscriber, ...clauses),
      waitingFor: hasSourcesColumns(pair) ? undefined : 'its columns to be the same',
      optional: !isSourcesDoing,
    },
  };
}

function unlinkedChildren({ spec, state }: Context, { name: table, source }: TablePair): Difference[] {
  const remedy = `If you want them, add it to the link's tables: replorch update ${spec.name} --help`;
  return source.children
    .filter(({ oid }) => !(oid in state.tables))
    .map((child) => ({
      kind: 'inheritance',
      table,
      text: `${formatTableName(child)} inherits from ${table} and is not in the link, so its rows are not replicated.`,
      harm: { code: 'inheritance-differs', severity: 'info', remedy },
    }));
}

/** A child must have all that its parent has, and the subscriber's parent may still have what the source's has dropped. */
function preparation(child: Table, parent: Table): string[] {
  const columns = parent.columns.flatMap(({ name, type, notNull }) => {
    const existing = columnNamed(child, name);
    return [
      ...(existing ? [] : [`add column ${identifier(name)} ${type}`]),
      ...(notNull && !existing?.notNull ? [`alter column ${identifier(name)} set not null`] : []),
    ];
  });
  const checks = parent.constraints
    .filter(
      ({ kind, name, definition }) =>
        kind === 'check' && !definition.endsWith('NO INHERIT') && !child.constraints.some((each) => each.name === name),
    )
    .map(({ name, definition }) => `add constraint ${identifier(name)} ${definition}`);
  return [...columns, ...checks];
}
