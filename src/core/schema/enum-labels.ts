import { type Context, isAppliedThrough } from '../model/context.ts';
import { sideEffect } from '../model/hazard.ts';
import { onSubscriber } from '../model/proposal.ts';
import type { CustomType } from '../model/structure.ts';
import { formatTableName } from '../model/table-name.ts';
import { supports } from '../model/versions.ts';
import { STREAM_TO_REACH_IT } from '../model/waits.ts';
import { freeName, literal, qualified } from '../sql/quote.ts';
import { inSafeOrder } from './alter-table.ts';
import { causeOfUsers, firstUseOf, type TypePair, typePairs } from './custom-types.ts';
import type { Difference, Fix } from './difference.ts';

type EnumPair = TypePair & { subscriber: CustomType };

/** Does each enum have the source's labels? */
export function findEnumLabels(context: Context): Difference[] {
  return typePairs(context)
    .filter((type): type is EnumPair => type.source.kind === 'enum' && type.subscriber?.kind === 'enum')
    .flatMap((type) => [...missingLabels(context, type), ...labelNames(context, type)]);
}

/** The subscriber's name for a label of the source, if it has that label. */
function subscriberLabel({ state }: Context, { subscriber }: EnumPair, oid: number): string | undefined {
  return subscriber.labels.find((label) => label.oid === state.labels[oid]?.subscriberOid)?.label;
}

function hasLabel({ subscriber }: EnumPair, label: string): boolean {
  return subscriber.labels.some((each) => each.label === label);
}

function missingLabels(context: Context, type: EnumPair): Difference[] {
  const { labels } = type.source;
  const missing = labels.filter(({ oid }) => subscriberLabel(context, type, oid) === undefined);
  const free = missing.filter(({ label }) => !hasLabel(type, label));
  const statements = (free.length > 0 ? free : missing).map((added) => {
    const later = labels.slice(labels.indexOf(added) + 1).map(({ oid }) => subscriberLabel(context, type, oid));
    const next = later.find((label) => label !== undefined);
    return `alter type ${qualified(type.subscriber)} add value ${literal(added.label)}${next === undefined ? '' : ` before ${literal(next)}`}`;
  });
  const name = formatTableName(type.source);
  const fix: Fix = {
    kind: 'add-enum-labels',
    cause: causeOfUsers(context, type),
    table: undefined,
    reason: `The source's ${name} has labels that the subscriber's lacks.`,
    hazards: [sideEffect('A label cannot be dropped again.')],
    work: {
      ...onSubscriber(...statements),
      ...(!supports(context.snapshot.subscriber, 'enumLabelsInTransactions') && { outsideTransaction: true }),
      approvalKey: [type.source.oid, missing.map(({ oid, label }) => ({ oid, label }))],
    },
    waitingFor: free.length > 0 ? undefined : 'the label that has this name to be renamed',
    unblocks: true,
  };
  return missing.map(({ label }) => ({
    kind: 'missing-label',
    ...firstUseOf(type),
    text: `The subscriber's enum ${name} has no label "${label}".`,
    harm: { code: 'enum-label-missing', severity: 'critical' },
    fix,
  }));
}

/** A rename is due once the stream has passed it, or the subscriber refuses the new name. */
function labelNames(context: Context, type: EnumPair): Difference[] {
  const refusal = context.snapshot.stalled?.refusal;
  const pending = type.source.labels.flatMap(({ oid, label: to }) => {
    const [from, renamed] = [subscriberLabel(context, type, oid), context.state.labels[oid]?.renamed];
    if (from === undefined || from === to) return [];
    const isRefused = refusal?.sqlState === '22P02' && refusal.message.includes(`"${to}"`);
    return { from, to, isDue: isRefused || isAppliedThrough(context, renamed), bySource: Boolean(renamed) };
  });
  const due = pending.filter(({ isDue }) => isDue);
  const ready = due.filter(({ to }) => !hasLabel(type, to) || due.some(({ from }) => from === to));
  const renames = ready.length > 0 ? ready : pending;
  const statements = inSafeOrder(renames, (label) => freeName(label, '_swapping', (name) => hasLabel(type, name))).map(
    ({ from, to }) => `alter type ${qualified(type.subscriber)} rename value ${literal(from)} to ${literal(to)}`,
  );
  const name = formatTableName(type.source);
  const fix: Fix = {
    kind: 'rename-enum-labels',
    cause: pending.every(({ bySource }) => bySource) ? 'source-changed' : 'mismatch',
    table: undefined,
    reason: `In the source's ${name}, ${renames.map(({ from, to }) => `"${from}" is called "${to}"`).join(' and ')}.`,
    hazards: [sideEffect('Queries on the subscriber that use the old label fail afterwards.')],
    work: { ...onSubscriber(...statements), approvalKey: [type.source.oid, pending.map(({ to }) => to)] },
    waitingFor: ready.length > 0 ? undefined : STREAM_TO_REACH_IT,
    unblocks: true,
  };
  return pending.map(({ from, to }) => ({
    kind: 'label-name',
    ...firstUseOf(type),
    text: `The label "${from}" of ${name} is "${to}" on the source.`,
    harm: { code: 'renamed', severity: 'warning', effect: 'Adding that label would leave older rows with the old one.' },
    fix,
  }));
}
