import { expect } from 'vitest';
import { withEffects } from '../../src/core/model/effect.ts';
import { workingStateSchema } from '../../src/core/model/state.ts';
import { schemaStateSchema } from '../../src/core/model/table-state.ts';
import { reconcile } from '../../src/core/reconcile.ts';
import { observationOf } from '../support/observation.ts';

/** A write to any part of it then throws. */
function frozen(value) {
  for (const part of Object.values(value)) if (part && typeof part === 'object') frozen(part);
  return Object.freeze(value);
}

/** On the link as it is now, `reconcile` must change none of its inputs, and plan only plain data that the registry can store. */
export async function expectPureReconcile(t) {
  const { observation, jobs } = await observationOf(t);
  const { dialect, ...data } = observation;
  const { context, steps } = reconcile({ ...frozen(data), dialect }, jobs);
  // structuredClone refuses a function.
  const effects = structuredClone(steps).flatMap(({ before = [], ifApproved = [], after = [] }) => [
    ...before,
    ...ifApproved,
    ...after,
  ]);
  const stored = JSON.parse(JSON.stringify(withEffects({ ...context, state: frozen(context.state) }, effects)));
  expect({ ...workingStateSchema.parse(stored), ...schemaStateSchema.parse(stored) }).toEqual(stored);
}
