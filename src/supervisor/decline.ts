import type { Action } from '../core/model/action.ts';
import { plan } from '../core/plan.ts';
import { withConnections } from './connections.ts';
import { Failure } from './failure.ts';
import { assertObserved } from './inspect.ts';
import { assertActive, recordRequest, withLease } from './lease.ts';
import { observe } from './observe.ts';
import type { Call, Services } from './services.ts';

/** Takes offers out of the link's plan for good. An action that the link needs cannot be declined. */
export function decline(services: Services, name: string, actionIds: string[], call: Call): Promise<Action[]> {
  return withLease(services, name, call, async (lease) => {
    const { link } = lease;
    assertActive(link);
    const context = await withConnections(services, link, call.deadline, observe);
    assertObserved(context);
    const planned = plan({ ...context, state: { ...context.state, declined: [] } }).steps.map(({ action }) => action);
    const actions = actionIds.map((id) => {
      const action = planned.find((each) => each.id === id);
      if (!action) throw new Failure('malformed', 'malformed', `actions: the plan has no action with the id ${id}.`);
      if (action.optional) return action;
      const message = `The link needs ${action.kind} (${id}), so it cannot be declined. Approve it, or remove its cause.`;
      throw new Failure('refused', 'not-an-offer', message);
    });
    link.state.declined = [...new Set([...link.state.declined, ...actionIds])];
    await lease.saveAndRelease();
    const kinds = [...new Set(actions.map(({ kind }) => kind))].join(', ');
    await recordRequest(services, link, call, `Declined ${actions.length > 1 ? `${actions.length} offers: ` : ''}${kinds}.`);
    return actions;
  });
}

export function undecline(services: Services, name: string, call: Call): Promise<void> {
  return withLease(services, name, call, async (lease) => {
    assertActive(lease.link);
    lease.link.state.declined = [];
    await lease.saveAndRelease();
    await recordRequest(services, lease.link, call, 'Asked for the declined offers again.');
  });
}
