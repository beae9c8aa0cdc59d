import { setTimeout as sleep } from 'node:timers/promises';
import { STORED_PASSWORD } from '../../support/servers.ts';

export const NOTES = 'create table t (id int generated always as identity primary key, v text)';
export const WRITE = "insert into t (v) values ('late')";

/** A link whose admin may subscribe, with the tables' owner on both servers. `t.target` is that owner on the subscriber. */
export async function movable(t, schema = NOTES, fields = {}) {
  await t.subscriber(
    `create role ${t.owner} login password '${STORED_PASSWORD}'; grant create on schema public to ${t.owner}`,
    `grant create on database ${t.to.database} to ${t.owner}; set role ${t.owner}; ${schema}`,
  );
  await t.source(schema);
  t.target = (...sql) => t.to.server.run(t.to.database, t.owner, sql);
  await t.link({
    schemas: ['public'],
    healPolicy: 'follow',
    sourceAdminCredentialId: await t.credential('root', t.from, 'postgres'),
    subscriberFromSource: { host: t.to.server.hostFromPeers, port: t.to.server.port },
    ...fields,
  });
  return t;
}

export const readJob = (t, jobId) => t.ok('GET', `/jobs/${jobId}`);

export const reaches = (t, jobId, step) =>
  t.ticksUntil(`the cutover to be ${step}`, async () => {
    const job = await readJob(t, jobId);
    return job.cutover.step === step && job;
  });

export async function cutOver(t, body = {}) {
  return reaches(t, (await t.ok('POST', '/cutover', body)).jobId, 'done');
}

export async function obstacles(t, body = {}) {
  const { findings } = await t.ok('POST', '/cutover?dryRun=true', body);
  return findings.filter(({ severity }) => severity === 'critical');
}

/** The SQLSTATE that the statements fail with, or `ok`. */
export const outcomeOf = (running) =>
  running.then(
    () => 'ok',
    ({ code }) => code,
  );

/** What replication and the fence have in one database. */
export async function objectsAt({ server, database }) {
  const rows = await server.run(database, 'postgres', [
    `select 'publication' as kind from pg_publication
    union select 'slot' from pg_replication_slots where database = current_database() and not temporary
    union select 'subscription' from pg_subscription where subdbid = (select oid from pg_database where datname = current_database())
    union select 'fence' from pg_namespace where nspname = 'replorch' order by 1`,
  ]);
  return rows.map(({ kind }) => kind);
}

/**
 * Writes numbered rows to `ends[0]`, and whenever that fails to the other end, until `stop`. That answers each
 * acknowledged write in order, with the end that took it.
 */
export function startWriter(ends, user, label, restMs, write = 'insert into t (v) values ($1)') {
  const [clients, acknowledged] = [[], []];
  let going = true;
  const writing = (async () => {
    for (let serial = 0, side = 0; going; serial++) {
      const v = `${label} ${serial}`;
      try {
        clients[side] ??= await ends[side].server.connect(ends[side].database, user);
        await clients[side].query(write, [v]);
        acknowledged.push({ v, side, at: performance.now() });
      } catch (error) {
        if (error.code !== '25006') void clients.splice(side, 1, undefined)[0]?.end();
        side = 1 - side;
      }
      await sleep(restMs());
    }
    await Promise.all(clients.map((client) => client?.end()));
    return acknowledged;
  })();
  return {
    acknowledged,
    stop: () => {
      going = false;
      return writing;
    },
  };
}

/**
 * The services, with `around(moment, work)` around everything that a cutover sends to a database. A moment is the
 * stored step, or within the pause the message.
 */
export function intercepted({ services }, around) {
  const open = (engine) => (access) => {
    const databases = engine.open(access);
    const through =
      (name, work) =>
      async (...given) => {
        const step = (await services.registry.get(access.spec.name))?.state.cutover?.step;
        const inPause = name === 'send' ? PAUSE.find(([, pattern]) => pattern.test(given[1]))?.[0] : name;
        return around(step === 'switching' ? inPause : step, () => work(...given));
      };
    const { switchover, execute } = databases;
    return {
      ...databases,
      execute: through('execute', execute),
      observeSource: through('observe', databases.observeSource),
      switchover: {
        ...switchover,
        send: through('send', switchover.send),
        drain: through('drain', switchover.drain),
        markSwitch: through('mark', switchover.markSwitch),
        copy: through('copy', switchover.copy),
        findSequences: async (...given) => {
          const sequences = await switchover.findSequences(...given);
          return { ...sequences, handOver: through('hand-over', sequences.handOver) };
        },
      },
    };
  };
  const engines = Object.entries(services.engines).map(([name, engine]) => [name, { ...engine, open: open(engine) }]);
  return { ...services, engines: Object.fromEntries(engines) };
}

const PAUSE = [
  ['close', /pg_current_wal_insert_lsn/],
  ['advance', /pg_replication_slot_advance/],
  ['decide', /else false end$/],
  ['script', /EVENT TRIGGER/],
  ['disable', /disable/],
  ['open', /select setval\('replorch.fence', 0\)$/],
  ['flush', /select setval\('replorch.cutover', \d+\)$/],
];
