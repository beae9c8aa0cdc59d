import { critical } from '../core/model/finding.ts';
import { isTooOld, majorVersion, OLDEST_MAJOR, type Versioned } from '../core/model/versions.ts';
import { Failure } from '../supervisor/failure.ts';
import type { Driver } from './driver.ts';

/** The refusal of a server that is too old for any link, or for this engine. `side` is what to call it. */
export function unfitVersion(server: Versioned, side: string, driver: Pick<Driver, 'refusesVersion'>): Failure | undefined {
  const reason = isTooOld(server) ? `a link needs ${OLDEST_MAJOR} or later` : driver.refusesVersion?.(server);
  if (!reason) return undefined;
  const message = `The ${side} runs PostgreSQL ${majorVersion(server)}, and ${reason}.`;
  const remedy = isTooOld(server)
    ? `Upgrade it to PostgreSQL ${OLDEST_MAJOR} or later. To see what it runs: SHOW server_version;`
    : "Use PostgreSQL's own replication. On the command line, that is: --engine native";
  return new Failure('refused', 'unsupported', message, [critical('unsupported', message, remedy)]);
}
