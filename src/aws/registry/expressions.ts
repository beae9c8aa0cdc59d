import type { Changes, Condition, Range, Test } from '../../supervisor/ports/registry-table.ts';

export interface Expressions {
  ConditionExpression?: string;
  UpdateExpression?: string;
  ExpressionAttributeNames?: Record<string, string>;
  ExpressionAttributeValues?: Record<string, unknown>;
}

/** A condition and an update in DynamoDB's syntax. Names go by placeholders too, since hundreds of words are reserved. */
export function expressionsOf(condition: Condition | undefined, changes?: Changes): Expressions {
  if (!condition) return {};
  const names: Record<string, string> = {};
  const values: Record<string, unknown> = {};
  const name = (attribute: string): string => placeholder(names, '#n', attribute);
  const value = (given: unknown): string => placeholder(values, ':v', given);

  const phrase = ([attribute, test]: [string, Test]): string => {
    if ('is' in test) return `${name(attribute)} = ${value(test.is)}`;
    if ('below' in test) return `${name(attribute)} < ${value(test.below)}`;
    if ('exists' in test) return `${test.exists ? 'attribute_exists' : 'attribute_not_exists'}(${name(attribute)})`;
    return `not begins_with(${name(attribute)}, ${value(test.lacksPrefix)})`;
  };
  const ConditionExpression = condition.map((tests) => Object.entries(tests).map(phrase).join(' and ')).join(' or ');

  const changed = Object.entries(changes ?? {});
  const set = changed.flatMap(([attribute, to]) => (to === undefined ? [] : `${name(attribute)} = ${value(to)}`));
  const remove = changed.flatMap(([attribute, to]) => (to === undefined ? name(attribute) : []));
  const clauses = Object.entries({ set, remove }).flatMap(([verb, list]) =>
    list.length > 0 ? `${verb} ${list.join(', ')}` : [],
  );

  return {
    ConditionExpression,
    ExpressionAttributeNames: names,
    ...(changes && { UpdateExpression: clauses.join(' ') }),
    // DynamoDB refuses an empty map.
    ...(Object.keys(values).length > 0 && { ExpressionAttributeValues: values }),
  };
}

/** DynamoDB allows one test of the sort key, so a prefix with a lower bound becomes two bounds. */
export function keyConditionOf(
  pk: string,
  { prefix = '', from }: Range,
): { KeyConditionExpression: string; ExpressionAttributeValues: Record<string, string> } {
  if (from) {
    const bounds = { ':pk': pk, ':from': from, ':to': `${prefix}\u{10FFFF}` };
    return { KeyConditionExpression: 'pk = :pk and sk between :from and :to', ExpressionAttributeValues: bounds };
  }
  if (!prefix) return { KeyConditionExpression: 'pk = :pk', ExpressionAttributeValues: { ':pk': pk } };
  return {
    KeyConditionExpression: 'pk = :pk and begins_with(sk, :prefix)',
    ExpressionAttributeValues: { ':pk': pk, ':prefix': prefix },
  };
}

function placeholder<Value>(known: Record<string, Value>, prefix: string, value: Value): string {
  const key = `${prefix}${Object.keys(known).length}`;
  known[key] = value;
  return key;
}
