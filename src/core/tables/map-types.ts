import type { Catalogs } from '../model/catalog.ts';
import { isAppliedThrough, type Observation, sourcePosition } from '../model/context.ts';
import { digest } from '../model/digest.ts';
import type { LinkState } from '../model/state.ts';
import type { CustomType, Table } from '../model/structure.ts';
import { markSuspect, suspectColumn } from '../model/suspicion.ts';
import { formatTableName } from '../model/table-name.ts';
import { typesOf } from '../schema/custom-types.ts';

type User = { table: Table; attnum: number };
type TypeState = LinkState['types'][string];

/** Maps the custom types in use, and their labels, attributes and constraints, to the subscriber's. */
export function mapTypes(draft: Observation, catalogs: Catalogs): void {
  const { state } = draft;
  const used = new Map<CustomType, User[]>();
  for (const [oid, stored] of Object.entries(state.tables)) {
    const table = catalogs.source.table(Number(oid));
    for (const { attnum, customType } of table?.columns ?? []) {
      if (!table || customType === null || !stored.columns.some((column) => column.attnum === attnum)) continue;
      for (const type of typesOf(catalogs.source, customType)) {
        const users = used.get(type) ?? [];
        users.push({ table, attnum });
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
    const mapped = mapLabels(draft, type, subscriber);
    const version = type.kind === 'composite' ? digest(type.attributes) : undefined;
    const isAltered = (earlier.version ?? version) !== version;
    // Dropping an attribute there changes every stored value, also those that a job has just found equal.
    const subscriberVersion = subscriber?.kind === 'composite' ? digest(subscriber.attributes) : undefined;
    const isAlteredThere = (earlier.subscriberVersion ?? subscriberVersion) !== subscriberVersion;
    const hasChanged = isAltered || mapped.hasChanged;
    Object.assign(labels, mapped.labels);
    types[type.oid] = {
      subscriberOid: subscriber?.oid,
      version,
      subscriberVersion,
      changed: hasChanged ? sourcePosition(draft) : isAppliedThrough(draft, earlier.changed) ? undefined : earlier.changed,
      ...(subscriber && mapParts(subscriber.oid === earlier.subscriberOid ? earlier : {}, type, subscriber)),
    };
    for (const { table, attnum } of isAltered || isAlteredThere || mapped.isMuddled ? users : [])
      markSuspect(draft, ...suspectColumn(table, attnum, 'altered-type', { name: formatTableName(type) }));
    for (const { table } of hasChanged ? users : [])
      Object.assign(state.tables[table.oid] ?? {}, { changed: sourcePosition(draft) });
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

/** OIDs tell a renamed label from a new one. One rename at a time is followed; any other change to a label is not explained. */
function mapLabels(
  draft: Observation,
  type: CustomType,
  subscriber: CustomType | undefined,
): { labels: LinkState['labels']; hasChanged: boolean; isMuddled: boolean } {
  const earlier = draft.state.labels;
  const mapped = new Set(type.labels.map(({ oid }) => earlier[oid]?.subscriberOid));
  // A label that the subscriber has got since it was last observed has the name that the source's had then.
  const counterpartOf = (oid: number): number | undefined =>
    earlier[oid]?.subscriberOid ??
    subscriber?.labels.find((each) => each.label === earlier[oid]?.label && !mapped.has(each.oid))?.oid;
  const claimed = new Set(type.labels.map(({ oid }) => counterpartOf(oid)));
  // ADD VALUE may renumber the other labels, which writes their rows.
  const isUndone = (before: { label: string; xmin: string; order: number } | undefined, now: typeof before): boolean =>
    before !== undefined && now?.label === before.label && now.order === before.order && now.xmin !== before.xmin;
  const result = { labels: {} as LinkState['labels'], hasChanged: false, isMuddled: false };

  for (const own of type.labels) {
    const { oid, label, xmin, order } = own;
    const before = earlier[oid] ?? { label };
    const namesake = subscriber?.labels.find((each) => each.label === label);
    const existing = subscriber?.labels.find((each) => each.oid === counterpartOf(oid));
    const current = namesake && !claimed.has(namesake.oid) ? namesake : existing;
    const wasUndone = isUndone(before.row && { ...before.row, label: before.label }, own);
    const renamed = before.label === label ? before.renamed : sourcePosition(draft);
    const isSettled = current?.label === label && isAppliedThrough(draft, renamed);
    const hasOthersName =
      namesake !== undefined && namesake !== existing && (existing !== undefined || claimed.has(namesake.oid));
    const isNews = before.row?.xmin !== xmin || before.subscriberOid !== current?.oid;
    result.hasChanged ||= before.label !== label || wasUndone;
    result.isMuddled ||= wasUndone || isUndone(before.subscriberRow, existing) || (hasOthersName && isNews);
    result.labels[oid] = {
      label,
      row: { xmin, order },
      subscriberOid: current?.oid,
      subscriberRow: current && { label: current.label, xmin: current.xmin, order: current.order },
      renamed: isSettled ? undefined : renamed,
    };
  }
  return result;
}
