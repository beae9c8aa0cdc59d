import { expect, test } from 'vitest';
import { useScenarios } from '../../support/scenario.ts';
import { linked } from '../probes.ts';
import { testTimedCases } from './timed-cases.ts';

const shared = useScenarios();
testTimedCases('native', shared);

test('a verify that is only a precaution raises no alarm until it is overdue', async (context) => {
  const t = await linked(await shared.scenario(context));
  // No job takes it up while the link is paused.
  await t.ok('POST', '/pause');
  await t.source('alter table t rename to u; alter table u rename to t');
  await t.finds('data-suspect');
  const severityAfter = async (minutes) => {
    const later = { ...shared.world.services, clock: () => Date.now() + minutes * 60_000 };
    const { body } = await shared.world.call('GET', `/replications/${t.name}/health`, undefined, later);
    return body.findings.find(({ code }) => code === 'data-suspect').severity;
  };
  expect([await severityAfter(10), await severityAfter(16)]).toEqual(['info', 'warning']);
});
