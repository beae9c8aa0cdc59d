import { expect, test } from 'vitest';
import { cutoverRequestSchema } from '../../../src/core/model/cutover.ts';
import { startDryRun } from '../../../src/supervisor/cutover/dry-run.ts';
import { proceed, startCutover } from '../../../src/supervisor/cutover/requests.ts';
import { useScenarios } from '../../support/scenario.ts';
import { intercepted, movable, objectsAt, outcomeOf, reaches, readJob, WRITE } from './support.ts';

const shared = useScenarios();

/** For a call with no time left, a link of one table is as large as one of thousands is for a real call. */
const briefly = (work, t, argument) => work(shared.world.services, t.name, argument, { by: 'tester', deadline: Date.now() });
const asked = (fields = {}) => cutoverRequestSchema.parse(fields);
const criticalCodes = ({ findings }) => findings.filter(({ severity }) => severity === 'critical').map(({ code }) => code);

async function held(t, fields = {}) {
  const { jobId } = await t.ok('POST', '/cutover', { hold: true, ...fields });
  await reaches(t, jobId, 'ready');
  return jobId;
}

test.concurrent('a check makes the dry run that is too long for a call, and finds the same', async (context) => {
  const t = await movable(await shared.scenario(context));
  await t.source('create view only_here as select 1 as one');
  const direct = await t.ok('POST', '/cutover?dryRun=true');
  expect(criticalCodes(direct)).toEqual(['schema-differs']);

  const replaced = await briefly(startDryRun, t, asked({ reverse: false }));
  const { dryRunId } = await briefly(startDryRun, t, asked());
  await t.tick();
  const { status, body } = await t.call('POST', `/cutover?dryRun=true&dryRunId=${dryRunId}`);
  expect([status, criticalCodes(body), body.actions]).toEqual([200, ['schema-differs'], direct.actions]);
  expect((await t.call('POST', `/cutover?dryRunId=${replaced.dryRunId}`)).status).toBe(409);
  expect((await t.ok('GET', '/jobs')).jobs.filter(({ cutover }) => cutover)).toEqual([]);
});

test.concurrent('a dry run that ends its check is not tried again', async (context) => {
  const t = await movable(await shared.scenario(context));
  const { dryRunId } = await briefly(startDryRun, t, asked());
  const dying = intercepted(shared.world, () => Promise.reject(new Error('killed')));
  await expect(shared.world.tick(t.name, dying)).rejects.toThrow('killed');
  await t.tick();
  const { findings } = await t.ok('POST', `/cutover?dryRunId=${dryRunId}`);
  expect(findings.map(({ message }) => message)).toEqual([expect.stringMatching(/cut off/)]);
  expect((await t.health()).status).toBe('healthy');
});

test.concurrent('a large link that is not ready is refused by its job, before anything is fenced', async (context) => {
  const t = await movable(await shared.scenario(context));
  await t.source('create view only_here as select 1 as one');
  const jobId = await briefly(startCutover, t, asked());
  await t.tick();
  const { state, cutover } = await readJob(t, jobId);
  expect([state, criticalCodes(cutover)]).toEqual(['failed', ['schema-differs']]);
  expect(cutover.steps.map(({ step }) => step)).toEqual(['assessing', 'undoing', 'done']);
  expect(await objectsAt(t.to)).toEqual(['subscription']);
});

test.concurrent('a check runs the pause of large links that share one', async (context) => {
  const links = [await movable(await shared.scenario(context)), await movable(await shared.scenario(context))];
  const [first, second] = links;
  const jobIds = [await briefly(startCutover, first, asked({ hold: true, with: [second.name] })), await held(second)];
  await reaches(first, jobIds[0], 'ready');
  await first.source(WRITE);

  expect(await briefly(proceed, first, jobIds[0])).toBe(false);
  expect(await outcomeOf(second.source(WRITE))).toBe('ok');
  const [{ status, body }] = await Promise.all([first.call('POST', `/jobs/${jobIds[0]}/proceed`), first.tick()]);
  expect([status, body.cutover.pauseMs]).toEqual([200, expect.any(Number)]);
  for (const [place, t] of links.entries()) {
    expect([await outcomeOf(t.source(WRITE)), await outcomeOf(t.target(WRITE))]).toEqual(['25006', 'ok']);
    expect((await reaches(t, jobIds[place], 'done')).state).toBe('succeeded');
    expect(await t.target('select count(*)::int from t')).toEqual([{ count: 2 }]);
  }
});

test.concurrent('a pause that no check has begun in time is given up', async (context) => {
  const t = await movable(await shared.scenario(context));
  const jobId = await held(t);
  await briefly(proceed, t, jobId);
  await shared.world.tick(t.name, { ...shared.world.services, clock: () => Date.now() + 3 * 60_000 });
  const { state, error, cutover } = await reaches(t, jobId, 'done');
  expect([state, error, cutover.pauseMs]).toEqual(['failed', expect.stringMatching(/in time/), null]);
  expect(await outcomeOf(t.source(WRITE))).toBe('ok');
});
