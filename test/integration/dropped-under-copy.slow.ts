import { expect, test } from 'vitest';
import { useScenarios } from '../support/scenario.ts';
import { TABLE } from './probes.ts';

const shared = useScenarios();

test.concurrent.for([false, true])(
  'a table that is dropped before its first copy has ended does not stall the link for good (another is new: %s)',
  async (hasNewTable, context) => {
    const t = await shared.scenario(context);
    await t.both(TABLE, 'create table gone (id int primary key)');
    await t.source("insert into t values (1, 'a')", 'insert into gone values (1)');
    await t.subscriber(
      "create function refuse() returns trigger language plpgsql as $$ begin raise 'not yet'; end $$",
      'create trigger refuse before insert on gone for each row execute function refuse()',
      'alter table gone enable always trigger refuse',
    );
    expect((await t.request({ schemas: ['public'], healPolicy: 'follow' })).status).toBe(201);
    await t.ticksUntil('the copy to fail', ({ status }) => status === 'stalled');
    await t.source('drop table gone', "insert into t values (2, 'b')");
    if (hasNewTable) await t.source('create table fresh (id int primary key)', 'insert into fresh values (1)');
    await t.converges();
  },
);
