import type { Command } from 'commander';
import { formatLocation } from '../../client/wording/condition.ts';
import { type Context, linkCommand } from '../context.ts';
import { attendCutover, cutoverUnderWay } from '../cutover/attend.ts';
import { addCutoverOptions, type CutoverFlags } from '../cutover/hooks.ts';
import { EXIT } from '../exit.ts';
import { withExamples } from '../help.ts';
import { confirm } from '../terminal/prompt.ts';
import { cutoverView, isReady, readinessView } from '../views/cutover.ts';

export function addCutoverCommands(program: Command): void {
  const cutting = addCutoverOptions(
    linkCommand(program, 'cutover', 'move the writes to the subscriber, with a way back', cutOver),
  )
    .option('--dry-run', 'say whether the link is ready, and change nothing')
    .option('--sql', 'show the statements');
  withExamples(
    cutting,
    'cutover orders --dry-run',
    'cutover orders',
    'cutover orders --no-reverse --ignore left-behind:public.audit',
  );

  const unfencing = linkCommand(
    program,
    'drop-fence',
    'let the old primary of a link that is cut over take writes again',
    dropFence,
  );
  withExamples(unfencing.option('-y, --yes', 'do not ask'), 'drop-fence orders');
}

async function cutOver(context: Context, name: string, flags: CutoverFlags & { dryRun?: boolean; sql?: boolean }): Promise<void> {
  const { client, output } = context;
  const { direction: from = 'forward', locations } = await client.get(name);
  if (flags.dryRun || !(await cutoverUnderWay(client, name))) {
    const readiness = await client.readiness(name, {
      from,
      maxPauseSeconds: flags.maxPause,
      reverse: flags.reverse,
      ignore: flags.ignore,
    });
    const view = (safe: typeof readiness): string[] => readinessView(name, safe, flags.sql);
    if (!isReady(readiness)) process.exitCode = flags.dryRun ? EXIT.attention : EXIT.failed;
    if (flags.dryRun || !isReady(readiness)) return output.result(readiness, view);
    output.show(readiness, view);
  }
  const { source, subscriber } = locations;
  await confirm(`Move the writes from ${formatLocation(source)} to ${formatLocation(subscriber)}?`, flags);
  const job = await attendCutover(context, [{ name, request: { from } }], { flags });
  const next = job.state === 'succeeded' && flags.reverse ? [`To go back: replorch cutover ${name}`] : [];
  output.result(job, (safe) => [...cutoverView(safe), ...next]);
  if (job.state !== 'succeeded') process.exitCode = EXIT.failed;
}

async function dropFence({ client, output }: Context, name: string, options: { yes?: boolean }): Promise<void> {
  await confirm('A client that still writes to the old primary will no longer be refused. Take the fence off?', options);
  output.result(await client.dropFence(name), () => ['The fence is gone, and the old primary takes writes.']);
}
