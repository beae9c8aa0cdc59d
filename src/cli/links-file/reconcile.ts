import { createReadStream } from 'node:fs';
import PQueue from 'p-queue';
import { ApiError } from '../../client/api-error.ts';
import type { ReplorchClient } from '../../client/client.ts';
import type { Answer } from '../../client/shapes.ts';
import { readTables, type Widening, wideningsOf } from '../../client/widening.ts';
import { counted } from '../../client/wording/quantities.ts';
import type { Action } from '../../core/model/action.ts';
import { critical, type Finding } from '../../core/model/finding.ts';
import { type LinkRequest, type LinkSpec, linkPatchSchema } from '../../core/model/spec.ts';
import type { Status } from '../../core/model/status.ts';
import { attendFirstCopy } from '../approval/attend.ts';
import type { Context } from '../context.ts';
import { CommandError, EXIT } from '../exit.ts';
import { readText } from '../saved-text.ts';
import { confirm } from '../terminal/prompt.ts';
import { hanging, indented, style } from '../terminal/style.ts';
import { type Preview, previewView } from '../views/difference.ts';
import { endingView } from '../views/ending.ts';
import { findingsView } from '../views/health.ts';
import { differenceOf } from './difference.ts';
import { type OutdatedColumn, upToDate } from './outdated.ts';
import { parseLinksFile } from './parse.ts';

const MOST_FILE_MIB = 16;
const READS_AT_ONCE = 4;

export interface ApplyOptions {
  file: string;
  prune?: boolean;
  dryRun?: boolean;
  sql?: boolean;
  yes?: boolean;
  wait: boolean;
}

interface Outcome {
  name: string;
  change: 'create' | 'update' | 'delete';
  error?: string;
  findings?: Finding[];
  /** Of a new link, once its first copy has ended. */
  status?: Status;
  awaitingApproval?: Action[] | undefined;
}

/** A link of the file and, if it exists, how it stands to the stored one. */
interface Comparison {
  link: LinkRequest;
  stored?: LinkSpec;
  outdated?: OutdatedColumn[];
  publishesMore?: Widening[];
}

export async function readLinksFile(path: string): Promise<LinkRequest[]> {
  const [stream, name] = path === '-' ? [process.stdin, 'standard input'] : [createReadStream(path), path];
  return parseLinksFile(await readText(stream, name, MOST_FILE_MIB), name);
}

export async function reconcile(context: Context, links: LinkRequest[], options: ApplyOptions): Promise<void> {
  const { client, output } = context;
  const difference = await preview(client, links, options.prune ?? false);
  const count = difference.create.length + difference.update.length + difference.delete.length;
  if (options.dryRun || count === 0) {
    output.result({ difference, outcomes: [] }, (safe) => previewView(safe.difference, options.sql));
    if (count > 0) process.exitCode = EXIT.attention;
    return;
  }
  output.show(difference, (safe) => [...previewView(safe, options.sql), '']);
  refuseFixedFields(difference);
  const widens = difference.update.some(({ publishesMore }) => publishesMore.length > 0);
  await confirm(`Make ${counted(count, 'change')}${widens ? ', and publish more than before' : ''}?`, options);

  const outcomes = await carryOut(context, difference);
  const failures = outcomes.filter(({ error }) => error).length;
  for (const outcome of outcomes) {
    if (!options.wait || outcome.change !== 'create' || outcome.error) continue;
    const { health, exitCode = EXIT.attention } = await attendFirstCopy(context, outcome.name);
    output.show(health, (safe) => ['', ...endingView(safe)]);
    outcome.status = health.status;
    outcome.awaitingApproval = health.awaitingApproval;
    if (health.status !== 'healthy' && process.exitCode !== EXIT.failed) process.exitCode = exitCode;
  }
  if (failures > 0) process.exitCode = EXIT.failed;
  const verdict =
    failures > 0
      ? `${failures} of ${counted(count, 'change')} not made. Remove the cause and apply again.`
      : `Made ${counted(count, 'change')}.`;
  output.result({ difference, outcomes }, () => ['', verdict]);
}

async function preview(client: ReplorchClient, links: LinkRequest[], prune: boolean): Promise<Preview> {
  const queue = new PQueue({ concurrency: READS_AT_ONCE });
  const each = <Item, Result>(items: Item[], read: (item: Item) => Promise<Result>): Promise<Result[]> =>
    queue
      .addAll(
        items.map((item) => () => read(item)),
        { throwOnTimeout: true },
      )
      .finally(() => queue.clear());

  const fleet = (await client.listAll()).map(({ name }) => name);
  const existing = new Set(fleet);
  const compared = await each(
    links,
    async (link): Promise<Comparison> => (existing.has(link.name) ? compare(client, link) : { link }),
  );
  const difference = differenceOf(
    compared.map(({ link }) => link),
    fleet,
    compared.flatMap(({ stored }) => stored ?? []),
  );
  const widenings = new Map(compared.map(({ link, publishesMore }) => [link.name, publishesMore]));
  const update = difference.update.map((entry) => ({ ...entry, publishesMore: widenings.get(entry.name) ?? [] }));
  const outdated = compared.flatMap((entry) => entry.outdated ?? []);
  const create = await each(difference.create, async (spec) => ({ spec, ...(await rehearse(client, spec)) }));
  return {
    ...difference,
    create,
    update,
    outdated,
    unlisted: prune ? [] : difference.unlisted,
    delete: prune ? difference.unlisted : [],
  };
}

async function compare(client: ReplorchClient, written: LinkRequest): Promise<Comparison> {
  const stored = await client.get(written.name);
  // Reading the tables queries both databases, which a link that asks for nothing more is spared.
  const mayWiden = wideningsOf(stored, written, new Map()).length > 0;
  const tables = mayWiden ? await readTables(client, written.name) : undefined;
  const { link, outdated } = await upToDate(written, stored, tables);
  return { link, stored, outdated, publishesMore: wideningsOf(stored, link, tables) };
}

/** One link that the service would refuse must not hide what it says of the others. */
function rehearse(client: ReplorchClient, spec: LinkRequest): Promise<Pick<Answer<'dryRun'>, 'findings' | 'actions'>> {
  return client.dryRun(spec).catch((error: unknown) => {
    if (!(error instanceof ApiError && [400, 413, 422].includes(error.status))) throw error;
    const refusal = critical('unsupported', error.message, `Correct ${spec.name} in the file.`);
    return { findings: error.findings.length > 0 ? error.findings : [refusal], actions: [] };
  });
}

function refuseFixedFields({ update }: Preview): void {
  const fields = update.flatMap(({ name, changes }) =>
    changes.filter(({ fixed }) => fixed).map(({ field }) => `${field} of ${name}`),
  );
  if (fields.length === 0) return;
  const remedy = 'Put the old value back, or delete the link and apply again. Nothing was changed.';
  throw new CommandError('usage', `Set when a link is created, and fixed from then on: ${fields.join(', ')}. ${remedy}`);
}

async function carryOut({ client, output }: Context, difference: Preview): Promise<Outcome[]> {
  const outcomes: Outcome[] = [];
  const attempt = async (change: Outcome['change'], name: string, work: () => Promise<unknown>): Promise<void> => {
    const outcome: Outcome = { name, change };
    await work().catch((error: unknown) => {
      if (!(error instanceof ApiError || error instanceof CommandError)) throw error;
      const findings = error instanceof ApiError ? error.findings : [];
      Object.assign(outcome, { error: findings.length > 0 ? 'it was refused.' : error.message, findings });
    });
    outcomes.push(outcome);
    output.show(outcome, outcomeView);
  };

  // A table that moves between links leaves the old one before the new one is checked.
  for (const { name, changes } of difference.update) {
    const patch = linkPatchSchema.parse(Object.fromEntries(changes.map(({ field, to }) => [field, to])));
    await attempt('update', name, () => client.update(name, patch));
  }
  for (const { spec } of difference.create) await attempt('create', spec.name, () => client.create(spec));
  // A mistyped name looks like one link to create and one to delete, and a dropped slot cannot be had back.
  const allWell = outcomes.every(({ error }) => !error);
  for (const name of difference.delete) {
    await attempt('delete', name, async () => {
      if (!allWell) throw new CommandError('failed', 'nothing is deleted while another change fails.');
      await client.delete(name);
    });
  }
  return outcomes;
}

function outcomeView({ name, change, error, findings = [] }: Outcome): string[] {
  if (!error) return [`${style.green('✓')} ${change}d ${name}`];
  return [hanging(`${style.red('✗')} `, 2, `${name} was not ${change}d: ${error}`), ...indented(findingsView(findings))];
}
