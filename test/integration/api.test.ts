import fc from 'fast-check';
import { beforeAll, expect, test } from 'vitest';
import * as z from 'zod';
import { createApp } from '../../src/api/app.ts';
import { errorSchema } from '../../src/api/route-kit.ts';
import { MemoryStore } from '../../src/plugins/memory-store.ts';
import { Credentials } from '../../src/supervisor/credentials.ts';
import { useScenarios } from '../support/scenario.ts';
import { PASSWORD } from '../support/servers.ts';
import { awkwardText, SEEDED } from '../unit/arbitraries.ts';
import { movable, reaches } from './cutover/support.ts';
import { linked, TABLE } from './probes.ts';

const shared = useScenarios();

let document;
let operations;
beforeAll(async () => {
  document = (await shared.world.call('GET', '/openapi.json')).body;
  operations = Object.entries(document.paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, operation]) => ({ ...operation, method: method.toUpperCase(), path })),
  );
});

/** A validator made from the published document alone, as a user's would be. */
function validatorOf({ content }) {
  const schema = JSON.stringify({ ...content['application/json'].schema, $defs: document.components.schemas });
  return z.fromJSONSchema(JSON.parse(schema.replaceAll('#/components/schemas/', '#/$defs/')));
}

test('every operation in the OpenAPI document takes and answers what the document says', async (context) => {
  const { world } = shared;
  const t = await shared.scenario(context);
  // A backup is a file, for which the document has no schema to check.
  const seen = new Set(operations.filter(({ path }) => path === '/backup'));
  t.world = {
    tick: world.tick,
    async call(method, url, body) {
      const answer = await world.call(method, url, body);
      const operation = operations.find(
        (each) => each.method === method && new RegExp(`^${each.path.replace(/{\w+}/g, '[^/]+')}(\\?|$)`).test(url),
      );
      const response = operation.responses[answer.status];
      expect(validatorOf(response ?? operation.responses.default).safeParse(answer.body).error, url).toBeUndefined();
      if (response && body) expect(validatorOf(operation.requestBody).safeParse(body).error, url).toBeUndefined();
      if (response) seen.add(operation);
      return answer;
    },
  };
  await t.both('create table t (id serial primary key, v text)');
  await t.source("insert into t (v) values ('a')");
  await t.world.call('POST', '/replications?dryRun=true', await t.spec());
  await t.link({ autoHeal: false });
  await t.subscriber("insert into t values (7, 'local')");
  await t.source("insert into t values (7, 'source')");
  const { lsn } = await t.finds('row-conflict');
  await t.ok('POST', '/conflicts');
  await t.ok('POST', '/health');
  await t.ok('POST', '/skip', { lsn });
  const { jobId } = await t.job('verify');
  await t.ok('DELETE', `/jobs/${jobId}`);
  await t.ok('POST', '/differences', { table: 'public.t' });
  await t.job('repair', { tables: ['public.t'] });
  await t.source('alter table t add c int', 'alter table t drop v');
  for (const route of ['/health', '/structure', '/samples', '/jobs', '/job-summary', '/events?limit=2', '/jobs/unknown'])
    await t.call('GET', route);
  const offer = await t.ticksUntil('an offer', async () => (await t.plan()).actions.find(({ optional }) => optional));
  const lease = await world.services.registry.acquire(t.name, Date.now() + 60_000);
  lease.link.state.approved = [{ id: offer.id, by: 'tester' }];
  await lease.saveAndRelease();
  await t.ok('DELETE', `/approvals/${offer.id}`);
  await t.ok('POST', '/declined', { actions: [offer.id] });
  await t.ok('DELETE', '/declined');
  await t.approve();
  await t.ok('PATCH', '', { verifyEverySeconds: null, tables: [{ table: 'public.t' }] });
  for (const route of ['/sync-sequences', '/refresh-connection', '/pause', '/resume', '/release', '/resync'])
    await t.ok('POST', route);
  for (const route of ['/replications', '/events']) await t.world.call('GET', route);
  await t.ok('DELETE', '');

  const moved = Object.assign(await shared.scenario(context), { world: t.world });
  await movable(moved);
  await moved.ok('GET', '/dump');
  await moved.ok('POST', '/cutover?dryRun=true', { reverse: false });
  const cutover = await moved.ok('POST', '/cutover', { reverse: false, hold: true });
  await reaches(moved, cutover.jobId, 'ready');
  await moved.ok('POST', `/jobs/${cutover.jobId}/proceed`);
  await reaches(moved, cutover.jobId, 'done');
  await moved.health();
  await moved.ok('DELETE', '/fence');
  await t.world.call('POST', '/tokens', { name: 'grafana', role: 'viewer' });
  for (const route of ['/me', '/tokens', '/credentials/stores']) await t.world.call('GET', route);
  await t.world.call('DELETE', '/tokens/grafana');
  await t.world.call('POST', '/credentials/describe', { id: `memory:${moved.name}-source` });
  for (const method of ['GET', 'DELETE']) await t.world.call(method, `/credentials/memory/${t.name}-source`);

  expect(operations.filter((operation) => !seen.has(operation)).map(({ method, path }) => `${method} ${path}`)).toEqual([]);
});

test("the document refuses what the service refuses, down to a table's entry", () => {
  const validator = validatorOf(document.paths['/replications/{name}'].patch.requestBody);
  const bodies = [{ tables: [{ columns: ['id'] }] }, { sourceCredentialId: 'no scheme' }, { autoheal: true }];
  expect(bodies.filter((body) => validator.safeParse(body).success)).toEqual([]);
});

const ODD_TEXT = fc.oneof(
  awkwardText(),
  fc.constantFrom('', '\0', 'a\0b', '\ud800', '__proto__', 'constructor', '..', 'x'.repeat(64), 'x'.repeat(5000), '0/0', '-1'),
  awkwardText({ minLength: 1, maxLength: 4 }).map((text) => `public."${text}"`),
);
const ODD_VALUE = fc.oneof(
  { weight: 3, arbitrary: ODD_TEXT },
  { weight: 1, arbitrary: fc.jsonValue({ maxDepth: 2 }) },
  { weight: 1, arbitrary: fc.constantFrom(undefined, 0, 1, 2 ** 31, Number.MAX_SAFE_INTEGER, 1e308, [], {}, true) },
);

/** The body with one value, at any depth, replaced. Fields that say where to connect stay, so only the test's servers are reached. */
function spoiled(body) {
  const pathsOf = (value, path) =>
    Object.entries(typeof value === 'object' ? value : {})
      .filter(([key]) => key !== 'source')
      .flatMap(([key, inner]) => [[...path, key], ...pathsOf(inner, [...path, key])]);
  return fc.tuple(fc.constantFrom(...pathsOf(body, [])), ODD_VALUE).map(([path, value]) => {
    const copy = structuredClone(body);
    path.slice(0, -1).reduce((inner, key) => inner[key], copy)[path.at(-1)] = value;
    return copy;
  });
}

/** Sends each request, and returns the statuses that were answered. */
async function survive(requests, numRuns, services = shared.world.services) {
  const app = createApp(services, () => 'tester');
  const statuses = new Set();
  for (const [method, path, body] of fc.sample(requests, { ...SEEDED, numRuns })) {
    const answer = await app.request(`/api/v1${path}`, { method, body: JSON.stringify(body) });
    const text = await answer.text();
    const what = `${method} ${path} ${JSON.stringify(body)}: ${text} ${shared.world.log.at(-1)?.error}`.slice(0, 3000);
    // Both servers are up, so a 502 would be bad input that was passed on to one of them.
    expect(answer.status, what).toBeLessThan(500);
    expect(answer.ok || errorSchema.safeParse(JSON.parse(text)).success, what).toBe(true);
    expect(text).not.toContain(PASSWORD);
    statuses.add(answer.status);
  }
  return [...statuses];
}

test.concurrent('no spec makes the service fail', async (context) => {
  const t = await shared.scenario(context);
  await t.both(TABLE);
  const spec = await t.spec({
    tables: [{ table: 'public.t', columns: ['id', 'v'], where: 'id > 0' }, 'public.u'],
    schemas: ['public'],
    publicationName: 'p',
    slotName: 's',
    adopt: false,
    maxRetainedBytes: 1,
    verifyEverySeconds: 60,
    subscriber: { database: t.to.database },
  });
  const requests = spoiled(spec).map((body) => ['POST', '/replications?dryRun=true', body]);
  expect(await survive(requests, 250)).toEqual(expect.arrayContaining([200, 400]));
});

test.concurrent('no credential makes the service fail', async () => {
  // They go to a store that no link reads, so none is ever connected with.
  const services = { ...shared.world.services, credentials: new Credentials([new MemoryStore()]) };
  const secret = {
    id: 'memory:a',
    host: 'db1',
    port: 5432,
    dbname: 'shop',
    username: 'me',
    password: PASSWORD,
    sslmode: 'require',
  };
  const requests = spoiled(secret).map((body) => ['POST', '/credentials', body]);
  expect(await survive(requests, 300, services)).toEqual(expect.arrayContaining([201, 400]));
});

test.concurrent('no path, query or body makes the service fail, or leaves a link broken', async (context) => {
  const t = await linked(await shared.scenario(context));
  const link = `/replications/${t.name}`;
  const inUrl = fc.oneof(
    ODD_TEXT.map((text) => encodeURIComponent(text.toWellFormed())),
    fc.constantFrom('%', '%E0%A4', '%ff', '1e3'),
  );
  const readable = operations.filter(({ method }) => method === 'GET');
  const reads = fc.tuple(fc.constantFrom(...readable), fc.nat(), inUrl).map(([{ path, parameters = [] }, pick, text]) => {
    const odd = parameters[pick % parameters.length];
    const usual = { name: t.name, scheme: 'memory', path: 'a', jobId: 'j' };
    const filled = path.replace(/{(\w+)}/g, (_, name) => (name === odd?.name ? text : usual[name]));
    return ['GET', odd?.in === 'query' ? `${filled}?${odd.name}=${text}` : filled];
  });
  const patch = {
    tables: ['public.t'],
    autoHeal: true,
    maxRetainedBytes: 2 ** 30,
    sourceCredentialId: `memory:${t.name}-source`,
  };
  const writes = [
    ['PATCH', link, patch],
    ['POST', `${link}/heal`, { planId: 'p', actions: ['a'] }],
    ['POST', `${link}/skip`, { lsn: '0/1' }],
    ['POST', `${link}/verify`, { tables: ['public.nowhere'] }],
  ].map(([method, path, body]) => spoiled(body).map((each) => [method, path, each]));

  const statuses = await survive(fc.oneof(reads, fc.oneof(...writes)), 400);
  expect(statuses).toEqual(expect.arrayContaining([200, 400, 404, 409, 422]));
  await t.ok('PATCH', '', patch);
  await t.source("insert into t values (2, 'b')");
  await t.converges();
});
