import type { Observation } from '../model/context.ts';
import type { LinkState } from '../model/state.ts';
import { markAllSuspect } from '../model/suspicion.ts';

/** A state that comes from a backup. Its approvals may since have been used or withdrawn, so they are asked for again. */
export function afterRestore(state: LinkState): LinkState {
  return { ...state, restored: true, approved: [], recovery: state.recovery && { ...state.recovery, approved: false } };
}

/** What was learned after the backup is lost, such as that a transaction was skipped or that a verify found a difference. */
export function suspectRestored(draft: Observation): void {
  if (!draft.state.restored) return;
  markAllSuspect(draft, 'restored-registry');
  draft.state.restored = undefined;
}
