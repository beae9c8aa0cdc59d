import type { Context } from '../model/context.ts';
import { critical, type Finding, warning } from '../model/finding.ts';
import { mirrorsUnasked } from '../model/policy.ts';
import { withFlag } from '../model/remedy.ts';

/** The `object` of the caution about `mirror: all`. */
export const WHOLE_MIRROR = 'mirror';

/** What someone who sets `mirror` should know, and what it cannot go with. */
export function adviseOnMirror({ spec, snapshot }: Context): Finding[] {
  if (spec.mirror !== 'all') return [];
  if (spec.merge) {
    const message = 'With merge, several sources share the tables, so no one of them can decide the whole schema.';
    return [critical('unsupported', message, withFlag('Mirror only the indexes', '--mirror indexes'))];
  }
  if (!mirrorsUnasked(spec)) return [];
  const login = snapshot.subscriber?.login.name ?? "the subscriber's login";
  const message = `With mirror set to all, nobody is asked: the source's functions and other definitions run on the subscriber as ${login}, the tables and columns that the source drops are dropped there too, types are changed, and rows that the source has removed are removed.`;
  return [
    warning('caution', message, withFlag('If the subscriber must keep what the source loses, mirror less', '--mirror indexes'), {
      object: WHOLE_MIRROR,
    }),
  ];
}
