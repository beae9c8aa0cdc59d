import { type ChildProcess, execFile, spawn } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { chown, mkdtemp, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { createServer, type Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { promisify } from 'node:util';
import { runsAsRoot } from './downloads.ts';

export type ServerSettings = Record<string, string | number>;

/** PostgreSQL refuses to run as root, so root runs it as `nobody`. */
const ACCOUNT = runsAsRoot ? { uid: 65534, gid: 65534 } : undefined;

const [LOWEST_PORT, FIRST_EPHEMERAL_PORT] = [12_000, 32_768];
const MOST_PORTS_TRIED = 20;

/** The system gives higher ports to outgoing connections, and one of those could take the port before the server has started. */
export async function freePort(): Promise<number> {
  for (let tries = 1; ; tries++) {
    const port = randomInt(LOWEST_PORT, FIRST_EPHEMERAL_PORT);
    const server = createServer().listen(port, '127.0.0.1');
    try {
      await once(server, 'listening');
      await once(server.close(), 'close');
      return port;
    } catch (error) {
      if (tries === MOST_PORTS_TRIED) throw error;
    }
  }
}

/** A new temporary folder that belongs to the account which runs the servers. */
export async function temporaryServerFolder(): Promise<string> {
  const folder = await mkdtemp(join(tmpdir(), 'replorch-pg-'));
  if (ACCOUNT) await chown(folder, ACCOUNT.uid, ACCOUNT.gid);
  return folder;
}

/** A PostgreSQL server on loopback whose data lives in a temporary folder. Its superuser is `postgres`. */
export class ThrowawayServer {
  readonly host = '127.0.0.1';
  readonly port: number;
  readonly folder: string;
  readonly #binaries: string;
  readonly #watcher: ChildProcess;

  private constructor(binaries: string, folder: string, port: number) {
    this.#binaries = binaries;
    this.folder = folder;
    this.port = port;
    // Its input ends when this process does, also by kill -9.
    const cleanUp = 'cat; "$0" -D data --wait --mode immediate stop; rm -rf "$1"';
    this.#watcher = spawn('sh', ['-c', cleanUp, join(binaries, 'pg_ctl'), folder], {
      ...ACCOUNT,
      cwd: folder,
      detached: true,
      stdio: ['pipe', 'ignore', 'ignore'],
    });
    this.#watcher.unref();
    (this.#watcher.stdin as Socket).unref();
  }

  /**
   * `files` are written into the data folder before the first start. `template` is where to keep what initdb made, to copy it
   * next time at a tenth of the cost. Servers from one template have the same password and system identifier.
   */
  static async create(
    binaries: string,
    password: string,
    settings: ServerSettings = {},
    files: Record<string, string> = {},
    template?: string,
  ): Promise<ThrowawayServer> {
    const server = new ThrowawayServer(binaries, await temporaryServerFolder(), await freePort());
    try {
      await server.#makeData(password, template);
      const all = { port: server.port, listen_addresses: server.host, unix_socket_directories: '', fsync: 'off', ...settings };
      const lines = Object.entries(all).map(([name, value]) => `${name} = '${value}'\n`);
      for (const [name, text] of Object.entries({ 'postgresql.auto.conf': lines.join(''), ...files })) {
        await server.#write(join('data', name), text);
      }
      await server.start();
      return server;
    } catch (error) {
      const log = await server.log().catch(() => '');
      await server.destroy();
      throw new Error(`PostgreSQL in ${binaries} did not start: ${error instanceof Error ? error.message : error}${log}`);
    }
  }

  start(): Promise<void> {
    return this.#run('pg_ctl', '--wait', '--log', 'log', 'start');
  }

  stop(mode: 'fast' | 'immediate' = 'fast'): Promise<void> {
    return this.#run('pg_ctl', '--wait', '--mode', mode, 'stop');
  }

  log(): Promise<string> {
    return readFile(join(this.folder, 'log'), 'utf8');
  }

  async destroy(): Promise<void> {
    await this.stop('immediate').catch(() => undefined); // It may be stopped already.
    await rm(this.folder, { recursive: true, force: true });
    this.#watcher.stdin?.destroy();
  }

  async #makeData(password: string, template: string | undefined): Promise<void> {
    if (template && existsSync(template)) return this.#copy(template, 'data');
    await this.#write('password', password);
    await this.#run('initdb', '-U', 'postgres', '-A', 'scram-sha-256', '--pwfile=password', '-E', 'UTF8', '--locale=C', '-N');
    if (!template) return;
    // Other processes may be making the same template. The first whole copy gets the name.
    const copy = `${template}.${basename(this.folder)}`;
    await this.#copy('data', copy);
    await rename(copy, template).catch(() => rm(copy, { recursive: true }));
  }

  /** Node's own `cp` would leave the files to root. */
  async #copy(from: string, to: string): Promise<void> {
    await promisify(execFile)('cp', ['-Rp', from, to], { ...ACCOUNT, cwd: this.folder });
  }

  async #write(name: string, text: string): Promise<void> {
    const path = join(this.folder, name);
    await writeFile(path, text, { mode: 0o600 });
    if (ACCOUNT) await chown(path, ACCOUNT.uid, ACCOUNT.gid);
  }

  async #run(program: string, ...args: string[]): Promise<void> {
    // On macOS the server refuses to start without a valid locale in its environment.
    const env = { PATH: process.env.PATH, LC_ALL: 'C' };
    await promisify(execFile)(join(this.#binaries, program), ['-D', 'data', ...args], { ...ACCOUNT, cwd: this.folder, env });
  }
}
