import assert from 'node:assert/strict';
import { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { parseOptions } from '../../infra/options.ts';
import { openRegistry } from '../../src/aws/registry/open.ts';
import { REGION, TABLE } from '../soak/cloud.ts';
import { Deployment, sqsEvent } from '../soak/deployment.ts';
import { startPair } from '../support/servers.ts';
import { becomesHealthy, withTables } from './many-tables.ts';
import { summarize } from './measure.ts';
import { monthlyCost } from './prices.ts';

const LINKS = 10;
const MINUTES = 40;
const FLEETS = [1, 100, 1000];
/** What the stack creates, whatever the number of links. */
const ALARMS = 8;

/** As DynamoDB counts it: each attribute's name and value, and a few bytes for a map and each of its entries. */
function sizeOf(item) {
  const sizeOfValue = ({ S, N, B, M }) => {
    if (M) return 3 + Object.keys(M).length + sizeOf(M);
    return N ? Math.ceil(N.length / 2) + 1 : Buffer.byteLength(S ?? B, B ? 'base64' : 'utf8');
  };
  return Object.entries(item).reduce((sum, [name, value]) => sum + name.length + sizeOfValue(value), 0);
}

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
  return t.name;
}

/** A link keeps two hours of samples, and its item is at full size only then. */
async function age({ url }, names) {
  const client = new DynamoDBClient({
    endpoint: url,
    region: REGION,
    credentials: { accessKeyId: 'age', secretAccessKey: 'unused' },
  });
  const anyBytes = (most) => Math.floor(Math.random() * most);
  for (const name of names) {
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

/** One minute's work: the dispatcher, then the batch of checks that it queued. */
async function minute({ cloud, instances: [instance] }) {
  const [bodies, calls] = [[], []];
  cloud.onMessage = (_, body) => bodies.push(body);
  cloud.intercept = async (call, answer) => {
    const answered = await answer();
    const item = call.input.Item ?? answered.body.Attributes ?? answered.body.Item;
    calls.push({ operation: call.operation, bytes: item ? sizeOf(item) : 0 });
    return answered;
  };
  const run = async (name, event) => {
    const outcome = await instance.invoke(name, event, 300_000);
    assert.equal(outcome.error ?? outcome.result?.batchItemFailures[0], undefined);
    return { cpuMs: outcome.cpuMs, calls: calls.splice(0) };
  };
  return { dispatch: await run('dispatch', {}), check: await run('check', sqsEvent(bodies)) };
}

function usageOf({ calls }) {
  const named = (pattern) => calls.filter(({ operation }) => pattern.test(operation));
  const units = (pattern, size) =>
    named(pattern).reduce((sum, { bytes }) => sum + Math.max(1, Math.ceil(bytes / size)), 0) / LINKS;
  return {
    writeUnits: units(/Put|Update|Delete|BatchWrite/, 1024),
    readUnits: units(/GetItem|Query/, 4096),
    secretReads: named(/GetSecretValue/).length / LINKS,
    itemBytes: Math.max(...calls.map(({ bytes }) => bytes)),
  };
}

function tell(what, { calls }) {
  const operations = [...new Set(calls.map(({ operation }) => operation))];
  console.log(
    `  ${what}: ${operations.map((name) => `${calls.filter(({ operation }) => operation === name).length} ${name}`).join(', ')}`,
  );
}

async function measure(deployment, servers) {
  const names = [];
  while (names.length < LINKS) names.push(await addLink(deployment, servers));
  await age(deployment.cloud, names);
  const [instance] = deployment.instances;
  await instance.kill();
  await instance.start();
  const printed = instance.output.length;
  const minutes = [];
  while (minutes.length < MINUTES) minutes.push(await minute(deployment));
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
  const [coldUsage, usage] = [usageOf(cold.check), usageOf(warm.check)];
  console.log(`  a check: ${usage.writeUnits} write units, ${usage.readUnits} read units, an item of ${usage.itemBytes} bytes`);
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
  const further = (totals.at(-1) - totals[0]) / (FLEETS.at(-1) - FLEETS[0]);
  return [
    { what: 'monthly cost of the first link', value: totals[0], unit: ' dollars' },
    { what: 'monthly cost of each further link', value: further, unit: ' dollars', atMost: 0.2 },
  ];
}

export default async () => {
  const servers = await startPair();
  let deployment;
  try {
    deployment = await Deployment.start(1);
    return await measure(deployment, servers);
  } finally {
    await Promise.all([deployment?.destroy(), servers.destroy()]);
  }
};
