import { type Context, isAppliedThrough } from '../model/context.ts';
import type { FindingCode } from '../model/finding.ts';
import { loss } from '../model/hazard.ts';
import { onSubscriber } from '../model/proposal.ts';
import type { CustomType } from '../model/structure.ts';
import { formatTableName } from '../model/table-name.ts';
import { STREAM_TO_REACH_IT } from '../model/waits.ts';
import { identifier, qualified } from '../sql/quote.ts';
import { BRIEF_LOCK, OWNERS_RULE } from './alter-table.ts';
import { firstUseOf, type TypePair, typePairs } from './custom-types.ts';
import { BY_OID, type Comparable, diffTable } from './diff.ts';
import type { Difference, Fix } from './difference.ts';
import { refusalOn } from './queued-changes.ts';
/** A domain must accept what the source's does, and a composite type must have as many attributes. */
export function findTypeDefinitions(context: Context): Difference[] {
  return typePairs(context).flatMap((type) => {
    const { source, subscriber } = type;
    if (source.kind !== subscriber?.kind) return [];
    return source.kind === 'domain' ? domainConstraints(context, type, subscriber) : attributes(context, type, subscriber);
  });
}

function typeDifference(type: TypePair, what: string, code: FindingCode, fix: Fix): Difference {
  return {
    kind: 'type-definition',
    ...firstUseOf(type),
    text: `The subscriber's type ${formatTableName(type.source)} ${what}.`,
    harm: { code, severity: 'warning' },
    fix: { ...fix, table: undefined, hazards: [BRIEF_LOCK, ...fix.hazards], unblocks: true },
  };
}

function domainConstraints({ state, snapshot }: Context, type: TypePair, subscriber: CustomType): Difference[] {
  const { source } = type;
  const shared = state.types[source.oid]?.sharedConstraints ?? [];
  return subscriber.constraints
    .filter(({ definition }) => !source.constraints.some((each) => each.definition === definition))
    .filter(({ name }) => shared.includes(name) || snapshot.stalled?.refusal?.constraint === name)
    .map(({ name, definition }) => {
      const clause = definition === 'NOT NULL' ? 'drop not null' : `drop constraint ${identifier(name)}`;
      return typeDifference(type, `has ${definition}, which the source's has not`, 'constraint-stricter', {
        kind: 'drop-constraint',
        cause: 'source-changed',
        hazards: shared.includes(name) ? [] : [OWNERS_RULE],
        work: onSubscriber(`alter domain ${qualified(subscriber)} ${clause}`),
      });
    });
}

function attributes(context: Context, type: TypePair, subscriber: CustomType): Difference[] {
  const { source, users } = type;
  const { attributes: mapped = {}, changed } = context.state.types[source.oid] ?? {};
  const asTable = ({ oid, name, attributes: columns }: CustomType): Comparable => ({ oid, name, columns, constraints: [] });
  const { added, dropped, renamed } = diffTable(
    { before: asTable(subscriber), after: asTable(source) },
    { ...BY_OID, column: ({ attnum }) => mapped[attnum] },
  ).columns;
  // Queued values with the old attributes would not fit afterwards.
  const isReached = isAppliedThrough(context, changed) || users.some(({ pair }) => refusalOn(context, pair));
  const waitingFor = isReached ? undefined : STREAM_TO_REACH_IT;
  const alter = (what: string, clause: string, rest: Partial<Fix> = {}): Difference =>
    typeDifference(type, what, 'type-mismatch', {
      kind: 'alter-type',
      cause: 'source-changed',
      hazards: [],
      work: onSubscriber(`alter type ${qualified(subscriber)} ${clause}`),
      ...rest,
    });
  const losesValues = loss('drops-column', 'source', "The attribute's values on the subscriber are lost for good.");
  const isBuiltIn = (attnum: number): boolean => source.attributes.some((each) => each.attnum === attnum && each.isBuiltIn);

  return [
    ...dropped.map(({ name }) =>
      alter(`has ${name}, whose values go with it`, `drop attribute ${identifier(name)}`, { hazards: [losesValues], waitingFor }),
    ),
    ...renamed.map(({ before, after }) =>
      alter(`calls ${after.name} ${before.name}`, `rename attribute ${identifier(before.name)} to ${identifier(after.name)}`),
    ),
    // An attribute can only be added last, so one that must wait for an approval holds up those behind it.
    ...added.slice(0, 1).map(({ attnum, name, type: itsType }) =>
      alter(`lacks ${name}`, `add attribute ${identifier(name)} ${itsType}`, {
        cause: isBuiltIn(attnum) && dropped.length === 0 ? 'source-changed' : 'mismatch',
        waitingFor,
      }),
    ),
  ];
}
