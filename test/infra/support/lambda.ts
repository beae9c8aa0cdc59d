import { fork } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { until } from '../../support/until.ts';
import { REGION } from './template.ts';

/** Lambda's runtime gives the heap most of the function's memory. */
const heapLimitOf = (megabytes) => `--max-old-space-size=${Math.round(0.9 * megabytes)}`;

/** A function of the template, run from its bundle. As on Lambda, an instance is kept warm and takes one call at a time. */
export class LocalLambda {
  output = '';
  nodeVersion;
  /** The last call's processor time and its instance's peak memory, without the programs that it ran. */
  usage;
  #idle = [];
  #all = [];
  #start;
  #env;

  constructor({ name, node, folder, properties, endpoint }) {
    const [file, exported] = properties.Handler.split('.');
    this.#env = {
      ...properties.Environment.Variables,
      AWS_REGION: REGION,
      AWS_ENDPOINT_URL: endpoint,
      // The endpoint tells the functions apart by this.
      AWS_ACCESS_KEY_ID: name,
      AWS_SECRET_ACCESS_KEY: 'testing',
      AWS_EC2_METADATA_DISABLED: 'true',
    };
    const args = [join(folder, `${file}.mjs`), exported, String(properties.Timeout)];
    const options = { execPath: node, execArgv: [heapLimitOf(properties.MemorySize)], env: this.#env, cwd: folder, silent: true };
    this.#start = () => fork(join(import.meta.dirname, 'runtime.mjs'), args, options);
  }

  async invoke(event) {
    const instance = this.#idle.pop() ?? (await this.#coldStart());
    instance.child.send(event);
    instance.calls++;
    const answer = await this.#answerOf(instance);
    await until('the output of the call', () => (instance.stdout.match(/^END$/gm)?.length ?? 0) === instance.calls);
    this.usage = answer.usage;
    this.#idle.push(instance);
    if (answer.error) throw new Error(answer.error);
    return answer.result;
  }

  /** As after a deployment, later calls get new instances. */
  reconfigure(variables) {
    Object.assign(this.#env, variables);
    this.#idle = [];
  }

  /** The processes of the instances that are alive. */
  get pids() {
    return this.#all.flatMap(({ child }) => (child.exitCode === null && child.signalCode === null ? child.pid : []));
  }

  /** The JSON lines that it has printed: logs and metrics. */
  printed() {
    const lines = this.#all.flatMap(({ stdout }) => stdout.split('\n').slice(0, -1));
    return lines.filter((line) => line.startsWith('{')).map((line) => JSON.parse(line));
  }

  async stop() {
    for (const { child } of this.#all) child.kill('SIGKILL');
    await Promise.all(this.#all.map(({ exited }) => exited));
  }

  async #coldStart() {
    const child = this.#start();
    const instance = { child, exited: once(child, 'close'), stdout: '', calls: 0 };
    this.#all.push(instance);
    child.stdout.setEncoding('utf8').on('data', (text) => {
      instance.stdout += text;
      this.output += text;
    });
    child.stderr.setEncoding('utf8').on('data', (text) => {
      this.output += text;
    });
    this.nodeVersion = (await this.#answerOf(instance)).result;
    return instance;
  }

  async #answerOf({ child, exited }) {
    const [answer] = await Promise.race([once(child, 'message'), exited.then(() => [])]);
    if (!answer) throw new Error(`the function ended:\n${this.output.slice(-2000)}`);
    return answer;
  }
}
