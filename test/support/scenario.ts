import { afterAll, beforeAll } from 'vitest';
import { STORED_PASSWORD, startPair } from './servers.ts';
import { until } from './until.ts';
import { startWorld } from './world.ts';

const EVERY_TABLE = `
  select format('select %s from %s', (select string_agg(quote_ident(attname), ', ' order by attnum) from pg_attribute
    where attrelid = c.oid and attnum > 0 and not attisdropped and attgenerated = ''), c.oid::regclass) as query
  from pg_class c where relkind in ('r', 'p') and not relispartition and oid > 16383 and relnamespace::regnamespace::text <> 'pglogical'`;

const probe = ({ server, database }, query) => server.probe(database, query);

let serial = 0;

/** Two databases and one link between them. The source's tables belong to a role that is no superuser. */
export class Scenario {
  /** `ends` may give `from` or `to` as `{ server, database }`, to share a database with another scenario. */
  static async create(world, servers, ends = {}, engine = 'native') {
    const name = `link${++serial}`;
    const from = { server: servers.source, database: `${name}_from`, ...ends.from };
    const to = { server: servers.subscriber, database: `${name}_to`, ...ends.to };
    const [owner, replicator] = [`${name}_owner`, `${name}_replicator`];
    await from.server.run('postgres', 'postgres', [
      `create role ${owner} login password '${STORED_PASSWORD}'`,
      `create role ${replicator} login replication password '${STORED_PASSWORD}'`,
      ...(ends.from?.database ? [] : [from.server.createDatabase(from.database, owner)]),
    ]);
    if (!ends.to?.database) await to.server.run('postgres', 'postgres', [to.server.createDatabase(to.database)]);
    if (ends.from?.database)
      await from.server.run(from.database, 'postgres', [`grant select on all tables in schema public to ${replicator}`]);
    const grants = ['select on tables', 'select on sequences', 'usage on schemas'];
    const defaults = grants.map((grant) => `alter default privileges for role ${owner} grant ${grant} to ${replicator}`);
    await from.server.run(from.database, 'postgres', defaults);
    return Object.assign(new Scenario(), { world, name, from, to, owner, replicator, engine });
  }

  /** What pglogical asks of a source whose owner and replication role are no superusers. */
  grantPglogical = () =>
    this.sourceRoot(
      'create extension if not exists pglogical',
      `grant usage on schema pglogical to ${this.owner}, ${this.replicator}`,
      `grant select on all tables in schema pglogical to ${this.replicator}`,
    );

  /** Each statement is its own transaction. These return the rows of the last. */
  source = (...sql) => this.from.server.run(this.from.database, this.owner, sql);
  sourceRoot = (...sql) => this.from.server.run(this.from.database, 'postgres', sql);
  subscriber = (...sql) => this.to.server.run(this.to.database, 'postgres', sql);
  both = (...sql) => Promise.all([this.source(...sql), this.subscriber(...sql)]);

  /** Calls one of this link's routes and returns `{ status, body }`. */
  call = (method, route, body = undefined) => this.world.call(method, `/replications/${this.name}${route}`, body);
  tick = () => this.world.tick(this.name);
  health = () => this.ok('GET', '/health');
  plan = () => this.ok('GET', '/plan');

  /** The body of an answer that must be a success. */
  async ok(method, route, body = undefined) {
    const answer = await this.call(method, route, body);
    if (answer.status >= 300) throw new Error(`${method} ${route}: ${answer.status} ${JSON.stringify(answer.body)}`);
    return answer.body;
  }

  async credential(label, { server, database }, username, overrides = {}) {
    const id = `memory:${this.name}-${label}`;
    await this.world.call('POST', '/credentials', { id, ...server.endpoint(database, username), ...overrides });
    return id;
  }

  /** A whole spec for public.t with autoHeal, whose credentials are stored. */
  async spec(fields = {}) {
    const isPglogical = (fields.engine ?? this.engine) === 'pglogical';
    if (isPglogical && !this.withoutGrants) await this.grantPglogical();
    return {
      name: this.name,
      ...(isPglogical && { engine: 'pglogical' }),
      sourceCredentialId: await this.credential('source', this.from, this.replicator),
      sourceAdminCredentialId: await this.credential('admin', this.from, isPglogical ? 'postgres' : this.owner),
      subscriberCredentialId: await this.credential('subscriber', this.to, 'postgres'),
      source: { hostFromSubscriber: this.from.server.hostFromPeers },
      ...(fields.schemas || fields.adopt ? {} : { tables: ['public.t'] }),
      autoHeal: true,
      ...fields,
    };
  }

  async request(fields = {}) {
    return this.world.call('POST', '/replications', await this.spec(fields));
  }

  /** Creates the link and waits for its first copy. `compare` is as for `rowsAreEqual`. */
  async link(fields = {}, compare = undefined) {
    const { status, body } = await this.request(fields);
    if (status !== 201) throw new Error(`creating the link: ${status} ${JSON.stringify(body)}`);
    await this.converges(compare);
  }

  /** Each entry is a query for both sides, or a pair of them. By default, every table of the source. */
  async rowsAreEqual(compare = undefined) {
    const queries = (compare ?? (await probe(this.from, EVERY_TABLE)).map(({ query }) => query)).map((entry) => [entry].flat());
    const digests = (pick) =>
      `select array[${queries.map((entry) => `(select md5(string_agg(r_::text, '|' order by r_::text collate "C")) from (${pick(entry)}) r_)`)}]::text[] as digests`;
    const [there, here] = await Promise.all([
      probe(
        this.from,
        digests((entry) => entry[0]),
      ),
      probe(
        this.to,
        digests((entry) => entry.at(-1)),
      ).catch(() => []),
    ]);
    return JSON.stringify(there) === JSON.stringify(here);
  }

  async isCaughtUp(patienceMs = 1500) {
    const query = `select bool_and(confirmed_flush_lsn >= '${(await probe(this.from, 'select pg_current_wal_lsn() as lsn'))[0].lsn}') as done
      from pg_replication_slots where database = current_database() and not temporary`;
    return until('the stream to catch up', async () => (await probe(this.from, query))[0].done, patienceMs).catch(() => false);
  }

  /** Ticks until `accept` returns something for the link's stored state, and returns that. */
  async ticksUntil(what, accept, patienceMs = undefined) {
    let state;
    const describe = () =>
      `${what}; it is ${state?.status} with ${JSON.stringify(state?.findings.map(({ message }) => message))}`;
    const tickAndAsk = async () => {
      await this.tick();
      state = await this.ok('GET', '');
      return accept(state);
    };
    return until(describe, tickAndAsk, patienceMs);
  }

  /** Ticks until a finding stands, and returns it. */
  finds(code) {
    return this.ticksUntil(`the finding ${code}`, ({ findings }) => findings.find((finding) => finding.code === code));
  }

  /** Ticks until the link is healthy with equal rows and nothing but proposals in its plan. Healthy over wrong rows fails at once. */
  async converges(compare = undefined, patienceMs = undefined, whenSick = undefined) {
    const isDone = async ({ status }) => {
      if (status === 'degraded' || status === 'stalled') await whenSick?.();
      if (status !== 'healthy' || !(await this.isCaughtUp())) return false;
      const isEqual = await this.rowsAreEqual(compare);
      if (!isEqual && (await this.health()).status === 'healthy' && !(await this.rowsAreEqual(compare))) {
        throw new Error(`${this.name} is healthy and caught up, and its rows differ`);
      }
      return isEqual && (await this.plan()).actions.every(({ level }) => level === 'manual');
    };
    await this.ticksUntil('the link to be healthy with equal rows', isDone, patienceMs);
  }

  /** Approves what the link needs at these levels, as one who reads the plan would. Returns those actions. */
  async approveNeeded(levels = ['manual']) {
    const { planId, actions = [] } = (await this.call('GET', '/plan')).body;
    const needed = actions.filter(({ level, optional }) => levels.includes(level) && !optional);
    const isDue = needed.some(({ waitingFor }) => !waitingFor);
    const answer = isDue && (await this.call('POST', '/heal', { planId, actions: needed.map(({ id }) => id) }));
    return answer?.status === 200 ? needed : [];
  }

  /** As `converges`, approving what is needed on the way. Returns the actions of each plan that was approved. */
  async recovers(compare = undefined, patienceMs = undefined, levels = undefined) {
    const approved = [];
    await this.converges(compare, patienceMs, async () => approved.push(await this.approveNeeded(levels)));
    return approved.filter((actions) => actions.length > 0);
  }

  /** Runs `change` with the link paused, so that all of it waits in the WAL. */
  async behind(change) {
    await this.ok('POST', '/pause');
    await change();
    await this.ok('POST', '/resume');
  }

  /** Approves the whole plan. */
  async approve() {
    const approved = async () => {
      const answer = await this.call('POST', '/heal', { planId: (await this.plan()).planId });
      return answer.status === 200 && answer.body.actions;
    };
    return until('the plan to be approved', approved);
  }

  /** Starts a job, ticks until it has ended, and returns it. */
  async job(kind, body = {}) {
    const { jobId } = await this.ok('POST', `/${kind}`, body);
    return this.ticksUntil(`the ${kind} job to end`, async () => {
      const job = await this.ok('GET', `/jobs/${jobId}`);
      return !['queued', 'running'].includes(job.state) && job;
    });
  }

  /** Frees the slots and workers that the link holds. */
  async remove() {
    await this.call('DELETE', '?force=true');
  }
}

/** Starts servers and the service for a test file. `scenario(context)` makes a Scenario that is removed when its test ends. */
export function useScenarios(start = () => startPair(), engine = 'native') {
  const shared = {
    servers: undefined,
    world: undefined,
    async scenario({ onTestFinished }, ends = {}) {
      const made = await Scenario.create(shared.world, shared.servers, ends, engine);
      onTestFinished(() => made.remove());
      return made;
    },
  };
  beforeAll(async () => {
    [shared.servers, shared.world] = await Promise.all([start(), startWorld()]);
  });
  afterAll(async () => {
    await shared.world?.stop().finally(() => shared.servers?.destroy());
  });
  return shared;
}
