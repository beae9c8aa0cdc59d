import { fork } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { build } from 'esbuild';
import { REGION, TABLE } from './cloud.ts';

/** Bundled as for Lambda, and so that an instance that was killed is back within a second. */
export async function bundleWorker(folder) {
  const outfile = join(folder, 'worker.mjs');
  await build({
    entryPoints: [join(import.meta.dirname, 'worker.ts')],
    outfile,
    bundle: true,
    platform: 'node',
    format: 'esm',
    mainFields: ['module', 'main'],
    external: ['pg-native'],
    banner: { js: "import{createRequire as __createRequire}from'node:module';const require=__createRequire(import.meta.url);" },
  });
  return outfile;
}

/** A process that stands for Lambda's instances of the functions. Unlike those it takes many calls at once. */
export class Instance {
  name;
  /** Whether it has started, and is neither dead nor frozen. */
  isReady = false;
  /** All that it has printed, over all its lives. */
  output = '';
  /** How often it ended without being killed. */
  crashes = 0;
  #start;
  #child;
  #ended;
  #calls = new Map();
  #serial = 0;

  constructor(name, program, cloudUrl) {
    this.name = name;
    const env = {
      AWS_REGION: REGION,
      AWS_ENDPOINT_URL: cloudUrl,
      // The cloud tells its callers apart by this.
      AWS_ACCESS_KEY_ID: name,
      AWS_SECRET_ACCESS_KEY: 'unused',
      AWS_EC2_METADATA_DISABLED: 'true',
      AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: 'true',
      REPLORCH_NAME: 'soak',
      REPLORCH_ACCOUNT: '111111111111',
      REPLORCH_TABLE: TABLE,
      REPLORCH_CHECK_QUEUE_URL: `${cloudUrl}/check`,
      REPLORCH_JOB_QUEUE_URL: `${cloudUrl}/job`,
      REPLORCH_TOPIC_ARN: `arn:aws:sns:${REGION}:111111111111:soak`,
      REPLORCH_INTERVAL_SECONDS: '60',
      REPLORCH_MEGABYTES: '1769',
      REPLORCH_JOB_LANES: '2',
      REPLORCH_SECRET_CACHE_SECONDS: '7200',
      REPLORCH_ALLOWED_HOSTS: '127.0.0.1',
      REPLORCH_READ_SERVER_LOG: 'false',
      REPLORCH_PER_LINK_METRICS: 'false',
    };
    this.#start = () => fork(program, { execArgv: [], env, silent: true });
  }

  async start() {
    await this.#ended;
    const child = this.#start();
    this.#child = child;
    this.#ended = once(child, 'close');
    for (const stream of [child.stdout, child.stderr]) {
      stream.setEncoding('utf8').on('data', (text) => {
        this.output += text;
      });
    }
    child.on('message', ({ id, ...outcome }) => this.#calls.get(id)?.(outcome));
    child.on('close', (_, signal) => {
      this.isReady = false;
      if (signal !== 'SIGKILL') this.crashes++;
      for (const answer of this.#calls.values()) answer({ error: 'the instance died' });
    });
    const { error } = await this.#answerTo('ready');
    if (error) throw new Error(`${this.name} did not start: ${this.output.slice(-2000)}`);
    this.isReady = true;
  }

  /** Resolves to `{ result, cpuMs }` or `{ error }`. */
  invoke(name, event, timeoutMs) {
    const id = ++this.#serial;
    this.#child.send({ id, name, event, endsAt: Date.now() + timeoutMs }, () => {});
    return this.#answerTo(id);
  }

  async kill() {
    this.isReady = false;
    this.#child?.kill('SIGKILL');
    await this.#ended;
  }

  freeze() {
    this.isReady = false;
    this.#child.kill('SIGSTOP');
  }

  thaw() {
    this.isReady = this.#child.kill('SIGCONT');
  }

  #answerTo(id) {
    return new Promise((resolve) => this.#calls.set(id, resolve)).finally(() => this.#calls.delete(id));
  }
}
