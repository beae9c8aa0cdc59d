import { setTimeout as sleep } from 'node:timers/promises';
import PQueue from 'p-queue';
import { Served } from '../bench/served.ts';
import { Generator } from '../integration/follow/generator.ts';
import { openedText } from '../support/opened-text.ts';
import { startPair } from '../support/servers.ts';
import { until } from '../support/until.ts';
import * as checks from './checks.ts';
import { Deployment } from './deployment.ts';
import { FAULTS } from './faults.ts';
import { SoakedLink } from './soaked-link.ts';
import { Wire } from './wire.ts';

const INTERVAL_SECONDS = 2;
const INSTANCES = 3;
const FAULTS_AT_ONCE = 3;
const LONGEST_FAULT = 'frozen lease holder';
const LEASE_MS = 25_000;
/** Only a link that is stuck should reach this. On a busy machine, a backlog of migrations takes several minutes. */
const SETTLE_MS = 600_000;

/** Short timeouts, so that a freeze of some seconds can outlast them. */
const SETTINGS = { ...checks.LOG_SETTINGS, wal_sender_timeout: '10s', wal_receiver_timeout: '10s' };

/** Two servers, the service both as functions and as `serve`, and links between the servers that go through wires. */
export class Soak {
  links = [];
  /** Each stands between the functions and AWS while a fault lasts. */
  meddlers = new Set();
  /** What has gone wrong. The soak passes if this stays empty. */
  violations = new Set();
  /** How often each fault struck, and how often the operator had to step in. */
  counts = new Map();
  #dice;
  #drawsUnforeseen;
  #deck = [];
  #turns = { source: new PQueue({ concurrency: 1 }), subscriber: new PQueue({ concurrency: 1 }) };

  constructor(say) {
    this.say = say;
  }

  async start({ seed, engines, migrations }) {
    this.#drawsUnforeseen = migrations === 'all';
    this.#dice = new Generator(seed);
    const preload = engines.includes('pglogical') && { shared_preload_libraries: 'pglogical' };
    this.servers = await startPair({ ...SETTINGS, ...preload });
    const { servers } = this;
    this.wires = { source: await Wire.to(servers.source.port), subscriber: await Wire.to(servers.subscriber.port) };
    this.deployment = await Deployment.start(INSTANCES);
    this.served = await Served.start(INTERVAL_SECONDS);
    this.deployment.cloud.intercept = (call, answer) => {
      this.#report(checks.leaks(`a call of ${call.operation}`, openedText(call.input)));
      return [...this.meddlers].reduce((inner, meddle) => () => meddle(call, inner), answer)();
    };
    this.deployment.schedule(INTERVAL_SECONDS * 1000);
    const [functions, serve] = [this.#home('functions', this.deployment), this.#home('serve', this.served)];
    for (const [home, engine] of [...engines.map((each) => [functions, each]), [serve, engines[0]]]) {
      this.links.push(
        await SoakedLink.create({
          home,
          engine,
          servers,
          wires: this.wires,
          seed: this.#dice.below(2 ** 31),
          drawsUnforeseen: this.#drawsUnforeseen,
        }),
      );
    }
  }

  /** A migration that a crash cut off would leave the generator not knowing the schema, so the two take turns. */
  exclusively(side, work) {
    return this.#turns[side].add(work);
  }

  /** Load, migrations and faults for about this long. */
  async storm(durationMs) {
    const [faulting, writing] = [AbortSignal.timeout(durationMs), new AbortController()];
    const repeat = async (step) => {
      while (!faulting.aborted) await step();
    };
    const load = this.links.map((link) => link.pgbench(writing.signal));
    const [underWay, endsAt] = [new Set(), Date.now() + durationMs];
    const outcomes = await Promise.allSettled([
      ...Array.from({ length: FAULTS_AT_ONCE }, () => repeat(() => this.#injectNext(underWay, endsAt))),
      ...this.links.map((link) => repeat(() => this.exclusively('source', () => link.migrate()).then(() => sleep(3000)))),
      repeat(() => this.#operate().then(() => sleep(3000))),
    ]);
    writing.abort();
    await Promise.all(load);
    for (const { status, reason } of outcomes) if (status === 'rejected') throw reason;
  }

  /** With no more writes or faults, each link must become healthy, and must have the right rows whenever it says so. */
  async settle() {
    const settled = new AbortController();
    const operator = (async () => {
      while (!settled.signal.aborted) await this.#operate().then(() => sleep(1000));
    })();
    const converge = (link) => link.t.recovers(undefined, SETTLE_MS).catch((error) => this.#report([error.message], link));
    await Promise.all(this.links.map(converge));
    settled.abort();
    await operator;
    if (this.violations.size === 0) await this.#expectSlots(this.links.length);
    await this.#inspect();
  }

  async deleteLinks() {
    for (const { t } of this.links) {
      await until(`${t.name} to be deleted`, async () => [200, 404].includes((await t.call('DELETE', '')).status));
    }
    await this.#expectSlots(0);
    await this.#inspect();
  }

  /** Everything that the service and the servers have written down. */
  async logs() {
    return {
      ...Object.fromEntries(this.deployment.instances.map(({ name, output }) => [name, output])),
      serve: this.served.output,
      source: await this.servers.source.log(),
      subscriber: await this.servers.subscriber.log(),
    };
  }

  async destroy() {
    await Promise.all([this.deployment?.destroy(), this.served?.destroy()]);
    await Promise.all([this.servers?.destroy(), ...Object.values(this.wires ?? {}).map((wire) => wire.close())]);
  }

  /** What a Scenario needs of an installation. Its own schedule does the ticking. */
  #home(name, installation) {
    const call = async (method, path, body) => {
      const answer = await installation.call(method, path, body).catch((error) => ({ status: 503, body: { error: `${error}` } }));
      this.#report(checks.leaks(`the answer to ${method} ${path}`, JSON.stringify(answer.body)));
      if (answer.status === 500) this.#report([`${method} ${path} answered 500`]);
      return answer;
    };
    return { name, call, tick: () => sleep(500), storeSecret: (...given) => installation.storeSecret(...given) };
  }

  /** Faults are dealt from a shuffled deck, so that even a short run has every kind. */
  async #injectNext(underWay, endsAt) {
    if (this.#deck.length === 0) {
      const others = Object.keys(FAULTS).filter((name) => name !== LONGEST_FAULT);
      this.#deck.push(LONGEST_FAULT);
      while (others.length > 0) this.#deck.push(...others.splice(this.#dice.below(others.length), 1));
    }
    const [name, dice] = [this.#deck.shift(), new Generator(this.#dice.below(2 ** 31))];
    const wouldOverrun = name === LONGEST_FAULT && Date.now() + LEASE_MS > endsAt;
    if (!underWay.has(name) && !wouldOverrun) {
      underWay.add(name);
      this.say(`fault: ${name}`);
      if ((await FAULTS[name](this, dice).finally(() => underWay.delete(name))) !== false) this.#count(name);
    }
    await sleep(1000 + dice.below(4000));
  }

  /** After a crash of the subscriber nothing tells an unseen error from a person's DISABLE, so the service asks for a person. */
  async #operate() {
    for (const { t } of this.links) {
      const { findings = [] } = (await t.call('GET', '')).body;
      if (!findings.some(({ code }) => code === 'disabled-externally')) continue;
      if ((await t.call('POST', '/resume')).status !== 200) continue;
      this.say(`the operator resumed ${t.name}`);
      this.#count('resume by the operator');
    }
  }

  /** A copy's slot goes a moment after its table is ready, and a temporary one with its session. */
  async #expectSlots(count) {
    let found;
    const isClean = async () => {
      found = await checks.leftovers(this.servers, count);
      return found.length === 0;
    };
    await until('leftovers to go', isClean, 30_000).catch((error) => this.#report(found ?? [error.message]));
  }

  async #inspect() {
    const logs = await this.logs();
    this.counts.set('password logged by pglogical itself', logs.subscriber.match(checks.PGLOGICAL_DSN)?.length ?? 0);
    this.#report(checks.failedWrites(logs.source));
    this.#report(checks.refusedRepeats(logs.source + logs.subscriber));
    for (const [name, text] of Object.entries(logs))
      this.#report(checks.leaks(`the log of ${name}`, text.replace(checks.PGLOGICAL_DSN, '')));
    for (const { name, crashes } of this.deployment.instances) if (crashes > 0) this.#report([`${name} ended by itself`]);
    for (const link of this.links) {
      this.#report(await checks.repeatedChanges(link.t), link);
      await link.t.call('GET', '/events?limit=1000');
    }
  }

  #count(name) {
    this.counts.set(name, (this.counts.get(name) ?? 0) + 1);
  }

  #report(violations, link = undefined) {
    for (const violation of violations) this.violations.add(link ? `${link.label}: ${violation}` : violation);
  }
}
