import { type Command, Option } from 'commander';
import { ApiError } from '../../client/api-error.ts';
import type { Answer } from '../../client/shapes.ts';
import { readWidenings } from '../../client/widening.ts';
import { formatLocation } from '../../client/wording/condition.ts';
import { describeDeletion } from '../../client/wording/deletion.ts';
import { linkPatchSchema, linkRequestSchema } from '../../core/model/spec.ts';
import { attendFirstCopy } from '../approval/attend.ts';
import { type Context, contextOf, linkCommand } from '../context.ts';
import { CommandError, EXIT } from '../exit.ts';
import { withExamples } from '../help.ts';
import { confirm } from '../terminal/prompt.ts';
import { indented } from '../terminal/style.ts';
import { table } from '../terminal/table.ts';
import { specView } from '../views/difference.ts';
import { endingView } from '../views/ending.ts';
import { NO_LINKS } from '../views/fleet.ts';
import { findingsView, statusSentence } from '../views/health.ts';
import { leftoversView } from '../views/leftovers.ts';
import { dryRunView } from '../views/plan.ts';
import { wideningView } from '../views/widening.ts';
import { addSpecOptions, readSpecOptions } from './spec-options.ts';

const REMOVABLE = Object.entries(linkPatchSchema.shape).flatMap(([field, schema]) =>
  schema.safeParse(null).success ? field : [],
);
const FORCE_HELPS = ['teardown-incomplete', 'source-unreachable', 'subscriber-unreachable'];

export function addLinkCommands(program: Command): void {
  const creating = addSpecOptions(linkCommand(program, 'create', 'create or adopt one link', create), linkRequestSchema)
    .option('--dry-run', 'show what would be found and done, and change nothing')
    .option('--sql', 'with --dry-run: show every statement of a mirror, in place of a summary')
    .option('--no-wait', 'return without following the first copy');
  const sides = '--source local:shop --subscriber local:reports';
  withExamples(
    creating,
    `create orders ${sides} --table public.orders --create-tables`,
    `create orders ${sides} --adopt --subscription orders_sub`,
  );

  const updating = addSpecOptions(
    linkCommand(program, 'update', "change a link's policy, tables or credentials", update),
    linkPatchSchema,
  )
    .option('--no-auto-heal', 'change nothing on a table until asked')
    .option('--no-create-tables', 'leave missing tables to you')
    .option('--no-set-replica-identity', 'leave replica identities to be approved')
    .addOption(new Option('--unset <field...>', 'remove an optional field').choices(REMOVABLE))
    .option('-y, --yes', 'do not ask before publishing more than before')
    .addHelpText(
      'after',
      '\n--table, --schema and the two --exclude options each replace the whole list: a table that is left out\nstops being replicated, and one that is named loses its column list and row filter.',
    );
  withExamples(updating, 'update orders --auto-heal --heal-policy follow', 'update orders --unset verifyEverySeconds');

  withExamples(program.command('list').description('list the links by name, with their databases').action(list), 'list');
  withExamples(linkCommand(program, 'get', "show a link's spec and its last status", get), 'get orders');

  const deleting = linkCommand(program, 'delete', 'drop what the service made for a link; tables and rows stay', remove)
    .option('--force', 'forget the link even if a side is down, and list what is left there')
    .option('-y, --yes', 'do not ask');
  withExamples(deleting, 'delete orders');
}

async function create(
  context: Context,
  name: string,
  options: { dryRun?: boolean; sql?: boolean; wait: boolean },
): Promise<void> {
  const { client, output } = context;
  const spec = readSpecOptions(options, linkRequestSchema, { name });
  if (options.dryRun) {
    const rehearsal = await client.dryRun(spec);
    const refused = rehearsal.findings.some(({ severity }) => severity === 'critical');
    const verdict = `Preflight ${refused ? 'fails' : 'passes'}. Nothing was changed.`;
    output.result(rehearsal, ({ findings, actions }) => [
      verdict,
      ...findingsView(findings),
      '',
      ...dryRunView(actions, options.sql),
    ]);
    if (refused) process.exitCode = EXIT.attention;
    return;
  }
  const created = await client.create(spec).catch(addingCommand(['name-taken'], `replorch update ${name}`));
  output.say(`${spec.adopt ? 'Adopted' : 'Created'} ${name}.`);
  if (!options.wait)
    return output.result(created, ({ status, findings }) => [
      statusSentence(name, { status, findings }),
      ...findingsView(findings),
    ]);
  const { health, exitCode = EXIT.attention } = await attendFirstCopy(context, name);
  output.result(health, endingView);
  if (health.status !== 'healthy') process.exitCode = exitCode;
}

async function update({ client, output }: Context, name: string, options: { unset?: string[]; yes?: boolean }): Promise<void> {
  const changes = readSpecOptions(
    options,
    linkPatchSchema,
    Object.fromEntries((options.unset ?? []).map((field) => [field, null])),
  );
  if (Object.keys(changes).length === 0)
    throw new CommandError('usage', 'Say what to change. `replorch update --help` lists the options.');
  const widenings = await readWidenings(client, name, changes);
  output.show(widenings, wideningView);
  if (widenings.length > 0) await confirm(`Change ${name}, and publish this?`, options);
  output.result(await client.update(name, changes), linkView);
}

async function list(_options: object, command: Command): Promise<void> {
  const { client, output } = await contextOf(command);
  output.result({ replications: await client.listAll() }, ({ replications }) => {
    const rows = replications.map((link) => [
      link.name,
      formatLocation(link.source),
      formatLocation(link.subscriber),
      link.engine,
      link.autoHeal ? link.healPolicy : 'off',
    ]);
    return rows.length === 0 ? [NO_LINKS] : table(['LINK', 'SOURCE', 'SUBSCRIBER', 'ENGINE', 'AUTO-HEAL'], rows);
  });
}

async function get({ client, output }: Context, name: string): Promise<void> {
  output.result(await client.get(name), linkView);
}

async function remove({ client, output }: Context, name: string, options: { force?: boolean; yes?: boolean }): Promise<void> {
  const { adopt } = await client.get(name);
  await confirm(`${describeDeletion(adopt)} Delete ${name}?`, options);
  const answer = await client.delete(name, options).catch(addingCommand(FORCE_HELPS, `replorch delete ${name} --force`));
  output.result(answer, ({ leftovers }) => [`Deleted ${name}.`, ...leftoversView(leftovers)]);
  if (answer.leftovers.some(({ kind }) => kind !== 'fence')) process.exitCode = EXIT.attention;
}

/** The API's errors with these codes end in a remedy for callers of HTTP. This adds the command that does the same. */
function addingCommand(codes: string[], command: string): (error: unknown) => never {
  return (error) => {
    if (error instanceof ApiError && codes.includes(error.code)) error.message += ` On the command line, that is: ${command}`;
    throw error;
  };
}

function linkView(link: Answer<'link'>): string[] {
  const route = `From ${formatLocation(link.locations.source)} to ${formatLocation(link.locations.subscriber)}.`;
  return [statusSentence(link.name, link), route, '', ...indented(specView(link))];
}
