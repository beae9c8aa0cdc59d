import type { Catalogs } from '../model/catalog.ts';
import { isAppliedThrough, type Observation, sourcePosition } from '../model/context.ts';
import { digest } from '../model/digest.ts';
import type { LinkState } from '../model/state.ts';
import type { CustomType, Label } from '../model/structure.ts';
import type { TableState } from '../model/table-state.ts';
import { typesOf } from '../schema/custom-types.ts';

type TypeState = LinkState['types'][string];

/** Maps the custom types in use, and their labels, attributes and constraints, to the subscriber's. */
export function mapTypes(draft: Observation, catalogs: Catalogs): void {
  const { state } = draft;
  const used = new Map<CustomType, TableState[]>();
  for (const [oid, stored] of Object.entries(state.tables)) {
    for (const { attnum, customType } of catalogs.source.table(Number(oid))?.columns ?? []) {
      if (customType === null || !stored.columns.some((column) => column.attnum === attnum)) continue;
      for (const type of typesOf(catalogs.source, customType)) {
        const users = used.get(type) ?? [];
        users.push(stored);
        used.set(type, users);
      }
    }
  }

  const claimed = new Set([...used.keys()].map(({ oid }) => state.types[oid]?.subscriberOid));
  const [types, labels]: [LinkState['types'], LinkState['labels']] = [{}, {}];
  for (const [type, users] of used) {
    const earlier = state.types[type.oid] ?? {};
    const namesake = catalogs.subscriber.typeNamed(type);
    // A type that is swapped in under an old name takes the place of the one that it replaces.
    const subscriber = namesake && !claimed.has(namesake.oid) ? namesake : catalogs.subscriber.type(earlier.subscriberOid);
    const version = type.kind === 'composite' ? digest(type.attributes) : undefined;
    const subscriberVersion = subscriber?.kind === 'composite' ? digest(subscriber.attributes) : undefined;
    const hasChanged = (earlier.version ?? version) !== version || type.labels.some((label) => wasRenamed(state, label));
    Object.assign(labels, mapLabels(draft, type, subscriber));
    types[type.oid] = {
      subscriberOid: subscriber?.oid,
      version,
      subscriberVersion,
      changed: hasChanged ? sourcePosition(draft) : isAppliedThrough(draft, earlier.changed) ? undefined : earlier.changed,
      ...(subscriber && mapParts(subscriber.oid === earlier.subscriberOid ? earlier : {}, type, subscriber)),
    };
    for (const stored of hasChanged ? users : []) stored.changed = sourcePosition(draft);
  }
  Object.assign(state, { types, labels });
}

function mapParts(earlier: TypeState, source: CustomType, subscriber: CustomType): TypeState {
  if (source.kind === 'domain') {
    const isShared = ({ name, definition }: CustomType['constraints'][number]): boolean =>
      earlier.sharedConstraints?.includes(name) || source.constraints.some((each) => each.definition === definition);
    return { sharedConstraints: subscriber.constraints.filter(isShared).map(({ name }) => name) };
  }
  if (source.kind !== 'composite') return {};
  // A composite value travels without names, so the attributes that are not mapped yet go by their order.
  const kept = Object.entries(earlier.attributes ?? {}).filter(([, attnum]) =>
    subscriber.attributes.some((each) => each.attnum === attnum),
  );
  const free = subscriber.attributes.filter(({ attnum }) => !kept.some(([, each]) => each === attnum));
  const added = source.attributes.filter(({ attnum }) => !kept.some(([each]) => Number(each) === attnum));
  const found = added.flatMap(({ attnum }, place) => (free[place] ? [[attnum, free[place].attnum]] : []));
  return { attributes: Object.fromEntries([...kept, ...found]) };
}

/** A label's row has been written, and says what it said. ADD VALUE writes such rows too, but then it renumbers them. */
export function wasRenamedAndBack(before: Omit<Label, 'oid'> | undefined, now: Label | undefined): boolean {
  return before !== undefined && now?.label === before.label && now.order === before.order && now.xmin !== before.xmin;
}

function wasRenamed({ labels }: LinkState, now: Label): boolean {
  const { label = now.label, row } = labels[now.oid] ?? {};
  return label !== now.label || wasRenamedAndBack(row && { ...row, label }, now);
}

/** OIDs tell a renamed label from a new one. */
function mapLabels(draft: Observation, type: CustomType, subscriber: CustomType | undefined): LinkState['labels'] {
  const earlier = draft.state.labels;
  const mapped = new Set(type.labels.map(({ oid }) => earlier[oid]?.subscriberOid));
  // A label that the subscriber has got since it was last observed has the name that the source's had then.
  const counterpartOf = (oid: number): number | undefined =>
    earlier[oid]?.subscriberOid ??
    subscriber?.labels.find((each) => each.label === earlier[oid]?.label && !mapped.has(each.oid))?.oid;
  const claimed = new Set(type.labels.map(({ oid }) => counterpartOf(oid)));
  const labels: LinkState['labels'] = {};
  for (const { oid, label, xmin, order } of type.labels) {
    const before = earlier[oid] ?? { label };
    const namesake = subscriber?.labels.find((each) => each.label === label);
    const existing = subscriber?.labels.find((each) => each.oid === counterpartOf(oid));
    const current = namesake && !claimed.has(namesake.oid) ? namesake : existing;
    const renamed = before.label === label ? before.renamed : sourcePosition(draft);
    const isSettled = current?.label === label && isAppliedThrough(draft, renamed);
    labels[oid] = {
      label,
      row: { xmin, order },
      subscriberOid: current?.oid,
      subscriberRow: current && { label: current.label, xmin: current.xmin, order: current.order },
      renamed: isSettled ? undefined : renamed,
    };
  }
  return labels;
}
