import assert from 'node:assert/strict';
import { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import PQueue from 'p-queue';
import { parseOptions } from '../../infra/options.ts';
import { openRegistry } from '../../src/aws/registry/open.ts';
import { REGION, TABLE } from '../soak/cloud.ts';
import { Deployment, sqsEvent } from '../soak/deployment.ts';
import { startPair } from '../support/servers.ts';
import { Meter, totalOf } from './capacity.ts';
import { becomesHealthy, withTables } from './many-tables.ts';
import { summarize } from './measure.ts';
import { monthlyCost, monthlyJobCost } from './prices.ts';

const LINKS = Number(process.env.REPLORCH_BENCH_LINKS ?? 50);
/** They must end before the first routine verify, also where making the links has taken some minutes. */
const MINUTES = 10;
/** What a check writes varies over an hour or so. A few of the links are followed for longer, to average that. */
const FOLLOWED = { links: 3, minutes: 150 };
const FLEETS = [1, 100, 1000];
/** What the stack creates, whatever the number of links. */
const ALARMS = 8;

async function addLink(deployment, servers) {
  const t = await withTables(deployment, servers, 10);
  const store = (side, { server, database }, user) =>
    deployment.storeSecret(`replorch/production/${t.name}/${side}`, server.endpoint(database, user));
  const { status, body } = await deployment.call('POST', '/replications', {
    name: t.name,
    sourceCredentialId: await store('source', t.from, t.replicator),
    sourceAdminCredentialId: await store('source-admin', t.from, t.owner),
    subscriberCredentialId: await store('subscriber', t.to, 'postgres'),
    schemas: ['public'],
    copyData: false,
    autoHeal: true,
  });
  assert.equal(status, 201, JSON.stringify(body));
  await becomesHealthy(t);
  return t;
}

/** A link keeps two hours of samples, and its item is at full size only then. */
async function age({ url }, links) {
  const client = new DynamoDBClient({
    endpoint: url,
    region: REGION,
    credentials: { accessKeyId: 'age', secretAccessKey: 'unused' },
  });
  const anyBytes = (most) => Math.floor(Math.random() * most);
  for (const { name } of links) {
    const lease = await openRegistry(client, TABLE).registry.acquire(name, Date.now() + 10_000);
    lease.link.state.samples = [...Array.from({ length: 23 }, (_, index) => 115 - 5 * index), 4, 3, 2, 1].map((minutes) => ({
      at: Date.now() - minutes * 60_000 + anyBytes(1000),
      lagBytes: anyBytes(1e6),
      retainedBytes: anyBytes(1e8),
    }));
    await lease.saveAndRelease();
  }
  client.destroy();
}

/** One minute of an installation whose sources are written to. */
class Minutes {
  /** The invocations of the job function, which the routine verify causes. */
  jobs = [];
  #instance;
  #meter;
  #queued = { check: [], job: [] };

  constructor({ cloud, instances: [instance] }) {
    this.#instance = instance;
    this.#meter = new Meter(cloud);
    cloud.onMessage = (url, body) => this.#queued[url.split('/').at(-1)].push(body);
  }

  /** The dispatcher, and then each message that it has queued. */
  async ofFleet(links) {
    await this.#pass(links);
    const dispatch = await this.#run('dispatch', {});
    return { dispatch, check: await this.#checks() };
  }

  async ofSome(links) {
    await this.#pass(links);
    this.#queued.check.push(JSON.stringify({ links: links.map(({ name }) => name), reason: 'schedule' }));
    return this.#checks();
  }

  async #pass(links) {
    for (const body of this.#queued.job.splice(0)) this.jobs.push(await this.#run('job', sqsEvent([body])));
    for (const t of links) await t.source('insert into t1 (id) select coalesce(max(id), 0) + 1 from t1');
    await this.#instance.invoke('skip', 60_000, 1000);
  }

  async #checks() {
    const runs = [];
    for (const body of this.#queued.check.splice(0)) runs.push(await this.#run('check', sqsEvent([body])));
    return { cpuMs: totalOf(runs, 'cpuMs'), calls: runs.flatMap(({ calls }) => calls) };
  }

  async #run(name, event) {
    const outcome = await this.#instance.invoke(name, event, 300_000);
    assert.equal(outcome.error ?? outcome.result?.batchItemFailures[0], undefined);
    return { cpuMs: outcome.cpuMs, calls: this.#meter.take() };
  }
}

/** For each check of one link. */
function usageOf(calls, checks) {
  const count = (test) => calls.filter(test).length / checks;
  const items = calls.filter(({ pk, bytes }) => pk === 'links' && bytes);
  return {
    writeUnits: totalOf(calls, 'writeUnits') / checks,
    readUnits: totalOf(calls, 'readUnits') / checks,
    documentsWritten: count(({ pk, operation }) => operation === 'PutItem' && pk !== 'links'),
    secretReads: count(({ operation }) => operation === 'GetSecretValue'),
    itemBytes: Math.round(totalOf(items, 'bytes') / items.length),
  };
}

function tell(what, { calls }) {
  const operations = [...new Set(calls.map(({ operation }) => operation))];
  console.log(
    `  ${what}: ${operations.map((name) => `${calls.filter(({ operation }) => operation === name).length} ${name}`).join(', ')}`,
  );
}

async function measure(deployment, servers) {
  const links = await new PQueue({ concurrency: 3 }).addAll(Array(LINKS).fill(() => addLink(deployment, servers)));
  const clock = new Minutes(deployment);
  // A link takes the baselines of its write counts at rest. The servers report late, and that cannot be skipped like the minutes.
  for (let idle = 0; idle < 2; idle++) await clock.ofFleet([]);
  await age(deployment.cloud, links);
  const [instance] = deployment.instances;
  await instance.kill();
  await instance.start();
  await instance.invoke('skip', 2 * 60_000, 1000);
  const printed = instance.output.length;
  const minutes = [];
  while (minutes.length < MINUTES) minutes.push(await clock.ofFleet(links));
  const { replications } = (await deployment.call('GET', '/replications')).body;
  assert.deepEqual(
    replications.filter(({ status }) => status !== 'healthy'),
    [],
  );
  const [cold, warm] = [minutes[0], minutes.at(-1)];
  tell(`dispatch of ${LINKS} links`, warm.dispatch);
  tell('their checks', warm.check);
  tell('their checks on a new instance', cold.check);

  const lines = instance.output.slice(printed).split('\n');
  const metricLines = lines.filter((line) => line.startsWith('{"_aws"'));
  const cpuSecondsOf = (name) =>
    summarize(
      `processor time of ${name} for each link`,
      minutes.slice(1).map((each) => each[name].cpuMs / LINKS),
      'ms',
    ) / 1000;
  const later = [];
  while (later.length < FOLLOWED.minutes) later.push(await clock.ofSome(links.slice(0, FOLLOWED.links)));
  const coldUsage = usageOf(cold.check.calls, LINKS);
  const usage = {
    ...usageOf(
      later.flatMap(({ calls }) => calls),
      FOLLOWED.links * FOLLOWED.minutes,
    ),
    readUnits: usageOf(warm.check.calls, LINKS).readUnits,
  };
  console.log(
    `  a check: ${usage.writeUnits.toFixed(2)} write units, ${usage.readUnits.toFixed(2)} read units, an item of ${usage.itemBytes} bytes`,
  );
  const [jobCalls, linkMinutes] = [clock.jobs.flatMap(({ calls }) => calls), FOLLOWED.links * (MINUTES + FOLLOWED.minutes)];
  const routine = monthlyJobCost({
    runs: clock.jobs.length / linkMinutes,
    writeUnits: totalOf(jobCalls, 'writeUnits') / linkMinutes,
    readUnits: totalOf(jobCalls, 'readUnits') / linkMinutes,
    cpuSeconds: totalOf(clock.jobs, 'cpuMs') / 1000 / linkMinutes,
  });
  const tick = {
    ...usage,
    coldReadUnits: coldUsage.readUnits,
    coldSecretReads: coldUsage.secretReads,
    cpuSeconds: cpuSecondsOf('check'),
    dispatchCpuSeconds: cpuSecondsOf('dispatch'),
    logBytes: lines.filter((line) => !metricLines.includes(line)).join('').length / MINUTES / LINKS,
    dispatchLogBytes: metricLines[0].length,
  };
  const metrics = JSON.parse(metricLines[0])._aws.CloudWatchMetrics[0].Metrics.length;
  const { secretCacheSeconds } = parseOptions({}, 'bench');
  const totals = FLEETS.map((links) => {
    const dollars = Object.entries(monthlyCost(links, tick, { metrics, alarms: ALARMS, secretCacheSeconds }));
    const total = dollars.reduce((sum, [, each]) => sum + each, 0);
    console.log(
      `  ${links} links: $${total.toFixed(2)} a month (${dollars.map(([name, each]) => `${name} ${each.toFixed(2)}`).join(', ')})`,
    );
    return total;
  });
  return [
    { what: 'monthly cost of the first link', value: totals[0], unit: ' dollars' },
    { what: 'monthly cost of a link among 1,000', value: (100 * totals.at(-1)) / FLEETS.at(-1), unit: ' cents', atMost: 10 },
    { what: "on top, the job function for a link's routine verify of one small table", value: 100 * routine, unit: ' cents' },
  ];
}

export default async () => {
  const servers = await startPair({
    max_connections: 2 * LINKS + 100,
    max_replication_slots: LINKS + 20,
    max_wal_senders: LINKS + 20,
    max_logical_replication_workers: LINKS + 20,
    max_worker_processes: LINKS + 40,
    wal_receiver_status_interval: 10,
  });
  let deployment;
  try {
    deployment = await Deployment.start(1);
    return await measure(deployment, servers);
  } finally {
    await Promise.all([deployment?.destroy(), servers.destroy()]);
  }
};
