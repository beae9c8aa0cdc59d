import { describe, expect, test } from 'vitest';
import { useScenarios } from '../support/scenario.ts';
import { firstValue, linked, needs, proposes, subscribeByHand, TABLE } from './probes.ts';

const shared = useScenarios();

const REFUSING_TRIGGER = [
  "create function refuse() returns trigger language plpgsql as $$ begin raise 'no % today', new.v; end $$",
  'create trigger refuses before insert on t for each row execute function refuse()',
  'alter table t enable always trigger refuses',
];

const says = (t, text) =>
  t.ticksUntil(`a finding that says ${text}`, async () => {
    const { findings } = await t.ok('POST', '/health');
    return findings[0]?.message.includes(text) && findings[0];
  });
const cautionsIn = ({ findings }) => findings.flatMap(({ code, message }) => (code === 'caution' ? [message] : []));

async function adopted(t, publication = 'for table t', compare = undefined) {
  await t.sourceRoot(`create publication ${t.name} ${publication}`);
  await subscribeByHand(t);
  await t.link({ adopt: true }, compare);
  return t.health();
}

describe.concurrent('the first finding names the cause, and the link goes on once that is gone', () => {
  test("in a stall: the table, the key and the server's error", async (context) => {
    const t = await linked(await shared.scenario(context));
    await t.subscriber(...REFUSING_TRIGGER);
    await t.source("insert into t values (4711, 'tea')");
    expect(await says(t, 'no tea today')).toMatchObject({
      code: 'apply-error',
      table: 'public.t',
      message: expect.stringContaining('4711'),
    });
    await t.subscriber('drop trigger refuses on t');
    await t.converges();
  });

  test('in a first copy', async (context) => {
    const t = await shared.scenario(context);
    await t.both(TABLE);
    await t.source("insert into t values (1, 'coffee')");
    await t.subscriber(...REFUSING_TRIGGER);
    expect((await t.request()).status).toBe(201);
    expect(await says(t, 'no coffee today')).toMatchObject({ table: 'public.t' });
    await t.subscriber('drop trigger refuses on t');
    await t.converges();
  });
});

describe.concurrent('a caution is given for', () => {
  test('a column list and a row filter', async (context) => {
    needs(context, shared.servers, 15);
    const t = await shared.scenario(context);
    await t.both(TABLE, 'alter table t add secret text');
    const { body } = await t.request({ tables: [{ table: 'public.t', columns: ['id', 'v'], where: 'id > 0' }] });
    expect(cautionsIn(body)).toEqual([
      expect.stringMatching(/refuses a migration/),
      expect.stringMatching(/large unchanged values/),
    ]);
  });

  test('a migration ledger in an adopted publication', async (context) => {
    const t = await shared.scenario(context);
    await t.both(TABLE, 'create table schema_migrations (version text primary key)');
    expect(cautionsIn(await adopted(t, 'for table t, schema_migrations'))).toEqual([
      expect.stringMatching(/schema_migrations.*ledger/),
    ]);
  });

  test('encodings that differ', async (context) => {
    const { subscriber: server } = shared.servers;
    await server.run('postgres', 'postgres', ["create database latin encoding 'LATIN1' locale 'C' template template0"]);
    const t = await shared.scenario(context, { to: { server, database: 'latin' } });
    await t.both(TABLE);
    expect(cautionsIn((await t.request()).body)).toEqual([expect.stringMatching(/UTF8.*LATIN1/)]);
  });
});

describe.concurrent('no alarm is raised by', () => {
  const alarmsIn = ({ findings }) => findings.filter(({ severity }) => severity !== 'info');

  test('an insert-only publication of a table with no key', async (context) => {
    const t = await shared.scenario(context);
    await t.both('create table t (at date, v text)');
    expect(alarmsIn(await adopted(t, "for table t with (publish = 'insert')"))).toEqual([]);
  });

  test('a replica trigger that fills a required column', async (context) => {
    const t = await shared.scenario(context);
    await t.both(TABLE);
    await t.subscriber(
      'alter table t add seen date not null',
      'create function stamp() returns trigger language plpgsql as $$ begin new.seen = current_date; return new; end $$',
      'create trigger stamps before insert on t for each row execute function stamp()',
      'alter table t enable replica trigger stamps',
    );
    await t.source("insert into t values (1, 'a')");
    expect(alarmsIn(await adopted(t))).toEqual([]);
  });

  test('types that differed when the link was adopted', async (context) => {
    const t = await shared.scenario(context);
    await t.source('create table t (id int primary key, v varchar(9), n smallint)', "insert into t values (1, 'a', 2)");
    await t.subscriber('create table t (id numeric primary key, v text, n float8)');
    expect(alarmsIn(await adopted(t))).toEqual([]);
  });
});

describe.concurrent('declining', () => {
  test('takes an offer out of the plan until it is asked for again', async (context) => {
    const t = await linked(await shared.scenario(context));
    await t.source('alter table t drop v');
    const { id } = await proposes(t, 'drop-column');
    await t.ok('POST', '/declined', { actions: [id] });
    await t.source('insert into t values (2)');
    await t.converges();
    await t.approve();
    expect([(await t.plan()).actions, await firstValue(t.subscriber('select v from t where id = 1'))]).toEqual([[], 'a']);
    await t.ok('DELETE', '/declined');
    expect((await t.plan()).actions).toMatchObject([{ id }]);
  });

  test('is refused for what the link needs', async (context) => {
    const t = await linked(await shared.scenario(context), { autoHeal: false });
    await t.source('alter table t add c int');
    const { id } = await proposes(t, 'add-column');
    expect(await t.call('POST', '/declined', { actions: [id] })).toMatchObject({ status: 422 });
  });
});
