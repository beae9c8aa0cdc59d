import { appendFileSync, existsSync } from 'node:fs';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { ApiError } from '../../client/api-error.ts';
import { ReplorchClient } from '../../client/client.ts';
import { formatLocation } from '../../client/wording/condition.ts';
import { sentence } from '../../core/link/reachability.ts';
import { digest } from '../../core/model/digest.ts';
import { registryFolderOf } from '../../local/data-folder.ts';
import { jsonLogger } from '../../local/json-logger.ts';
import type { Ends } from '../../postgres/move/contents.ts';
import { readFence } from '../../postgres/move/old-primary.ts';
import { DatabaseFailure } from '../../supervisor/failure.ts';
import { CommandError } from '../exit.ts';
import { type LocalService, startLocalService } from '../local-service.ts';
import { stopSignal } from '../stop-signal.ts';
import type { Output } from '../terminal/output.ts';
import { findingsView } from '../views/health.ts';
import { checkLateWrites } from './back.ts';
import { beginMove, showDryRun } from './begin.ts';
import { cleanUp } from './clean-up.ts';
import { forMove, judged, TRY_AGAIN, withoutService } from './findings.ts';
import { inspect } from './inspect.ts';
import { CREDENTIALS, heading, type Move, primaryOf, scopeOf } from './move.ts';
import type { MoveOptions } from './options.ts';
import { MoveRecord } from './record.ts';
import { goOn } from './steps.ts';

const CHECK_EVERY_SECONDS = 1;

const INTERRUPTED = 'Interrupted. No write is lost. Run the same command to go on.';
const STILL_COPYING =
  'The source keeps WAL for the move until it is over. If you will not go on with it soon, give it up: add --clean-up.';

/** Runs the service in this process, on a data folder that belongs to these two databases. Passwords stay in memory. */
export async function runMove(output: Output, ends: Ends, options: MoveOptions): Promise<void> {
  const name = `move_${digest([formatLocation(ends.source), formatLocation(ends.target)]).slice(0, 8)}`;
  const ownFolder = join(options.dataDir, 'moves', name);
  const isKnown = existsSync(registryFolderOf(ownFolder));
  if (!isKnown && (options.back || options.cleanUp)) throw unknownMove(ends);
  if (isKnown && options.dryRun) return dryRunAgain({ output, name, ends, options, record: await MoveRecord.open(ownFolder) });

  const folder = options.dryRun ? await mkdtemp(join(tmpdir(), 'replorch-move-')) : ownFolder;
  const interruption = new AbortController();
  void stopSignal().then(() => interruption.abort(new CommandError('interrupted', INTERRUPTED)));
  const service = await startService(folder, ends, options);
  const client = new ReplorchClient({ url: service.url, token: service.token });
  let isForgotten = false;
  try {
    const move = { client, output, name, ends, options, record: await MoveRecord.open(folder), signal: interruption.signal };
    try {
      await carryOut(move);
    } finally {
      const [link] = await client.listAll();
      const { isCleaningUp, rolesWithoutPassword } = move.record.now;
      // Roles that were made for a link which then could not be must still stop the switch.
      isForgotten = !link && !isCleaningUp && (Boolean(options.cleanUp) || rolesWithoutPassword.length === 0);
      if (link && !options.cleanUp && (await isBeforeFirstSwitch(move))) output.say(STILL_COPYING);
    }
  } catch (error) {
    if (error instanceof DatabaseFailure)
      throw new CommandError('failed', `A server has refused or not answered: ${sentence(error.message)} ${TRY_AGAIN}`);
    throw error instanceof ApiError ? asOwnError(output, error) : error;
  } finally {
    await service.stop();
    if (isForgotten) await rm(folder, { recursive: true, force: true });
  }
}

async function startService(dataDir: string, ends: Ends, options: MoveOptions): Promise<LocalService> {
  const allowHost = [options.sourceAddress, options.targetAddress].flatMap((address) => address?.host ?? []);
  const secrets = { [CREDENTIALS.sourceCredentialId]: ends.source, [CREDENTIALS.subscriberCredentialId]: ends.target };
  const log = jsonLogger((line) => appendFileSync(join(dataDir, 'service.log'), line));
  try {
    return await startLocalService(
      { host: '127.0.0.1', port: 0, dataDir, interval: CHECK_EVERY_SECONDS, allowHost, secrets, jobLanes: options.jobs },
      log,
    );
  } catch (error) {
    if (!(error instanceof Error && error.message.includes('is in use by another'))) throw error;
    throw new CommandError('failed', 'Another move of these two databases is running. Wait for it, or stop it with Ctrl-C.');
  }
}

async function carryOut(move: Move): Promise<void> {
  const { client, ends, options, record } = move;
  const hasLink = (await client.listAll()).length > 0;
  if (options.cleanUp && (hasLink || record.now.isCleaningUp)) return cleanUp(move, hasLink);
  if (record.now.isCleaningUp) throw new CommandError('usage', 'This move is half cleaned up. Add --clean-up to finish that.');
  if (!hasLink && (options.back || options.cleanUp)) throw unknownMove(ends);
  if (!hasLink) await beginMove(move);
  if (!options.dryRun) await goOn(move);
}

async function isBeforeFirstSwitch(move: Move): Promise<boolean> {
  const { direction } = await move.client.get(move.name);
  return direction === undefined && (await primaryOf(move)) === 'source';
}

/** A service would go on with the link at once, so none is started. */
async function dryRunAgain(move: Omit<Move, 'client' | 'signal'>): Promise<void> {
  const { output, ends, options } = move;
  const [source, target] = await Promise.all([readFence(ends.source), readFence(ends.target)]);
  const primary = source === 'closed' && target !== 'closed' ? 'target' : 'source';
  if (primary === (options.back ? 'source' : 'target'))
    return output.result({ primary }, () => [`Writes go to the ${primary} already.`]);
  const { owners: _, findings, ...inspection } = await inspect(move, true);
  const all = judged(move, [...findings, ...(await checkLateWrites(heading(move).target))]);
  showDryRun(move, { ...inspection, findings: all, keyless: [], scope: scopeOf(move), createsDatabase: false });
}

function unknownMove({ source, target }: Ends): CommandError {
  const remedy = 'Give the two URLs, in the order and with the --data-dir that the move was begun with.';
  return new CommandError('usage', `No move from ${formatLocation(source)} to ${formatLocation(target)} is known. ${remedy}`);
}

function asOwnError(output: Output, { message, findings = [], code }: ApiError): CommandError {
  output.show(findings.filter(({ severity }) => severity !== 'info').map(forMove), findingsView);
  if (code === 'preflight-failed') return new CommandError('attention', 'The move cannot go on as things are.');
  const text = withoutService(message).replace(
    'Later checks go on with it.',
    'Run the same command again to finish that. If that server is gone for good, add --clean-up --force.',
  );
  return new CommandError('failed', text || 'The move cannot go on as things are.');
}
