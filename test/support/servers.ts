import { createHash, createHmac, pbkdf2Sync } from 'node:crypto';
import { join } from 'node:path';
import pg from 'pg';
import { listsPlugins, majorOf, postgresBinaries } from '../../src/local/postgres/binaries.ts';
import { ThrowawayServer } from '../../src/local/postgres/throwaway-server.ts';
import { startContainer } from './container.ts';

/** Part of every password in the tests, so that a leak of any of them shows. */
export const PASSWORD = 'Hu5hword';

/** PASSWORD as a server stores it. Tests log in thousands of times, and hash it once each time; benchmarks as often as users do. */
export const STORED_PASSWORD = scramVerifier(PASSWORD, process.env.VITEST ? 1 : 4096);

function scramVerifier(password, iterations) {
  const salt = Buffer.from('salt of the tests');
  const salted = pbkdf2Sync(password, salt, iterations, 32, 'sha256');
  const key = (name) => createHmac('sha256', salted).update(name).digest();
  const storedKey = createHash('sha256').update(key('Client Key')).digest('base64');
  return `SCRAM-SHA-256$${iterations}:${salt.toString('base64')}$${storedKey}:${key('Server Key').toString('base64')}`;
}

const SETTINGS = {
  wal_level: 'logical',
  max_connections: 200,
  max_replication_slots: 100,
  max_wal_senders: 50,
  max_worker_processes: 80,
  max_logical_replication_workers: 50,
  wal_receiver_status_interval: 1,
  wal_retrieve_retry_interval: 200,
  shared_buffers: '32MB',
};

/** Less than the 5 s that DROP DATABASE waits for other sessions to end. */
const PROBE_IDLE_MS = 4000;

/** The major versions under test; by default, whichever is at hand. */
export const VERSIONS = {
  source: Number(process.env.REPLORCH_TEST_SOURCE) || undefined,
  subscriber: Number(process.env.REPLORCH_TEST_SUBSCRIBER) || undefined,
};

/** The service tells servers apart by their system identifier, so each side of a pair has its own template, and others none. */
function templateOf(side, binaries) {
  const folder = process.env.REPLORCH_TEST_TEMPLATES;
  return side && folder && join(folder, `${side}-${createHash('sha256').update(binaries).digest('hex').slice(0, 12)}`);
}

export async function startServer({ version = undefined, settings = {}, files = {}, from = undefined, side = undefined } = {}) {
  const inDocker = !from && process.env.REPLORCH_TEST_DOCKER === 'true';
  const binaries = inDocker ? undefined : (from ?? postgresBinaries(version));
  const release = inDocker ? (version ?? 18) : majorOf(binaries);
  // 18 allows 10 subscriptions by default, and older servers refuse the setting that raises that.
  const isRecent = release >= 18;
  const plugins = settings.shared_preload_libraries === 'pglogical' && binaries && listsPlugins(binaries);
  const all = {
    ...SETTINGS,
    ...(isRecent && { max_active_replication_origins: 100 }),
    // Far more than any test writes. Without a limit, preflight warns.
    ...(release >= 13 && { max_slot_wal_keep_size: '100GB' }),
    ...(plugins && { output_plugin_libraries: 'pgoutput, pglogical_output' }),
    ...settings,
  };
  const server = inDocker
    ? await startContainer(version, PASSWORD, all, files)
    : await ThrowawayServer.create(binaries, PASSWORD, all, files, templateOf(side, binaries));

  const loginTo = (database, user = 'postgres') => ({ host: '127.0.0.1', port: server.port, database, user, password: PASSWORD });
  const connect = async (database, user = undefined, options = {}) => {
    const client = new pg.Client({ ...loginTo(database, user), ...options });
    client.on('error', () => {});
    await client.connect();
    return client;
  };

  /** Runs each statement in its own transaction, and returns the rows of the last. */
  const run = async (database, user, statements) => {
    const client = await connect(database, user);
    try {
      let rows = [];
      for (const statement of statements) rows = [await client.query(statement)].flat().at(-1).rows;
      return rows;
    } finally {
      await client.end();
    }
  };

  const pools = new Map();
  /** One query that changes nothing, on a superuser's session that is kept for a while: a new one costs more than most probes. */
  const probe = async (database, query) => {
    if (!pools.has(database))
      pools.set(
        database,
        new pg.Pool({ ...loginTo(database), idleTimeoutMillis: PROBE_IDLE_MS }).on('error', () => {}),
      );
    // A session that the test has ended shows only when it is used.
    return pools
      .get(database)
      .query(query)
      .then(
        ({ rows }) => rows,
        () => run(database, 'postgres', [query]),
      );
  };

  const [{ major }] = await run('postgres', 'postgres', [
    `alter role postgres password '${STORED_PASSWORD}'`,
    "select current_setting('server_version_num')::int / 10000 as major",
  ]);
  return {
    major,
    port: server.port,
    folder: server.folder,
    /** The address at which another server reaches this one. */
    hostFromPeers: server.hostFromPeers ?? '127.0.0.1',
    start: () => server.start(),
    stop: (mode) => server.stop(mode),
    log: () => server.log(),
    destroy: () => server.destroy(),
    connect,
    run,
    probe,
    /** The default way writes the whole template to the WAL, which every stream of the server must then read. */
    createDatabase: (name, owner = 'postgres') =>
      `create database ${name} owner ${owner}${major >= 15 ? ' strategy file_copy' : ''}`,
    endpoint: (database, username = 'postgres') => ({
      host: '127.0.0.1',
      port: server.port,
      database,
      username,
      password: PASSWORD,
      sslmode: 'disable',
    }),
  };
}

/** A source and a subscriber of the versions under test, or else from the given folder of binaries. */
export async function startPair(settings = {}, from = undefined) {
  const [source, subscriber] = await Promise.all([
    startServer({ version: VERSIONS.source, settings, from, side: 'source' }),
    startServer({ version: VERSIONS.subscriber, settings, from, side: 'subscriber' }),
  ]);
  return { source, subscriber, destroy: () => Promise.all([source.destroy(), subscriber.destroy()]) };
}
