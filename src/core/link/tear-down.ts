import * as z from 'zod';
import { type Context, isOwnDatabase, linkSlots } from '../model/context.ts';
import { onLink } from '../model/effect.ts';
import type { Proposal } from '../model/proposal.ts';
import type { Slot } from '../model/snapshot.ts';
import { literal } from '../sql/quote.ts';

export const leftoverSchema = z.object({
  side: z.enum(['source', 'subscriber']),
  kind: z.enum(['subscription', 'slot', 'publication', 'fence']),
  name: z.string(),
  /** What removes it. */
  sql: z.string(),
});
export type Leftover = z.infer<typeof leftoverSchema>;

export function dropSubscription(context: Context): Proposal {
  const reason = `The subscription ${context.spec.subscriptionName} is no longer needed.`;
  return {
    kind: 'drop-subscription',
    cause: 'requested',
    reason,
    hazards: [],
    work: context.dialect.dropSubscription(context),
  };
}

/** Where the service cannot get into the source, the subscription's own login often still can. */
function dropSlotFromSubscriber(context: Context): Proposal[] {
  const work = context.dialect.dropSubscriptionAndSlot?.(context);
  if (!work || !context.state.owns.slot || isOwnDatabase(context, 'source')) return [];
  const reason = `The service cannot get into the source, so the subscription ${context.spec.subscriptionName} is to take its slot with it.`;
  const after = [onLink({ owns: { ...context.state.owns, slot: false } })];
  return [{ kind: 'drop-subscription-and-slot', cause: 'requested', reason, hazards: [], work, after }];
}

/** A slot cannot be dropped while its walsender lives, which may be for a while after the subscriber has gone. */
export function dropSlots(slots: readonly Slot[]): Proposal {
  const names = slots.map(({ name }) => name);
  const remaining = `from pg_replication_slots where slot_name in (${names.map(literal).join(', ')})`;
  const loop = `begin while exists(select ${remaining}) loop
  begin
    perform pg_drop_replication_slot(slot_name) ${remaining} and not active;
    perform pg_terminate_backend(active_pid) ${remaining} and active;
  exception when object_in_use or undefined_object or insufficient_privilege then null;
  end;
  perform pg_sleep(0.02);
end loop; end`;
  const work = { role: 'source' as const, statements: [`do $$ ${loop} $$`], timeoutMs: 5000 };
  return {
    kind: 'drop-slots',
    cause: 'requested',
    reason: `The slot ${names.join(', ')} is no longer needed.`,
    hazards: [],
    work,
  };
}

function ownSlots(context: Context): Slot[] {
  return context.state.owns.slot ? linkSlots(context) : [];
}

/** A later link may have been given the publication that this one made. */
function isPublicationShared({ spec, state, snapshot }: Context): boolean {
  const uses = snapshot.neighbours?.map(({ sourceIdentity, publicationName }) => `${sourceIdentity} ${publicationName}`);
  return uses?.includes(`${state.sourceIdentity} ${spec.publicationName}`) ?? false;
}

/** Drops only what we made, on whichever side can be reached. */
export function tearDown(context: Context): Proposal[] {
  const proposals = dropLinkObjects(context);
  return proposals.length > 0 ? proposals : (context.dialect.release?.(context) ?? []);
}

function dropLinkObjects(context: Context): Proposal[] {
  const { spec, state, snapshot, dialect } = context;
  const proposals: Proposal[] = [];
  if (isOwnDatabase(context, 'subscriber') && state.owns.subscription && snapshot.subscriber?.subscription)
    proposals.push(...dropSlotFromSubscriber(context), dropSubscription(context));
  if (!isOwnDatabase(context, 'source')) return proposals;
  if (ownSlots(context).length > 0) proposals.push(dropSlots(ownSlots(context)));
  if (state.owns.publication && snapshot.source?.publication && !isPublicationShared(context)) {
    const reason = `The publication ${spec.publicationName} is no longer needed.`;
    proposals.push({ kind: 'drop-publication', cause: 'requested', reason, hazards: [], work: dialect.dropPublication(context) });
  }
  return proposals;
}

export function isTornDown(context: Context): boolean {
  return isOwnDatabase(context, 'source') && isOwnDatabase(context, 'subscriber') && tearDown(context).length === 0;
}

/** What we made that is still there or, on a side that could not be seen, may be. */
export function leftovers(context: Context): Leftover[] {
  const { spec, state, snapshot, dialect } = context;
  const sourceSeen = isOwnDatabase(context, 'source');
  const found: Leftover[] = [];
  if (state.owns.subscription && (!isOwnDatabase(context, 'subscriber') || snapshot.subscriber?.subscription)) {
    found.push({
      side: 'subscriber',
      kind: 'subscription',
      name: spec.subscriptionName,
      sql: `${dialect.dropSubscription(context).statements.join('; ')};`,
    });
  }
  const unseen = state.owns.slot ? [spec.slotName] : [];
  for (const name of sourceSeen ? ownSlots(context).map((slot) => slot.name) : unseen) {
    const sql = `select pg_drop_replication_slot(slot_name) from pg_replication_slots where slot_name ~ ${literal(sourceSeen ? `^${name}$` : dialect.slotPattern(context))};`;
    found.push({ side: 'source', kind: 'slot', name, sql });
  }
  if (state.owns.publication && (!sourceSeen || snapshot.source?.publication)) {
    found.push({
      side: 'source',
      kind: 'publication',
      name: spec.publicationName,
      sql: `${dialect.dropPublication(context).statements.join('; ')};`,
    });
  }
  return found;
}
