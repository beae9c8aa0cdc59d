import { describe, expect, test } from 'vitest';
import { forMove } from '../../../src/cli/move/findings.ts';
import { cutoverRequestSchema } from '../../../src/core/model/cutover.ts';
import { startDryRun } from '../../../src/supervisor/cutover/dry-run.ts';
import { useScenarios } from '../../support/scenario.ts';
import { firstValue, needs } from '../probes.ts';
import { cutOver, movable, NOTES, objectsAt, obstacles, outcomeOf, WRITE } from './support.ts';

const shared = useScenarios();
const linked = async (context, schema, fields) => movable(await shared.scenario(context), schema, fields);
const pasted = ({ remedy }) => remedy.replace(/^.*?: /, '');

describe.concurrent('readiness', () => {
  test('tells a move and a cutover each its own way to go without a way back, and marks what is accepted', async (context) => {
    const t = await linked(context);
    await t.source(
      "create function f() returns trigger language plpgsql as 'begin return new; end'",
      'create trigger always before insert on t for each row execute procedure f(); alter table t enable always trigger always',
    );
    const findingsOf = async (fields) => {
      const request = cutoverRequestSchema.parse({ ignore: ['schema-differs'], ...fields });
      return (await startDryRun(shared.world.services, t.name, request, { by: 'tester', deadline: Date.now() + 60_000 }))
        .findings;
    };
    const [ofCutover, ofMove] = [await findingsOf({}), (await findingsOf({ wholeDatabase: true })).map(forMove)];
    const remedyIn = (findings) => findings.find(({ message }) => message.includes('no way back')).remedy;
    expect([remedyIn(ofCutover), remedyIn(ofMove)]).toEqual(['Go without one by adding: --no-reverse', 'Leave out `--stay`.']);
    expect(new Set(ofCutover.filter(({ accepted }) => accepted).map(({ code }) => code))).toEqual(new Set(['schema-differs']));
  });

  test('names what the subscriber lacks or has besides, with SQL that ends it', async (context) => {
    const t = await linked(context);
    await t.source(
      "create function f() returns int language sql as 'select 1'; create index on t (v); create view w as select v from t",
      "alter table t alter v set default 'x', add check (v <> ''); create sequence s; comment on table t is 'notes'",
    );
    await t.subscriber('create index mine on t (id, v); alter table t add unique (v)');
    const found = await obstacles(t);
    expect(found.map(({ code }) => code)).toEqual(Array(7).fill('schema-differs'));
    for (const finding of found) await t.subscriber(pasted(finding));
    const { findings, actions } = await t.ok('POST', '/cutover?dryRun=true');
    expect(findings.filter(({ severity }) => severity === 'critical')).toEqual([]);
    expect(findings.map(({ message }) => message).join()).toMatch(
      new RegExp(`lacks the comment.*lacks the roles.*${t.replicator}`),
    );
    expect(actions.map(({ kind }) => kind)).toEqual(
      expect.arrayContaining(['install-fence', 'create-subscription', 'close-fence']),
    );
    expect([await objectsAt(t.from), await objectsAt(t.to)]).toEqual([['publication', 'slot'], ['subscription']]);
  });

  test('names all that would stay behind, and moves and fences only the rest once that is accepted', async (context) => {
    const t = await linked(context);
    await t.source(
      'create table schema_migrations (version text primary key); create schema other; create unlogged table other.cache (n serial)',
      'select lo_create(0)',
    );
    const found = await obstacles(t);
    const ignore = found.map(({ remedy }) => remedy.split(' ').at(-1));
    expect(ignore.toSorted()).toEqual(
      ['large-objects', 'other.cache', 'public.schema_migrations'].map((name) => `left-behind:${name}`),
    );
    expect((await t.call('POST', '/cutover', { ignore: ignore.slice(1) })).status).toBe(422);
    expect((await t.call('POST', '/cutover', { ignore: ['wal-level'] })).status).toBe(400);
    expect(await cutOver(t, { ignore })).toMatchObject({ state: 'succeeded' });
    expect([await outcomeOf(t.source(WRITE)), await outcomeOf(t.source('insert into other.cache default values'))]).toEqual([
      '25006',
      'ok',
    ]);
  });

  test('refuses a way back that would remove filtered rows', async (context) => {
    needs(context, shared.servers, 15);
    const t = await linked(context, NOTES, { schemas: undefined, tables: [{ table: 'public.t', where: 'id > 5' }] });
    expect((await obstacles(t, { reverse: false })).map(({ code }) => code)).toEqual(['left-behind']);
    expect(await obstacles(t, { ignore: ['left-behind'] })).toMatchObject([{ remedy: expect.stringContaining('--no-reverse') }]);
  });

  test("says on which side the way back lacks a privilege, and keeps off another's fence", async (context) => {
    const t = await linked(context);
    await t.ok('PATCH', '', { sourceAdminCredentialId: await t.credential('admin', t.from, t.owner) });
    expect((await obstacles(t))[0].message).toBe(
      `The way back, with the new primary as its source and the old one as its subscriber, cannot be set up. ${t.owner} may not create a subscription.`,
    );
    await t.subscriber('create schema replorch');
    expect(await obstacles(t, { reverse: false })).toMatchObject([{ code: 'name-taken' }]);
  });
});

test('readiness refuses a source that is itself a subscriber, since apply passes the fence', async (context) => {
  const t = await linked(context);
  const upstream = await shared.scenario(context, { to: t.from });
  await upstream.source(NOTES);
  await upstream.link();
  expect((await obstacles(t)).map(({ message }) => message)).toEqual([expect.stringContaining('A subscription on the source')]);
});

describe.concurrent('sync-sequences', () => {
  const identity = (options) => `int generated by default as identity (${options})`;

  test('moves each sequence up to that of the same column or name, and never back', async (context) => {
    const t = await linked(
      context,
      `create table t (id serial primary key, down ${identity('increment -1')}, ahead serial, restarted serial, unused serial);
      create sequence free`,
    );
    await t.source(
      "insert into t (unused) select 0 from generate_series(1, 50); select nextval('free')",
      'alter sequence t_restarted_seq restart 900',
    );
    await t.subscriber('alter sequence t_id_seq rename to other_name', "select setval('t_ahead_seq', 70)");
    expect((await t.ok('POST', '/sync-sequences')).sequences).toEqual([
      { table: 'public.t', column: 'id', sequence: 'public.other_name', from: null, to: '50' },
      { table: 'public.t', column: 'down', sequence: 'public.t_down_seq', from: null, to: '-50' },
      { table: 'public.t', column: 'restarted', sequence: 'public.t_restarted_seq', from: null, to: '900' },
      { table: '', column: '', sequence: 'public.free', from: null, to: '1' },
    ]);
    expect((await t.ok('POST', '/sync-sequences')).sequences).toEqual([]);
    expect(await t.subscriber('insert into t default values returning *')).toEqual([
      { id: 51, down: -51, ahead: 71, restarted: 900, unused: 1 },
    ]);
  });

  test('moves none if one cannot be read or does not fit, and names every grant at once', async (context) => {
    const t = await linked(context, `create table t (a serial primary key, b ${identity('start 1')})`);
    await t.source(
      'insert into t select from generate_series(1, 20)',
      `revoke all on all sequences in schema public from ${t.replicator}`,
    );
    await t.subscriber('alter table t alter b set maxvalue 10');
    await t.ok('PATCH', '', { sourceAdminCredentialId: null });
    const refusal = async () => (await t.call('POST', '/sync-sequences')).body;
    const grant = `GRANT SELECT ON SEQUENCE "public"."t_a_seq", "public"."t_b_seq" TO "${t.replicator}";`;
    expect(await refusal()).toMatchObject({ code: 'missing-privilege', error: expect.stringContaining(grant) });
    await t.ok('PATCH', '', { sourceAdminCredentialId: await t.credential('admin', t.from, t.owner) });
    const misfit = await refusal();
    expect([misfit.code, await firstValue(t.subscriber("select nextval('t_a_seq')::int"))]).toEqual(['sequence-mismatch', 1]);
    await t.subscriber(pasted(misfit.findings[0]));
    expect((await t.ok('POST', '/sync-sequences')).sequences).toMatchObject([
      { from: '1', to: '20' },
      { from: null, to: '20' },
    ]);
  });
});
