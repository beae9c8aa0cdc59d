import { execFile } from 'node:child_process';
import { appendFile, rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { describe, expect, test } from 'vitest';
import { postgresBinaries } from '../../src/local/postgres/binaries.ts';
import { useScenarios } from '../support/scenario.ts';
import { PASSWORD, startServer } from '../support/servers.ts';
import { until } from '../support/until.ts';
import { appliedActions, firstValue, linked } from './probes.ts';

const SYNCING = { sync_replication_slots: 'on', hot_standby_feedback: 'on' };

function recentBinaries() {
  try {
    return postgresBinaries(18, console.log);
  } catch (error) {
    if (process.env.CI && process.env.CI !== 'false') throw error;
    process.stderr.write(`\n*** SKIPPING TESTS: ${error.message} ***\n\n`);
  }
}
const from = recentBinaries();

/** A new server whose data folder is replaced by a base backup of the primary. */
async function startStandby(primary, settings) {
  const standby = await startServer({ from });
  await standby.stop();
  const { uid, gid } = await stat(standby.folder);
  const data = join(standby.folder, 'data');
  await rm(data, { recursive: true });
  const connection = `host=127.0.0.1 port=${primary.port} dbname=postgres user=postgres password=${PASSWORD}`;
  const options = ['--write-recovery-conf', '--create-slot', '--slot=standby', '--checkpoint=fast', '--no-sync'];
  await promisify(execFile)(join(from, 'pg_basebackup'), ['-d', connection, '-D', data, ...options], {
    uid,
    gid,
    cwd: standby.folder,
  });
  const lines = Object.entries({ port: standby.port, ...settings }).map(([name, value]) => `${name} = '${value}'\n`);
  await appendFile(join(data, 'postgresql.auto.conf'), lines.join(''));
  await standby.start();
  return standby;
}

describe.runIf(from).concurrent('a failover of the source', () => {
  const shared = useScenarios(async () => {
    const subscriber = await startServer({ from });
    return { subscriber, destroy: subscriber.destroy };
  });

  async function withStandby(context, settings, { guarded = false } = {}) {
    const primary = await startServer({ from });
    context.onTestFinished(primary.destroy);
    const standby = await startStandby(primary, settings);
    context.onTestFinished(standby.destroy);
    if (guarded)
      await primary.run('postgres', 'postgres', [
        "alter system set synchronized_standby_slots = 'standby'",
        'select pg_reload_conf()',
      ]);
    const t = await linked(await shared.scenario(context, { from: { server: primary } }), { healPolicy: 'follow' });
    const onStandby = (sql) => firstValue(standby.run('postgres', 'postgres', [sql]));
    const moveTo = async (server) => {
      t.from = { ...t.from, server };
      await t.credential('source', t.from, t.replicator);
      await t.credential('admin', t.from, t.owner);
    };
    // A synced slot is kept only once the primary's has moved past the point at which the standby first saw it.
    const slotIsSynced = async () => {
      await t.sourceRoot("update t set v = 'a'", 'select pg_log_standby_snapshot()');
      return onStandby('select exists(select from pg_replication_slots where synced and not temporary)');
    };
    if (settings.sync_replication_slots) await until('the slot to be synced', slotIsSynced, 100_000);
    const promote = async () => {
      await onStandby('select pg_promote()');
      await moveTo(standby);
    };
    return { t, primary, standby, promote, moveTo };
  }

  const adviceOf = async (t) =>
    (await t.health()).findings.filter(({ code }) => code === 'failover-unsafe').map(({ message }) => message);

  test('is come through on the same slot, and a return to the old primary is not', async (context) => {
    const { t, primary, standby, promote, moveTo } = await withStandby(context, SYNCING, { guarded: true });
    expect(await adviceOf(t)).toEqual([]);
    await moveTo(standby);
    expect(await t.finds('source-unreachable')).toMatchObject({ message: expect.stringContaining('standby') });
    await moveTo(primary);
    await t.behind(async () => {
      await t.source("insert into t values (2, 'queued across the failover')");
      await primary.stop();
      await promote();
    });
    await t.source('alter table t add c int default 7', "insert into t values (3, 'on the new primary')");
    await t.converges();
    expect((await appliedActions(t)).filter(({ kind }) => kind === 'create-slot')).toHaveLength(1);
    expect(new Set((await t.ok('GET', '/jobs')).jobs.map(({ kind }) => kind))).toEqual(new Set(['verify']));

    await primary.start();
    await moveTo(primary);
    expect(await t.finds('slot-lost')).toMatchObject({
      message: expect.stringContaining('timeline'),
      remedy: expect.stringContaining('resync'),
    });
  });

  test('that loses changes which the subscriber has is never healthy until a resync', async (context) => {
    const { t, primary, standby, promote } = await withStandby(context, SYNCING);
    expect(await adviceOf(t)).toEqual([expect.stringContaining('ahead of the standby')]);
    await standby.stop();
    await t.source("insert into t select g, repeat('lost', 100) from generate_series(2, 20000) g");
    await t.converges();
    await primary.stop('immediate');
    await standby.start();
    await promote();
    await t.source("insert into t values (2, 'kept')");
    await t.ticksUntil('the link to say so', ({ status, findings }) => {
      expect(status).not.toBe('healthy');
      return findings.some(({ code }) => code === 'slot-lost');
    });
    await t.job('resync');
    await t.source("insert into t values (3, 'after')");
    await t.converges();
  });

  test('to a standby that syncs no slots is warned of, and rebuilt by resync', async (context) => {
    const { t, primary, promote } = await withStandby(context, {});
    expect(await adviceOf(t)).toEqual([expect.stringContaining('No standby of the source syncs')]);
    await primary.stop();
    await promote();
    await t.source('delete from t', "insert into t values (2, 'b')");
    await t.finds('slot-lost');
    await t.job('resync');
    await t.converges();
  });
});
