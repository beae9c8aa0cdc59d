import { afterAll, beforeAll, expect, it } from 'vitest';
import { startInstallation } from './support/installation.ts';
import { AWKWARD_OBJECTS, DEFINITIONS, paste } from './support/pasting.ts';
import { startOnTerminal } from './support/program.ts';
import { health, scriptedApi } from './support/scripted-api.ts';

let installation;
beforeAll(async () => {
  installation = await startInstallation();
});
afterAll(() => installation?.destroy());

/** What a person could select on the screen. */
async function onScreen(...args) {
  const { text } = await startOnTerminal(args, installation.env).ended;
  expect(text).not.toMatch(/\u202e|\t/);
  return text.replace(/ *\r\n/g, '\n');
}

it("a cutover's remedies, pasted from the terminal, make the subscriber's objects the source's", async () => {
  const { source, subscriber } = await installation.link('remedies');
  await source.sql(...AWKWARD_OBJECTS);
  const screen = await onScreen('cutover', 'remedies', '--dry-run');
  const remedies = [...screen.matchAll(/Run on the subscriber:(.*?;)\n(?:\n|$)/gs)].map(([, sql]) => sql);
  expect(remedies.length).toBe(AWKWARD_OBJECTS.length);
  for (const sql of remedies) paste(subscriber, sql);
  expect(await subscriber.sql(DEFINITIONS)).toEqual(await source.sql(DEFINITIONS));
});

it('a plan for names with line breaks heals the link when it is pasted', async () => {
  const { source, subscriber } = await installation.link('planned');
  await source.sql(`alter table orders add "a\n✓ applied" text default 'b\n  c'`);
  const screen = await onScreen('plan', 'planned');
  expect(screen).not.toMatch(/^ *✓/m);
  paste(subscriber, screen.match(/^ {6}\S.*/gm).join('\n'));
  const row = 'select * from orders where id = 1';
  expect(await subscriber.sql(row)).toEqual(await source.sql(row));
});

it("a cutover's emergency SQL comes in a step for each server, and both run", async () => {
  const { source, subscriber } = await installation.link('moved');
  const screen = await onScreen('cutover', 'moved', '--yes');
  const [look, open] = screen.split('Keep this at hand:\n')[1].split('\n\n');
  expect(paste(source, look)).toBe('closed\n');
  // The new primary's fence is gone once the cutover has ended, so the second step is given one to open.
  await subscriber.sql('create schema if not exists replorch', 'create sequence if not exists replorch.fence minvalue -1');
  expect(paste(subscriber, open)).toBe('0\n');
});

it('a terminal gets the sentence of a remedy wrapped, and its command whole', async () => {
  const commands = [`replorch cutover orders --ignore '${'wide  '.repeat(25)}'`, `SELECT '${'wide  '.repeat(25)}';`];
  const advice = 'Think it over. '.repeat(12);
  const findings = commands.map((command) => ({
    code: 'caution',
    severity: 'info',
    message: '',
    remedy: `${advice}Then: ${command}`,
  }));
  const api = await scriptedApi(() => health('healthy', { findings }));
  const { text } = await startOnTerminal(['health', 'orders'], api.env).ended;
  const longLines = text.split('\r\n').filter((line) => line.length > 110);
  expect(longLines.map((line) => line.trim())).toEqual(commands);
});
