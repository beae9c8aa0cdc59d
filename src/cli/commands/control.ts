import type { Command } from 'commander';
import { type Context, linkCommand } from '../context.ts';
import { withExamples } from '../help.ts';
import { confirm } from '../terminal/prompt.ts';
import { table } from '../terminal/table.ts';
import { findingsView, statusSentence } from '../views/health.ts';
import { outcomesView } from '../views/plan.ts';

const SWITCHES = [
  ['pause', 'stop applying rows and all healing; checks go on'],
  ['resume', 'undo a pause, or a DISABLE that a person ran'],
] as const;

export function addControlCommands(program: Command): void {
  const skipping = linkCommand(program, 'skip', 'skip the transaction that a link is stalled on', skip)
    .argument('<lsn>', 'the position that the row-conflict finding names')
    .option('-y, --yes', 'do not ask');
  withExamples(skipping, 'skip orders 0/16B3748');

  for (const [verb, description] of SWITCHES) {
    const command = linkCommand(program, verb, description, async ({ client, output }, name) => {
      const answer = await client[verb](name);
      // The findings tell whether it has taken effect.
      const link = await client.get(name);
      output.result(answer, () => [statusSentence(name, link)]);
    });
    withExamples(command, `${verb} orders`);
  }

  const releasing = linkCommand(
    program,
    'release',
    "drop a link's slot and subscription until a resync, as Blue/Green needs",
    release,
  )
    .option('--adopted', 'also if the link was adopted, so that the service did not make them')
    .option('-y, --yes', 'do not ask');
  withExamples(releasing, 'release orders', 'resync orders');

  const refreshing = linkCommand(
    program,
    'refresh-connection',
    'test a rotated credential and give it to the subscription',
    refresh,
  );
  withExamples(refreshing, 'refresh-connection orders');

  const syncing = linkCommand(program, 'sync-sequences', "move the subscriber's sequences up to the source's", syncSequences);
  withExamples(syncing, 'sync-sequences orders');
}

async function skip({ client, output }: Context, name: string, options: { yes?: boolean }, lsn = ''): Promise<void> {
  await confirm(
    `The subscriber will miss every change of the transaction at ${lsn}, until you repair ${name}. Skip it?`,
    options,
  );
  output.result(await client.skip(name, lsn), (answer) => [
    ...outcomesView(answer),
    `Its tables are suspect until \`replorch repair ${name}\` has run.`,
  ]);
}

async function release({ client, output }: Context, name: string, options: { yes?: boolean; adopted?: boolean }): Promise<void> {
  await confirm(`No rows will flow until a resync, which reads every table on both sides. Release ${name}?`, options);
  output.result(await client.release(name, { adopted: options.adopted }), ({ findings }) => [
    `Released ${name}.`,
    ...findingsView(findings),
  ]);
}

async function refresh({ client, output }: Context, name: string): Promise<void> {
  output.result(await client.refreshConnection(name), ({ changed }) => [
    `The subscription of ${name} ${changed ? 'now has the new' : 'already has the current'} credential.`,
  ]);
}

async function syncSequences({ client, output }: Context, name: string): Promise<void> {
  output.result(await client.syncSequences(name), ({ sequences }) => {
    const rows = sequences.map(({ sequence, from, to }) => [sequence, from ?? 'unused', to]);
    return rows.length === 0 ? ['No sequence was behind.'] : table(['SEQUENCE', '>FROM', '>TO'], rows);
  });
}
