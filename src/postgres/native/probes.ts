import { grantSuperuser } from '../../core/model/grants.ts';
import type { Side } from '../../core/model/snapshot.ts';
import { type Feature, firstMajorWith, supports, type Versioned } from '../../core/model/versions.ts';
import { identifier } from '../../core/sql/quote.ts';
import { attempt, type Probe, type Subject } from '../doctor/probe.ts';
import { trialSubscription } from '../rights.ts';

const SUBSCRIBE = 'CREATE SUBSCRIPTION';

const LIMITS: [Feature, name: string, effect: string][] = [
  ['truncateReplication', 'replicating TRUNCATE', 'A check notices one, and the table is suspect until it is repaired.'],
  ['partitionedReplication', 'replicating a partitioned table', 'Each partition is published by itself.'],
];

/** What this version lacks, on whichever side it stands. */
function limitsOf(server: Versioned): Probe[] {
  return LIMITS.filter(([feature]) => !supports(server, feature)).map(([feature, name, effect]) => ({
    name,
    otherwise: 'fallback',
    effect,
    run: async () => `it came with PostgreSQL ${firstMajorWith(feature)}`,
  }));
}

export function probes({ session, server, spec }: Subject, side: Side): Probe[] {
  const [role, name] = [identifier(server.login.name), identifier(spec.subscriptionName)];
  const grantCreate = `GRANT CREATE ON DATABASE ${identifier(server.database)} TO ${role};`;
  const needs = ['a primary'];
  if (side === 'source') {
    const effect = 'The link needs a sourceAdminCredentialId that may, or a publication that exists.';
    const run = (): Promise<undefined> => attempt(session, [`create publication ${name}`]);
    return [{ name: 'CREATE PUBLICATION', otherwise: 'limited', effect, remedy: grantCreate, needs, run }, ...limitsOf(server)];
  }
  const create = trialSubscription(spec.subscriptionName);
  const remedy = supports(server, 'createSubscriptionRole')
    ? `GRANT pg_create_subscription TO ${role}; ${grantCreate}`
    : grantSuperuser(server);
  const skip: Probe = {
    name: 'ALTER SUBSCRIPTION SKIP',
    otherwise: 'fallback',
    effect: 'The origin is advanced instead.',
    needs: [SUBSCRIBE],
    run: () => attempt(session, [create, `alter subscription ${name} skip (lsn = '0/1')`]),
  };
  return [
    { name: SUBSCRIBE, otherwise: 'fails', remedy, needs, run: () => attempt(session, [create]) },
    ...(supports(server, 'skip') ? [skip] : []),
    ...limitsOf(server),
  ];
}
