import assert from 'node:assert/strict';
import { parseOptions } from '../../infra/options.ts';
import { Scenario } from '../support/scenario.ts';
import { STORED_PASSWORD, startPair } from '../support/servers.ts';
import { until } from '../support/until.ts';
import { Bundled } from './bundled.ts';
import { peakOf, totalOf } from './capacity.ts';
import { createTables } from './many-tables.ts';

const TABLES = Number(process.env.REPLORCH_BENCH_TABLES ?? 10_000);
const PATIENCE_MS = 60 * 60_000;
/** pg_dump and the fence each lock every table in one transaction. */
const SETTINGS = { max_locks_per_transaction: 512 };

const mostOf = (all, field) => all.reduce((most, each) => Math.max(most, each[field]), 0);

async function databases(bundled, servers) {
  const t = await Scenario.create(bundled, servers);
  await t.subscriber(`create role ${t.owner} login password '${STORED_PASSWORD}'`, `grant create on schema public to ${t.owner}`);
  await createTables((sql) => Promise.all([t.source(sql), t.subscriber(`set role ${t.owner}; ${sql}`)]), TABLES);
  await Promise.all([t.sourceRoot('vacuum analyze'), t.subscriber('vacuum analyze')]);
  return t;
}

/** Each is one thing that a user does, on functions that have never met the link. */
function stagesOf(bundled, t) {
  const store = (side, { server, database }, user) => bundled.storeSecret(`replorch/${side}`, server.endpoint(database, user));
  const isHealthy = () => t.ticksUntil('the link to be healthy', ({ status }) => status === 'healthy', PATIENCE_MS);
  const jobReaches = (jobId, isThere) =>
    until(
      'the job',
      async () => {
        await t.tick();
        const job = await t.ok('GET', `/jobs/${jobId}`);
        assert.equal(job.error, undefined);
        if (job.waitingFor) console.log(`    it waits for ${job.waitingFor}`);
        return isThere(job);
      },
      PATIENCE_MS,
    );
  return {
    async create() {
      const { status, body } = await bundled.call('POST', '/replications', {
        name: t.name,
        sourceCredentialId: await store('source', t.from, t.replicator),
        sourceAdminCredentialId: await store('source-admin', t.from, 'postgres'),
        subscriberCredentialId: await store('subscriber', t.to, 'postgres'),
        schemas: ['public'],
        copyData: false,
        autoHeal: true,
      });
      assert.equal(status, 201, JSON.stringify(body).slice(0, 2000));
      await isHealthy();
    },
    async check() {
      for (let checks = 0; checks < 3; checks++) await t.tick();
      assert.equal((await t.health()).tables.length, TABLES);
    },
    async verify() {
      await jobReaches((await t.ok('POST', '/verify', {})).jobId, ({ state }) => state === 'succeeded');
      assert.equal((await t.ok('GET', '/jobs')).jobs[0].tables.length, TABLES);
    },
    async 'dry run'() {
      const request = { ignore: ['grants-differ'] };
      let answer = await t.ok('POST', '/cutover?dryRun=true', request);
      while (answer.dryRunId) answer = await t.tick().then(() => t.ok('POST', `/cutover?dryRunId=${answer.dryRunId}`, request));
      assert.deepEqual(
        answer.findings.filter(({ severity }) => severity === 'critical'),
        [],
      );
    },
    async cutover() {
      const { jobId } = await t.ok('POST', '/cutover', { hold: true, ignore: ['grants-differ'] });
      await jobReaches(jobId, ({ cutover }) => cutover.step === 'ready');
      await t.source('insert into t1 (id) values (1)');
      const { status } = await t.call('POST', `/jobs/${jobId}/proceed`);
      if (status === 202) await t.tick();
      const { cutover, error } = await t.ok('GET', `/jobs/${jobId}`);
      assert.ok(
        cutover.steps.some(({ step }) => step === 'finishing'),
        error,
      );
      console.log(
        `    writes stood still for ${cutover.pauseMs} ms: ${cutover.steps.map(({ step, at }) => `${step} ${at.slice(11, 19)}`).join(', ')}`,
      );
      await jobReaches(jobId, ({ state }) => state === 'succeeded');
      assert.deepEqual(await t.subscriber('delete from t1 returning id::int'), [{ id: 1 }]);
    },
  };
}

function tell(stage, { invocations, calls }) {
  const units = (field) => `${totalOf(calls, field)} (${peakOf(calls, field)} in a second)`;
  console.log(`  ${stage}: read units ${units('readUnits')}, write units ${units('writeUnits')}`);
  for (const what of new Set(invocations.map((each) => each.what))) {
    const own = invocations.filter((each) => each.what === what);
    const seconds = (field) => (mostOf(own, field) / 1000).toFixed(1);
    const most = `${seconds('cpuMs')} s of processor time in ${seconds('wallMs')} s, and ${Math.round(mostOf(own, 'megabytes'))} MB`;
    if (what !== 'dispatch') console.log(`    ${own.length} x ${what}: at most ${most}`);
  }
}

async function measure(bundled, servers) {
  const [invocations, calls] = [[], []];
  for (const [stage, run] of Object.entries(stagesOf(bundled, await databases(bundled, servers)))) {
    await bundled.coolDown();
    await run().finally(() => {
      const used = bundled.take();
      tell(stage, used);
      invocations.push(used.invocations);
      calls.push(used.calls);
    });
  }
  const ofApi = invocations.flat().filter(({ name }) => name === 'api');
  return [
    {
      what: "a function's peak memory",
      value: mostOf(invocations.flat(), 'megabytes'),
      unit: ' MB',
      atMost: parseOptions({}, 'bench').memoryMegabytes,
    },
    {
      what: "the longest API call's processor time",
      value: mostOf(ofApi, 'cpuMs') / 1000,
      unit: ' s',
      atMost: 30,
    },
    { what: "one partition key's reads in a second", value: peakOf(calls.flat(), 'readUnits'), unit: ' units', atMost: 3000 },
    { what: "one partition key's writes in a second", value: peakOf(calls.flat(), 'writeUnits'), unit: ' units', atMost: 1000 },
  ];
}

export default async () => {
  const servers = await startPair(SETTINGS);
  let bundled;
  try {
    bundled = await Bundled.start();
    return await measure(bundled, servers);
  } finally {
    await Promise.all([bundled?.destroy(), servers.destroy()]);
  }
};
