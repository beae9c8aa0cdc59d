import { join } from 'node:path';
import { CloudWatchLogs } from '@aws-sdk/client-cloudwatch-logs';
import { DynamoDB } from '@aws-sdk/client-dynamodb';
import { EventBridge } from '@aws-sdk/client-eventbridge';
import { SecretsManager } from '@aws-sdk/client-secrets-manager';
import { SNS } from '@aws-sdk/client-sns';
import { SQS } from '@aws-sdk/client-sqs';
import { forward, startStub } from './http-stub.ts';
import { callOf, invocationOf, isAllowed } from './iam.ts';
import { LocalLambda } from './lambda.ts';
import { ACCOUNT, REGION, resolved, resourceOf, resourcesOf, statementsOf } from './template.ts';

export const CALLER = `arn:aws:sts::${ACCOUNT}:assumed-role/dba/alex`;

export function clientsOf(endpoint) {
  const at = { endpoint, region: REGION, credentials: { accessKeyId: 'testing', secretAccessKey: 'testing' } };
  const classes = { dynamodb: DynamoDB, events: EventBridge, logs: CloudWatchLogs, secrets: SecretsManager, sns: SNS, sqs: SQS };
  return Object.fromEntries(Object.entries(classes).map(([name, Client]) => [name, new Client(at)]));
}

/**
 * The synthesized stack, deployed by hand: moto holds its table, queues, topic and rules, and its bundles run here.
 * Their calls go through a proxy that refuses what their role in the template does not allow.
 */
export class Account {
  calls = [];
  refused = [];
  /** By the function's folder name: api, check, job, dispatch, rotation, detector or link. */
  functions = {};
  /** Is awaited before each AWS call of a function is passed on. */
  beforeCall = async () => {};
  /** Gets each signed call of the API with its answer, and returns what the caller is to get. */
  afterApiCall = (_, answer) => answer;
  #gateway;
  #known = {};
  #statements = {};
  #template;
  #proxy;

  static async deploy({ template, output }, motoUrl, node) {
    const account = new Account();
    account.#template = template;
    account.aws = clientsOf(motoUrl);
    account.#proxy = await startStub(async (request) => {
      await account.beforeCall();
      return account.#authorize(request) ?? forward(request, motoUrl);
    });
    account.#gateway = await startStub((request) => account.#answerSigned(request));
    await account.#createResources();
    for (const lambda of resourcesOf(template, 'AWS::Lambda::Function')) {
      if (lambda.id.includes('framework')) continue;
      const name = nameOf(lambda.id);
      const { properties, folder } = unpacked({ template, output }, lambda, account.#known);
      if (properties.Layers) account.pgDump = join(properties.Environment.Variables.REPLORCH_PG_BIN, 'pg_dump');
      account.#statements[name] = resolved(statementsOf(template, lambda), account.#known);
      account.functions[name] = new LocalLambda({ name, node, folder, properties, endpoint: account.#proxy.url });
    }
    return account;
  }

  async stop() {
    await Promise.all(Object.values(this.functions).map((lambda) => lambda.stop()));
    await Promise.all([this.#proxy.stop(), this.#gateway.stop()]);
  }

  async call(method, path, body = undefined, userArn = CALLER) {
    const response = await this.functions.api.invoke(gatewayEvent(method, path, body, userArn));
    return { status: response.statusCode, body: JSON.parse(response.body) };
  }

  /** A part of the template, as CloudFormation would fill it in. */
  filledIn(value) {
    return resolved(value, this.#known);
  }

  queueUrl(name) {
    return this.#known[resourceOf(this.#template, 'AWS::SQS::Queue', name).id].Ref;
  }

  /** Does what an event source mapping does, until the queue is empty. Returns the messages, and those that failed. */
  async drain(queueName) {
    const { id } = resourceOf(this.#template, 'AWS::SQS::Queue', queueName);
    const { Properties: mapping } = resourcesOf(this.#template, 'AWS::Lambda::EventSourceMapping').find(
      ({ Properties }) => Properties.EventSourceArn['Fn::GetAtt'][0] === id,
    );
    const QueueUrl = this.#known[id].Ref;
    const seen = { messages: [], failed: [] };
    for (;;) {
      const receive = { QueueUrl, MaxNumberOfMessages: mapping.BatchSize, AttributeNames: ['All'] };
      const { Messages = [] } = await this.aws.sqs.receiveMessage(receive);
      if (Messages.length === 0) return seen;
      const Records = Messages.map((each) => ({ messageId: each.MessageId, body: each.Body, attributes: each.Attributes }));
      const { batchItemFailures } = await this.functions[nameOf(mapping.FunctionName.Ref)].invoke({ Records });
      for (const message of Messages) {
        if (batchItemFailures.some(({ itemIdentifier }) => itemIdentifier === message.MessageId)) seen.failed.push(message);
        else {
          seen.messages.push(JSON.parse(message.Body));
          await this.aws.sqs.deleteMessage({ QueueUrl, ReceiptHandle: message.ReceiptHandle });
        }
      }
    }
  }

  /** Fires the schedule, and returns the checks that it led to. */
  async minute() {
    const { Properties } = resourceOf(this.#template, 'AWS::Events::Rule', 'Schedule');
    const event = { source: 'aws.events', 'detail-type': 'Scheduled Event', time: '2030-01-01T00:00:00Z', detail: {} };
    await this.functions[nameOf(Properties.Targets[0].Arn['Fn::GetAtt'][0])].invoke(event);
    return this.drain('Checks');
  }

  /** Puts an event on the bus, and calls the target of each rule that matches. Returns the names of those functions. */
  async emit(event) {
    const { source: Source, 'detail-type': DetailType, resources: Resources, detail } = event;
    await this.aws.events.putEvents({ Entries: [{ Source, DetailType, Resources, Detail: JSON.stringify(detail) }] });
    const called = [];
    for (const name of ['rotation', 'detector']) {
      for (const delivered of await this.#take(this.#known[name].Ref)) {
        await this.functions[name].invoke(JSON.parse(delivered));
        called.push(name);
      }
    }
    return called;
  }

  /** What the topic has delivered since the last time. */
  async notifications() {
    return (await this.#take(this.#known.inbox.Ref)).map((body) => JSON.parse(body));
  }

  /** The events that the app's rule for changes of status has matched since the last time. */
  async statusEvents() {
    return (await this.#take(this.#known.statuses.Ref)).map((body) => JSON.parse(body));
  }

  async #answerSigned({ method, url, headers, body }) {
    const [, caller] = /Credential=([^/]+)\/.*\/execute-api\//.exec(headers.authorization);
    const call = invocationOf(resourceOf(this.#template, 'AWS::ApiGatewayV2::Api').id, method + url.split('?')[0]);
    if (!isAllowed(this.#statements[caller], call)) {
      this.refused.push(`${caller} ${call.resource}`);
      return { status: 403, body: { message: 'Forbidden' } };
    }
    return this.afterApiCall(method, await this.call(method, url.replace('/api/v1', ''), body ? JSON.parse(body) : undefined));
  }

  async #take(QueueUrl) {
    const { Messages = [] } = await this.aws.sqs.receiveMessage({ QueueUrl, MaxNumberOfMessages: 10 });
    for (const { ReceiptHandle } of Messages) await this.aws.sqs.deleteMessage({ QueueUrl, ReceiptHandle });
    return Messages.length === 0 ? [] : [...Messages.map(({ Body }) => Body), ...(await this.#take(QueueUrl))];
  }

  #authorize(request) {
    const call = callOf(request);
    this.calls.push(call);
    if (isAllowed(this.#statements[call.caller], call)) return undefined;
    this.refused.push(`${call.caller} ${call.action} ${call.resource}`);
    return { status: 400, body: { __type: 'AccessDeniedException', message: `${call.caller} may not ${call.action}` } };
  }

  async #createResources() {
    const { dynamodb, sns, events } = this.aws;
    this.#known[resourceOf(this.#template, 'AWS::ApiGatewayV2::Api').id] = { ApiEndpoint: this.#gateway.url };
    const table = resourceOf(this.#template, 'AWS::DynamoDB::Table');
    const { KeySchema, AttributeDefinitions, BillingMode } = table.Properties;
    const { TableDescription } = await dynamodb.createTable({
      TableName: table.id,
      KeySchema,
      AttributeDefinitions,
      BillingMode,
    });
    this.#known[table.id] = { Ref: table.id, Arn: TableDescription.TableArn };

    // A queue's dead-letter queue must exist before it.
    const queues = resourcesOf(this.#template, 'AWS::SQS::Queue');
    for (const { id, Properties } of queues.toSorted((one) => (one.Properties.RedrivePolicy ? 1 : -1))) {
      const { VisibilityTimeout = 30, RedrivePolicy } = resolved(Properties, this.#known);
      await this.#createQueue(id, {
        VisibilityTimeout: String(VisibilityTimeout),
        ...(RedrivePolicy && { RedrivePolicy: JSON.stringify(RedrivePolicy) }),
      });
    }

    const { id } = resourceOf(this.#template, 'AWS::SNS::Topic');
    const { TopicArn } = await sns.createTopic({ Name: id });
    this.#known[id] = { Ref: TopicArn };
    await sns.subscribe({ TopicArn, Protocol: 'sqs', Endpoint: (await this.#createQueue('inbox')).Arn });

    // moto cannot call these functions, so a rule delivers to a queue named after its target.
    for (const { id: Name, Properties } of resourcesOf(this.#template, 'AWS::Events::Rule')) {
      if (!Properties.EventPattern) continue;
      const { Arn } = await this.#createQueue(
        Properties.Targets ? nameOf(Properties.Targets[0].Arn['Fn::GetAtt'][0]) : 'statuses',
      );
      await events.putRule({ Name, EventPattern: JSON.stringify(Properties.EventPattern) });
      await events.putTargets({ Rule: Name, Targets: [{ Id: 'target', Arn }] });
    }
  }

  async #createQueue(QueueName, Attributes = undefined) {
    const { QueueUrl } = await this.aws.sqs.createQueue({ QueueName, Attributes });
    this.#known[QueueName] = { Ref: QueueUrl, Arn: `arn:aws:sqs:${REGION}:${ACCOUNT}:${QueueName}` };
    return this.#known[QueueName];
  }
}

export const nameOf = (logicalId) => /^Service(\w+)Function/.exec(logicalId)[1].toLowerCase();

/** What API Gateway sends for a signed call. A `userArn` of null leaves the authorizer out. */
export function gatewayEvent(method, path, body = undefined, userArn = CALLER) {
  const [rawPath, rawQueryString = ''] = `/api/v1${path}`.split('?');
  return {
    version: '2.0',
    routeKey: `${method} /{proxy+}`,
    rawPath,
    rawQueryString,
    headers: { 'content-type': 'application/x-www-form-urlencoded' },
    requestContext: {
      domainName: 'gateway.invalid',
      http: { method, path: rawPath },
      ...(userArn && { authorizer: { iam: { accountId: ACCOUNT, userArn } } }),
    },
    // The gateway encodes a body whose type is not text, and curl's default type is such a one.
    body: body && Buffer.from(JSON.stringify(body)).toString('base64'),
    isBase64Encoded: true,
  };
}

/** A function of the template, with the folders of its bundle and its layer on this machine. */
export function unpacked({ template, output }, lambda, known) {
  const folderOf = ({ S3Key }) => join(output, `asset.${S3Key.replace('.zip', '')}`);
  const properties = resolved(lambda.Properties, known);
  const { Variables } = properties.Environment;
  for (const layer of properties.Layers ? resourcesOf(template, 'AWS::Lambda::LayerVersion') : [])
    Variables.REPLORCH_PG_BIN = Variables.REPLORCH_PG_BIN.replace('/opt', folderOf(layer.Properties.Content));
  return { properties, folder: folderOf(properties.Code) };
}
