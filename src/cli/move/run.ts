import { appendFileSync, existsSync } from 'node:fs';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { ApiError } from '../../client/api-error.ts';
import { ReplorchClient } from '../../client/client.ts';
import { sentence } from '../../core/link/reachability.ts';
import type { Endpoint } from '../../core/model/credential.ts';
import { FolderInUse, registryFolderOf } from '../../local/data-folder.ts';
import { jsonLogger } from '../../local/json-logger.ts';
import type { Ends } from '../../postgres/move/contents.ts';
import { DatabaseFailure } from '../../supervisor/failure.ts';
import { CommandError } from '../exit.ts';
import { type LocalService, startLocalService } from '../local-service.ts';
import { stopSignal } from '../stop-signal.ts';
import type { Output } from '../terminal/output.ts';
import { findingsView } from '../views/health.ts';
import { carryOut, dryRunAgain, unknownMove } from './carry-out.ts';
import { forMove, TRY_AGAIN, withoutService } from './findings.ts';
import { openFolder } from './folder.ts';
import { credentialsOf, inDatabase, linkNameOf, type Move, primaryOf, type Subject } from './move.ts';
import type { MoveOptions } from './options.ts';

const CHECK_EVERY_SECONDS = 1;

const INTERRUPTED = 'Interrupted. No write is lost. Run the same command to go on.';
const STILL_COPYING =
  'The source keeps WAL for the move until it is over. If you will not go on with it soon, give it up: add --clean-up.';
const FINISH_OR_FORCE = 'Run the same command again to finish that. If that server is gone for good, add --clean-up --force.';
const UNFINISHED = ['teardown-incomplete', 'release-incomplete'];
const UNREACHABLE = ['source-unreachable', 'subscriber-unreachable'];

/** Runs the service in this process, on a data folder that belongs to these two databases or clusters. Passwords stay in memory. */
export async function runMove(output: Output, ends: Ends, options: MoveOptions): Promise<void> {
  const ownFolder = join(options.dataDir, 'moves', linkNameOf(options.allDatabases ? inDatabase(ends, '') : ends));
  const isKnown = existsSync(registryFolderOf(ownFolder));
  if (!isKnown && (options.back || options.cleanUp)) throw unknownMove(ends, options);
  if (isKnown && options.dryRun) return dryRunAgain(output, ends, options, await openFolder(ownFolder, ends, options));

  const path = options.dryRun ? await mkdtemp(join(tmpdir(), 'replorch-move-')) : ownFolder;
  const folder = await openFolder(path, ends, options);
  const interruption = new AbortController();
  void stopSignal().then(() => interruption.abort(new CommandError('interrupted', INTERRUPTED)));
  const service = await startService(path, folder.subjects, options);
  const client = new ReplorchClient({ url: service.url, token: service.token });
  const run = { client, output, ends, options, cluster: folder.cluster, signal: interruption.signal };
  const moves = folder.subjects.map((subject): Move => ({ ...run, ...subject }));
  const add = async (database: string): Promise<Move> => {
    const known = moves.find((move) => move.ends.source.database === database);
    if (known) return known;
    const move = { ...run, ...(await folder.open(database)) };
    for (const [id, secret] of secretsOf(move)) await service.store(id, secret);
    moves.push(move);
    return move;
  };
  let isForgotten = false;
  try {
    try {
      await carryOut(run, [...moves], add);
    } finally {
      const [link] = await client.listAll();
      // Roles that were made for a link which then could not be must still stop the switch.
      const isOver = ({ record: { now } }: Move): boolean =>
        !now.isCleaningUp && (Boolean(options.cleanUp) || now.rolesWithoutPassword.length === 0);
      isForgotten = !link && moves.every(isOver);
      if (link && !options.cleanUp && (await isBeforeFirstSwitch({ client, name: link.name }))) output.say(STILL_COPYING);
    }
  } catch (error) {
    if (error instanceof DatabaseFailure)
      throw new CommandError('failed', `A server has refused or not answered: ${sentence(error.message)} ${TRY_AGAIN}`);
    throw error instanceof ApiError ? asOwnError(output, error, options) : error;
  } finally {
    await service.stop();
    if (isForgotten) await rm(path, { recursive: true, force: true });
  }
}

function secretsOf(subject: Subject): [string, Endpoint][] {
  const { source, target } = credentialsOf(subject);
  return [
    [source, subject.ends.source],
    [target, subject.ends.target],
  ];
}

async function startService(dataDir: string, subjects: readonly Subject[], options: MoveOptions): Promise<LocalService> {
  const allowHost = [options.sourceAddress, options.targetAddress].flatMap((address) => address?.host ?? []);
  const secrets = Object.fromEntries(subjects.flatMap(secretsOf));
  const log = jsonLogger((line) => appendFileSync(join(dataDir, 'service.log'), line));
  try {
    return await startLocalService(
      { host: '127.0.0.1', port: 0, dataDir, interval: CHECK_EVERY_SECONDS, allowHost, secrets, jobLanes: options.jobs },
      log,
    );
  } catch (error) {
    if (!(error instanceof FolderInUse)) throw error;
    throw new CommandError('failed', 'Another move of these two databases is running. Wait for it, or stop it with Ctrl-C.');
  }
}

async function isBeforeFirstSwitch(link: Pick<Move, 'client' | 'name'>): Promise<boolean> {
  const { direction } = await link.client.get(link.name);
  return direction === undefined && (await primaryOf(link)) === 'source';
}

function asOwnError(output: Output, { message, findings = [], code }: ApiError, { cleanUp }: MoveOptions): CommandError {
  output.show(findings.filter(({ severity }) => severity !== 'info').map(forMove), findingsView);
  if (code === 'preflight-failed') return new CommandError('attention', 'The move cannot go on as things are.');
  const text = withoutService(message) || 'The move cannot go on as things are.';
  const isUnfinished = UNFINISHED.includes(code) || (cleanUp && UNREACHABLE.includes(code));
  return new CommandError('failed', isUnfinished ? `${text} ${FINISH_OR_FORCE}` : text);
}
