import type { Context } from '../model/context.ts';
import { type Finding, warning } from '../model/finding.ts';
import { withFlag } from '../model/remedy.ts';

/** For preflight alone. A running link hears of it again only once its slot holds too much. */
export function adviseOnWalLimit({ spec, snapshot: { source } }: Context): Finding[] {
  if (!source || source.limitsSlotWal || spec.releaseAtBytes !== undefined) return [];
  const message = "Nothing limits the WAL that the slot may hold, so a subscriber that stays down can fill the source's disk.";
  const onServer =
    source.limitsSlotWal === null
      ? "Watch the source's free space, since it is too old to have max_slot_wal_keep_size."
      : 'Set max_slot_wal_keep_size on the source to what its disk can spare.';
  const remedy = withFlag(`${onServer} Or give the link a releaseAtBytes, such as 50 GB`, '--release-at 50GB');
  return [warning('caution', message, remedy)];
}
