import { describe, test } from 'vitest';
import { useScenarios } from '../../support/scenario.ts';
import { startServer } from '../../support/servers.ts';
import { library } from './library.ts';
import { messagesOf, mirrored, shareRoles, WHOLE } from './support.ts';

async function pairOf(from, to) {
  const [source, subscriber] = await Promise.all([
    startServer({ version: from, side: 'source' }),
    startServer({ version: to, side: 'subscriber' }),
  ]);
  return { source, subscriber, destroy: () => Promise.all([source.destroy(), subscriber.destroy()]) };
}

describe.for([
  [14, 18],
  [18, 15],
])('from %d to %d', ([from, to]) => {
  const shared = useScenarios(() => pairOf(from, to));

  test('every kind of object arrives as pg_dump prints it, with its owner and its grants', async (context) => {
    const t = await shared.scenario(context);
    const reader = `${t.name}_reader`;
    await t.sourceRoot(
      `create role ${reader}`,
      `alter role ${t.replicator} bypassrls`,
      `grant create on schema public to ${t.owner}`,
    );
    await t.sourceRoot(...['citext', 'btree_gist', 'pg_trgm'].map((name) => `create extension ${name}`));
    await Promise.all([shareRoles(t), t.subscriber(`create role ${reader}`), t.source(...library(reader))]);
    const { status, body } = await t.request({ ...WHOLE, schemas: ['public', 'Back Office'] });
    context.expect(status, JSON.stringify(body)).toBe(201);
    context.expect(await mirrored(t)).toEqual([]);
    context
      .expect(await messagesOf(t, 'not-mirrored'))
      .toEqual(['The subscriber gets the rows of the table public.scratch only at a cutover: it is unlogged.']);
    const order =
      "select array_agg(attname::text order by attnum) from pg_attribute where attrelid = 'books'::regclass and attnum > 0 and not attisdropped";
    context.expect(await t.subscriber(order)).toEqual(await t.source(order));
    context.expect(await t.subscriber('select count(*)::int from cloth_list')).toEqual([{ count: 0 }]);

    // Were a trigger or a cascade to fire on the subscriber as well, the rows would differ.
    await t.source("insert into books (title) values ('New'); delete from books where id = 10");
    await t.subscriber(
      "set session_replication_role = replica; delete from books where id = 15; update books set blurb = 'wrong'",
    );
    context.expect((await t.job('repair')).state).toBe('succeeded');
    await t.converges();
  });
});
