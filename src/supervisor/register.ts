import { randomUUID } from 'node:crypto';
import { adviseOnMemory } from '../core/link/memory.ts';
import type { Action } from '../core/model/action.ts';
import type { Context } from '../core/model/context.ts';
import { digest } from '../core/model/digest.ts';
import { type Finding, worstFirst } from '../core/model/finding.ts';
import type { Link } from '../core/model/link.ts';
import { isRds } from '../core/model/provider.ts';
import { describeError } from '../core/model/redact.ts';
import { isRdsSlotName, unreservedSlotName } from '../core/model/snapshot.ts';
import { credentialIdsOf, type LinkRequest, type LinkSpec, withDefaultNames } from '../core/model/spec.ts';
import { newState } from '../core/model/state.ts';
import { type Status, unchecked } from '../core/model/status.ts';
import { preflight } from '../core/preflight.ts';
import { decide } from '../core/reconcile.ts';
import { type LinkConnections, withConnections } from './connections.ts';
import { assertHostsAllowed } from './endpoints.ts';
import { Failure } from './failure.ts';
import { recordRequest, withLease } from './lease.ts';
import { observe } from './observe.ts';
import { checkRings } from './rings.ts';
import type { Call, Services } from './services.ts';
import { tick } from './tick.ts';

interface Preflight {
  link: Link;
  context: Context;
  findings: Finding[];
  /** Changes with each of the credentials that it went by. */
  preflightId: string;
}

/** What creating the link would find and do. It changes nothing. */
export async function dryRun(
  services: Services,
  request: LinkRequest,
  call: Call,
): Promise<Pick<Preflight, 'findings' | 'preflightId'> & Pick<Link, 'locations'> & { actions: Action[] }> {
  const { link, context, findings, preflightId } = await preflightNewLink(services, request, call);
  const { steps, report } = decide(context);
  // A link that exists is adopted however sick it is, so how it is doing is part of the answer.
  const isRunning = request.adopt && findings.every(({ severity }) => severity !== 'critical');
  const actions = steps.map(({ action }) => action);
  return { findings: isRunning ? report.findings : findings, actions, locations: link.locations, preflightId };
}

/** `confirmed` is the `preflightId` of the dry run that the caller was shown. */
export async function register(
  services: Services,
  request: LinkRequest,
  call: Call,
  confirmed?: string,
): Promise<{ status: Status; findings: Finding[] }> {
  const { link, findings, preflightId } = await preflightNewLink(services, request, call);
  if (confirmed !== undefined && confirmed !== preflightId)
    throw new Failure(
      'conflict',
      'credential-changed',
      'A login has changed since preflight. Nothing was created. Run preflight again.',
    );
  refuseIfCritical(findings, 'Nothing was created.');
  if (!(await services.registry.create(link))) throw nameInUse(request.name);
  services.fleet.forget();
  // From here the link exists, and later ticks finish whatever this one does not.
  try {
    await recordRequest(services, link, call, link.spec.adopt ? 'Adopted the link.' : 'Created the link.');
    const status = await withLease(services, request.name, call, async (lease) => {
      await tick(services, lease, call);
      return lease.link.report.status;
    });
    return { status, findings };
  } catch (error) {
    services.log.error('the first tick failed', { link: request.name, error: describeError(error) });
    return { status: link.report.status, findings };
  }
}

async function preflightNewLink(services: Services, request: LinkRequest, call: Call): Promise<Preflight> {
  const spec = withDefaultNames(request);
  if (await services.registry.get(spec.name)) throw nameInUse(spec.name);
  await assertUsable(services, spec);
  const first = await tryOut(services, newLink(spec, services.clock()), call);
  if (!spec.adopt && !request.slotName && isRds(first.context.snapshot.source?.hosting) && isRdsSlotName(spec.slotName))
    return tryOut(services, newLink({ ...spec, slotName: unreservedSlotName(spec.slotName) }, services.clock()), call);
  const existing = spec.adopt ? first.context.snapshot.subscriber?.subscription : undefined;
  if (!existing) return first;
  // An adopted subscription knows its own slot and publications.
  const slotName = request.slotName ?? existing.slotName ?? spec.slotName;
  const publicationName = request.publicationName ?? existing.publications[0] ?? spec.publicationName;
  const others = request.otherPublications ?? existing.publications.filter((name) => name !== publicationName);
  if (slotName === spec.slotName && publicationName === spec.publicationName && others.length === 0) return first;
  const names = { slotName, publicationName, ...(others.length > 0 && { otherPublications: others }) };
  return tryOut(services, newLink({ ...spec, ...names }, services.clock()), call);
}

function tryOut(services: Services, link: Link, call: Call): Promise<Preflight> {
  return withConnections(services, link, call.deadline, async (connections) => {
    const context = await observe(connections);
    const tables = context.pairs.map(({ name }) => name);
    const findings = worstFirst([...preflight(context), ...(await tryServers(connections, context, tables))]);
    const admin = await connections.resolve('sourceAdmin').catch(() => undefined);
    const own = await connections.resolve('subscriber').catch(() => undefined);
    return { link, context, findings, preflightId: digest([context.snapshot.connection, admin?.fingerprint, own?.fingerprint]) };
  });
}

/** The part of preflight that catalogs cannot answer. A ring that both ways of asking find is named once. */
export async function tryServers(connections: LinkConnections, context: Context, tables: string[]): Promise<Finding[]> {
  const rings = await checkRings(connections, context, tables);
  return [
    ...rings,
    ...adviseOnMemory(context.pairs.length, connections.services.memoryMegabytes),
    ...(await connections.databases.preflight(context)).filter(({ code }) => code !== 'loop' || rings.length === 0),
  ];
}

export function newLink(spec: LinkSpec, now: number): Link {
  return {
    id: randomUUID(),
    createdAt: new Date(now).toISOString(),
    spec,
    state: newState(now),
    report: unchecked(now),
    locations: {},
  };
}

/** Throws for a host that is not allowed, an unknown scheme or a store that is down. A missing secret is left to preflight. */
export async function assertUsable(services: Services, spec: LinkSpec): Promise<void> {
  assertHostsAllowed(services, spec);
  for (const id of credentialIdsOf(spec)) {
    services.credentials.forget(id);
    await services.credentials.read(id).catch((error: unknown) => {
      if (!(error instanceof Failure && error.kind === 'refused')) throw error;
    });
  }
}

export function refuseIfCritical(findings: Finding[], outcome: string): void {
  const failures = findings.filter(({ severity }) => severity === 'critical');
  const [first] = failures;
  if (!first) return;
  const others = failures.length > 1 ? ` There are ${failures.length - 1} more: see findings.` : '';
  throw new Failure(
    'refused',
    'preflight-failed',
    `Preflight failed. ${first.message} ${first.remedy}${others} ${outcome}`,
    findings,
  );
}

function nameInUse(name: string): Failure {
  return new Failure('conflict', 'name-taken', `A link named ${name} exists. Choose another name, or change that link.`);
}
