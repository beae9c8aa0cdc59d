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
import { expressionsOf } from './expressions.ts';

/** The most that BatchWriteItem takes. */
const BATCH_SIZE = 25;
const BATCHES_AT_ONCE = 4;
/** A partition takes 1,000 writes a second, and hands the rest of a batch back. */
const THROTTLED_PAUSE_MS = 100;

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

  async query(pk: string, { prefix, after, limit = Number.POSITIVE_INFINITY, descending }: Range = {}): Promise<Item[]> {
    const items: Item[] = [];
    let start: Record<string, unknown> | undefined = after === undefined ? undefined : { pk, sk: after };
    do {
      const command: QueryCommand = new QueryCommand({
        TableName: this.#name,
        KeyConditionExpression: prefix ? 'pk = :pk and begins_with(sk, :prefix)' : 'pk = :pk',
        ExpressionAttributeValues: { ':pk': pk, ...(prefix && { ':prefix': prefix }) },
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

  putAll(items: readonly NewItem[]): Promise<void> {
    return this.#writeAll(items.map((item) => ({ PutRequest: { Item: versioned(item) } })));
  }

  deleteAll(keys: readonly Key[]): Promise<void> {
    return this.#writeAll(keys.map(({ pk, sk }) => ({ DeleteRequest: { Key: { pk, sk } } })));
  }

  async #writeAll(requests: WriteRequest[]): Promise<void> {
    const sendBatches = async (): Promise<void> => {
      while (requests.length > 0) {
        const command = new BatchWriteCommand({ RequestItems: { [this.#name]: requests.splice(0, BATCH_SIZE) } });
        const throttled = (await sent(this.#client.send(command)))?.UnprocessedItems?.[this.#name] ?? [];
        if (throttled.length === 0) continue;
        requests.push(...throttled);
        await sleep(THROTTLED_PAUSE_MS);
      }
    };
    await Promise.all(Array.from({ length: BATCHES_AT_ONCE }, sendBatches));
  }
}

async function sent<Answer>(request: Promise<Answer>): Promise<Answer | undefined> {
  try {
    return await request;
  } catch (error) {
    if (error instanceof ConditionalCheckFailedException) return undefined;
    throw registryFailure(error);
  }
}
