import { digest } from '../core/model/digest.ts';
import { worstFirst } from '../core/model/finding.ts';
import type { Link } from '../core/model/link.ts';
import { credentialIdsOf, type LinkPatch, type LinkSpec, patched, selectsTables } from '../core/model/spec.ts';
import { preflightChange } from '../core/preflight.ts';
import { requestsAfter, tablesJoining } from '../core/tables/membership.ts';
import { withConnections } from './connections.ts';
import { Failure } from './failure.ts';
import { assertNoCutover, recordRequest, withLease } from './lease.ts';
import { observe } from './observe.ts';
import { assertUsable, refuseIfCritical, tryServers } from './register.ts';
import type { Call, Services } from './services.ts';
import { tick } from './tick.ts';

export function update(services: Services, name: string, patch: LinkPatch, call: Call): Promise<Link> {
  return withLease(services, name, call, async (lease) => {
    const { link } = lease;
    assertNoCutover(link);
    const before = link.spec;
    link.spec = patched(before, patch);
    if (!selectsTables(link.spec))
      throw new Failure('malformed', 'malformed', 'tables: a link needs tables or schemas. To end it, delete the link.');
    // A policy or a threshold can be changed with both databases down.
    const touchesDatabases = reach(before) !== reach(link.spec);
    if (touchesDatabases) await preflightPatch(services, link, before, call);
    await lease.save();
    services.fleet.forget();
    await recordRequest(services, link, call, `Changed ${Object.keys(patch).join(', ') || 'nothing'}.`);
    if (touchesDatabases) await tick(services, lease, call);
    else await lease.release();
    return link;
  });
}

async function preflightPatch(services: Services, link: Link, before: LinkSpec, call: Call): Promise<void> {
  await assertUsable(services, link.spec);
  Object.assign(link.state, requestsAfter(link.state, before, link.spec));
  await withConnections(services, link, call.deadline, async (connections) => {
    const joining = tablesJoining(await observe(connections), before);
    link.state.joining = [...new Set([...link.state.joining, ...joining])];
    const context = await observe(connections);
    const findings = [...preflightChange(context, before, joining), ...(await tryServers(connections, context, joining))];
    refuseIfCritical(worstFirst(findings), 'Nothing was changed.');
  });
}

function reach(spec: LinkSpec): string {
  return digest([
    spec.tables,
    spec.schemas,
    spec.exclude,
    spec.excludeColumns,
    spec.mirror,
    spec.subscriberFromSource,
    spec.sourceAdminCredentialId,
    credentialIdsOf(spec),
  ]);
}
