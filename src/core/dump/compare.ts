import { type DumpEntry, ownerStatement } from './entry.ts';
import { asAnyVersionPrints } from './old-servers.ts';
/** One way in which pg_dump prints the subscriber otherwise than the source. */
export interface DumpDifference {
  /** With `owner` and `tablespace`, nothing else of the entry differs. */
  kind: 'missing' | 'changed' | 'owner' | 'tablespace';
  wanted: DumpEntry;
  existing?: DumpEntry | undefined;
}

/** What is known to be the same, although two versions print it differently. */
export interface Spellings {
  /** The OIDs of the source's views and other objects that the subscriber has been seen to print alike. */
  sameOids: ReadonlySet<number>;
  /** Only one of the two servers has names for NOT NULL constraints. */
  differInNotNullNames: boolean;
}

const NOT_NULL_NAME = /CONSTRAINT (?:"(?:[^"]|"")+"|[^\s"]+) (?=NOT NULL\b)/g;

/** Overloaded operators share a name, and only their DROP tells them apart. Default privileges go by whose they are. */
function keyOf({ type, schema, name, drop, owner }: DumpEntry): string {
  return JSON.stringify([type, schema, name, type.startsWith('OPERATOR') && drop, type === 'DEFAULT ACL' && owner]);
}

/** In the order in which they can be restored. What only the subscriber has is not among them. */
export function compareDumps(
  source: readonly DumpEntry[],
  subscriber: readonly DumpEntry[],
  spellings: Spellings,
): DumpDifference[] {
  const byKey = new Map(subscriber.map((entry) => [keyOf(entry), entry]));
  const byId = new Map(source.map((entry) => [entry.id, entry]));
  // A view that depends on a primary key is dumped as an empty view, and a rule that gives it its query.
  const isViewsQuery = ({ type, name }: DumpEntry): boolean => type === 'RULE' && name.endsWith(' _RETURN');
  const viewOf = (rule: DumpEntry): DumpEntry | undefined =>
    rule.needs.map((id) => byId.get(id)).find((need) => need?.type === 'VIEW' && rule.name === `${need.name} _RETURN`);
  const textOf = (type: string, create: string): string => {
    // Grants are printed in the order in which they were given, which means nothing.
    if (type.endsWith('ACL')) return create.split('\n').toSorted().join('\n');
    return spellings.differInNotNullNames && type.endsWith('TABLE') ? create.replace(NOT_NULL_NAME, '') : create;
  };

  return source.flatMap((wanted): DumpDifference[] => {
    const existing = byKey.get(keyOf(wanted));
    // Nothing is left of grants that were only of a privilege which the subscriber's version lacks.
    if (!existing) return wanted.create === '' ? [] : [{ kind: 'missing', wanted }];
    const { oid } = (isViewsQuery(wanted) && viewOf(wanted)) || wanted;
    const [theirs, ours] = [asAnyVersionPrints(wanted), asAnyVersionPrints(existing)];
    const isSame = textOf(wanted.type, theirs.create) === textOf(wanted.type, ours.create) || spellings.sameOids.has(oid);
    if (!isSame || theirs.accessMethod !== ours.accessMethod) return [{ kind: 'changed', wanted, existing }];
    if (wanted.owner !== existing.owner && ownerStatement(wanted)) return [{ kind: 'owner', wanted, existing }];
    return wanted.tablespace === existing.tablespace ? [] : [{ kind: 'tablespace', wanted, existing }];
  });
}

/** The objects that only the subscriber has, less those that would go with another of them. */
export function onlyOnSubscriber(source: readonly DumpEntry[], subscriber: readonly DumpEntry[]): DumpEntry[] {
  const known = new Set(source.map(keyOf));
  const extra = new Map(subscriber.filter((entry) => !known.has(keyOf(entry))).map((entry) => [entry.id, entry]));
  return [...extra.values()].filter(({ needs }) => !needs.some((id) => extra.has(id)));
}
