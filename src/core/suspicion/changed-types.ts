import type { Context } from '../model/context.ts';
import type { LinkState } from '../model/state.ts';
import type { CustomType, Label } from '../model/structure.ts';
import { type NewSuspicion, suspectColumn } from '../model/suspicion.ts';
import { formatTableName } from '../model/table-name.ts';
import { typesOf } from '../schema/custom-types.ts';
import { wasRenamedAndBack } from '../tables/map-types.ts';

/** What has happened to the custom types of the link's columns between the state `before` and the present one. */
export function suspicionsOfTypes(context: Context, before: LinkState): NewSuspicion[] {
  const { state, catalogs, pairs } = context;
  const altered = catalogs.source.structure.types.filter(
    (type) => state.types !== before.types && type.oid in state.types && isAltered(context, before, type),
  );
  if (altered.length === 0) return [];
  return pairs.flatMap(({ source: table, columns }) =>
    columns.flatMap(({ source: { attnum, customType } }) =>
      typesOf(catalogs.source, customType)
        .filter((type) => altered.includes(type))
        .flatMap((type) => suspectColumn(table, attnum, 'altered-type', { name: formatTableName(type) })),
    ),
  );
}

function isAltered({ state, catalogs }: Context, before: LinkState, type: CustomType): boolean {
  const [earlier, now] = [before.types[type.oid], state.types[type.oid]];
  // Dropping an attribute on either side changes every stored value, also those that a job has just found equal.
  const hasMoved = (field: 'version' | 'subscriberVersion'): boolean => (earlier?.[field] ?? now?.[field]) !== now?.[field];
  const existing = catalogs.subscriber.type(now?.subscriberOid)?.labels ?? [];
  return (
    hasMoved('version') || hasMoved('subscriberVersion') || type.labels.some((label) => isMixedUp(before, state, label, existing))
  );
}

/** One rename at a time is followed. After any other change, a value may have arrived under another label's name. */
function isMixedUp(before: LinkState, state: LinkState, label: Label, existing: readonly Label[]): boolean {
  const [earlier, now] = [before.labels[label.oid], state.labels[label.oid]];
  const former = existing.find((each) =>
    earlier?.subscriberOid === undefined ? each.label === earlier?.label : each.oid === earlier.subscriberOid,
  );
  const earlierRow = earlier?.row && { ...earlier.row, label: earlier.label };
  if (wasRenamedAndBack(earlierRow, label) || wasRenamedAndBack(earlier?.subscriberRow, former)) return true;
  if (earlier?.row?.xmin === label.xmin && earlier.subscriberOid === now?.subscriberOid) return false;
  const namesake = existing.find((each) => each.label === label.label);
  return namesake !== undefined && (namesake.oid !== now?.subscriberOid || (former !== undefined && former !== namesake));
}
