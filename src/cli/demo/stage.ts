import { randomBytes } from 'node:crypto';
import { appendFileSync } from 'node:fs';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Endpoint } from '../../core/model/credential.ts';
import { describeError } from '../../core/model/redact.ts';
import { jsonLogger } from '../../local/json-logger.ts';
import { majorOf, postgresBinaries } from '../../local/postgres/binaries.ts';
import type { Report } from '../../local/postgres/downloads.ts';
import { ThrowawayServer } from '../../local/postgres/throwaway-server.ts';
import { withSession } from '../../postgres/session.ts';
import { type LocalService, startLocalService } from '../local-service.ts';

/** The subscriber reports its position every second, not every ten, so that the lag is seen to fall. */
const SETTINGS = { wal_level: 'logical', wal_receiver_status_interval: 1, wal_retrieve_retry_interval: 500 };

const NEWEST = 18;

/** Two servers and the service. */
export interface Stage {
  /** The subscriber's, which are the newer. */
  binaries: string;
  majors: number[];
  folder: string;
  source: Endpoint;
  subscriber: Endpoint;
  service: LocalService;
}

/** The programs of an older and a newer major version or, where only one can be had, that one's twice. */
export function twoVersions(report: Report): [string, string] {
  const atHand = postgresBinaries(undefined, report);
  try {
    return majorOf(atHand) < NEWEST ? [atHand, postgresBinaries(NEWEST, report)] : [postgresBinaries(NEWEST - 1, report), atHand];
  } catch (error) {
    report(`Both servers will have one version. ${describeError(error)}`);
    return [atHand, atHand];
  }
}

/** Registers what undoes a step. The last one registered runs first. */
export type Defer = (undo: () => Promise<unknown>) => void;

export async function setStage([older, binaries]: [string, string], defer: Defer): Promise<Stage> {
  const folder = await mkdtemp(join(tmpdir(), 'replorch-demo-'));
  defer(() => rm(folder, { recursive: true, force: true }));

  const starts = [startDatabase(older, 'shop', defer), startDatabase(binaries, 'reports', defer)] as const;
  // If one fails, the other must have finished starting before it can be stopped.
  await Promise.allSettled(starts);
  const [source, subscriber] = await Promise.all(starts);

  const log = jsonLogger((line) => appendFileSync(join(folder, 'service.log'), line));
  const service = await startLocalService({ host: '127.0.0.1', port: 0, dataDir: folder, interval: 1, allowHost: [] }, log);
  defer(service.stop);
  return { binaries, majors: [older, binaries].map(majorOf), folder, source, subscriber, service };
}

async function startDatabase(binaries: string, database: string, defer: Defer): Promise<Endpoint> {
  const password = randomBytes(18).toString('hex');
  const server = await ThrowawayServer.create(binaries, password, SETTINGS);
  defer(() => server.destroy());
  const { host, port } = server;
  const endpoint: Endpoint = { host, port, database, username: 'postgres', password, sslmode: 'disable' };
  await runSql({ ...endpoint, database: 'postgres' }, `create database ${database}`);
  return endpoint;
}

export async function runSql(endpoint: Endpoint, sql: string): Promise<void> {
  await withSession(endpoint, { applicationName: 'shop' }, (session) => session.script(sql));
}
