import type { Command } from 'commander';
import type { PageOptions } from '../../client/shapes.ts';
import { isSick } from '../../client/wording/condition.ts';
import { linkName, numberFrom, seconds, tableName } from '../arguments.ts';
import { type Context, contextOf, linkCommand } from '../context.ts';
import { EXIT } from '../exit.ts';
import { withExamples } from '../help.ts';
import { style } from '../terminal/style.ts';
import { fullHealthView } from '../views/health.ts';
import { eventsView, samplesView } from '../views/history.ts';
import { structureView } from '../views/structure.ts';

const FEW_EVENTS = 20;
const MOST_EVENTS = 1000;

export function addInspectCommands(program: Command): void {
  withExamples(
    linkCommand(
      program,
      'health',
      'look at a link now: its findings, their remedies, and when each table was last verified',
      health,
    ).option('--values', "quote errors that can hold a row's values; needs the role operator"),
    'health orders',
  );

  const sides = linkCommand(program, 'structure', "show a link's tables on both sides, column by column", structure);
  sides.option('-t, --table <schema.table>', 'only this table', tableName);
  withExamples(sides, 'structure orders --table public.orders');

  const timeline = program
    .command('events')
    .description('show what happened, newest first, with who did it and the SQL')
    .argument('[link]', "the link's name; by default, every link", linkName)
    .option('--since <duration>', 'only what happened within this time, such as 30m, 12h or 2d', seconds)
    .option(
      '-n, --limit <number>',
      `how many (default: ${FEW_EVENTS}, or ${MOST_EVENTS} with --since)`,
      numberFrom(1, MOST_EVENTS, true),
    )
    .option('--cursor <cursor>', 'go on from where an earlier page ended')
    .action(events);
  withExamples(timeline, 'events --since 12h', 'events orders', 'events orders --limit 200 --json');

  withExamples(
    linkCommand(program, 'samples', "show a link's lag and retained WAL over the last two hours", samples),
    'samples orders',
  );
}

async function health({ client, output }: Context, name: string, { values }: { values?: boolean }): Promise<void> {
  const answer = await client.health(name, { values: values ?? false });
  output.result(answer, fullHealthView);
  if (!isSick(answer.status)) return;
  process.exitCode = EXIT.attention;
  // The findings stand by themselves, as when a side is down and there can be no plan.
  const plan = output.json ? undefined : await client.plan(name).catch(() => undefined);
  if (plan?.actions.some(({ level }) => level !== 'routine'))
    output.say('', `Next: ${style.bold(`replorch heal ${name}`)} shows the plan, and asks before it changes anything.`);
}

async function structure({ client, output }: Context, name: string, { table }: { table?: string }): Promise<void> {
  output.result(await client.structure(name, table), ({ tables }) => structureView(tables));
}

async function events(name: string | undefined, options: PageOptions & { since?: number }, command: Command): Promise<void> {
  const { client, output } = await contextOf(command);
  const since = options.since === undefined ? undefined : new Date(Math.max(0, Date.now() - options.since * 1000)).toISOString();
  const page = { since, limit: options.limit ?? (since ? MOST_EVENTS : FEW_EVENTS), cursor: options.cursor };
  output.result(await (name ? client.events(name, page) : client.fleetEvents(page)), eventsView);
}

async function samples({ client, output }: Context, name: string): Promise<void> {
  output.result(await client.samples(name), samplesView);
}
