import { Duration } from 'aws-cdk-lib';
import type { ISecurityGroup, IVpc, SubnetSelection } from 'aws-cdk-lib/aws-ec2';
import { Rule, RuleTargetInput, Schedule } from 'aws-cdk-lib/aws-events';
import { LambdaFunction as FunctionTarget } from 'aws-cdk-lib/aws-events-targets';
import { type Function as LambdaFunction, RecursiveLoop } from 'aws-cdk-lib/aws-lambda';
import { SqsEventSource } from 'aws-cdk-lib/aws-lambda-event-sources';
import type { ITopic } from 'aws-cdk-lib/aws-sns';
import type { Construct } from 'constructs';
import type { WorkerEnvironment } from '../lambdas/wiring/environment.ts';
import { statusEventSource } from '../src/aws/events/status-event.ts';
import { acknowledge } from './acknowledge.ts';
import type { Entry } from './bundle.ts';
import { assertFits, LIMITS } from './limits.ts';
import type { Options } from './options.ts';
import {
  allow,
  allowIamLogins,
  allowReadingSecrets,
  allowSearchingLogs,
  allowStoringSecrets,
  searchedLogGroups,
} from './permissions.ts';
import { withPgDump } from './pg-dump-layer.ts';
import { commonEnvironment, serviceFunction } from './service-function.ts';
import { JOB_TIMEOUT_SECONDS, type Storage } from './storage.ts';

/** API Gateway gives up at 30 s. */
const API_TIMEOUT_SECONDS = 29;
/** Lambda gives a whole core from 1,769 MB on, and a call about a large link needs that to end within those 30 s. */
const LEAST_API_MEGABYTES = 2048;

const WILDCARDS =
  'Lambda requires the network interface actions on all resources. The other wildcards are the secrets under the prefix and the streams of each listed log group.';

export interface Network {
  vpc: IVpc;
  vpcSubnets: SubnetSelection;
  securityGroups: ISecurityGroup[];
}

interface Surroundings extends Storage {
  network: Network;
  topic: ITopic;
  pluginEnvironment: Record<string, string>;
}

export type Workers = Record<'api' | 'check' | 'job', LambdaFunction>;

/** The functions that reach the databases, and so run in the VPC. */
export function addWorkers(scope: Construct, options: Options, surroundings: Surroundings): Workers {
  const { table, checkQueue, jobQueue, topic, network } = surroundings;
  const pgDump = withPgDump(scope);
  const environment = {
    ...pgDump.environment,
    // Node.js on Lambda trusts the RDS certificate authorities only when told to.
    NODE_EXTRA_CA_CERTS: '/var/runtime/ca-cert.pem',
    ...surroundings.pluginEnvironment,
    ...environmentOf(options, surroundings),
  };
  assertFits(scope, environment, LIMITS.environment);
  const worker = (id: string, entry: Entry, timeoutSeconds: number, description: string): LambdaFunction => {
    const created = serviceFunction(scope, id, {
      entry,
      description,
      timeoutSeconds,
      ...network,
      plugins: options.plugins,
      memorySize: entry === 'api' ? Math.max(options.memoryMegabytes, LEAST_API_MEGABYTES) : options.memoryMegabytes,
      environment,
      layers: pgDump.layers,
      // A batch's messages share one trace, so Lambda could count 16 turns of a chain that the Check function has ended.
      recursiveLoop: entry === 'api' ? undefined : RecursiveLoop.ALLOW,
    });
    allow(created, ['dynamodb:GetItem', 'dynamodb:Query', 'dynamodb:PutItem', 'dynamodb:DeleteItem'], [table.tableArn]);
    allowReadingSecrets(created, options);
    allowIamLogins(created, options);
    if (created.role) acknowledge(created.role, 'AwsSolutions-IAM5', WILDCARDS);
    return created;
  };
  const api = worker('Api', 'api', API_TIMEOUT_SECONDS, 'Answers the HTTP API');
  const check = worker('Check', 'check', options.checkTimeoutSeconds, 'Checks and heals links');
  const job = worker('Job', 'job', JOB_TIMEOUT_SECONDS, 'Verifies and repairs rows');

  const defaultBus = table.stack.formatArn({ service: 'events', resource: 'event-bus', resourceName: 'default' });
  for (const ticking of [api, check]) {
    allow(ticking, ['dynamodb:UpdateItem', 'dynamodb:BatchWriteItem'], [table.tableArn]);
    allow(ticking, ['sqs:SendMessage'], [jobQueue.queueArn]);
    allow(ticking, ['sns:Publish'], [topic.topicArn]);
    allow(ticking, ['events:PutEvents'], [defaultBus], { StringEquals: { 'events:source': statusEventSource(options.name) } });
    allowSearchingLogs(ticking, searchedLogGroups(options));
  }
  for (const asking of [api, job]) allow(asking, ['sqs:SendMessage'], [checkQueue.queueArn]);
  allowStoringSecrets(api, options);

  const reportBatchItemFailures = true;
  check.addEventSource(
    new SqsEventSource(checkQueue, {
      // A message names as many links as one function can hold.
      batchSize: 1,
      maxConcurrency: options.checkConcurrency,
      reportBatchItemFailures,
    }),
  );
  job.addEventSource(
    new SqsEventSource(jobQueue, { batchSize: 1, maxConcurrency: options.jobConcurrency, reportBatchItemFailures }),
  );
  keepActive(scope, { api, check, job });
  return { api, check, job };
}

/** Lambda takes a function that has been idle for 14 days out of its VPC, and the next call to it fails. */
function keepActive(scope: Construct, { api, check, job }: Workers): void {
  const target = (worker: LambdaFunction, event: object): FunctionTarget =>
    new FunctionTarget(worker, { event: RuleTargetInput.fromObject(event) });
  const requestContext = { domainName: 'localhost', http: { method: 'GET' } };
  const healthCheck = { version: '2.0', rawPath: '/healthz', rawQueryString: '', headers: {}, requestContext };
  new Rule(scope, 'KeepActive', {
    schedule: Schedule.rate(Duration.days(1)),
    targets: [target(api, healthCheck), target(check, { Records: [] }), target(job, { Records: [] })],
  });
}

function environmentOf(options: Options, surroundings: Surroundings): WorkerEnvironment {
  const { jobQueue, topic } = surroundings;
  return {
    ...commonEnvironment(options, surroundings),
    REPLORCH_JOB_QUEUE_URL: jobQueue.queueUrl,
    REPLORCH_TOPIC_ARN: topic.topicArn,
    REPLORCH_MEGABYTES: String(options.memoryMegabytes),
    REPLORCH_JOB_LANES: String(options.jobLanes),
    REPLORCH_SECRET_CACHE_SECONDS: String(options.secretCacheSeconds),
    REPLORCH_ALLOWED_HOSTS: options.allowedHosts.join(','),
    REPLORCH_LOG_GROUPS: searchedLogGroups(options).join(','),
    REPLORCH_READ_SERVER_LOG: String(options.readServerLog),
    REPLORCH_PER_LINK_METRICS: String(options.perLinkMetrics),
    ...(options.vaultAddress && { VAULT_ADDR: options.vaultAddress, REPLORCH_VAULT_LOGIN_SECRET: options.vaultLoginSecretArn }),
    ...(options.vaultNamespace && { VAULT_NAMESPACE: options.vaultNamespace }),
  };
}
