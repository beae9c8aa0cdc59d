import { grantOriginFunctions, grantReplicaRole } from '../../core/model/grants.ts';
import { isRds } from '../../core/model/provider.ts';
import { raiseSetting } from '../../core/model/remedy.ts';
import type { SubscriberState } from '../../core/model/snapshot.ts';
import { originLimit, originSetupFunction } from '../../core/model/versions.ts';
import { identifier, literal } from '../../core/sql/quote.ts';
import type { Driver } from '../driver.ts';
import { canHideWarnings } from '../operations.ts';
import { attempt, complaint, type Probe, type Subject } from './probe.ts';
import { identityProbe } from './source.ts';

const CATALOGS = "the subscriber's catalogs";
const NO_SUCH_OBJECT = '42704';
/** One for apply, and one for a table's first copy. */
const NEEDED = 2;

export function subscriberProbes(subject: Subject, driver: Driver): Probe[] {
  const { session, server, spec } = subject;
  let state: Pick<SubscriberState, 'freeWorkers' | 'freeOrigins'> | undefined;
  const room = (name: string, field: 'freeWorkers' | 'freeOrigins', ...settings: string[]): Probe => ({
    name,
    otherwise: 'fails',
    remedy: raiseSetting(server, 'subscriber', ...settings),
    needs: [CATALOGS],
    run: async () =>
      state && state[field] < NEEDED
        ? `there are ${Math.max(0, state[field])}, and a link needs ${NEEDED} while it copies`
        : undefined,
  });
  return [
    {
      name: 'a primary',
      otherwise: 'fails',
      remedy: "Give the primary's address.",
      run: async () => (server.inRecovery ? 'it is a standby' : undefined),
    },
    {
      name: CATALOGS,
      otherwise: 'fails',
      run: async () => {
        state = await driver.readSubscriber(session, spec);
        return undefined;
      },
    },
    identityProbe(subject),
    room('free workers', 'freeWorkers', 'max_logical_replication_workers', 'max_worker_processes'),
    room('free origins', 'freeOrigins', originLimit(server)),
    {
      name: 'session_replication_role',
      otherwise: 'limited',
      effect: 'A table with a trigger, a rule or a foreign key cannot be repaired.',
      remedy: grantReplicaRole(server),
      run: () => attempt(session, ['set local session_replication_role = replica']),
    },
    ...originProbes(subject),
    {
      name: 'keeping statements out of the log',
      otherwise: 'fallback',
      effect: "The source's password is sent as a parameter, which log_statement = all would write down.",
      remedy: `ALTER ROLE ${identifier(server.login.name)} SET log_parameter_max_length = 0;`,
      run: async () => ((await canHideWarnings(session)) ? undefined : 'log_min_messages may not be set'),
    },
    {
      name: "reading the server's log file",
      otherwise: 'fallback',
      effect: `readServerLog does not work.${isRds(server.hosting) ? ' Export the log to CloudWatch, and give the link its logGroup.' : ''} Apply's error is found by replaying the change.`,
      run: () =>
        complaint(
          session,
          `select 'it may not execute ' || string_agg(name, ', ') from unnest(array['pg_current_logfile(text)', 'pg_stat_file(text)',
            'pg_read_binary_file(text, bigint, bigint)']) name where not has_function_privilege(name, 'execute')`,
        ),
    },
  ];
}

/** A rollback does not undo an advance, so these are called on an origin that does not exist. */
function originProbes({ session, server, spec }: Subject): Probe[] {
  const origin = literal(spec.slotName);
  const probe = (signature: string, values: string, otherwise: Probe['otherwise'], effect: string): Probe => {
    const [name = ''] = signature.split('(');
    const remedy = grantOriginFunctions(server, [signature]);
    return {
      name,
      otherwise,
      effect,
      remedy,
      needs: ['a primary'],
      run: () => attempt(session, [`select ${name}(${values})`], NO_SUCH_OBJECT),
    };
  };
  const twoWay = 'A table whose changes another link carries back cannot be repaired.';
  return [
    probe('pg_show_replication_origin_status()', '', 'fallback', 'ALTER SUBSCRIPTION SKIP tells where apply stands.'),
    probe(
      'pg_replication_origin_progress(text, boolean)',
      `${origin}, false`,
      'fallback',
      'pg_show_replication_origin_status stands in.',
    ),
    probe(
      'pg_replication_origin_advance(text, pg_lsn)',
      `${origin}, '0/1'`,
      'limited',
      'Some stalls cannot be skipped, and a cutover away from this server can have no way back.',
    ),
    probe('pg_replication_origin_create(text)', origin, 'limited', twoWay),
    probe(originSetupFunction(server), origin, 'limited', twoWay),
    probe('pg_replication_origin_drop(text)', origin, 'limited', twoWay),
  ];
}
