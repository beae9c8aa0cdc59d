import fc from 'fast-check';
import { expect, test } from 'vitest';
import { gateOf } from '../../../src/core/model/gate.ts';
import { runsUnasked } from '../../../src/core/model/policy.ts';
import { onSubscriber } from '../../../src/core/model/proposal.ts';
import { newState } from '../../../src/core/model/state.ts';

const CAUSES = ['approved', 'requested', 'source-added', 'source-changed', 'definition', 'mismatch', 'judgement'];
const LOSSES = ['deletes-rows', 'overwrites-rows', 'drops-column', 'converts-column', 'drops-object', 'takes-over'];
const LINKS = {
  default: { autoHeal: false, healPolicy: 'additive', mirror: 'tables' },
  additive: { autoHeal: true, healPolicy: 'additive', mirror: 'tables' },
  follow: { autoHeal: true, healPolicy: 'follow', mirror: 'tables' },
  indexes: { autoHeal: true, healPolicy: 'follow', mirror: 'indexes' },
  all: { autoHeal: true, healPolicy: 'follow', mirror: 'all' },
};

function runs(spec, { cause, hazards = [] }, { state = {}, isRecovery = false } = {}) {
  const context = { spec, state: { ...newState(0), ...state }, snapshot: { outages: [] }, pairs: [] };
  const proposal = { kind: 'alter-object', cause, hazards, reason: '', work: onSubscriber('select') };
  return runsUnasked(gateOf(context, isRecovery ? [proposal] : [])(proposal).level, spec);
}

test.for([
  ['what the spec asks for', { cause: 'requested' }, 'default'],
  ['a plain addition', { cause: 'source-added' }, 'additive'],
  ['a migration', { cause: 'source-changed' }, 'follow'],
  [
    'deleting what the source deleted',
    { cause: 'source-changed', hazards: [{ code: 'deletes-rows', origin: 'source' }] },
    'follow',
  ],
  ["the source's SQL, even if asked for", { cause: 'requested', hazards: [{ code: 'runs-source-sql' }] }, 'indexes'],
  ['a definition', { cause: 'definition' }, 'indexes'],
  ['dropping a column', { cause: 'source-changed', hazards: [{ code: 'drops-column', origin: 'source' }] }, 'all'],
  ['a difference of unknown cause', { cause: 'mismatch' }, 'all'],
  ["a person's choice", { cause: 'judgement' }, undefined],
])('the least policy that runs %s unasked', ([, action, first]) => {
  const names = Object.keys(LINKS);
  expect(names.filter((name) => runs(LINKS[name], action))).toEqual(first ? names.slice(names.indexOf(first)) : []);
});

test('no policy, cause or approved recovery loses what may exist nowhere else, or lets an excluded value out', () => {
  const lossFrom = (origin) => fc.record({ code: fc.constantFrom(...LOSSES), origin: fc.constant(origin) });
  const harmless = fc.array(fc.record({ code: fc.constantFrom('side-effect', 'rewrites-table', 'runs-source-sql') }));
  const danger = fc.oneof(
    fc.record({ hazard: lossFrom('subscriber') }),
    fc.record({ hazard: fc.constant({ code: 'publishes-excluded-column' }) }),
    fc.record({ hazard: lossFrom('source'), gap: fc.constantFrom('slot', 'publication', 'timeline') }),
  );
  fc.assert(
    fc.property(
      fc.constantFrom(...Object.values(LINKS)),
      fc.constantFrom(...CAUSES),
      harmless,
      danger,
      fc.boolean(),
      (spec, cause, others, { hazard, gap }, isRecovery) =>
        !runs(spec, { cause, hazards: [...others, hazard] }, { state: { gap, recovery: { approved: true } }, isRecovery }),
    ),
    { seed: 1, numRuns: 2000 },
  );
});
