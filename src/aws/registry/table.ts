import { setTimeout as sleep } from 'node:timers/promises';
import { ConditionalCheckFailedException, type CreateTableCommandInput, type DynamoDBClient } from '@aws-sdk/client-dynamodb';
import {
  BatchWriteCommand,
  type BatchWriteCommandInput,
  DeleteCommand,
  DynamoDBDocumentClient,
  GetCommand,
  PutCommand,
  QueryCommand,
  UpdateCommand,
} from '@aws-sdk/lib-dynamodb';
import { readable, registryFailure, versioned } from '../../registry/items.ts';
import type { Changes, Condition, Item, Key, NewItem, Range, RegistryTable } from '../../supervisor/ports/registry-table.ts';
import { expressionsOf, keyConditionOf } from './expressions.ts';

/** The most that BatchWriteItem takes. */
const BATCH_SIZE = 25;
/** At some 8 ms each, that is about the 1,000 writes a second that a partition takes. */
const REQUESTS_AT_ONCE = 8;
/** DynamoDB hands back what it has throttled of a batch, and the SDK does not send that again. */
const THROTTLED_PAUSES_MS = [50, 100, 200, 400, 800, 1600];

type WriteRequest = NonNullable<BatchWriteCommandInput['RequestItems']>[string][number];

/** The table's keys. Items expire by the attribute `expiresAt`. */
export const TABLE_SHAPE = {
  KeySchema: [
    { AttributeName: 'pk', KeyType: 'HASH' },
    { AttributeName: 'sk', KeyType: 'RANGE' },
  ],
  AttributeDefinitions: [
    { AttributeName: 'pk', AttributeType: 'S' },
    { AttributeName: 'sk', AttributeType: 'S' },
  ],
  BillingMode: 'PAY_PER_REQUEST',
} satisfies Omit<CreateTableCommandInput, 'TableName'>;

export class DynamoTable implements RegistryTable {
  readonly #client: DynamoDBDocumentClient;
  readonly #name: string;

  constructor(client: DynamoDBClient, name: string) {
    this.#client = DynamoDBDocumentClient.from(client, { marshallOptions: { removeUndefinedValues: true } });
    this.#name = name;
  }

  async get(key: Key): Promise<Item | undefined> {
    const answer = await sent(this.#client.send(new GetCommand({ TableName: this.#name, Key: key, ConsistentRead: true })));
    return answer?.Item && readable(answer.Item);
  }

  async put(item: NewItem, condition?: Condition): Promise<boolean> {
    const command = new PutCommand({ TableName: this.#name, Item: versioned(item), ...expressionsOf(condition) });
    return (await sent(this.#client.send(command))) !== undefined;
  }

  async update(key: Key, changes: Changes, condition: Condition): Promise<Item | undefined> {
    // DynamoDB would make an item that is missing.
    const ofExisting = condition.map((tests) => ({ ...tests, sk: { exists: true } }));
    const input = { TableName: this.#name, Key: key, ...expressionsOf(ofExisting, changes) };
    const answer = await sent(this.#client.send(new UpdateCommand({ ...input, ReturnValues: 'ALL_NEW' })));
    return answer?.Attributes && readable(answer.Attributes);
  }

  async delete(key: Key, condition: Condition): Promise<boolean> {
    const command = new DeleteCommand({ TableName: this.#name, Key: key, ...expressionsOf(condition) });
    return (await sent(this.#client.send(command))) !== undefined;
  }

  async query(pk: string, range: Range = {}): Promise<Item[]> {
    const { after, limit = Number.POSITIVE_INFINITY, descending } = range;
    const items: Item[] = [];
    let start: Record<string, unknown> | undefined = after === undefined ? undefined : { pk, sk: after };
    do {
      const command: QueryCommand = new QueryCommand({
        TableName: this.#name,
        ...keyConditionOf(pk, range),
        ConsistentRead: true,
        ScanIndexForward: !descending,
        ExclusiveStartKey: start,
        Limit: Number.isFinite(limit) ? limit - items.length : undefined,
      });
      const answer = await sent(this.#client.send(command));
      items.push(...(answer?.Items ?? []).map(readable));
      start = answer?.LastEvaluatedKey;
    } while (start && items.length < limit);
    return items;
  }

  /** One request for each, which costs the same as a batch. moto, which the stack is tested on, fails on a batch with bytes. */
  putAll(items: readonly NewItem[]): Promise<void> {
    const pending = [...items];
    return inParallel(async () => {
      for (let item = pending.pop(); item; item = pending.pop()) await this.put(item);
    });
  }

  deleteAll(keys: readonly Key[]): Promise<void> {
    const pending: WriteRequest[] = keys.map(({ pk, sk }) => ({ DeleteRequest: { Key: { pk, sk } } }));
    return inParallel(async () => {
      for (let throttles = 0; pending.length > 0; ) {
        const command = new BatchWriteCommand({ RequestItems: { [this.#name]: pending.splice(0, BATCH_SIZE) } });
        const throttled = (await sent(this.#client.send(command)))?.UnprocessedItems?.[this.#name] ?? [];
        pending.push(...throttled);
        throttles = throttled.length > 0 ? throttles + 1 : 0;
        if (throttles === 0) continue;
        const pauseMs = THROTTLED_PAUSES_MS[throttles - 1];
        if (pauseMs === undefined) throw registryFailure(new Error('DynamoDB keeps throttling'));
        await sleep(pauseMs * (0.5 + Math.random()));
      }
    });
  }
}

async function inParallel(send: () => Promise<void>): Promise<void> {
  await Promise.all(Array.from({ length: REQUESTS_AT_ONCE }, send));
}

async function sent<Answer>(request: Promise<Answer>): Promise<Answer | undefined> {
  try {
    return await request;
  } catch (error) {
    if (error instanceof ConditionalCheckFailedException) return undefined;
    throw registryFailure(error);
  }
}
