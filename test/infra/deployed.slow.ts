import { execFileSync } from 'node:child_process';
import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest';
import { consoleSteps } from '../console/aws-steps.ts';
import { needs } from '../integration/probes.ts';
import { openedText } from '../support/opened-text.ts';
import { PASSWORD } from '../support/servers.ts';
import { jobSteps } from './job-steps.ts';
import { linkSteps } from './link-steps.ts';
import { rotationSteps } from './rotation-steps.ts';
import { stallSteps } from './stall-steps.ts';
import { CALLER, nameOf } from './support/account.ts';
import {
  account,
  aws,
  eventsOf,
  expectRowsToFlow,
  install,
  jobUntil,
  linksIn,
  managedArn,
  nextId,
  onSource,
  onSubscriber,
  readingOf,
  runJob,
  scheduleUntil,
  servers,
  sourceSecret,
  synth,
  uninstall,
  vault,
} from './support/installation.ts';
import { findProgram } from './support/programs.ts';
import { replacedBy, SOURCE_LOG, SUBSCRIBER_LOG } from './support/released.ts';
import { withAwsSilentInPause } from './support/silent-aws.ts';
import { resolved, resourceOf, resourcesOf } from './support/template.ts';

const node = await findProgram('node');
const motoServer = await findProgram('moto_server');

describe.skipIf(!node || !motoServer)('the synthesized stack, on moto and real servers', () => {
  beforeAll(() => install(motoServer, node), 400_000);
  afterAll(() => uninstall());
  afterEach(() => expect(account.refused.splice(0)).toEqual([]));

  test('a call that the gateway did not authorize is refused', async () => {
    expect((await account.call('GET', '/replications', undefined, null)).status).toBe(401);
    expect(account.functions.api.nodeVersion).toMatch(/^v24\./);
  });

  test('the daily calls that keep the functions in their VPC succeed', async () => {
    const { Targets } = resourceOf(synth.template, 'AWS::Events::Rule', 'KeepActive').Properties;
    const answers = Targets.map(({ Arn, Input }) => account.functions[nameOf(Arn['Fn::GetAtt'][0])].invoke(JSON.parse(Input)));
    expect(await Promise.all(answers)).toMatchObject([{ statusCode: 200 }, { batchItemFailures: [] }, { batchItemFailures: [] }]);
  });

  test('with no links the dispatcher still reports, so NoChecks stays quiet', async () => {
    expect((await account.minute()).messages).toEqual([]);
    expect(['NoChecks', 'Lag'].map(readingOf)).toEqual([0, 0]);
  });

  test('gateway events store credentials and create links, and scheduled checks bring them up', async () => {
    const secrets = {
      source: sourceSecret('repl', PASSWORD),
      'source-2': sourceSecret('repl_users', PASSWORD),
      admin: sourceSecret('postgres', PASSWORD),
    };
    for (const [name, secret] of Object.entries(secrets)) {
      expect((await account.call('POST', '/credentials', { id: `secretsmanager:replorch/${name}`, ...secret })).status).toBe(201);
    }
    const shared = {
      sourceAdminCredentialId: 'secretsmanager:replorch/admin',
      subscriberCredentialId: `secretsmanager:${managedArn}`,
      source: { hostFromSubscriber: servers.source.hostFromPeers, logGroup: SOURCE_LOG },
      subscriber: {
        host: '127.0.0.1',
        port: servers.subscriber.port,
        database: 'postgres',
        sslmode: 'disable',
        logGroup: SUBSCRIBER_LOG,
      },
    };
    const links = [
      { name: 'orders', tables: ['public.orders'], sourceCredentialId: 'secretsmanager:replorch/source', autoHeal: true },
      { name: 'users', tables: ['public.users'], sourceCredentialId: 'secretsmanager:replorch/source-2' },
    ];
    for (const link of links) {
      expect(await account.call('POST', '/replications', { ...link, ...shared })).toMatchObject({ status: 201 });
      await scheduleUntil(link.name, 'healthy');
      await expectRowsToFlow(link.name);
    }
    expect((await eventsOf('orders')).map(({ by }) => by)).toContain(CALLER);
    expect(linksIn(await account.minute())).toEqual(['orders', 'users']);
  });

  test('gateway events create, read, change and delete a link, which then leaves nothing on the servers', async () => {
    const table = 'create table memos (id int primary key)';
    await Promise.all([onSource(table), onSubscriber(table)]);
    const path = '/replications/memos';
    const created = await account.call('POST', '/replications', {
      name: 'memos',
      tables: ['public.memos'],
      sourceCredentialId: 'secretsmanager:replorch/admin',
      subscriberCredentialId: `secretsmanager:${managedArn}`,
      source: { hostFromSubscriber: servers.source.hostFromPeers },
      subscriber: { host: '127.0.0.1', port: servers.subscriber.port, database: 'postgres', sslmode: 'disable' },
    });
    expect(created.status, JSON.stringify(created.body)).toBe(201);
    await scheduleUntil('memos', 'healthy');
    await expectRowsToFlow('memos');
    expect((await account.call('PATCH', path, { autoHeal: true })).status).toBe(200);
    expect((await account.call('GET', path)).body).toMatchObject({ status: 'healthy', autoHeal: true, tables: ['public.memos'] });
    expect((await account.call('DELETE', path)).body.leftovers).toEqual([]);
    expect((await account.call('GET', path)).status).toBe(404);
    const left = await Promise.all([
      onSource(
        "select from pg_replication_slots where slot_name = 'memos' union all select from pg_publication where pubname = 'memos'",
      ),
      onSubscriber("select from pg_subscription where subname = 'memos'"),
    ]);
    expect(left).toEqual([[], []]);
  });

  test.for(['..', '%2e%2E', '..\\..\\orders', '.\t.', '../../orders', 'a#'])(
    'the job id %j does not lead to another route',
    async (jobId) => {
      expect((await account.call('DELETE', `/replications/orders/jobs/${jobId}`)).body.code).toBe('malformed');
    },
  );

  test('a host outside the allowed hosts is refused', async () => {
    const spec = { name: 'stray', tables: ['public.users'], subscriber: { host: 'localhost', port: servers.subscriber.port } };
    const ids = { sourceCredentialId: 'secretsmanager:replorch/source', subscriberCredentialId: `secretsmanager:${managedArn}` };
    const { status, body } = await account.call('POST', '/replications', { ...spec, ...ids });
    expect([status, body.error]).toEqual([422, expect.stringContaining('allowed hosts')]);
  });

  describe('stalls', stallSteps);
  describe('rotation and events', rotationSteps);
  describe('work that outlasts an invocation', jobSteps);

  test('a bad message fails alone, and ends as a dead letter', async () => {
    const QueueUrl = account.queueUrl('Checks');
    for (const MessageBody of ['not JSON', '{"link": "orders"}', '{"link": "gone"}'])
      await aws.sqs.sendMessage({ QueueUrl, MessageBody });
    let { messages, failed } = await account.drain('Checks');
    expect([messages.length, failed.length]).toEqual([2, 1]);
    while (failed.length > 0) {
      await aws.sqs.changeMessageVisibility({ QueueUrl, ReceiptHandle: failed[0].ReceiptHandle, VisibilityTimeout: 0 });
      ({ failed } = await account.drain('Checks'));
    }
    const { Messages } = await aws.sqs.receiveMessage({ QueueUrl: account.queueUrl('DeadLetters') });
    expect(Messages.map(({ Body }) => Body)).toEqual(['not JSON']);
  });

  test('a plugin is bundled in, Vault logs in from its secret, and a secret outside the prefix is denied', async () => {
    expect((await account.call('GET', '/credentials/stores')).body.schemes).toEqual([
      'fixed',
      'memory',
      'secretsmanager',
      'vault',
    ]);
    expect((await account.call('GET', '/credentials/fixed/known')).body.exists).toBe(true);
    expect((await account.call('GET', '/credentials/fixed/known#2')).body.exists).toBe(false);
    expect(await account.call('GET', '/credentials/vault/secret/orders')).toMatchObject({ status: 502 });
    expect(vault.requests[0].headers['x-vault-token']).toBe('token-from-the-secret');

    const { status, body } = await account.call('GET', '/credentials/secretsmanager/payroll');
    expect([status, body.error]).toEqual([502, expect.stringContaining('secretPrefix')]);
    expect(account.refused.splice(0)).toEqual([expect.stringMatching(/^api secretsmanager:GetSecretValue .*payroll/)]);
  });

  test("the layer's pg_dump loads nothing but its own libraries and the C library's", () => {
    const loaded = execFileSync('ldd', [account.pgDump], { encoding: 'utf8' }).split('\n');
    const others = loaded.filter((line) => line.includes('=>') && !line.includes('/pg_dump/'));
    expect(others.filter((line) => !/lib(c|m|dl|rt|pthread|resolv)\.so/.test(line))).toEqual([]);
  });

  test('a cutover is held, runs its pause in one invocation, and is finished by a check', async () => {
    const ignore = ['left-behind', 'schema-differs'];
    const { body } = await account.call('POST', '/replications/orders/cutover?dryRun=true', { reverse: false });
    expect(body.findings.filter(({ object }) => object === 'pg_dump')).toEqual([]);
    const started = await account.call('POST', '/replications/orders/cutover', { ignore, reverse: false, hold: true });
    expect(started.status, JSON.stringify(started.body)).toBe(202);
    const path = `/replications/orders/jobs/${started.body.jobId}`;
    const reaches = (step) => jobUntil('orders', started.body.jobId, ({ cutover }) => cutover.step === step);
    await reaches('ready');
    const id = nextId();
    await onSource(`insert into orders values (${id})`);
    const writable = await withAwsSilentInPause({ source: 'postgres', subscriber: 'postgres' }, 'orders', async () => {
      expect((await account.call('POST', `${path}/proceed`)).body.cutover.step).toBe('finishing');
    });
    expect(writable).toEqual(['source', 'subscriber']);
    expect(await onSubscriber(`delete from orders where id = ${id} returning id`)).toEqual([{ id }]);
    await reaches('done');
    await scheduleUntil('orders', 'cut-over');
    await expect(onSource('delete from orders')).rejects.toMatchObject({ code: '25006' });
  });

  test('a link and its secret can be deleted, and the secret stored again', async () => {
    const path = '/credentials/secretsmanager/replorch/source-2';
    expect((await account.call('DELETE', path)).status).toBe(409);
    expect((await account.call('DELETE', '/replications/users')).status).toBe(200);
    expect((await account.call('DELETE', path)).status).toBe(200);
    expect((await account.call('GET', path)).body.exists).toBe(false);
    const secret = { id: 'secretsmanager:replorch/source-2', ...sourceSecret('repl_users', `${PASSWORD}5`) };
    expect((await account.call('POST', '/credentials', secret)).status).toBe(201);
    expect((await account.call('GET', path)).body.exists).toBe(true);
  });

  test('two sources merge into one table, and a repair leaves the rows of the other', async (context) => {
    needs(context, servers, 15);
    const table = 'create table stock (id int primary key)';
    await onSubscriber(table);
    for (const [index, name] of ['east', 'west'].entries()) {
      await onSource(`create database ${name}`);
      await servers.source.run(name, 'postgres', [table, `insert into stock values (${index}1), (${index}2)`]);
      const created = await account.call('POST', '/replications', {
        name,
        merge: true,
        tables: [{ table: 'public.stock', where: `id / 10 = ${index}` }],
        sourceCredentialId: 'secretsmanager:replorch/admin',
        subscriberCredentialId: `secretsmanager:${managedArn}`,
        source: { database: name, hostFromSubscriber: servers.source.hostFromPeers },
        subscriber: { host: '127.0.0.1', port: servers.subscriber.port, database: 'postgres', sslmode: 'disable' },
      });
      expect(created.status, JSON.stringify(created.body)).toBe(201);
      await scheduleUntil(name, 'healthy');
    }
    await onSubscriber('delete from stock where id = 1');
    expect((await runJob('east', 'repair')).tables).toMatchObject([{ repaired: 1 }]);
    expect((await onSubscriber('select id from stock order by id')).map(({ id }) => id)).toEqual([1, 2, 11, 12]);
    for (const name of ['east', 'west']) expect((await account.call('DELETE', `/replications/${name}`)).status).toBe(200);
  });

  describe('links that the stack declares', linkSteps);

  test('a stack that the first release deployed is updated in place', () => {
    expect(replacedBy(synth.template)).toEqual([]);
    const changed = structuredClone(synth.template);
    const [table, queue] = [resourceOf(changed, 'AWS::DynamoDB::Table'), resourceOf(changed, 'AWS::SQS::Queue', 'Jobs')];
    table.Properties.TableName = 'named';
    delete changed.Resources[queue.id];
    expect(replacedBy(changed).toSorted()).toEqual([queue.id, table.id]);
  });

  consoleSteps();

  test('the endpoints cover what the functions in the VPC called', () => {
    const inVpc = account.calls.filter(({ caller }) => ['api', 'check', 'job'].includes(caller));
    const endpoints = resourcesOf(synth.template, 'AWS::EC2::VPCEndpoint').map(({ Properties }) =>
      resolved(Properties.ServiceName),
    );
    expect(new Set(endpoints)).toEqual(new Set(inVpc.map(({ service }) => `com.amazonaws.us-east-1.${service}`)));
  });

  test('no password reached a log, a metric, a message or the registry', async () => {
    const { Items } = await aws.dynamodb.scan({ TableName: resourceOf(synth.template, 'AWS::DynamoDB::Table').id });
    const sent = account.calls.filter(({ service }) => service !== 'secretsmanager');
    const printed = Object.values(account.functions).map(({ output }) => output);
    const everything = openedText([Items, sent, printed]);
    expect(openedText([Items])).toContain('Applied add-column');
    expect(everything).not.toContain('audit is down');
    expect(everything).not.toContain(PASSWORD);
  });
});
