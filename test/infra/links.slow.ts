import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { App, CfnParameter, RemovalPolicies, Stack } from 'aws-cdk-lib';
import { Template } from 'aws-cdk-lib/assertions';
import { Vpc } from 'aws-cdk-lib/aws-ec2';
import { Group, User } from 'aws-cdk-lib/aws-iam';
import { Key } from 'aws-cdk-lib/aws-kms';
import * as rds from 'aws-cdk-lib/aws-rds';
import { Secret } from 'aws-cdk-lib/aws-secretsmanager';
import { AwsSolutionsChecks } from 'cdk-nag';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { ReplOrchestrator } from '../../infra/index.ts';
import { routeRoles } from '../../src/api/app.ts';
import { hasRole } from '../../src/core/model/role.ts';
import { invocationOf, isAllowed } from './support/iam.ts';
import { ACCOUNT, REGION, ROOT, resolved, resourceOf, resourcesOf, statementsOf } from './support/template.ts';

const outdir = mkdtempSync(join(tmpdir(), 'replorch-app-'));
afterAll(() => rmSync(outdir, { recursive: true, force: true }));

/** The bundles are tested where they run, so these apps skip them. */
function newStack() {
  const context = { ...JSON.parse(readFileSync(join(ROOT, 'cdk.json'), 'utf8')).context, 'aws:cdk:bundling-stacks': [] };
  const stack = new Stack(new App({ outdir, context }), 'Own');
  return { stack, vpc: new Vpc(stack, 'Vpc') };
}

function addServers(scope, vpc) {
  const shop = new rds.DatabaseCluster(scope, 'Shop', {
    engine: rds.DatabaseClusterEngine.auroraPostgres({ version: rds.AuroraPostgresEngineVersion.of('17.5', '17') }),
    writer: rds.ClusterInstance.serverlessV2('Writer'),
    cloudwatchLogsExports: ['postgresql'],
    vpc,
  });
  const engine = rds.DatabaseInstanceEngine.POSTGRES;
  return {
    shop,
    reports: new rds.DatabaseInstance(scope, 'Reports', { engine, vpc, databaseName: 'reports', storageEncrypted: true }),
  };
}

function firstLinkOfTheGuide(given) {
  const [, code] = /## The first link.*?```ts\n(.*?)```/s.exec(readFileSync(join(ROOT, 'docs/deployment.md'), 'utf8'));
  const body = code.replace("import { ReplOrchestrator } from 'repl-orchestrator/cdk';", '');
  return new Function('ReplOrchestrator', ...Object.keys(given), `${body} return orchestrator;`)(
    ReplOrchestrator,
    ...Object.values(given),
  );
}

describe("the deployment guide's first link", () => {
  let template, link, findings;
  const idOf = (type, name) => resourceOf(template, type, name).id;
  const able = (action, resource) =>
    ['Api', 'Check', 'Job', 'Link', 'Detector'].filter((name) => {
      const lambda = resourceOf(template, 'AWS::Lambda::Function', `Replication${name}Function`);
      return isAllowed(resolved(statementsOf(template, lambda)), { action, resource });
    });

  beforeAll(() => {
    const { stack, vpc } = newStack();
    const servers = addServers(stack, vpc);
    const shopLogin = new Secret(stack, 'ShopLogin', { encryptionKey: new Key(stack, 'Key') });
    const orchestrator = firstLinkOfTheGuide({ stack, vpc, ...servers, shopLogin, onCall: new User(stack, 'operator') });
    orchestrator.grantViewer(new Group(stack, 'viewer'));
    orchestrator.grantAdmin(new Group(stack, 'admin'));
    orchestrator.allowIamLogin(servers.reports, 'replorch');
    template = Template.fromStack(stack).toJSON();
    link = resourceOf(template, 'Custom::ReplorchLink');
    findings = new AwsSolutionsChecks(stack.node.root).validateScope(stack).violations;
  });

  test('has the addresses and the secrets of its servers, and is retained', () => {
    const [shop, reports] = [idOf('AWS::RDS::DBCluster'), idOf('AWS::RDS::DBInstance', 'Reports')];
    expect(JSON.parse(resolved(link.Properties.Spec))).toEqual({
      name: 'orders',
      tables: ['public.orders'],
      createTables: true,
      source: { host: `${shop}.Endpoint.Address`, port: `${shop}.Endpoint.Port`, database: 'shop' },
      subscriber: { host: `${reports}.Endpoint.Address`, port: `${reports}.Endpoint.Port`, database: 'reports' },
      sourceCredentialId: `secretsmanager:${idOf('AWS::SecretsManager::Secret', 'ShopLogin')}`,
      sourceAdminCredentialId: `secretsmanager:${idOf('AWS::SecretsManager::SecretTargetAttachment', 'Shop')}`,
      subscriberCredentialId: `secretsmanager:${idOf('AWS::SecretsManager::SecretTargetAttachment', 'Reports')}`,
    });
    expect(link).toMatchObject({ DeletionPolicy: 'RetainExceptOnCreate', Properties: { Destroys: 'false', HasMetrics: 'true' } });
  });

  test('opens the three ways that it needs, and no other', () => {
    const nameOf = (group) => /Clients|Shop|Reports/.exec(group)[0];
    const rules = resourcesOf(template, 'AWS::EC2::SecurityGroupIngress').map(({ Properties }) => resolved(Properties));
    expect(rules.map((rule) => [rule.SourceSecurityGroupId, rule.GroupId, rule.ToPort].map(nameOf).join(' ')).toSorted()).toEqual(
      ['Clients Reports Reports', 'Clients Shop Shop', 'Reports Shop Shop'],
    );
  });

  test('lets only the workers read its secrets and its log, and log in with IAM', () => {
    const spec = JSON.parse(resolved(link.Properties.Spec));
    for (const id of [spec.sourceCredentialId, spec.sourceAdminCredentialId, spec.subscriberCredentialId])
      expect(able('secretsmanager:GetSecretValue', id.replace('secretsmanager:', ''))).toEqual(['Api', 'Check', 'Job']);
    expect(resolved(statementsOf(template, resourceOf(template, 'AWS::Lambda::Function', 'JobFunction')))).toContainEqual(
      expect.objectContaining({ Action: 'kms:Decrypt', Resource: `${idOf('AWS::KMS::Key')}.Arn` }),
    );
    const group = `/aws/rds/cluster/${idOf('AWS::RDS::DBCluster')}/postgresql`;
    expect(resolved(resourceOf(template, 'AWS::Logs::SubscriptionFilter').Properties.LogGroupName)).toBe(group);
    expect(resolved(link.Properties.LogGroups)).toEqual([group]);
    expect(able('logs:FilterLogEvents', `arn:aws:logs:${REGION}:${ACCOUNT}:log-group:${group}:log-stream:`)).toEqual([
      'Api',
      'Check',
    ]);
    const user = (name) =>
      `arn:aws:rds-db:${REGION}:${ACCOUNT}:dbuser:${idOf('AWS::RDS::DBInstance', 'Reports')}.DbiResourceId/${name}`;
    expect([able('rds-db:connect', user('replorch')), able('rds-db:connect', user('postgres'))]).toEqual([
      ['Api', 'Check', 'Job'],
      [],
    ]);
  });

  test('is created after all that it needs, and so is deleted before it', () => {
    const needed = /SecurityGroupIngress|RDS::DBInstance|ApiGatewayV2|EventSourceMapping|SubscriptionFilter/;
    const ids = Object.entries(template.Resources).filter(([id, { Type }]) => needed.test(Type) || id.includes('Grants'));
    expect(link.DependsOn).toEqual(expect.arrayContaining(ids.map(([id]) => id)));
  });

  test("has an alarm on the link's own metric", () => {
    expect(resourceOf(template, 'AWS::CloudWatch::Alarm', 'OrdersLag').Properties).toMatchObject({
      Namespace: 'ReplOrchestrator',
      MetricName: 'LagBytes',
      Dimensions: [
        { Name: 'link', Value: 'orders' },
        { Name: 'service', Value: 'Own' },
      ],
    });
  });

  test("leaves cdk-nag nothing to find in the service, though it does in the app's own resources", () => {
    const paths = findings.flatMap(({ ruleName, violatingResources }) =>
      violatingResources.map(({ constructPath }) => `${constructPath} ${ruleName}`),
    );
    expect(paths.filter((path) => path.includes('Own/Replication/'))).toEqual([]);
    expect(paths).toContainEqual(expect.stringMatching(/Own\/Reports.* AwsSolutions-RDS/));
  });

  test.for([
    ['viewer', 'Viewer'],
    ['operator', 'OnCall'],
    ['admin', 'Operator'],
  ])('the grant for %s and the policy %s reach exactly the routes of that role', ([role, policy]) => {
    const routes = routeRoles();
    // A link, a job or a secret may be named like any part of a route, and a secret's name may hold slashes.
    const words = ['orders', ...new Set(routes.flatMap(({ method, path }) => [method, ...path.match(/(?<=\/)[\w.-]+/g)]))];
    const fill = (path) => new Set(words.map((word) => path.replace('{path}', `${word}/${word}`).replace(/\{\w+\}/g, word)));
    const documents = [
      resourceOf(template, role === 'operator' ? 'AWS::IAM::ManagedPolicy' : 'AWS::IAM::Policy', role),
      resourceOf(template, 'AWS::IAM::ManagedPolicy', policy),
    ].map(({ Properties }) => resolved(Properties.PolicyDocument, { [idOf('AWS::ApiGatewayV2::Api')]: { Ref: 'a1b2c3d4e5' } }));
    for (const route of routes) {
      const calls = [...fill(route.path)].map((path) => invocationOf('a1b2c3d4e5', route.method + path));
      const answers = new Set(documents.flatMap(({ Statement }) => calls.map((call) => isAllowed(Statement, call))));
      expect([...answers], `${route.method} ${route.path}`).toEqual([hasRole({ role }, route.role)]);
    }
    // What a group's inline policies may hold. The operator is a user, and so gets a managed policy.
    expect(JSON.stringify(documents[0]).length).toBeLessThan(5120);
  });
});

describe('addLink', () => {
  const ids = { sourceCredentialId: 'secretsmanager:replorch/a', subscriberCredentialId: 'vault:secret/b' };
  const good = { name: 'orders', tables: ['public.orders'], ...ids };
  const newOrchestrator = (options = {}) => {
    const { stack, vpc } = newStack();
    return { stack, vpc, orchestrator: new ReplOrchestrator(stack, 'Replication', { vpc, ...options }) };
  };

  test('refuses a mistake at synthesis, and names it', () => {
    const { stack, orchestrator } = newOrchestrator();
    const mistakes = [
      [{ tables: ['orders'] }, 'tables.0: must be schema.table'],
      [{ tables: undefined }, 'give tables or schemas'],
      [{ autoheal: true }, 'did you mean "autoHeal"'],
      [{ source: { databse: 'shop' } }, 'did you mean "database"'],
      [{ name: 'two words' }, 'name: must be 1 to 63 letters'],
      [{ subscriberCredentialId: undefined }, 'give subscriber.secret or subscriberCredentialId'],
      [{ source: { secret: new Secret(stack, 'Secret') } }, 'give a secret or sourceCredentialId, not both'],
      [{ source: { logs: true } }, 'source.logs needs source.server'],
      [{ name: 'orders' }, 'Two links are named orders'],
    ];
    orchestrator.addLink('Api', { ...good, tables: [new CfnParameter(stack, 'Table').valueAsString] });
    mistakes.forEach(([fields, message], index) => {
      expect(() => orchestrator.addLink(`Link${index}`, { ...good, name: `link${index}`, ...fields })).toThrow(message);
    });
  });

  test('can turn the routine verify off', () => {
    const { stack, orchestrator } = newOrchestrator();
    orchestrator.addLink('Orders', { ...good, verifyEverySeconds: 0, releaseAtBytes: 2 ** 30 });
    const link = resourceOf(Template.fromStack(stack).toJSON(), 'Custom::ReplorchLink');
    expect(JSON.parse(resolved(link.Properties.Spec))).toMatchObject({ verifyEverySeconds: 0, releaseAtBytes: 2 ** 30 });
  });

  test('shares rules, grants and filters between links on servers of another stack, whatever the links are called', () => {
    const { stack: servers, vpc } = newStack();
    const { shop, reports } = addServers(servers, vpc);
    const stack = new Stack(servers.node.root, 'Service');
    const orchestrator = new ReplOrchestrator(stack, 'Replication', { vpc });
    const sides = { source: { server: shop, database: 'shop' }, subscriber: { server: reports } };
    orchestrator.addLink('First', { name: 'a', schemas: ['a'], ...sides });
    orchestrator.addLink('Second', { name: 'b', schemas: ['b'], ...sides, openWayBack: true });
    RemovalPolicies.of(stack).destroy();
    const [template, theirs] = [stack, servers].map((each) => Template.fromStack(each).toJSON());

    const named = Object.entries(template.Resources).filter(([id]) => /First|Second/.test(id));
    expect(named.map(([, { Properties }]) => [Properties.Destroys, Properties.HasMetrics])).toEqual(
      Array(2).fill(['true', 'false']),
    );
    expect([template, theirs].flatMap((each) => resourcesOf(each, 'AWS::EC2::SecurityGroupIngress'))).toHaveLength(4);
    expect(resourcesOf(template, 'AWS::Logs::SubscriptionFilter')).toHaveLength(1);
    expect(resourcesOf(template, 'AWS::IAM::Policy').filter(({ id }) => id.includes('Grants'))).toHaveLength(3);
  });

  test("opens the way back between servers of two stacks, with the rules in the link's", () => {
    const { stack: network, vpc } = newStack();
    const [east, west, stack] = ['East', 'West', 'Service'].map((id) => new Stack(network.node.root, id));
    const sides = {
      source: { server: addServers(east, vpc).shop, database: 'shop' },
      subscriber: { server: addServers(west, vpc).reports },
    };
    const orchestrator = new ReplOrchestrator(stack, 'Replication', { vpc });
    for (const name of ['a', 'b']) orchestrator.addLink(name, { name, schemas: [name], ...sides, openWayBack: true });
    const rules = [east, west, stack].map((each) =>
      resourcesOf(Template.fromStack(each).toJSON(), 'AWS::EC2::SecurityGroupIngress'),
    );
    expect(rules.map(({ length }) => length)).toEqual([0, 0, 4]);
    const between = rules[2].filter(({ Properties }) => Properties.Description === 'Logical replication');
    for (const link of resourcesOf(Template.fromStack(stack).toJSON(), 'Custom::ReplorchLink'))
      expect(link.DependsOn).toEqual(expect.arrayContaining(between.map(({ id }) => id)));
  });

  test("refuses more secrets than a role's policies hold", () => {
    const { stack, orchestrator } = newOrchestrator();
    const add = (index) =>
      orchestrator.addLink(`Link${index}`, {
        ...good,
        name: `link${index}`,
        sourceCredentialId: undefined,
        source: { secret: new Secret(stack, `Secret${index}`) },
      });
    for (let index = 0; index < 30; index++) add(index);
    expect(() => Array.from({ length: 15 }, (_, index) => add(30 + index))).toThrow(/AWS allows 10240\. Name secrets under/);
  });

  test('a hundred log groups need a prefix, and then one permission', () => {
    const logGroups = Array.from({ length: 100 }, (_, index) => `/aws/rds/instance/reports-${index}/postgresql`);
    expect(() => newOrchestrator({ logGroups: logGroups.slice(0, 50) })).not.toThrow();
    for (const count of [70, 100])
      expect(() => newOrchestrator({ logGroups: logGroups.slice(0, count) })).toThrow('Add a prefix such as /aws/rds/*');

    const template = Template.fromStack(newOrchestrator({ logGroups: [...logGroups, '/aws/rds/*'] }).stack).toJSON();
    const permission = resourceOf(template, 'AWS::Lambda::Permission', 'Logs');
    expect(resolved(permission.Properties)).toMatchObject({ Principal: 'logs.amazonaws.com', SourceAccount: ACCOUNT });
    expect(resourcesOf(template, 'AWS::Logs::SubscriptionFilter').map(({ DependsOn }) => DependsOn)).toEqual(
      Array(100).fill([permission.id]),
    );
    const check = resourceOf(template, 'AWS::Lambda::Function', 'CheckFunction');
    expect(check.Properties.Environment.Variables.REPLORCH_LOG_GROUPS).toBe('/aws/rds/*');
    const resource = `arn:aws:logs:${REGION}:${ACCOUNT}:log-group:${logGroups[99]}:log-stream:`;
    expect(isAllowed(resolved(statementsOf(template, check)), { action: 'logs:FilterLogEvents', resource })).toBe(true);
  });
});
