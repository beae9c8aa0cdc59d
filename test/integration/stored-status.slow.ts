import { describe, expect, test } from 'vitest';
import { type Scenario, useScenarios } from '../support/scenario.ts';

const shared = useScenarios();

const table = (name: string): string => `create table ${name}(id int primary key, v text)`;
const rows = (name: string, count: number): string => `insert into ${name} select generate_series(1, ${count}), 'a'`;

interface Cause {
  id: number;
  afterSeconds?: number;
  /** Only a worker is refused, so that no trial finds the cause. */
  isHidden?: boolean;
}

/** The cause is a row of another table, so that removing it changes no catalog. */
function refuse(t: Scenario, name: string, { id, afterSeconds = 0, isHidden = false }: Cause): Promise<unknown> {
  return t.subscriber(
    'create table cause as select 1 as one',
    'create sequence tries',
    `create function refuse() returns trigger language plpgsql as $$ begin
      if new.id <> ${id} or not exists(select from public.cause) then return new; end if;
      if (select backend_type from pg_stat_activity where pid = pg_backend_pid()) <> 'client backend' then
        perform nextval('public.tries'), pg_sleep(${afterSeconds});
      elsif ${isHidden} then return new;
      end if;
      raise 'refused';
    end $$`,
    `create trigger refuse before insert on ${name} for each row execute function refuse()`,
    `alter table ${name} enable always trigger refuse`,
  );
}

async function triesOf(t: Scenario): Promise<number> {
  return (await t.subscriber('select last_value::int as tries from tries'))[0].tries;
}

/** Waits for the stall, and then compares the stored status with `health` after each check, over two more tries of the worker. */
async function staysStalled(t: Scenario, code: string, tries = 2): Promise<void> {
  await t.ticksUntil('a stall that has been tried again', async ({ status, findings }) => {
    return status === 'stalled' && findings.some((finding) => finding.code === code) && (await triesOf(t)) >= tries;
  });
  const last = (await triesOf(t)) + 2;
  await t.ticksUntil('two more tries', async ({ status, findings }) => {
    expect([status, (await t.health()).status]).toEqual(['stalled', 'stalled']);
    expect(findings).not.toEqual([]);
    // A refusal that has been quoted is not tried again unasked.
    const [{ subenabled }] = await t.subscriber(`select subenabled from pg_subscription where subname = '${t.name}'`);
    if (!subenabled) expect((await t.ok('POST', '/resume')).status).toBe('stalled');
    return (await triesOf(t)) >= last;
  });
}

async function recovers(t: Scenario): Promise<void> {
  await t.subscriber('delete from cause');
  await t.converges(undefined, 40_000);
}

describe.concurrent('the stored status stays stalled, as health does, until the cause is gone', { timeout: 180_000 }, () => {
  test.for([
    ['its first row', { id: 1 }],
    ['a row that no trial reaches', { id: 6000 }],
    ['such a row, after seconds of work', { id: 6000, afterSeconds: 6 }],
  ] as const)('when the copy of a new link fails on %s', async ([, cause], context) => {
    const t = await shared.scenario(context);
    await t.both(table('t'));
    await t.source(rows('t', 6000));
    await refuse(t, 't', cause);
    expect((await t.request()).status).toBe(201);
    await staysStalled(t, 'copy-stuck');
    await recovers(t);
  });

  test('when the copy of a table that was added later fails', async (context) => {
    const t = await shared.scenario(context);
    await t.both(table('t'));
    await t.link({ schemas: ['public'], healPolicy: 'follow' });
    await t.subscriber(table('later'));
    await refuse(t, 'later', { id: 1 });
    await t.source(`${table('later')}; ${rows('later', 3)}`);
    await staysStalled(t, 'copy-stuck');
    await recovers(t);
  });

  test.for([
    ['at once', { id: 1 }, 2],
    ['at once, for no reason that can be found', { id: 1, isHidden: true }, 2],
    ['after seconds of work', { id: 1, afterSeconds: 3 }, 2],
    ['after seconds of work, for no reason that can be found', { id: 1, afterSeconds: 3, isHidden: true }, 4],
  ] as const)('when apply fails %s', async ([, cause, tries], context) => {
    const t = await shared.scenario(context);
    await t.both(table('t'));
    await refuse(t, 't', cause);
    await t.link();
    await t.source(rows('t', 1));
    await staysStalled(t, 'apply-error', tries);
    await recovers(t);
  });
});

test('a first copy that is refused is not started again at every check', async (context) => {
  const t = await shared.scenario(context);
  context.skip(t.to.server.major < 15, 'without disable_on_error, the server does the trying');
  await t.both(table('t'));
  await t.source(rows('t', 1));
  await refuse(t, 't', { id: 1 });
  await t.request();
  const isQuoted = ({ findings }): boolean => findings.some(({ message }) => message.includes('SQLSTATE P0001'));
  await t.ticksUntil('a second try to be refused', async (link) => isQuoted(link) && (await triesOf(t)) >= 2);
  expect((await t.plan()).actions.map(({ kind }) => kind)).not.toContain('resume');
});
