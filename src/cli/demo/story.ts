import type { ReplorchClient } from '../../client/client.ts';
import type { Answer } from '../../client/shapes.ts';
import { formatNumber } from '../../client/wording/quantities.ts';
import { healthyAndCaughtUp } from '../caught-up.ts';
import { CommandError } from '../exit.ts';
import { followHealth } from '../follow.ts';
import type { Output } from '../terminal/output.ts';
import { hanging, indented, style } from '../terminal/style.ts';
import { table } from '../terminal/table.ts';
import { reportView, statusSentence } from '../views/health.ts';
import { outcomesView, planView, sqlView } from '../views/plan.ts';
import { type Checksum, checksum, MIGRATION, SHOP_ROWS, SHOP_SCHEMA, SHOP_TABLES, startTraffic } from './shop.ts';
import { type Defer, runSql, type Stage } from './stage.ts';

export const LINK = 'shop';
const PATIENCE_MS = 90_000;

interface Proof {
  table: string;
  source: Checksum;
  subscriber: Checksum;
}

export interface Story {
  stalled: Answer<'health'>;
  plan: Answer<'plan'>;
  healed: Answer<'actions'>;
  proofs: Proof[];
}

export function announce(output: Output, step: number, title: string, command?: string): void {
  output.say('', `${style.cyan(`${step}.`)} ${style.bold(title)}${command ? style.dim(`   $ replorch ${command}`) : ''}`);
}

export async function tellStory(stage: Stage, client: ReplorchClient, output: Output, defer: Defer): Promise<Story> {
  const show = <Data>(data: Data, view: (data: Data) => string[]): void => output.show(data, (safe) => indented(view(safe), 3));
  const narrate = (text: string): void => output.say(hanging('   ', 3, text));
  const until = async (what: string, isSo: (health: Answer<'health'>) => boolean): Promise<Answer<'health'>> => {
    const health = await followHealth(client, LINK, isSo, Date.now() + PATIENCE_MS);
    if (isSo(health)) return health;
    show(health, (last) => reportView(LINK, last));
    throw new CommandError('timedOut', `The demo gave up waiting for the link to ${what}.`);
  };

  announce(output, 2, 'Create a link through the API');
  await createLink(stage, client);
  const copied = await until('copy its rows', ({ status }) => status === 'healthy');
  narrate('The service checked both sides, made the publication, slot and subscription, and copied the rows.');
  narrate(statusSentence(LINK, copied));

  announce(output, 3, 'Ship a migration to the source, while orders keep coming');
  const stopTraffic = startTraffic(stage.source);
  defer(stopTraffic);
  await runSql(stage.source, MIGRATION);
  output.say(...sqlView(MIGRATION).map((line) => line.slice(1)));
  narrate('PostgreSQL does not replicate DDL, so the next order has a column that the subscriber lacks.');
  const stalled = await until('stall', ({ status }) => status === 'stalled');

  announce(output, 4, 'See what is wrong', `health ${LINK}`);
  show(stalled, (health) => reportView(LINK, health));

  announce(output, 5, 'Read the plan', `plan ${LINK}`);
  const plan = await client.plan(LINK);
  show(plan, planView);

  announce(output, 6, 'Approve it', `heal ${LINK}`);
  const healed = await client.heal(LINK, { planId: plan.planId });
  show(healed, outcomesView);
  await stopTraffic();
  const caughtUp = await until('catch up', healthyAndCaughtUp());
  narrate(statusSentence(LINK, caughtUp));

  announce(output, 7, 'Compare every row, with plain SQL on each server');
  const proofs = await Promise.all(SHOP_TABLES.map((name) => prove(stage, name)));
  show(proofs, proofsView);
  if (!proofs.every(isEqual))
    throw new CommandError('failed', 'The rows differ after the heal. This is a bug: please report it.');
  narrate(`${style.green('The rows are equal')}, in the new column too. With autoHeal on, nobody would have been woken.`);
  return { stalled, plan, healed, proofs };
}

async function createLink({ source, subscriber }: Stage, client: ReplorchClient): Promise<void> {
  await Promise.all([runSql(source, SHOP_SCHEMA + SHOP_ROWS), runSql(subscriber, SHOP_SCHEMA)]);
  const ids = { sourceCredentialId: 'memory:shop', subscriberCredentialId: 'memory:reports' };
  await client.putCredential({ id: ids.sourceCredentialId, ...source });
  await client.putCredential({ id: ids.subscriberCredentialId, ...subscriber });
  await client.create({ name: LINK, ...ids, tables: SHOP_TABLES });
}

async function prove({ source, subscriber }: Stage, name: string): Promise<Proof> {
  return { table: name, source: await checksum(source, name), subscriber: await checksum(subscriber, name) };
}

function isEqual({ source, subscriber }: Proof): boolean {
  return source.md5 === subscriber.md5;
}

function proofsView(proofs: Proof[]): string[] {
  const side = ({ rows, md5 }: Checksum): string => `${formatNumber(rows)} rows, md5 ${md5.slice(0, 8)}`;
  const mark = (proof: Proof): string => (isEqual(proof) ? style.green('✓') : style.red('✗'));
  const rows = proofs.map((proof) => [proof.table, side(proof.source), side(proof.subscriber), mark(proof)]);
  return table(['TABLE', '>SOURCE', '>SUBSCRIBER', ''], rows);
}
