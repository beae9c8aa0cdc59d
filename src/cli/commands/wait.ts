import type { Command } from 'commander';
import { formatSeconds } from '../../client/wording/quantities.ts';
import { attend } from '../approval/attend.ts';
import { bytes, seconds } from '../arguments.ts';
import { healthyAndCaughtUp } from '../caught-up.ts';
import { type Context, linkCommand } from '../context.ts';
import { EXIT } from '../exit.ts';
import { withExamples } from '../help.ts';
import { endingView } from '../views/ending.ts';
import { statusSentence } from '../views/health.ts';

export function addWaitCommand(program: Command): void {
  const command = linkCommand(program, 'wait', 'block until a link is healthy and caught up', wait)
    .option('--timeout <duration>', 'exit with 4 after this long', seconds, 600)
    .option('--max-lag <size>', 'count this much lag as caught up', bytes, 0);
  withExamples(command, 'wait orders', 'wait orders --timeout 30m --max-lag 1MB');
}

async function wait(context: Context, name: string, options: { timeout: number; maxLag: number }): Promise<void> {
  const { output } = context;
  const isThere = healthyAndCaughtUp(options.maxLag);
  const { health, exitCode } = await attend(context, name, isThere, Date.now() + options.timeout * 1000);
  if (isThere(health)) return output.result(health, () => [`${statusSentence(name, health)} It has caught up.`]);
  process.exitCode = exitCode ?? EXIT.timedOut;
  const gaveUp = process.exitCode === EXIT.timedOut ? [`Gave up after ${formatSeconds(options.timeout)}.`] : [];
  output.result(health, (last) => [...gaveUp, ...endingView(last)]);
}
