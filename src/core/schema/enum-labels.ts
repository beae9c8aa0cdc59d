import { type Context, isAppliedThrough, isFullyObserved, STREAM_TO_REACH_IT } from '../model/context.ts';
import { critical, type Finding, warning } from '../model/finding.ts';
import { sideEffect } from '../model/hazard.ts';
import { onSubscriber, type Proposal } from '../model/proposal.ts';
import { approve } from '../model/remedy.ts';
import type { CustomType } from '../model/structure.ts';
import { formatTableName } from '../model/table-name.ts';
import { freeName, literal, qualified } from '../sql/quote.ts';
import { inSafeOrder } from './alter-table.ts';
import { levelForUsers, type TypePair, typePairs } from './custom-types.ts';

type EnumPair = TypePair & { subscriber: CustomType };

function enumPairs(context: Context): EnumPair[] {
  const types = isFullyObserved(context) ? typePairs(context) : [];
  return types.filter((type): type is EnumPair => type.source.kind === 'enum' && type.subscriber?.kind === 'enum');
}

/** The subscriber's name for a label of the source, if it has that label. */
function subscriberLabel({ state }: Context, { subscriber }: EnumPair, oid: number): string | undefined {
  return subscriber.labels.find((label) => label.oid === state.labels[oid]?.subscriberOid)?.label;
}

function missingLabels(context: Context, type: EnumPair): CustomType['labels'] {
  return type.source.labels.filter(({ oid }) => subscriberLabel(context, type, oid) === undefined);
}

function hasLabel({ subscriber }: EnumPair, label: string): boolean {
  return subscriber.labels.some((each) => each.label === label);
}

/** A rename is due once the stream has passed it, or the subscriber refuses the new name. */
function labelRenames(context: Context, type: EnumPair): { from: string; to: string; isDue: boolean; bySource: boolean }[] {
  const refusal = context.snapshot.stalled?.refusal;
  return type.source.labels.flatMap(({ oid, label: to }) => {
    const [from, renamed] = [subscriberLabel(context, type, oid), context.state.labels[oid]?.renamed];
    const isRefused = refusal?.sqlState === '22P02' && refusal.message.includes(`"${to}"`);
    return from === undefined || from === to
      ? []
      : { from, to, isDue: isRefused || isAppliedThrough(context, renamed), bySource: Boolean(renamed) };
  });
}

/** Does each enum have the source's labels? */
export function checkEnumLabels(context: Context): Finding[] {
  return enumPairs(context).flatMap((type) => {
    const name = formatTableName(type.source);
    const subject = { table: type.users[0]?.pair.name, column: type.users[0]?.column.name };
    const missing = missingLabels(context, type).map(({ label }) =>
      critical(
        'enum-label-missing',
        `The subscriber's enum ${name} has no label "${label}".`,
        approve(context, 'add-enum-labels'),
        subject,
      ),
    );
    const renamed = labelRenames(context, type).map(({ from, to }) => {
      const message = `The label "${from}" of ${name} is "${to}" on the source. Adding that label would leave older rows with the old one.`;
      return warning('renamed', message, approve(context, 'rename'), subject);
    });
    return [...missing, ...renamed];
  });
}

export function addEnumLabels(context: Context): Proposal[] {
  return enumPairs(context).flatMap((type) => {
    const missing = missingLabels(context, type);
    if (missing.length === 0) return [];
    const free = missing.filter(({ label }) => !hasLabel(type, label));
    const { labels } = type.source;
    const statements = (free.length > 0 ? free : missing).map((added) => {
      const later = labels.slice(labels.indexOf(added) + 1).map(({ oid }) => subscriberLabel(context, type, oid));
      const next = later.find((label) => label !== undefined);
      return `alter type ${qualified(type.subscriber)} add value ${literal(added.label)}${next === undefined ? '' : ` before ${literal(next)}`}`;
    });
    return {
      kind: 'add-enum-labels',
      level: levelForUsers(context, type),
      reason: `The source's ${formatTableName(type.source)} has labels that the subscriber's lacks.`,
      hazards: [sideEffect('A label cannot be dropped again.')],
      work: { ...onSubscriber(...statements), approvalKey: [type.source.oid, missing.map(({ oid, label }) => ({ oid, label }))] },
      waitingFor: free.length > 0 ? undefined : 'the label that has this name to be renamed',
      unblocks: true,
    };
  });
}

export function renameEnumLabels(context: Context): Proposal[] {
  return enumPairs(context).flatMap((type) => {
    const pending = labelRenames(context, type);
    if (pending.length === 0) return [];
    const due = pending.filter(({ isDue }) => isDue);
    const ready = due.filter(({ to }) => !hasLabel(type, to) || due.some(({ from }) => from === to));
    const renames = ready.length > 0 ? ready : pending;
    const statements = inSafeOrder(renames, (label) => freeName(label, '_swapping', (name) => hasLabel(type, name))).map(
      ({ from, to }) => `alter type ${qualified(type.subscriber)} rename value ${literal(from)} to ${literal(to)}`,
    );
    return {
      kind: 'rename-enum-labels',
      level: pending.every(({ bySource }) => bySource) ? 'follow' : 'manual',
      reason: `In the source's ${formatTableName(type.source)}, ${renames.map(({ from, to }) => `"${from}" is called "${to}"`).join(' and ')}.`,
      hazards: [sideEffect('Queries on the subscriber that use the old label fail afterwards.')],
      work: { ...onSubscriber(...statements), approvalKey: [type.source.oid, pending.map(({ to }) => to)] },
      waitingFor: ready.length > 0 ? undefined : STREAM_TO_REACH_IT,
      unblocks: true,
    };
  });
}
