import { type Trigger, WRITES, type Write } from '../model/rehearsal.ts';
import { identifier, identifiers, literal, qualified } from '../sql/quote.ts';
import type { DdlTrigger } from './triggers.ts';

// The values are far from real ones, since a table that is named after a real one would be there already.
const BY_CATEGORY: Record<string, string> = {
  A: '{}',
  B: 'true',
  D: '2099-01-01 00:00:00',
  I: '192.0.2.1',
  N: '1',
  R: 'empty',
  S: 'rehearsal',
  T: '1 hour',
  U: '{}',
};
const BY_TYPE: Record<string, string> = {
  smallint: '32000',
  integer: '2000000000',
  bigint: '2000000000',
  uuid: 'ffffffff-ffff-4fff-bfff-ffffffffffff',
};

/** One transaction. Of the `attempts`, the first that works is kept. */
export interface TrialWrite {
  write: Write;
  before: string[];
  attempts: string[];
  after: string[];
}

/** The life of a made-up row in a trigger's table, with the table's other triggers off. */
export function trialWrites({ name, table, columns, writes, firesAlways, signature, dropsTables }: DdlTrigger): TrialWrite[] {
  const target = qualified(table);
  const insert = (some: Trigger['columns']): string => {
    const values = some.map(({ type, baseType, category, label }) => {
      const value = label ?? BY_TYPE[baseType] ?? BY_CATEGORY[category];
      return value === undefined ? 'default' : `${literal(value)}::${type}`;
    });
    const names = identifiers(some.map((column) => column.name));
    return `insert into ${target} ${names ? `(${names}) overriding system value values (${values.join(', ')})` : 'default values'}`;
  };
  const unchanged = columns.flatMap((each) => (each.isIdentity ? [] : `${identifier(each.name)} = ${identifier(each.name)}`));
  const attempts: Record<Write, string[]> = {
    // A default or a NULL passes many a CHECK that a made-up value fails.
    insert: [insert(columns), insert(columns.filter(({ isRequired }) => isRequired))],
    update: [`update ${target} set ${unchanged.join(', ')}`],
    delete: [`delete from ${target}`],
  };
  // The replica role also turns foreign keys off, so the row needs no others.
  const before = ['set local session_replication_role = replica', 'set constraints all immediate'];
  const after: string[] = [];
  if (!firesAlways) {
    before.push(`alter table ${target} enable always trigger ${identifier(name)}`);
    after.push(`alter table ${target} enable trigger ${identifier(name)}`);
  }
  // An engine may refuse the application a DROP TABLE that it allows the replica role.
  if (dropsTables) {
    before.push(`alter function ${signature} set session_replication_role = origin`);
    after.push(`alter function ${signature} reset session_replication_role`);
  }
  return WRITES.filter((write) => write !== 'update' || writes.includes(write)).map((write) => ({
    write,
    before,
    attempts: attempts[write],
    after,
  }));
}
