import { randomBytes } from 'node:crypto';
import * as z from 'zod';
import { PROVIDER_FACTS } from '../core/model/provider.ts';
import { identifier } from '../core/sql/quote.ts';
import { DatabaseFailure, unlessServerRefused } from '../supervisor/failure.ts';
import { actsAs, IS_SUPERUSER } from './catalog/server.ts';
import type { Session } from './session.ts';

// Providers allow these through hooks, which no catalog shows. So the statement itself is tried, and rolled back.

/** Whether the login may set session_replication_role, as the session found when it opened. */
export function maySetReplicaRole(session: Session): boolean {
  return session.can('replicaRole');
}

/** An SQL condition: the login has the rights of the provider's admin role. */
export function isProvidersAdmin({ capabilities: { hosting } }: Session): string {
  return hosting ? actsAs(PROVIDER_FACTS[hosting].adminRole) : 'false';
}

/** An SQL condition: the login has a role that is documented to allow CREATE SUBSCRIPTION. */
export function isMeantToSubscribe(session: Session): string {
  return `(${IS_SUPERUSER} or ${actsAs('pg_create_subscription')} or ${isProvidersAdmin(session)})`;
}

/** It connects to nothing. Unless its owner is a superuser, it must still have a password. */
export function trialSubscription(name: string): string {
  return `create subscription ${identifier(name)} connection 'password=none' publication ${identifier(name)} with (connect = false, slot_name = none)`;
}

/** Whether the login may create a subscription, CREATE on the database aside. */
export async function maySubscribe(session: Session): Promise<boolean> {
  const trial = trialSubscription(`replorch_probe_${randomBytes(6).toString('hex')}`);
  try {
    await session.transaction(() => session.query(trial), 'rollback');
    return true;
  } catch (error) {
    unlessServerRefused(error);
    const mayCreate = "has_database_privilege(current_database(), 'create')";
    const isRefused = error instanceof DatabaseFailure && error.lacksPrivilege;
    // A read-only database, or a missing CREATE, has a finding of its own and leaves the question open.
    return session.value(z.boolean(), `select ${isMeantToSubscribe(session)} and not (${isRefused} and ${mayCreate})`);
  }
}
