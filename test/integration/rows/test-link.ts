import { rowProgressSchema } from '../../../src/core/model/row-task.ts';
import { lookupKey } from '../../../src/core/model/structure.ts';
import { readStructure } from '../../../src/postgres/catalog/structure.ts';
import { openRowWorker } from '../../../src/postgres/rows/worker.ts';
import { withSession } from '../../../src/postgres/session.ts';
import { PASSWORD } from '../../support/servers.ts';
import { until } from '../../support/until.ts';

let serial = 0;

export const countsOf = ({ counts }) => [counts.missing, counts.extra, counts.changed];

/**
 * Two new databases and a subscription between them, made by hand. `both` runs on each side before its own statements.
 * The source's role has REPLICATION and what `grant` gives it.
 */
export async function createLink(
  pair,
  { both = [], source = [], subscriber = [], publish = 'all tables', grant = 'select on all tables in schema public', ...more },
) {
  const name = `rows${++serial}`;
  await Promise.all([
    pair.source.run('postgres', 'postgres', [
      `create role ${name} login replication password '${PASSWORD}'`,
      `create database ${name} ${more.sourceDatabase ?? ''}`,
    ]),
    pair.subscriber.run('postgres', 'postgres', [`create database ${name} ${more.subscriberDatabase ?? ''}`]),
  ]);
  const link = new TestLink(pair, name);
  await Promise.all([
    link.source(...[both, source].flat(), `grant ${grant} to ${name}`, `create publication ${name} for ${publish}`),
    link.subscriber(...[both, subscriber].flat()),
  ]);
  const address = `host=${pair.source.hostFromPeers} port=${pair.source.port} dbname=${name} user=postgres password=${PASSWORD}`;
  await link.subscriber(
    `create subscription ${name} connection '${address}' publication ${name} with (copy_data = ${more.copy ?? true})`,
  );
  await until('the first copy', async () => {
    return (await link.subscriber("select from pg_subscription_rel where srsubstate not in ('r', 's')")).length === 0;
  });
  return link;
}

class TestLink {
  constructor(pair, name) {
    this.pair = pair;
    this.name = name;
    this.endpoints = { source: pair.source.endpoint(name, name), subscriber: pair.subscriber.endpoint(name) };
  }

  source = (...statements) => this.pair.source.run(this.name, 'postgres', statements);
  subscriber = (...statements) => this.pair.subscriber.run(this.name, 'postgres', statements);
  connect = (side) => this.pair[side].connect(this.name);

  async tables(name = 't') {
    const scope = { names: [{ schema: 'public', name }], oids: [], schemas: [] };
    const read = async (endpoint) =>
      (await withSession(endpoint, {}, (session) => readStructure(session, scope))).tables.find((table) => table.name === name);
    const [source, subscriber] = await Promise.all([read(this.endpoints.source), read(this.endpoints.subscriber)]);
    return { source, subscriber };
  }

  async task(mode, { table = 't', ...overrides } = {}) {
    const tables = await this.tables(table);
    const columns = tables.source.columns.filter(({ generated }) => !generated).map(({ name }) => name);
    const defaults = { fillColumns: [], computed: [], key: lookupKey(tables.source), rowFilter: null, stale: false };
    const policy = { ignores: [], mayDelete: true, carriedBack: false, maxLoad: 1 };
    return { mode, ...tables, columns, slotName: this.name, ...defaults, ...policy, ...overrides };
  }

  openWorker = () => openRowWorker(async (side) => this.endpoints[side]);

  /** One slice, in sessions of its own. Its predecessor goes through JSON, as it does in the registry. */
  slice(task, previous, sliceMs) {
    const stored = previous && rowProgressSchema.parse(JSON.parse(JSON.stringify(previous)));
    const worker = this.openWorker();
    return worker.runSlice(task, stored, Date.now() + sliceMs).finally(worker.close);
  }

  async finish(task, previous = undefined, sliceMs = 20_000) {
    let progress = previous;
    while (!progress?.done) progress = await this.slice(task, progress, sliceMs);
    return progress;
  }

  async run(mode, { sliceMs, ...overrides } = {}) {
    return this.finish(await this.task(mode, overrides), undefined, sliceMs);
  }

  async caughtUp() {
    const [{ lsn }] = await this.source('select pg_current_wal_lsn() as lsn');
    const query = `select from pg_replication_slots where slot_name = '${this.name}' and confirmed_flush_lsn >= '${lsn}'`;
    await until('the stream to catch up', async () => (await this.source(query)).length > 0);
  }

  /** The result of `query` on the source and on the subscriber, as sorted text. It owes nothing to the row worker. */
  async contents(query = 'select * from t') {
    const all = `select coalesce(string_agg(found::text, ' ' order by found::text collate "C"), '') as text from (${query}) found`;
    const [[source], [subscriber]] = await Promise.all([this.source(all), this.subscriber(all)]);
    return { source: source.text, subscriber: subscriber.text };
  }

  async isEqual(query) {
    const { source, subscriber } = await this.contents(query);
    return source === subscriber;
  }

  /** Runs `work` while the source executes `statement(0)`, `statement(1)` and so on. */
  async underLoad(statement, work) {
    const client = await this.connect('source');
    let going = true;
    const write = async () => {
      for (let count = 0; going; count++) await client.query(`${statement(count)}; select pg_sleep(0.002)`);
    };
    try {
      const [result] = await Promise.all([work().finally(() => (going = false)), write()]);
      return result;
    } finally {
      await client.end();
    }
  }
}

/** Updates, deletes and inserts on `t(id, n, v)`, scattered over its first `keys` ids. */
export const churn = (keys) => (count) => {
  const id = 1 + ((count * 7919) % keys);
  return [
    `update t set n = n + 1 where id = ${id}`,
    `update t set v = null where id = ${id}`,
    `delete from t where id = ${id}`,
    `insert into t values (${id}, 0, 'again') on conflict do nothing`,
  ][Math.floor(count * Math.SQRT2 * 1000) % 4];
};

/** The usual table, with `rows` rows on the source. */
export const plainTable = (rows) => ({
  both: 'create table t(id int primary key, n numeric, v text)',
  source: `insert into t select g, g, 'v' || g from generate_series(1, ${rows}) g`,
});

/** Makes a collation `other` that is not the database's: ICU's, where the server was built with it. */
export const OTHER_COLLATION = `do $$begin execute format('create collation other from %I',
  (select max(collname) from pg_collation where collname in ('und-x-icu', 'POSIX'))); end$$`;
