/** Why an action is proposed, from the strongest claim to the weakest. The gate decides by this and by the action's hazards. */
const CAUSES = [
  /** It goes on with something that a person has approved, hazards and all. */
  'approved',
  /** The spec asks for it, or the link needs it to keep running. */
  'requested',
  /** The source has added something, and following that changes nothing which is there. */
  'source-added',
  /** The link has seen the source change something. */
  'source-changed',
  /** The source has a definition that the stream does not need, or has let one go. */
  'definition',
  /** The subscriber does not fit the source, and the link has not seen the source cause that. */
  'mismatch',
  /** The catalogs cannot tell whether it is right. */
  'judgement',
] as const;
export type Cause = (typeof CAUSES)[number];

/** For an action that does several things, each of which must be allowed. */
export function weakestCause(...causes: Cause[]): Cause {
  return CAUSES.findLast((cause) => causes.includes(cause)) ?? 'requested';
}

/** For an action that several things call for, any of which is enough. */
export function strongestCause(...causes: Cause[]): Cause {
  return CAUSES.find((cause) => causes.includes(cause)) ?? 'mismatch';
}
