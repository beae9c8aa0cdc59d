import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, it } from 'vitest';
import { postgresBinaries } from '../../src/local/postgres/binaries.ts';
import { PASSWORD, STORED_PASSWORD, startServer } from '../support/servers.ts';
import { critical, outcomeOf, twoClusters } from './support/clusters.ts';
import { runPage } from './support/pages.ts';
import { start } from './support/program.ts';

const DATABASES = ['billing', 'shop'];
const DEFAULTS = { max_replication_slots: 10, max_wal_senders: 10, max_worker_processes: 8, max_logical_replication_workers: 4 };

async function fill(old) {
  await old.run('postgres', 'postgres', [
    `create role app login password '${STORED_PASSWORD}'; create role web login password '${STORED_PASSWORD}' connection limit 7 in role app`,
    'create role auditor; comment on role auditor is \'Uses no database\'; alter role web set search_path = "Odd one", public',
    "alter role postgres set work_mem = '7MB'; alter database postgres set timezone = 'Asia/Tokyo'",
    "create function ping() returns int language sql as 'select 1'",
    ...(old.major >= 15 ? ['grant set on parameter log_statement to auditor'] : []),
    'create database shop owner app',
    "create database billing owner app template template0 encoding 'LATIN1' lc_collate 'C' lc_ctype 'C'",
    "alter role web in database billing set statement_timeout = '9s'",
  ]);
  for (const database of DATABASES)
    await old.run(database, 'app', ["create table t (id serial primary key, v text); insert into t (v) values ('a')"]);
}

const writable = (server, databases = DATABASES) =>
  Promise.all(databases.map((database) => outcomeOf(server.run(database, 'web', ["insert into t (v) values ('w')"]))));

describe.skipIf(process.env.REPLORCH_TEST_DOCKER === 'true')('move --all-databases', () => {
  it('brings what pg_dumpall brings, goes back with what has changed, and cleans up', async ({ onTestFinished }) => {
    const { old, fresh, env, folder, urlOf, move } = await twoClusters({ settings: DEFAULTS });
    await fill(old);
    const tool = (name, args, input) =>
      execFileSync(join(postgresBinaries(fresh.major), name), args, {
        env: { PGPASSWORD: PASSWORD },
        encoding: 'utf8',
        input,
        stdio: 'pipe',
      });
    const dumpAll = (server) => tool('pg_dumpall', ['--dbname', urlOf(server)]);
    const linesOf = (server) =>
      dumpAll(server)
        .split('\n')
        .filter((line) => line && !/^(--|\\(un)?restrict)/.test(line));
    // A dump of a restore does not always print what went in, so the new cluster is compared with a restored one.
    const reference = await startServer({ version: fresh.major });
    onTestFinished(() => reference.destroy());
    tool('psql', ['-qX', urlOf(reference)], dumpAll(old));

    const [moving] = await runPage('docs/upgrade.md', folder, env, 'A whole cluster');
    expect(moving.code, moving.text).toBe(0);
    expect(moving.text).toContain('each of these databases: billing, shop.');
    expect(linesOf(fresh)).toEqual(linesOf(reference));
    expect([await writable(old), await writable(fresh)]).toEqual([
      ['25006', '25006'],
      ['ok', 'ok'],
    ]);

    await fresh.run('postgres', 'postgres', [
      'alter role web connection limit 9; revoke app from web; grant app to auditor; grant auditor to web',
    ]);
    const back = await move('--all-databases', '--back');
    expect(back.code, back.text).toBe(0);
    expect([await writable(old), await writable(fresh)]).toEqual([
      ['ok', 'ok'],
      ['25006', '25006'],
    ]);
    expect(
      await old.run('shop', 'web', ["select (select count(*)::int from t), rolconnlimit from pg_roles where rolname = 'web'"]),
    ).toEqual([{ count: 3, rolconnlimit: 9 }]);
    const cleaned = await move('--all-databases', '--clean-up');
    expect(cleaned.text).toMatch(/In billing: The target keeps its fence[\s\S]*In shop: /);
    for (const server of [old, fresh])
      expect(await server.run('postgres', 'postgres', ['table pg_replication_slots'])).toEqual([]);
  });

  it('has no database on another side than the rest, whichever step it is killed at, and loses no write', async () => {
    const { old, fresh, env, folder, move } = await twoClusters();
    await fill(old);
    const logged = (text) => {
      const [file] = existsSync(join(folder, 'moves'))
        ? readdirSync(join(folder, 'moves')).map((name) => join(folder, 'moves', name, 'service.log'))
        : [];
      return file && existsSync(file) ? readFileSync(file, 'utf8').split(text).length - 1 : 0;
    };
    const acknowledged = { billing: 1, shop: 1 };
    for (const step of [
      'Created the link',
      'Applied create-slot',
      'Started a cutover',
      'Told the cutover',
      'about to stand still',
      'The cutover succeeded',
    ]) {
      const before = logged(step);
      const running = start(['move', env.OLD, env.NEW, '--yes', '--all-databases', '--max-pause', '5'], env);
      while (logged(step) === before && running.child.exitCode === null) await sleep(2);
      await running.stop('SIGKILL');
      const sides = [];
      for (const database of DATABASES) {
        const [onOld] = await writable(old, [database]);
        const [onNew] = onOld === 'ok' ? [] : await writable(fresh, [database]);
        if (onOld === 'ok' || onNew === 'ok') acknowledged[database]++;
        sides.push(onOld === 'ok' ? 'old' : onNew === 'ok' && 'new');
      }
      expect(new Set(sides.filter(Boolean)).size, step).toBeLessThan(2);
    }
    const last = await move('--all-databases');
    expect(last.code, last.text).toBe(0);
    for (const database of DATABASES)
      expect(await fresh.run(database, 'web', ['select count(*)::int from t'])).toEqual([{ count: acknowledged[database] }]);
    expect([await writable(old), await writable(fresh)]).toEqual([
      ['25006', '25006'],
      ['ok', 'ok'],
    ]);
  });

  it('names what cannot move, and does not switch without a database that has just appeared', async () => {
    const { old, fresh, move, findings, urlOf } = await twoClusters({ settings: DEFAULTS });
    await fill(old);
    await old.run('postgres', 'postgres', [
      "alter system set work_mem = '9MB'",
      'select pg_reload_conf()',
      'alter role postgres reset work_mem',
      ...['create database attic allow_connections false', 'create database one', 'create database two'],
    ]);
    const found = await findings('--all-databases');
    expect(critical(found).map(({ object }) => object)).toEqual(['database:attic', 'server:max_logical_replication_workers']);
    expect(found.find(({ object }) => object === 'server:settings').message).toContain('work_mem (9MB and 4MB)');

    const leaving = ['attic', 'one', 'two'].flatMap((name) => ['--ignore', `left-behind:database:${name}`]);
    const psql = `${postgresBinaries(fresh.major)}/psql -X '${urlOf(old)}'`;
    const stopped = await move('--all-databases', ...leaving, '--before', `${psql} -c 'create database late owner app'`);
    expect([stopped.code, stopped.text]).toEqual([1, expect.stringContaining('The database late has appeared')]);
    expect(await writable(old)).toEqual(['ok', 'ok']);

    await old.run('late', 'app', ['create table t (v text)']);
    const moved = await move('--all-databases');
    expect([moved.code, moved.text]).toEqual([0, expect.stringContaining('left-behind:database:attic')]);
    expect(await writable(fresh, [...DATABASES, 'late'])).toEqual(['ok', 'ok', 'ok']);
  });
});
