import type { ActionKind, Level } from '../model/action.ts';
import { type Context, isAppliedThrough, isFullyObserved, STREAM_TO_REACH_IT } from '../model/context.ts';
import { type Finding, warning } from '../model/finding.ts';
import { onSubscriber, type Proposal } from '../model/proposal.ts';
import { approve } from '../model/remedy.ts';
import type { CustomType } from '../model/structure.ts';
import { formatTableName } from '../model/table-name.ts';
import { identifier, qualified } from '../sql/quote.ts';
import { BRIEF_LOCK } from './alter-table.ts';
import { type TypePair, typePairs } from './custom-types.ts';
import { BY_OID, type Comparable, diffTable } from './diff.ts';
import { refusalOn } from './queued-changes.ts';

interface TypeChange {
  type: TypePair;
  kind: ActionKind;
  level: Level;
  what: string;
  statement: string;
  /** Queued values of the old form would not fit afterwards. */
  waitsForStream?: boolean;
}

/** A domain must accept what the source's does, and a composite type must have as many attributes. */
function typeChanges(context: Context): TypeChange[] {
  return (isFullyObserved(context) ? typePairs(context) : []).flatMap((type) => {
    const { source, subscriber } = type;
    if (source.kind !== subscriber?.kind) return [];
    return source.kind === 'domain' ? domainChanges(context, type, subscriber) : attributeChanges(context, type, subscriber);
  });
}

function domainChanges({ state, snapshot }: Context, type: TypePair, subscriber: CustomType): TypeChange[] {
  const { source } = type;
  const shared = state.types[source.oid]?.sharedConstraints ?? [];
  return subscriber.constraints
    .filter(({ definition }) => !source.constraints.some((each) => each.definition === definition))
    .filter(({ name }) => shared.includes(name) || snapshot.stalled?.refusal?.constraint === name)
    .map(({ name, definition }) => ({
      type,
      kind: 'drop-constraint',
      level: shared.includes(name) ? 'follow' : 'manual',
      what: `has ${definition}, which the source's has not`,
      statement: `alter domain ${qualified(subscriber)} ${definition === 'NOT NULL' ? 'drop not null' : `drop constraint ${identifier(name)}`}`,
    }));
}

function attributeChanges({ state }: Context, type: TypePair, subscriber: CustomType): TypeChange[] {
  const mapped = state.types[type.source.oid]?.attributes ?? {};
  const outline = ({ oid, name, attributes }: CustomType): Comparable => ({ oid, name, columns: attributes, constraints: [] });
  const { added, dropped, renamed } = diffTable(
    { before: outline(subscriber), after: outline(type.source) },
    { ...BY_OID, column: ({ attnum }) => mapped[attnum] },
  ).columns;
  const change = (level: Level, what: string, clause: string, waitsForStream = true): TypeChange => {
    return { type, kind: 'alter-type', level, what, statement: `alter type ${qualified(subscriber)} ${clause}`, waitsForStream };
  };
  const isPlain = (attnum: number): boolean => type.source.attributes.some((each) => each.attnum === attnum && each.isBuiltIn);
  return [
    ...dropped.map(({ name }) => change('manual', `has ${name}, whose values go with it`, `drop attribute ${identifier(name)}`)),
    ...renamed.map(({ before, after }) =>
      change(
        'follow',
        `calls ${after.name} ${before.name}`,
        `rename attribute ${identifier(before.name)} to ${identifier(after.name)}`,
        false,
      ),
    ),
    // An attribute can only be added last, so one that must wait for an approval holds up those behind it.
    ...added
      .slice(0, 1)
      .map(({ attnum, name, type: of }) =>
        change(
          isPlain(attnum) && dropped.length === 0 ? 'follow' : 'manual',
          `lacks ${name}`,
          `add attribute ${identifier(name)} ${of}`,
        ),
      ),
  ];
}

export function checkCustomTypes(context: Context): Finding[] {
  return typeChanges(context).map(({ type: { source, users }, kind, what }) => {
    const message = `The subscriber's type ${formatTableName(source)} ${what}.`;
    const subject = { table: users[0]?.pair.name, column: users[0]?.column.name };
    return warning(kind === 'alter-type' ? 'type-mismatch' : 'constraint-stricter', message, approve(context, kind), subject);
  });
}

export function alterTypes(context: Context): Proposal[] {
  return typeChanges(context).map(({ type: { source, users }, kind, level, what, statement, waitsForStream }) => {
    const isTime =
      isAppliedThrough(context, context.state.types[source.oid]?.changed) || users.some(({ pair }) => refusalOn(context, pair));
    return {
      kind,
      level,
      reason: `The subscriber's type ${formatTableName(source)} ${what}.`,
      hazards: [BRIEF_LOCK],
      work: onSubscriber(statement),
      waitingFor: waitsForStream && !isTime ? STREAM_TO_REACH_IT : undefined,
      unblocks: true,
    };
  });
}
