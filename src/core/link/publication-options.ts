import type { Cause } from '../model/cause.ts';
import { type Context, isEstablished, type Observation } from '../model/context.ts';
import { OWN_CHANGE } from '../model/effect.ts';
import { critical, type Finding, warning } from '../model/finding.ts';
import { sideEffect } from '../model/hazard.ts';
import type { Proposal } from '../model/proposal.ts';
import { approve } from '../model/remedy.ts';
import type { LinkSpec } from '../model/spec.ts';
import { publicationsOf } from '../model/spec.ts';

const OPERATIONS = ['insert', 'update', 'delete', 'truncate'];

/** What the publication leaves out now and did not when the link began. Leaving TRUNCATE out is how a shared table is kept safe. */
function newlyOmitted({ state, snapshot }: Observation): string[] {
  const { subscriber } = snapshot;
  const hasOtherWriters = Boolean(subscriber?.fedByOthers.length || subscriber?.looseFeeds?.length);
  const omits = snapshot.source?.publication?.omits ?? [];
  return omits.filter(
    (operation) => !state.publication?.omits.includes(operation) && !(operation === 'truncate' && hasOtherWriters),
  );
}

export function trackPublicationOptions(draft: Observation): void {
  const { state, spec } = draft;
  const publication = draft.snapshot.source?.publication;
  if (!publication) return;
  const { xmin, omits } = publication;
  const chosen = state.publication?.omits ?? (state.owns.publication ? omittedBy(spec) : omits);
  state.publication = { xmin, omits: chosen.filter((operation) => omits.includes(operation)) };
}

export function allBut(omitted: readonly string[]): string[] {
  return OPERATIONS.filter((operation) => !omitted.includes(operation));
}

/** What a publication that we make leaves out. One that a resync makes again is as the lost one was. */
export function toBeOmitted({ spec, state }: Observation): string[] {
  return state.publication?.omits ?? omittedBy(spec);
}

export function omittedBy({ merge }: LinkSpec): string[] {
  return merge ? ['truncate'] : [];
}

export function hasLostRoot({ state, snapshot }: Context): boolean {
  return state.owns.publication && snapshot.source?.publication?.viaRoot === false;
}

export function checkPublicationOptions(context: Context): Finding[] {
  const omitted = isEstablished(context) ? newlyOmitted(context) : [];
  const remedy = approve(context, 'restore-publication');
  const lostRoot = 'The publication sends partitions under their own names, and the subscription discards those changes.';
  return [
    ...(omitted.length > 0
      ? [warning('data-suspect', `The publication leaves out ${omitted.join(', ')}, so the rows can differ.`, remedy)]
      : []),
    ...(hasLostRoot(context) ? [warning('table-not-subscribed', lostRoot, remedy)] : []),
  ];
}

/** Whoever made it leave out deletes may want an archive, so that is never undone unasked. */
export function restorePublication(context: Context): Proposal[] {
  const { state, dialect } = context;
  const omits = context.snapshot.source?.publication?.omits ?? [];
  const omitted = isEstablished(context) ? newlyOmitted(context) : [];
  const restore = (cause: Cause, reason: string, kept: string[]): Proposal => ({
    kind: 'restore-publication',
    cause,
    reason,
    hazards: state.owns.publication
      ? []
      : [sideEffect('The publication is not ours, and its other subscribers are sent the same.')],
    work: dialect.setPublished(context, allBut(kept)),
  });
  if (hasLostRoot(context))
    return [
      { ...restore('source-changed', 'The link needs partitions to be published through their root.', omits), unblocks: true },
    ];
  const kept = omits.filter((operation) => !omitted.includes(operation));
  return omitted.length > 0 ? [restore('judgement', `The publication has stopped sending ${omitted.join(', ')}.`, kept)] : [];
}

function otherPublications({ spec, snapshot }: Context): string[] {
  const names = snapshot.subscriber?.subscription?.publications ?? [];
  return names.includes(spec.publicationName) ? names.filter((name) => !publicationsOf(spec).includes(name)) : [];
}

export function checkOtherPublications(context: Context): Finding[] {
  const others = isEstablished(context) ? otherPublications(context) : [];
  const message = `The subscription also reads ${others.join(', ')}, whose tables and filters this link does not watch.`;
  return others.length > 0
    ? [critical('unsupported', message, `Give those a link of their own. ${approve(context, 'read-own-publication')}`)]
    : [];
}

export function readOwnPublication(context: Context): Proposal[] {
  const others = isEstablished(context) ? otherPublications(context) : [];
  if (others.length === 0) return [];
  return [
    {
      kind: 'read-own-publication',
      cause: 'judgement',
      reason: `The subscription also reads ${others.join(', ')}, which the link was not set up with.`,
      hazards: [sideEffect('The tables that only those have are no longer kept up.')],
      work: context.dialect.stopReading(context, others),
      before: [OWN_CHANGE],
    },
  ];
}
