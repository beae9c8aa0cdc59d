import { createHash, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer, request as httpRequest } from 'node:http';
import { text } from 'node:stream/consumers';
import { DynamoDB } from '@aws-sdk/client-dynamodb';
import dynalite from 'dynalite';
import { TABLE_SHAPE } from '../../src/aws/registry/table.ts';

export const TABLE = 'registry';
export const REGION = 'us-east-1';

export const awsError = (status, type) => ({ status, body: { __type: type, message: `an injected ${type}` } });

async function listening(server) {
  server.keepAliveTimeout = 0;
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return server;
}

/** The AWS calls that the functions make, on loopback: dynalite for DynamoDB, and just enough of SQS, SNS and Secrets Manager. */
export class Cloud {
  url;
  #secrets = new Map();
  #front;
  #dynalite;
  /** Is given each queue message, with its queue's URL. */
  onMessage = () => {};
  /** Stands between each call and its answer. An answer of undefined hangs up. */
  intercept = (_call, answer) => answer();

  static async start() {
    const cloud = new Cloud();
    cloud.#dynalite = await listening(dynalite({ createTableMs: 0 }));
    cloud.#front = await listening(
      createServer((request, response) => cloud.#serve(request, response).catch(() => response.destroy())),
    );
    cloud.url = `http://127.0.0.1:${cloud.#front.address().port}`;
    process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';
    const credentials = { accessKeyId: 'set-up', secretAccessKey: 'unused' };
    const client = new DynamoDB({ endpoint: cloud.url, region: REGION, credentials });
    await client.createTable({ TableName: TABLE, ...TABLE_SHAPE });
    client.destroy();
    return cloud;
  }

  putSecret(name, value) {
    this.#secrets.set(name, { SecretString: JSON.stringify(value), VersionId: randomUUID() });
  }

  async stop() {
    for (const server of [this.#front, this.#dynalite]) {
      const closed = new Promise((resolve) => server.close(resolve));
      server.closeAllConnections();
      await closed;
    }
  }

  async #serve(request, response) {
    const sent = await text(request);
    const [, caller, service] = /Credential=([^/]+)\/\d+\/[^/]+\/([^/]+)/.exec(request.headers.authorization);
    const input = service === 'sns' ? Object.fromEntries(new URLSearchParams(sent)) : JSON.parse(sent);
    const call = { caller, service, operation: input.Action ?? request.headers['x-amz-target'].split('.')[1], input };
    const answer = await this.intercept(call, () => (service === 'dynamodb' ? this.#forward(request, sent) : this.#answer(call)));
    if (!answer) return response.destroy();
    response.writeHead(answer.status).end(typeof answer.body === 'string' ? answer.body : JSON.stringify(answer.body));
  }

  async #forward({ headers }, sent) {
    const target = { host: '127.0.0.1', port: this.#dynalite.address().port, method: 'POST', headers };
    const [response] = await once(httpRequest(target).end(sent), 'response');
    return { status: response.statusCode, body: JSON.parse(await text(response)) };
  }

  #answer({ operation, input }) {
    if (operation === 'Publish') return { status: 200, body: '<PublishResponse><PublishResult/></PublishResponse>' };
    if (operation === 'PutEvents') return { status: 200, body: { FailedEntryCount: 0, Entries: [{ EventId: randomUUID() }] } };
    if (operation === 'GetSecretValue') {
      const secret = this.#secrets.get(input.SecretId);
      return secret ? { status: 200, body: secret } : awsError(400, 'ResourceNotFoundException');
    }
    if (operation !== 'SendMessageBatch') return awsError(400, 'UnknownOperationException');
    const Successful = input.Entries.map(({ Id, MessageBody }) => {
      this.onMessage(input.QueueUrl, MessageBody);
      return { Id, MessageId: randomUUID(), MD5OfMessageBody: createHash('md5').update(MessageBody).digest('hex') };
    });
    return { status: 200, body: { Successful, Failed: [] } };
  }
}
