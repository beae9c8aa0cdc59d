import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { App } from 'aws-cdk-lib';
import { afterAll, beforeAll, beforeEach, describe, expect, test, vi } from 'vitest';
import { optionFields, parseOptions } from '../../infra/options.ts';
import { addStackFromContext } from '../../infra/stack.ts';
import { routeRoles } from '../../src/api/app.ts';
import { TABLE_SHAPE } from '../../src/aws/registry/table.ts';
import { isAllowed } from './support/iam.ts';
import {
  ACCOUNT,
  cacheWithPgDump,
  cdkSynth,
  NETWORK,
  REGION,
  ROOT,
  resolved,
  resourceOf,
  resourcesOf,
  statementsOf,
} from './support/template.ts';

// A synthesis takes some ten seconds of processor time, and far longer on a machine that is busy.
vi.setConfig({ testTimeout: 400_000, hookTimeout: 400_000 });

const outdir = mkdtempSync(join(tmpdir(), 'replorch-app-'));
const cache = cacheWithPgDump(outdir);
beforeEach(() => void vi.stubEnv('REPLORCH_CACHE_DIR', cache));
afterAll(() => rmSync(outdir, { recursive: true, force: true }));

describe('cdk synth with no context', () => {
  let synth, template;
  const all = (type) => resourcesOf(template, type).map(({ Properties }) => resolved(Properties));
  const one = (type, name) => resolved(resourceOf(template, type, name).Properties);
  beforeAll(async () => {
    synth = await cdkSynth({}, ['--strict']);
    template = synth.template;
  });
  afterAll(() => synth?.remove());

  test('asks for the network as parameters without defaults', () => {
    const required = Object.entries(template.Parameters).filter(([, parameter]) => !('Default' in parameter));
    expect(required.map(([name]) => name)).toEqual(['VpcId', 'FirstSubnetId', 'SecondSubnetId', 'SecurityGroupId']);
  });

  test('only the functions that reach databases are in the VPC, and they trust the RDS certificates', () => {
    for (const { id, Properties } of resourcesOf(template, 'AWS::Lambda::Function')) {
      const isWorker = /^Service(Api|Check|Job)/.test(id);
      expect(Properties).toMatchObject({ Runtime: 'nodejs24.x', Architectures: ['arm64'] });
      expect(['VpcConfig' in Properties, 'NODE_EXTRA_CA_CERTS' in Properties.Environment.Variables]).toEqual([
        isWorker,
        isWorker,
      ]);
    }
    expect(one('AWS::Lambda::Function', 'Api').Timeout).toBeLessThan(30);
  });

  test('every route needs IAM, and the stage throttles and logs', () => {
    expect(all('AWS::ApiGatewayV2::Route').map(({ RouteKey, AuthorizationType }) => `${RouteKey} ${AuthorizationType}`)).toEqual(
      ['GET', 'POST', 'PATCH', 'DELETE'].map((method) => `${method} /{proxy+} AWS_IAM`),
    );
    expect(new Set(routeRoles().map(({ method }) => method))).toEqual(new Set(['GET', 'POST', 'PATCH', 'DELETE']));
    const stage = one('AWS::ApiGatewayV2::Stage');
    expect(stage.DefaultRouteSettings).toEqual({ ThrottlingRateLimit: 20, ThrottlingBurstLimit: 40 });
    expect(JSON.parse(stage.AccessLogSettings.Format).caller).toBe('$context.identity.userArn');
  });

  test('the registry has the keys that the code uses, can be restored, and outlives the stack', () => {
    const table = resourceOf(template, 'AWS::DynamoDB::Table');
    expect(table.Properties).toMatchObject({
      ...TABLE_SHAPE,
      PointInTimeRecoverySpecification: { PointInTimeRecoveryEnabled: true },
      TimeToLiveSpecification: { AttributeName: 'expiresAt', Enabled: true },
    });
    expect([table.DeletionPolicy, table.UpdateReplacePolicy]).toEqual(['RetainExceptOnCreate', 'Retain']);
  });

  test('each queue has bounded concurrency, partial failures, dead letters and time for its function', () => {
    const mappings = all('AWS::Lambda::EventSourceMapping');
    expect(mappings.map(({ ScalingConfig }) => ScalingConfig.MaximumConcurrency)).toEqual([20, 10]);
    for (const { EventSourceArn, FunctionName, FunctionResponseTypes } of mappings) {
      const queue = one('AWS::SQS::Queue', EventSourceArn.replace('.Arn', ''));
      expect(one('AWS::Lambda::Function', FunctionName).RecursiveLoop).toBe('Allow');
      expect(FunctionResponseTypes).toEqual(['ReportBatchItemFailures']);
      expect(queue.RedrivePolicy.deadLetterTargetArn).toContain('DeadLetters');
      expect(queue.VisibilityTimeout).toBeGreaterThan(one('AWS::Lambda::Function', FunctionName).Timeout);
    }
  });

  test('no function may send to its own queue, and only the API may change a secret', () => {
    const able = (action, resource) =>
      resourcesOf(template, 'AWS::Lambda::Function')
        .filter((lambda) => isAllowed(resolved(statementsOf(template, lambda)), { action, resource }))
        .map(({ id }) => /^Service(\w+)Function/.exec(id)[1]);
    const queue = (name) => `${resourceOf(template, 'AWS::SQS::Queue', name).id}.Arn`;
    const secret = (name) => `arn:aws:secretsmanager:${REGION}:${ACCOUNT}:secret:${name}-AbCdEf`;
    expect(able('sqs:SendMessage', queue('Checks'))).toEqual(['Api', 'Job', 'Dispatch', 'Rotation', 'Detector']);
    expect(able('sqs:SendMessage', queue('Jobs'))).toEqual(['Api', 'Check']);
    expect(able('secretsmanager:GetSecretValue', secret('replorch/orders'))).toEqual(['Api', 'Check', 'Job']);
    expect(able('secretsmanager:PutSecretValue', secret('replorch/orders'))).toEqual(['Api']);
    expect(able('secretsmanager:GetSecretValue', secret('payroll'))).toEqual([]);
  });

  test("the roles' only wildcards are the explained ones", () => {
    const statements = all('AWS::IAM::Policy').flatMap(({ PolicyDocument }) => PolicyDocument.Statement);
    const wild = statements.filter(({ Action, Resource }) => JSON.stringify([Action, Resource]).includes('*'));
    const described = wild.flatMap(({ Action, Resource }) =>
      [Action].flat().map((action) => `${action.replace(/:\w+$/, '')} ${Resource}`),
    );
    expect(new Set(described)).toEqual(
      new Set(['ec2 *', `secretsmanager arn:aws:secretsmanager:${REGION}:${ACCOUNT}:secret:replorch/*`]),
    );
    expect(all('AWS::IAM::Role').flatMap(({ ManagedPolicyArns = [] }) => ManagedPolicyArns)).toEqual([]);
  });

  test('each alarm goes to a topic that lets it publish, and has an entry in the runbook', () => {
    const topic = resourceOf(template, 'AWS::SNS::Topic').id;
    const headings = readFileSync(join(ROOT, 'docs/runbook.md'), 'utf8').match(/(?<=^## ).*/gm);
    const alarms = all('AWS::CloudWatch::Alarm');
    expect(alarms).toHaveLength(8);
    for (const { AlarmActions, AlarmDescription } of alarms) {
      expect(AlarmActions).toEqual([topic]);
      expect(headings).toContain(/See "(\w+)"/.exec(AlarmDescription)[1]);
    }
    expect(one('AWS::CloudWatch::Alarm', 'NoChecks').TreatMissingData).toBe('breaching');
    expect(one('AWS::SNS::TopicPolicy').PolicyDocument.Statement).toContainEqual(
      expect.objectContaining({ Effect: 'Allow', Principal: { Service: 'cloudwatch.amazonaws.com' } }),
    );
  });
});

describe('context', () => {
  test.each([
    ['a.example.com, *.b.example.com,'],
    ['["a.example.com","*.b.example.com"]'],
    ['[a.example.com,*.b.example.com]\r\n'],
    [['a.example.com', '*.b.example.com']],
  ])('takes the list %j', (allowedHosts) =>
    expect(parseOptions({ allowedHosts }, 'x').allowedHosts).toEqual(['a.example.com', '*.b.example.com']),
  );

  test('has each option in the deployment guide', () => {
    const guide = readFileSync(join(ROOT, 'docs/deployment.md'), 'utf8').split('## Options')[1];
    expect(Object.keys(optionFields).filter((name) => !guide.includes(`\`${name}\``))).toEqual([]);
  });

  test('takes numbers and flags as text', () => {
    expect(
      parseOptions({ intervalSeconds: '5', perLinkMetrics: 'True', readServerLog: 'false', vpcEndpoints: 'false' }, 'x'),
    ).toMatchObject({ intervalSeconds: 5, perLinkMetrics: true, readServerLog: false, vpcEndpoints: [] });
  });

  test.each([
    [{ vpcId: NETWORK.vpcId }, 'give vpcId, subnetIds and securityGroupIds together'],
    [{ ...NETWORK, subnetIds: 'sg-0000000a' }, 'subnetIds.0: must be an id such as subnet-'],
    [{ subnetId: 'subnet-0000000a' }, 'did you mean "subnetIds"'],
    [{ intervalSeconds: '2' }, 'intervalSeconds: must be a whole number from 5 to 900'],
    [{ intervalSeconds: '1m' }, 'intervalSeconds: must be a whole number from 5 to 900'],
    [{ secretPrefix: '*' }, 'secretPrefix: must be the start of a secret name'],
    [{ secretArns: 'orders' }, 'must be the complete ARN of a secret'],
    [{ iamDatabaseUsers: 'reports/replorch' }, 'must be a resource id and a role'],
    [{ vpcEndpoints: 'true' }, 'give routeTableIds'],
    [{ vpcEndpoints: 's3' }, 'must be true, false or a list of dynamodb'],
    [{ vaultAddress: 'https://vault.example.com' }, 'give vaultAddress and vaultLoginSecretArn together'],
    [{ plugins: './no-such-plugin.js' }, './no-such-plugin.js cannot be bundled'],
  ])('refuses %j', (context, message) => {
    expect(() => addStackFromContext(new App({ outdir, context }))).toThrow(message);
  });
});
