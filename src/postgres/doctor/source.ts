import { grantOwnersRights, grantReplication, wouldLockOut } from '../../core/model/grants.ts';
import { enableLogicalWal, raiseSetting } from '../../core/model/remedy.ts';
import { supports } from '../../core/model/versions.ts';
import { identifier, literal } from '../../core/sql/quote.ts';
import type { Capability } from '../capabilities.ts';
import { readWal, walLevel } from '../catalog/server.ts';
import { FIRST_USER_OID, readStructure } from '../catalog/structure.ts';
import { readLineage } from '../lineage.ts';
import { withSession } from '../session.ts';
import { complaint, type Probe, type Subject } from './probe.ts';

const WAL_LEVEL = 'wal_level';

const FREE_SLOTS = 'free slots';
export const CREATE_SLOT = 'pg_create_logical_replication_slot';

/** The link's own, and one for a table's first copy. */
const SLOTS_NEEDED = 2;

/** What the session found out as it opened. */
function capabilityProbe({ session }: Subject, name: string, capability: Capability, effect: string): Probe {
  return {
    name,
    otherwise: 'fallback',
    effect,
    run: async () => (session.can(capability) ? undefined : 'the server gives no answer that can be used'),
  };
}

export function identityProbe(subject: Subject): Probe {
  return capabilityProbe(subject, 'pg_control_system', 'systemIdentifier', 'Servers are told apart by their host and port.');
}

export function sourceProbes(subject: Subject): Probe[] {
  const { endpoint, session, server, spec } = subject;
  const room = (name: string, setting: string, used: string): Probe => ({
    name,
    otherwise: 'fails',
    remedy: raiseSetting(server, 'source', setting),
    run: () =>
      complaint(
        session,
        `select format('${setting} leaves %s, and a link needs ${SLOTS_NEEDED} while it copies', free)
        from (select current_setting('${setting}')::int - count(*) from ${used}) found(free) where free < ${SLOTS_NEEDED}`,
      ),
  });
  return [
    {
      name: WAL_LEVEL,
      otherwise: 'fails',
      remedy: enableLogicalWal(server, 'source'),
      run: () => complaint(session, `select 'it is ' || nullif(${walLevel(session)}, 'logical')`),
    },
    {
      name: 'a primary',
      otherwise: 'fails',
      remedy: "Give the primary's address.",
      run: async () => (server.inRecovery ? 'it is a standby' : undefined),
    },
    {
      name: 'a replication connection',
      otherwise: 'fails',
      remedy: `A pooler or RDS Proxy does not pass it on. On the server itself, run: ${grantReplication(server)}`,
      run: () =>
        withSession(endpoint, { replication: true }, (walsender) => walsender.script('IDENTIFY_SYSTEM').then(() => undefined)),
    },
    room(FREE_SLOTS, 'max_replication_slots', 'pg_replication_slots'),
    room('free senders', 'max_wal_senders', 'pg_stat_replication'),
    {
      name: "the source's catalogs and WAL position",
      otherwise: 'fails',
      run: async () => {
        await readWal(session);
        await readLineage(session, spec.slotName, spec.name);
        await readStructure(session, { names: [], oids: [], schemas: [] });
        return undefined;
      },
    },
    identityProbe(subject),
    ...[
      capabilityProbe(
        subject,
        'pg_current_wal_insert_lsn',
        'insertPosition',
        'pg_current_wal_lsn stands in, and a verify or repair takes longer.',
      ),
      capabilityProbe(subject, 'pg_current_wal_flush_lsn', 'flushPosition', 'pg_current_wal_lsn stands in.'),
      capabilityProbe(
        subject,
        'pg_walfile_name',
        'timeline',
        'The timeline is unknown, so the rows are verified after each restart.',
      ),
    ].map((probe) => ({ ...probe, needs: [WAL_LEVEL, 'a primary'] })),
    capabilityProbe(subject, 'wal_writer_delay', 'walWriterDelay', 'It is taken to be 200 ms.'),
    ...slotProbes(subject),
    {
      name: 'SELECT on the tables',
      otherwise: 'limited',
      effect: 'Those tables cannot be copied or compared.',
      remedy: `For each schema: GRANT USAGE ON SCHEMA public TO ${identifier(server.login.name)}; GRANT SELECT ON ALL TABLES IN SCHEMA public TO ${identifier(server.login.name)};`,
      run: () =>
        complaint(
          session,
          `select format('it is missing on %s, such as %s', count(*), min(oid::regclass::text)) ${USER_TABLES}
          and not (has_any_column_privilege(oid, 'select') and has_schema_privilege(relnamespace, 'usage')) having count(*) > 0`,
        ),
    },
  ];
}

const USER_TABLES = `from pg_class c where relkind in ('r', 'p') and relpersistence <> 't' and not relispartition and oid >= ${FIRST_USER_OID}
  and not exists(select from pg_depend where classid = 'pg_class'::regclass and objid = c.oid and deptype = 'e')`;

/** Whether the login has the rights of those who own the tables. */
export async function ownerProbe({ session, server }: Subject, effect: string): Promise<Probe> {
  const owner = await complaint(
    session,
    `select min(pg_get_userbyid(relowner)::text) ${USER_TABLES} and not pg_has_role(relowner, 'usage')`,
  );
  const iam = owner && wouldLockOut(server, owner) ? ', who is a member of rds_iam' : '';
  return {
    name: "the rights of the tables' owners",
    otherwise: 'limited',
    effect,
    ...(owner && { remedy: grantOwnersRights(server, owner) }),
    run: async () => owner && `it lacks those of ${owner}${iam}`,
  };
}

/** Each has a temporary slot of its own, since an error drops all that its session has. */
function slotProbes({ session, server, spec }: Subject): Probe[] {
  const [slot, copy] = [literal(spec.slotName), literal(`${spec.slotName}_copy`)];
  const drop = (name: string): string => `select pg_drop_replication_slot(${name})`;
  const onSlot =
    (...statements: string[]) =>
    async (): Promise<undefined> => {
      for (const statement of [`select ${CREATE_SLOT}(${slot}, 'pgoutput', true)`, ...statements, drop(slot)])
        await session.query(statement);
      return undefined;
    };
  const remedy = grantReplication(server);
  const needs = [CREATE_SLOT];
  return [
    { name: CREATE_SLOT, otherwise: 'fails', remedy, needs: [WAL_LEVEL, 'a primary', FREE_SLOTS], run: onSlot() },
    {
      name: 'pg_copy_logical_replication_slot',
      otherwise: 'fallback',
      effect: "The slot itself is peeked, which shows only a stall's first queued transactions.",
      needs,
      run: onSlot(`select pg_copy_logical_replication_slot(${slot}, ${copy}, true)`, drop(copy)),
    },
    {
      name: 'pg_logical_slot_peek_binary_changes',
      otherwise: 'limited',
      effect: 'A stall is reported without its transaction, which then cannot be skipped.',
      remedy,
      needs,
      // It stops after the first record, and so decodes nobody's rows.
      run: onSlot(
        `select from pg_logical_slot_peek_binary_changes(${slot}, '0/1', 1, 'proto_version', '1', 'publication_names', ${slot})`,
      ),
    },
    {
      name: 'pg_replication_slot_advance',
      ...(supports(server, 'slotAdvance')
        ? {
            otherwise: 'limited',
            effect: 'A cutover can have no way back, and a stall of many transactions takes a resync.',
            remedy,
          }
        : { otherwise: 'fallback', effect: 'The changes are decoded and thrown away, which takes longer.' }),
      needs,
      run: onSlot(
        `select pg_replication_slot_advance(slot_name, confirmed_flush_lsn) from pg_replication_slots where slot_name = ${slot}`,
      ),
    },
  ];
}
