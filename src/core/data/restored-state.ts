import type { LinkState } from '../model/state.ts';

/** A state that comes from a backup. Its approvals may since have been used or withdrawn, so they are asked for again. */
export function afterRestore(state: LinkState): LinkState {
  return { ...state, restored: true, approved: [], recovery: state.recovery && { ...state.recovery, approved: false } };
}
