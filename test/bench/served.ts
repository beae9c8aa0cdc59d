import { fork } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { startPair } from '../support/servers.ts';
import { until } from '../support/until.ts';

const PROGRAM = join(import.meta.dirname, '../../dist/src/cli/main.js');
const TOKEN = 'token-of-the-bench';
const REPORT_USAGE = `data:text/javascript,process.on('message', () => process.send({ ...process.resourceUsage(), ...process.memoryUsage() }))`;

export const DEFAULT_INTERVAL_SECONDS = 5;

/** PostgreSQL's own values of the settings that the tests change for speed. */
export const SERVER_DEFAULTS = {
  fsync: 'on',
  shared_buffers: '128MB',
  wal_receiver_status_interval: 10,
  wal_retrieve_retry_interval: 5000,
};

/** The built `replorch serve` in a process of its own, with the `call` that a Scenario needs. */
export class Served {
  /** All that it has printed, over all its lives. */
  output = '';
  #folder;
  #child;
  #url;
  #interval;

  /** `prepare` is given the data folder before the first start. */
  static async start(interval, prepare = undefined) {
    const served = new Served();
    served.#folder = await mkdtemp(join(tmpdir(), 'replorch-served-'));
    await prepare?.(served.#folder);
    await served.restart(interval);
    return served;
  }

  /** Starts again on the same data folder. */
  async restart(interval = this.#interval) {
    this.#interval = interval;
    await this.kill();
    const from = this.output.length;
    const args = ['serve', '--port', '0', '--data-dir', this.#folder, '--interval', String(interval)];
    const env = { ...process.env, REPLORCH_TOKEN: TOKEN, AWS_EC2_METADATA_DISABLED: 'true' };
    this.#child = fork(PROGRAM, args, { execArgv: ['--import', REPORT_USAGE], env, silent: true });
    for (const stream of [this.#child.stdout, this.#child.stderr]) {
      stream.setEncoding('utf8').on('data', (text) => {
        this.output += text;
      });
    }
    const listening = () => /Listening on ([^"]+)\."/.exec(this.output.slice(from))?.[1];
    this.#url = await until(() => `serve to listen: ${this.output.slice(from)}`, listening);
  }

  async call(method, path, body = undefined) {
    const headers = { authorization: `Bearer ${TOKEN}` };
    const answer = await fetch(`${this.#url}/api/v1${path}`, { method, headers, body: body && JSON.stringify(body) });
    return { status: answer.status, body: await answer.json() };
  }

  /** Tries again while the process is down. */
  async storeSecret(name, value) {
    const id = `local:${name}`;
    const store = () => this.call('POST', '/credentials', { id, ...value }).catch(() => ({}));
    await until(`${id} to be stored`, async () => (await store()).status === 201);
    return id;
  }

  /** Its peak resident size, its present one, and the processor time that it has used. */
  async usage() {
    this.#child.send('usage');
    const [{ rss, maxRSS, userCPUTime, systemCPUTime }] = await once(this.#child, 'message');
    return { megabytes: (maxRSS * 1024) / 1e6, residentMegabytes: rss / 1e6, cpuSeconds: (userCPUTime + systemCPUTime) / 1e6 };
  }

  get pid() {
    return this.#child.pid;
  }

  signal(name) {
    this.#child.kill(name);
  }

  async kill() {
    if (this.#child?.kill('SIGKILL')) await once(this.#child, 'close');
  }

  async destroy() {
    await this.kill();
    await rm(this.#folder, { recursive: true, force: true });
  }
}

/** Runs `work` with the service and a pair of servers, and takes them all down again. */
export async function withServed({ interval = DEFAULT_INTERVAL_SECONDS, settings = {} }, work) {
  const servers = await startPair({ ...SERVER_DEFAULTS, ...settings });
  let served;
  try {
    console.log(`  PostgreSQL ${servers.source.major} to ${servers.subscriber.major}`);
    served = await Served.start(interval);
    return await work(served, servers);
  } finally {
    await Promise.all([served?.destroy(), servers.destroy()]);
  }
}
