import { type Command, InvalidArgumentError, Option } from 'commander';
import * as z from 'zod';
import { cutoverRequestSchema } from '../../core/model/cutover.ts';
import { linkSpecSchema } from '../../core/model/spec.ts';
import { numberFrom, repeated, share } from '../arguments.ts';
import { iamOption } from '../connection/iam-option.ts';
import { asEndpoint, resolveLogins } from '../connection/login.ts';
import { outputOf } from '../context.ts';
import { addCutoverOptions } from '../cutover/hooks.ts';
import { CommandError } from '../exit.ts';
import { withExamples } from '../help.ts';
import type { Address, MoveOptions } from './options.ts';

const [USUAL_JOBS, MOST_JOBS] = [4, 64];

const URLS = 'postgres://postgres@old.example.com/shop postgres://postgres@new.example.com/shop';

function address(text: string): Address {
  const written = `postgres://${text.trim()}`;
  const url = URL.canParse(written) ? new URL(written) : undefined;
  if (!url?.hostname || url.username || url.pathname) throw new InvalidArgumentError('Give it as host or host:port.');
  return { host: url.hostname.replace(/^\[|\]$/g, ''), port: url.port ? Number(url.port) : undefined };
}

const flagsSchema = z.object({
  '--ignore': cutoverRequestSchema.shape.ignore,
  '--max-load': linkSpecSchema.shape.verifyMaxLoad,
  '--schema': linkSpecSchema.shape.schemas,
  '--exclude': linkSpecSchema.shape.exclude,
});

/** Before a password is asked for, or a server is. */
function checkOptions({ force, cleanUp, stay, reverse, ignore, schema, exclude, maxLoad }: MoveOptions): void {
  if (force && !cleanUp) throw new CommandError('usage', '--force goes only with --clean-up. To accept a finding, use --ignore.');
  if (stay && !reverse) throw new CommandError('usage', '--stay keeps a way back, which --no-reverse gives up. Leave one out.');
  const { error } = flagsSchema.safeParse({
    '--ignore': ignore,
    '--schema': schema,
    '--exclude': exclude,
    '--max-load': maxLoad,
  });
  if (error) throw new CommandError('usage', error.issues.map(({ path, message }) => `${String(path[0])} ${message}.`).join(' '));
}

export function addMoveCommand(program: Command): void {
  const move = program
    .command('move')
    .description('move a database to another server while it is in use: copy, follow, verify and switch')
    .argument('<source-url>', 'postgres://user@host:port/database')
    .argument('<target-url>', 'the same for a database that is empty, or does not exist yet');
  addCutoverOptions(move)
    .option('--dry-run', 'say what is in the way, the steps and the size, and change nothing')
    .option('--all-databases', 'move every database and role of the cluster, with one pause')
    .option('--schema <name>', 'move only this schema (repeatable)', repeated())
    .option('--exclude <pattern>', 'leave out these tables, such as public.audit_* (repeatable)', repeated())
    .option('--seeded', "the target holds an older copy: send only what differs, and delete the target's other rows")
    .option('--jobs <n>', 'sessions that copy and compare at once', numberFrom(1, MOST_JOBS, true), USUAL_JOBS)
    .option('--max-load <share>', 'the share of the time that a session may keep the source busy, such as 5%', share, 1)
    .option('--stay', 'keep the old primary as a live replica until Ctrl-C')
    .option('--back', 'catch the source up, and move the writes back to it')
    .addOption(
      new Option('--clean-up', 'take back all that the move has altered, and forget it').conflicts(['back', 'stay', 'dryRun']),
    )
    .option('--force', 'with --clean-up: clean the side that answers, and say what is left on the other')
    .option('--source-address <host:port>', "the source's address as the target's server sees it", address)
    .option('--target-address <host:port>', "the target's address as the source's server sees it", address)
    .option('--password-stdin', "read the passwords from standard input: the source's line, then the target's")
    .addOption(iamOption())
    .action(async (sourceUrl: string, targetUrl: string) => {
      const options = move.optsWithGlobals<MoveOptions>();
      checkOptions(options);
      const { source, target } = await resolveLogins({ source: sourceUrl, target: targetUrl }, options, 'direct');
      const { runMove } = await import('./run.ts');
      await runMove(outputOf(move), { source: asEndpoint(source), target: asEndpoint(target) }, options);
    });
  withExamples(
    move,
    `move ${URLS} --dry-run`,
    `move ${URLS}`,
    `move ${URLS} --all-databases`,
    `move ${URLS} --back`,
    `move ${URLS} --clean-up`,
  );
}
