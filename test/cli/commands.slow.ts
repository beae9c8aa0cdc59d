import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { parse, stringify } from 'yaml';
import { needs } from '../integration/probes.ts';
import { PASSWORD } from '../support/servers.ts';
import { until } from '../support/until.ts';
import { ORDERS, startInstallation } from './support/installation.ts';
import { run } from './support/program.ts';

let installation;
beforeAll(async () => {
  installation = await startInstallation();
});
afterAll(() => installation?.destroy());

/** Runs a command whose words hold no spaces, checks its exit code, and returns what it printed. */
async function exits(code, line, env = {}) {
  const outcome = await run(line.split(' '), { ...installation.env, PGPASSWORD: PASSWORD, ...env });
  expect(outcome.code, `replorch ${line}\n${outcome.text}`).toBe(code);
  return line.includes('--json') ? JSON.parse(outcome.stdout) : outcome.text;
}

async function saved(name, content) {
  const path = join(installation.folder, name);
  await writeFile(path, content);
  return path;
}

describe.concurrent('against a real service', { timeout: 300_000 }, () => {
  it('goes from the alarm to an approved fix', async () => {
    const { source, subscriber } = await installation.link('paged');
    await source.sql("alter table orders add currency text default 'EUR'", 'insert into orders values (101, 1)');
    await installation.reaches('paged', 'stalled');

    expect(await exits(0, 'status')).toMatch(/^paged +stalled .*column-missing/m);
    expect(await exits(3, 'health paged')).toMatch(
      /column-missing +public.orders, column currency[\s\S]*Remedy:[\s\S]*Next: replorch heal paged/,
    );
    expect(await exits(0, 'structure paged')).toMatch(/currency text +- +missing on the subscriber/);
    expect(await exits(4, 'wait paged --timeout 0')).toContain('column-missing');
    expect(await exits(3, 'wait paged')).toMatch(/add-column public.orders.*\nNext: replorch heal paged/);
    const { planId } = await exits(3, 'plan paged --exit-code --json');
    expect(await exits(0, `heal paged --plan ${planId} --yes`)).toMatch(/\n +alter table.*add column[\s\S]*✓ applied/);
    await exits(0, 'wait paged');
    expect(await subscriber.sql("select count(*)::int from orders where currency = 'EUR'")).toEqual([{ count: 101 }]);
    expect(await exits(0, 'events paged')).toMatch(/action, by token[\s\S]*add column/);
    expect(await exits(0, 'samples paged')).toMatch(/^TIME +LAG +WAL RETAINED\n\d{4}-/);
  });

  it('finds and repairs rows that differ, and skips a conflict', async () => {
    const { source, subscriber } = await installation.link('rows');
    await subscriber.sql('delete from orders where id <= 2', 'insert into orders values (500, 0)');
    expect(await exits(3, 'verify rows')).toMatch(/public.orders +100 +2 +1 +0 +0[\s\S]*Next: replorch repair rows/);

    await source.sql('insert into orders values (500, 5)');
    const conflict = async () => (await installation.client.health('rows')).findings.find(({ code }) => code === 'row-conflict');
    const { lsn } = await until('the conflict to be found', conflict);
    await exits(2, `skip rows ${lsn}`);
    expect(await exits(0, `skip rows ${lsn} --yes`)).toContain('✓ applied');

    const { jobId } = await exits(0, 'repair rows --table public.orders --yes --no-wait --json');
    expect(await exits(0, `job rows ${jobId} --wait`)).toContain('3 repaired');
    expect(await exits(0, 'jobs rows')).toMatch(/repair +succeeded +100%/);
    expect(await exits(0, `cancel rows ${jobId} --json`)).toMatchObject({ state: 'succeeded' });
    const everything = 'select * from orders order by id';
    expect(await subscriber.sql(everything)).toEqual(await source.sql(everything));
  });

  it('applies a file, changes what changed, and deletes only with --prune', async () => {
    const { source, subscriber, spec } = await installation.databases('filed', [
      ...ORDERS,
      'create table notes (id serial primary key)',
      'insert into notes default values',
    ]);
    await subscriber.sql('create table notes (id serial primary key)');
    const link = { ...spec, tables: ['public.orders'], createTables: true };
    const file = (links) => saved('filed.yaml', Buffer.from(`\ufeff${stringify({ links })}`.replaceAll('\n', '\r\n'), 'utf16le'));

    const refused = await exits(1, `apply -f ${await file([{ ...link, tables: ['public.absent'] }])} --yes`);
    expect(refused).toMatch(/table-missing-on-source[\s\S]*filed was not created/);
    const path = await file([link]);
    expect(await exits(3, `apply -f ${path} --dry-run`)).toMatch(/\+ filed will be created[\s\S]*create publication/);
    expect(await source.sql('select from pg_publication')).toEqual([]);
    expect(await exits(0, `apply -f ${path} --yes`)).toMatch(/✓ created filed[\s\S]*filed is healthy/);
    expect(await exits(0, `apply -f ${path}`)).toContain('0 to create, 0 to update, 0 to delete, 1 unchanged');

    await file([{ ...link, autoHeal: true, slotName: 'other' }]);
    expect(await exits(2, `apply -f ${path} --yes`)).toContain('slotName of filed');
    await file([{ ...link, autoHeal: true, tables: ['public.orders', 'public.notes'] }]);
    expect(await exits(0, `apply -f ${path} --yes`)).toMatch(/\+ public.notes\s+autoHeal: false → true/);
    await exits(0, 'wait filed');
    expect(await exits(0, 'sync-sequences filed')).toMatch(/notes_id_seq.* 1$/m);

    await file([]);
    expect(await exits(0, `apply -f ${path} --yes`)).toMatch(/kept without --prune: .*filed/);
    expect((await exits(3, `apply -f ${path} --prune --dry-run --json`)).difference.delete).toContain('filed');
    await exits(0, 'delete filed --yes');
    expect(await source.sql('select from pg_publication')).toEqual([]);
  });

  it('names the approval that a new link needs, and follows migrations of its listed columns', async (context) => {
    needs(context, installation.pair, 15);
    const { source, spec } = await installation.databases('listed', [
      'create domain code as text',
      'create table t (id int primary key, c code, old text, gone text, email text)',
    ]);
    const link = { ...spec, createTables: true, autoHeal: true, healPolicy: 'follow' };
    const file = (columns) => saved('listed.yaml', stringify({ links: [{ ...link, tables: [{ table: 't', columns }] }] }));
    const path = await file(['id', 'c', 'old', 'gone']);
    expect(await exits(3, `apply -f ${path} --yes`)).toMatch(/waits for approval[\s\S]*Next: replorch heal listed/);
    await until('the link to be approved', async () => {
      await exits(0, 'heal listed --yes');
      return (await installation.client.health('listed')).status === 'healthy';
    });

    const lists = (names) =>
      until(
        `the spec to list ${names}`,
        async () => (await installation.client.get('listed')).tables[0].columns.join() === names,
      );
    await source.sql('alter table t rename old to new');
    await lists('id,c,new,gone');
    await source.sql('alter table t drop gone cascade');
    await lists('id,c,new');
    expect(await exits(0, `apply -f ${path} --dry-run`)).toMatch(/no column old .* new in its place[\s\S]*no column gone/);
    await file(undefined);
    expect(await exits(2, `apply -f ${path}`)).toContain('public.t: column email');
  });

  it('checks, discovers and adopts replication that was set up by hand', async () => {
    const { source, subscriber, spec } = await installation.databases('byhand');
    const { hostFromPeers, port } = installation.pair.source;
    await source.sql('create publication pub for table orders');
    await subscriber.sql(ORDERS[0]);
    const check = `check ${source.url} ${subscriber.url}`;
    const noService = { REPLORCH_URL: 'ftp://unused' };
    expect(await exits(1, check, noService)).toContain('has no subscription');

    const connection = `host=${hostFromPeers} port=${port} dbname=byhand user=postgres password=${PASSWORD}`;
    await subscriber.sql(`create subscription sub connection '${connection}' publication pub with (slot_name = 'its_slot')`);
    await until('the copy', async () => (await subscriber.sql("select from pg_subscription_rel where srsubstate = 'r'")).length);
    expect(await exits(0, check, noService)).toContain('sub is healthy');

    await source.sql('alter table orders add note text');
    expect(await exits(3, check, noService)).toMatch(/column-missing[\s\S]*add column.*"note"/);
    expect(Object.keys((await subscriber.sql('select * from orders'))[0])).toEqual(['id', 'total']);
    expect(await exits(1, check, { PGPASSWORD: `${PASSWORD}-wrong` })).toMatch(/Cannot read the \w+ at 127.*password/);

    const found = await exits(
      0,
      `discover ${subscriber.url} --source ${spec.sourceCredentialId} --subscriber ${spec.subscriberCredentialId}`,
    );
    expect(found).toContain(`postgres://postgres@${hostFromPeers}:${port}/byhand`);
    expect(parse(found).links).toMatchObject([{ name: 'sub', adopt: true, publicationName: 'pub', slotName: 'its_slot' }]);
    const path = await saved('found.yaml', found);
    await subscriber.sql('alter table orders add note text');
    expect(await exits(0, `apply -f ${path} --yes`)).toContain('sub is healthy');
    expect(await exits(0, `apply -f ${path}`)).toContain('1 unchanged');
  });

  it('withdraws an approval that waits for a lock', async () => {
    const { source, subscriber } = await installation.link('withdrawn');
    const approved = async () => (await installation.client.plan('withdrawn')).actions.filter(({ approvedBy }) => approvedBy);
    const reader = await installation.pair.subscriber.connect('withdrawn');
    try {
      await reader.query('begin; select from orders');
      await source.sql('alter table orders add note text');
      const { planId } = await installation.client.plan('withdrawn');
      await installation.client.heal('withdrawn', { planId });
      const [{ id }] = await approved();
      expect(await exits(0, `withdraw withdrawn ${id}`)).toContain(`Withdrew the approval of ${id}`);
      expect(await exits(1, `withdraw withdrawn ${id}`)).toContain(`No approval of ${id} stands`);
    } finally {
      await reader.end();
    }
    expect(await approved()).toEqual([]);
    expect(Object.keys((await subscriber.sql('select * from orders'))[0])).toEqual(['id', 'total']);
  });

  it('releases a link only when told yes, and brings it back with a resync', async () => {
    const { source, subscriber } = await installation.link('released');
    const slots = 'select from pg_replication_slots where database = current_database()';
    await exits(2, 'release released');
    expect(await source.sql(slots)).toHaveLength(1);
    expect(await exits(0, 'release released --yes')).toContain('Released released.');
    expect(await source.sql(slots)).toEqual([]);

    await source.sql('insert into orders values (101, 1)');
    await exits(0, 'resync released --yes');
    expect(await subscriber.sql('select count(*)::int from orders')).toEqual([{ count: 101 }]);
  });

  it('has a command for each of the other routes', async () => {
    const { source, spec } = await installation.link('other');
    expect(await exits(0, 'credentials stores')).toContain('local');
    await exits(0, `credentials set local:team/other ${source.url}`);
    await exits(0, 'credentials exists local:team/other');
    await exits(0, 'credentials delete local:team/other');
    await exits(3, 'credentials exists local:team/other');

    const sides = `--source ${spec.sourceCredentialId} --subscriber ${spec.subscriberCredentialId}`;
    expect(await exits(3, `create second ${sides} --table public.absent --dry-run`)).toContain('table-missing-on-source');
    expect(await exits(0, 'update other --auto-heal --verify-every 1d --json')).toMatchObject({
      autoHeal: true,
      verifyEverySeconds: 86_400,
    });
    expect(await exits(0, 'update other --verify-every 0 --json')).toMatchObject({ verifyEverySeconds: 0 });
    expect(await exits(0, 'get other')).toMatch(/verifyEverySeconds +0/);
    expect(await exits(1, `create other ${sides} --table public.absent`)).toContain('that is: replorch update other');
    expect(await exits(0, 'update other --no-auto-heal --unset verifyEverySeconds')).not.toMatch(
      /verifyEverySeconds|autoHeal +true/,
    );
    expect(await exits(0, 'get other')).toMatch(/createTables +true/);
    expect(await exits(0, 'list')).toMatch(/^other +127.0.0.1:\d+\/other/m);
    expect(await exits(0, 'pause other')).toContain('other is paused');
    expect((await exits(0, 'resume other --json')).status).not.toBe('paused');
    expect(await exits(0, 'refresh-connection other')).toContain('already has the current');
    expect(await exits(0, 'openapi --json')).toMatchObject({ openapi: '3.1.0' });
    expect(await exits(1, 'health nobody --json')).toMatchObject({ code: 'not-found' });
    expect(await exits(1, 'status', { REPLORCH_TOKEN: 'wrong' })).toContain('refused the token');
  });
});
