import type { Operation } from '../../core/model/proposal.ts';
import type { Versioned } from '../../core/model/versions.ts';
import { literal } from '../../core/sql/quote.ts';
import { advanceSlotTo } from '../../core/sql/versioned.ts';

/** Making a slot waits for every open transaction, and leaves nothing behind if it times out. */
export const FIRST_SLOT_TIMEOUT_MS = 3000;

export function createSlot(name: string, failover = false): Operation {
  const create = (more: string): string[] => [`select pg_create_logical_replication_slot(${literal(name)}, 'pgoutput'${more})`];
  return {
    role: 'source',
    ...(failover ? { statements: create(', failover => true'), otherwise: [create('')] } : { statements: create('') }),
    outsideTransaction: true,
    timeoutMs: FIRST_SLOT_TIMEOUT_MS,
  };
}

export function advanceSlot(source: Versioned | undefined, name: string, leader: string): Operation {
  const position = `(select confirmed_flush_lsn from pg_replication_slots where slot_name = ${literal(leader)})`;
  return { role: 'source', statements: [`select ${advanceSlotTo(source, literal(name), position)}`] };
}

/** The name holds the subscriber's system identifier unsigned, and pg_control_system() gives it signed. Without that it is unknown. */
export function copySlotName(subscriptionOid: number, table: number | string, cluster: string): string | undefined {
  if (!/^-?\d+$/.test(cluster)) return undefined;
  return `pg_${subscriptionOid}_sync_${table}_${BigInt.asUintN(64, BigInt(cluster))}`;
}
