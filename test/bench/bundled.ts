import { readdirSync, readFileSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import { gatewayEvent, nameOf, unpacked } from '../infra/support/account.ts';
import { LocalLambda } from '../infra/support/lambda.ts';
import { findProgram } from '../infra/support/programs.ts';
import { cdkSynth, NETWORK, resourceOf, resourcesOf } from '../infra/support/template.ts';
import { Cloud, TABLE } from '../soak/cloud.ts';
import { sqsEvent } from '../soak/deployment.ts';
import { Meter } from './capacity.ts';

const WATCH_MS = 500;

/** The resident memory of a process and of the pg_dump that it runs, whose id is a later one. */
function megabytesOf(pid, withChildren) {
  const later = withChildren ? readdirSync('/proc').filter((each) => Number(each) > pid) : [];
  const statuses = [pid, ...later].map(statusOf);
  const counted = statuses.filter(
    (status, place) => place === 0 || (status.includes(`PPid:\t${pid}\n`) && status.includes('pg_dump')),
  );
  return counted.reduce((sum, status) => sum + Number(/VmRSS:\s*(\d+)/.exec(status)?.[1] ?? 0) / 1024, 0);
}

/** Empty once the process has ended. */
function statusOf(pid) {
  try {
    return readFileSync(`/proc/${pid}/status`, 'utf8');
  } catch {
    return '';
  }
}

/**
 * The ready-made stack on its defaults, with its bundles running here on Node.js 24. DynamoDB is dynalite, since moto is too slow
 * for this. As on Lambda, an instance that takes more than its memory is killed.
 */
export class Bundled {
  /** Each invocation since the last `take`: its function's `name`, `what` it was for, its times and its `megabytes`. */
  #invocations = [];
  #functions = {};
  #queued = { check: [], job: [] };
  #cloud;
  #meter;
  #synth;

  static async start() {
    const bundled = new Bundled();
    const [node, cloud, synth] = await Promise.all([findProgram('node'), Cloud.start(), cdkSynth(NETWORK)]);
    [bundled.#cloud, bundled.#meter, bundled.#synth] = [cloud, new Meter(cloud), synth];
    cloud.onMessage = (url, body) => bundled.#queued[url.split('/').at(-1)].push(body);
    const idOf = (type, name) => resourceOf(synth.template, type, name).id;
    const known = {
      [idOf('AWS::DynamoDB::Table')]: { Ref: TABLE },
      [idOf('AWS::SQS::Queue', 'Checks')]: { Ref: `${cloud.url}/check` },
      [idOf('AWS::SQS::Queue', 'Jobs')]: { Ref: `${cloud.url}/job` },
    };
    for (const lambda of resourcesOf(synth.template, 'AWS::Lambda::Function')) {
      const [name, { properties, folder }] = [nameOf(lambda.id), unpacked(synth, lambda, known)];
      const runner = new LocalLambda({ name, node, folder, properties, endpoint: cloud.url });
      bundled.#functions[name] = { runner, mostMegabytes: properties.MemorySize };
    }
    return bundled;
  }

  async storeSecret(name, value) {
    this.#cloud.putSecret(name, value);
    return `secretsmanager:${name}`;
  }

  async call(method, path, body = undefined) {
    const event = gatewayEvent(method, path, body);
    event.headers['accept-encoding'] = 'gzip';
    const what = `${method} ${path
      .replace(/link\d+/, 'LINK')
      .replace(/Id=.*/, 'Id=ID')
      .replace(/jobs\/[\w-]+/, 'jobs/ID')}`;
    const answer = await this.#invoke('api', what, event);
    const text = answer.isBase64Encoded ? gunzipSync(Buffer.from(answer.body, 'base64')) : answer.body;
    return { status: answer.statusCode, body: JSON.parse(text) };
  }

  /** One firing of the schedule, and the checks and jobs that follow from it. */
  async tick() {
    await this.#invoke('dispatch', 'dispatch', {});
    for (const name of ['check', 'job']) {
      const bodies = [...new Set(this.#queued[name].splice(0))];
      const run = (body) => this.#invoke(name, name, sqsEvent([body]));
      // Lanes run side by side. Of the checks, the scheduled one is enough.
      const answers = await Promise.all((name === 'job' ? bodies : bodies.slice(-1)).map(run));
      if (answers.some(({ batchItemFailures }) => batchItemFailures.length > 0))
        throw new Error(`a ${name} failed: ${this.#functions[name].runner.output.slice(-2000)}`);
    }
  }

  /** Later calls find no instance that has met the link. */
  async coolDown() {
    for (const { runner } of Object.values(this.#functions)) {
      runner.reconfigure({});
      await runner.stop();
    }
  }

  take() {
    return { invocations: this.#invocations.splice(0), calls: this.#meter.take() };
  }

  async destroy() {
    await this.coolDown();
    await this.#cloud.stop();
    this.#synth.remove();
  }

  async #invoke(name, what, event) {
    const { runner, mostMegabytes } = this.#functions[name];
    let megabytes = 0;
    const watch = setInterval(() => {
      for (const pid of runner.pids) {
        const taken = megabytesOf(pid, name !== 'job');
        megabytes = Math.max(megabytes, taken);
        if (taken > mostMegabytes) process.kill(pid, 'SIGKILL');
      }
    }, WATCH_MS);
    const started = performance.now();
    try {
      const answer = await runner.invoke(event);
      const { cpuMs, peakMegabytes } = runner.usage;
      this.#invocations.push({
        name,
        what,
        cpuMs,
        wallMs: performance.now() - started,
        megabytes: Math.max(megabytes, peakMegabytes),
      });
      return answer;
    } catch (error) {
      throw new Error(`${what} ended at ${Math.round(megabytes)} MB of ${mostMegabytes}: ${error.message}`);
    } finally {
      clearInterval(watch);
    }
  }
}
