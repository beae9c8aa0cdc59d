import type { Command } from 'commander';
import type { PageOptions } from '../../client/shapes.ts';
import { isSick } from '../../client/wording/condition.ts';
import { numberFrom, tableName } from '../arguments.ts';
import { type Context, linkCommand } from '../context.ts';
import { EXIT } from '../exit.ts';
import { withExamples } from '../help.ts';
import { style } from '../terminal/style.ts';
import { fullHealthView } from '../views/health.ts';
import { eventsView, samplesView } from '../views/history.ts';
import { structureView } from '../views/structure.ts';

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

  const timeline = linkCommand(
    program,
    'events',
    'show what happened to a link, newest first, with who did it and the SQL',
    events,
  )
    .option('-n, --limit <number>', 'how many', numberFrom(1, 1000, true), 20)
    .option('--cursor <cursor>', 'go on from where an earlier page ended');
  withExamples(timeline, 'events orders', 'events orders --limit 200 --json');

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

async function events({ client, output }: Context, name: string, page: PageOptions): Promise<void> {
  output.result(await client.events(name, page), eventsView);
}

async function samples({ client, output }: Context, name: string): Promise<void> {
  output.result(await client.samples(name), samplesView);
}
