import { expect } from 'vitest';
import { PASSWORD, startPair } from '../../support/servers.ts';
import { until } from '../../support/until.ts';
import { Account, clientsOf } from './account.ts';
import { startMoto } from './daemon.ts';
import { startStub } from './http-stub.ts';
import { RECORDED_CONTEXT, SOURCE_LOG, SUBSCRIBER_LOG } from './released.ts';
import { cdkSynth, resolved, resourceOf } from './template.ts';

// One installation with its two databases, shared by the steps of deployed.slow.ts.

export let servers, synth, account, aws, vault, managedArn;
let moto;
let lastId = 0;

export async function install(motoServer, node) {
  [moto, servers] = await Promise.all([startMoto(motoServer), startPair({ log_line_prefix: '%t:%r:%u@%d:[%p]:' })]);
  aws = clientsOf(moto.url);
  const create = async (Name, value) => (await aws.secrets.createSecret({ Name, SecretString: JSON.stringify(value) })).ARN;
  // Like one that RDS manages, it is outside the prefix and holds no address.
  managedArn = await create('rds!db-0a1b2c3d', { username: 'postgres', password: PASSWORD });
  vault = await startStub(() => ({ status: 503, body: { errors: ['Vault is sealed'] } }));
  await Promise.all(
    ['shop-login', 'reports-login'].map((name) => create(name, { username: 'postgres', password: PASSWORD, sslmode: 'disable' })),
  );
  const sides = Object.entries({ source: servers.source, subscriber: servers.subscriber });
  const places = Object.fromEntries(sides.map(([side, { port, hostFromPeers }]) => [side, { port, hostFromPeers }]));
  const context = {
    'test:servers': JSON.stringify(places),
    ...RECORDED_CONTEXT,
    secretArns: managedArn,
    allowedHosts: `127.0.0.1,${servers.source.hostFromPeers}`,
    perLinkMetrics: true,
    vaultAddress: vault.url,
    vaultLoginSecretArn: await create('vault-login', { token: 'token-from-the-secret' }),
    plugins: 'test/plugins/modules/fixed-store.ts',
  };
  synth = await cdkSynth(context, ['--app', 'node --import tsx test/infra/support/linked-app.ts']);
  account = await Account.deploy(synth, moto.url, node);
  for (const logGroupName of [SUBSCRIBER_LOG, SOURCE_LOG]) await aws.logs.createLogGroup({ logGroupName });
  await aws.logs.createLogStream({ logGroupName: SUBSCRIBER_LOG, logStreamName: 'reports.0' });
  const tables = ['create table orders (id int primary key)', 'create table users (id int primary key)'];
  await onSubscriber(...tables);
  await onSource(
    ...tables,
    `create role repl login replication password '${PASSWORD}'`,
    `create role repl_users login replication password '${PASSWORD}'`,
    'grant select on orders, users to repl, repl_users',
  );
}

export async function uninstall() {
  await account?.stop();
  await Promise.all([moto?.stop(), vault?.stop(), servers?.destroy()]);
  synth?.remove();
}

export const nextId = () => ++lastId;
export const onSource = (...sql) => servers.source.run('postgres', 'postgres', sql);
export const onSubscriber = (...sql) => servers.subscriber.run('postgres', 'postgres', sql);
export const sourceSecret = (username, password) => ({ ...servers.source.endpoint('postgres'), username, password });
export const summaryOf = async (name) =>
  (await account.call('GET', '/replications')).body.replications.find((link) => link.name === name);
export const eventsOf = async (name) => (await account.call('GET', `/replications/${name}/events`)).body.events;
export const linksIn = ({ messages }) => messages.flatMap(({ link, links = [link] }) => links).sort();

export async function scheduleUntil(name, wanted) {
  let last;
  await until(
    () => `${name} to change from ${JSON.stringify(last)}`,
    async () => {
      expect((await account.minute()).failed).toEqual([]);
      expect((await account.drain('Jobs')).failed).toEqual([]);
      last = await summaryOf(name);
      return last.status === wanted;
    },
  );
}

/** Lets queued jobs and checks run until the job has reached what `isThere` asks, and returns it. */
export const jobUntil = (name, jobId, isThere = ({ state }) => state === 'succeeded') => {
  let job;
  return until(
    () => `a job of ${name} to get further than ${JSON.stringify(job)}`,
    async () => {
      await account.drain('Jobs');
      await account.drain('Checks');
      expect((await account.drain('Jobs')).messages).toEqual([]);
      job = (await account.call('GET', `/replications/${name}/jobs/${jobId}`)).body;
      if (isThere(job)) return job;
      // Only this link, so that what the functions do is all its own.
      await aws.sqs.sendMessage({ QueueUrl: account.queueUrl('Checks'), MessageBody: JSON.stringify({ link: name }) });
      await account.drain('Checks');
    },
  );
};

export async function runJob(name, kind, body = undefined) {
  const started = await account.call('POST', `/replications/${name}/${kind}`, body);
  expect(started.status, JSON.stringify(started.body)).toBe(202);
  return jobUntil(name, started.body.jobId);
}

export const arrival = (table, id) =>
  until(`row ${id} of ${table}`, async () => (await onSubscriber(`select from ${table} where id = ${id}`)).length === 1);

export async function expectRowsToFlow(table) {
  const id = nextId();
  await onSource(`insert into ${table} (id) values (${id})`);
  await arrival(table, id);
}

/** The subscriber's log lines from `offset` on, once `last` is among them. */
export const logLines = (offset, last) =>
  until(`the subscriber to log ${last}`, async () => {
    const text = (await servers.subscriber.log()).slice(offset);
    return last.test(text) && text.split('\n').filter(Boolean);
  });

/** The newest value that the dispatcher printed for exactly the metric that this alarm reads. */
export function readingOf(alarmName) {
  const { Namespace, MetricName, Dimensions } = resolved(
    resourceOf(synth.template, 'AWS::CloudWatch::Alarm', alarmName).Properties,
  );
  const line = account.functions.dispatch.printed().findLast(({ _aws }) => _aws);
  const [directive] = line._aws.CloudWatchMetrics;
  expect(directive.Namespace).toBe(Namespace);
  expect(directive.Metrics.map(({ Name }) => Name)).toContain(MetricName);
  expect(directive.Dimensions.map((names) => names.map((Name) => ({ Name, Value: line[Name] })))).toEqual([Dimensions]);
  return line[MetricName];
}
