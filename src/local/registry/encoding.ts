// Keys and values as format 1's data folders have them, which dynalite wrote. Those folders therefore open as they are, and
// a release that knows only format 1 finds the newer items and refuses them, where other keys would look like an empty registry.

import { createHash } from 'node:crypto';
import { marshall, unmarshall } from '@aws-sdk/util-dynamodb';
import { readable } from '../../registry/items.ts';
import type { Item, Key, Range } from '../../supervisor/ports/registry-table.ts';

const ITEMS = 'item-registry~';
/** Sorts after every character of a key. */
const END = '\x7f';

export interface KeyRange {
  gt: string;
  lt: string;
}

export const EVERY_ITEM: KeyRange = { gt: ITEMS, lt: ITEMS + END };

const hex = (text: string): string => Buffer.from(text).toString('hex');

function partitionKey(pk: string): string {
  return `${ITEMS}${createHash('md5').update(`Outliers${pk}`).digest('hex').slice(0, 6)}/${hex(pk)}/`;
}

export const encodeKey = ({ pk, sk }: Key): string => `${partitionKey(pk)}${hex(sk)}/`;

export function encodeRange(pk: string, { prefix = '', from = prefix, after, descending }: Range): KeyRange {
  const whole = { gt: partitionKey(pk) + hex(from), lt: partitionKey(pk) + hex(prefix) + END };
  return after === undefined ? whole : { ...whole, [descending ? 'lt' : 'gt']: encodeKey({ pk, sk: after }) };
}

/** One line of DynamoDB's JSON, in which each value names its type and bytes are base64. */
export function encodeItem(item: Item): string {
  return JSON.stringify(marshall(item, { removeUndefinedValues: true }), (_, value) =>
    value?.B instanceof Uint8Array ? { B: Buffer.from(value.B).toString('base64') } : value,
  );
}

export function decodeItem(text: string): Item {
  return readable(unmarshall(withBytes(JSON.parse(text))));
}

/** A reviver would make JSON.parse several times as slow, and a job can have an item for each of 10,000 tables. */
function withBytes<Value>(value: Value): Value {
  if (typeof value !== 'object' || value === null) return value;
  if ('B' in value && typeof value.B === 'string') value.B = Buffer.from(value.B, 'base64');
  else for (const part of Object.values(value)) withBytes(part);
  return value;
}
