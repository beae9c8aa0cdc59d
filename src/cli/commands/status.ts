import { setTimeout as sleep } from 'node:timers/promises';
import { type Command, Option } from 'commander';
import { ApiError } from '../../client/api-error.ts';
import { isSick, isStale, STALE_MS, sickestFirst } from '../../client/wording/condition.ts';
import { printableLine } from '../../client/wording/printable.ts';
import type { LinkSummary } from '../../core/model/link.ts';
import { numberFrom, seconds } from '../arguments.ts';
import { type Context, contextOf } from '../context.ts';
import { EXIT } from '../exit.ts';
import { withExamples } from '../help.ts';
import { onTerminal, style } from '../terminal/style.ts';
import { fleetView } from '../views/fleet.ts';

const CLEAR_SCREEN = '\u001b[H\u001b[J';
/** The heading, the totals and the hints. */
const LINES_AROUND_THE_ROWS = 8;

interface StatusOptions {
  watch?: boolean;
  interval: number;
  exitCode?: boolean;
  maxAge: number;
}

export function addStatusCommand(program: Command): void {
  const status = program
    .command('status')
    .description('show every link in one table, sickest first')
    .option('-w, --watch', 'keep it up to date until Ctrl-C')
    .option('--interval <seconds>', 'how often --watch asks', numberFrom(0.1, 3600), 2)
    .addOption(
      new Option(
        '--exit-code',
        'exit with 3 if a link is stalled, degraded or released at its limit, or its checks have stopped',
      ).conflicts('watch'),
    )
    .option(
      '--max-age <duration>',
      'checks count as stopped once the last is this old, such as 90s or 1h',
      seconds,
      STALE_MS / 1000,
    )
    .action(async ({ watch, interval, exitCode, maxAge }: StatusOptions) => {
      const staleMs = maxAge * 1000;
      const context = await contextOf(status);
      if (watch) return keepWatching(context, interval, staleMs);
      const replications = sickestFirst(await context.client.listAll());
      context.output.result({ replications }, (fleet) => fleetView(fleet.replications, staleMs));
      const needsAttention = (link: LinkSummary): boolean =>
        isSick(link.status) || link.findingCodes.includes('released-at-limit') || isStale(link, Date.now(), staleMs);
      if (exitCode && replications.some(needsAttention)) process.exitCode = EXIT.attention;
    });
  withExamples(
    status,
    'status',
    'status --watch',
    'status --exit-code --max-age 2m',
    `status --json | jq -r '.replications[] | select(.status != "healthy").name'`,
  );
}

async function keepWatching({ client, output }: Context, intervalSeconds: number, staleMs: number): Promise<never> {
  const redraws = onTerminal && !output.json;
  for (;;) {
    try {
      const replications = sickestFirst(await client.listAll());
      const mostRows = redraws && process.stdout.rows ? Math.max(1, process.stdout.rows - LINES_AROUND_THE_ROWS) : undefined;
      const heading = style.dim(`${new Date().toISOString().slice(0, 19)}Z, every ${intervalSeconds} s`);
      output.result({ replications }, (fleet) => [
        (redraws ? CLEAR_SCREEN : '') + heading,
        ...fleetView(fleet.replications, staleMs, mostRows),
        '',
      ]);
    } catch (error) {
      if (!(error instanceof ApiError && error.transient)) throw error;
      // An old table that stayed on the screen would pass for the present.
      process.stderr.write(`${redraws ? CLEAR_SCREEN : ''}${printableLine(error.message)} Trying again.\n`);
    }
    await sleep(intervalSeconds * 1000);
  }
}
