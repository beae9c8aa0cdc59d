import { randomBytes } from 'node:crypto';
import type { Endpoint } from '../../core/model/credential.ts';
import { OLDEST_TRANSACTIONS } from '../../core/model/remedy.ts';
import type { Server, Side } from '../../core/model/snapshot.ts';
import { linkRequestSchema, withDefaultNames } from '../../core/model/spec.ts';
import { DatabaseFailure, Failure } from '../../supervisor/failure.ts';
import { readFields, serverFields, serverSchema } from '../catalog/server.ts';
import type { Driver } from '../driver.ts';
import { withSession } from '../session.ts';
import { unfitVersion } from '../unfit-version.ts';
import type { Probe, Subject } from './probe.ts';
import { ownerProbe, sourceProbes } from './source.ts';
import { subscriberProbes } from './subscriber.ts';

/** Making a slot waits for the transactions that are open. */
const SESSION = { applicationName: 'replorch doctor', statementTimeoutMs: 5000 };

export interface Trial {
  side: Side;
  name: string;
  result: 'works' | Probe['otherwise'] | 'untried';
  /** What the server said, or why it was not asked. */
  reason?: string | undefined;
  effect?: string | undefined;
  remedy?: string | undefined;
}

export interface Examination {
  server: Pick<Server, 'version' | 'hosting' | 'database'> & { login: string };
  trials: Trial[];
}

const WITHOUT_OWNERS_RIGHTS: Record<Side, string> = {
  source: 'To publish those tables, the link needs a sourceAdminCredentialId that has them.',
  subscriber: 'Those tables cannot be the targets of a link.',
};

/** Tries what the service relies on, for each side that this login is to be. */
export function examine(endpoint: Endpoint, driver: Driver, sides: readonly Side[]): Promise<Examination> {
  return withSession(endpoint, SESSION, async (session) => {
    const { version } = session;
    const refusal = unfitVersion(session, 'server', driver);
    if (refusal) throw refusal;
    const server = await readFields(session, serverSchema, serverFields(session));
    const name = `replorch_probe_${randomBytes(6).toString('hex')}`;
    const ids = { sourceCredentialId: 'memory:none', subscriberCredentialId: 'memory:none' };
    const subject: Subject = {
      endpoint,
      session,
      server,
      spec: withDefaultNames(linkRequestSchema.parse({ name, adopt: true, ...ids })),
    };
    const trials: Trial[] = [];
    for (const side of sides) {
      const probes = [
        ...(side === 'source' ? sourceProbes(subject) : subscriberProbes(subject, driver)),
        ...driver.probes(subject, side),
        await ownerProbe(subject, WITHOUT_OWNERS_RIGHTS[side]),
      ];
      for (const probe of probes) {
        const unmet = trials.find((each) => each.side === side && probe.needs?.includes(each.name) && each.result !== 'works');
        const outcome = unmet ? { result: 'untried' as const, reason: `it needs ${unmet.name}` } : await outcomeOf(probe);
        trials.push({ side, name: probe.name, ...outcome });
      }
    }
    return { server: { version, hosting: server.hosting, database: server.database, login: server.login.name }, trials };
  });
}

async function outcomeOf({ run, otherwise: result, effect, remedy }: Probe): Promise<Omit<Trial, 'side' | 'name'>> {
  try {
    const reason = await run();
    return reason === undefined ? { result: 'works' } : { result, reason, effect, remedy };
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    const isLate = error instanceof DatabaseFailure && error.timedOut;
    if (isLate)
      return {
        result: 'untried',
        reason: error.message,
        remedy: `Try again once the open transactions have ended: ${OLDEST_TRANSACTIONS}`,
      };
    return { result, reason: error.message, effect, remedy: error.findings?.[0]?.remedy ?? remedy };
  }
}
