import fc from 'fast-check';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { differenceOf } from '../../src/cli/links-file/difference.ts';
import { upToDate } from '../../src/cli/links-file/outdated.ts';
import { wideningsOf } from '../../src/client/widening.ts';
import { linkRequestSchema, withDefaultNames } from '../../src/core/model/spec.ts';
import { startServer } from '../support/servers.ts';

const SEEDED = { seed: 7, numRuns: 150 };
const BASE = { name: 'a', sourceCredentialId: 'local:s', subscriberCredentialId: 'local:t', tables: ['public.t'] };

describe('the difference', () => {
  const request = (more) => linkRequestSchema.parse({ ...BASE, ...more });
  const changes = (stored, wanted) =>
    differenceOf([request(wanted)], ['a'], [withDefaultNames(request(stored))]).update[0]?.changes ?? [];

  it('sorts links into new, changed, unchanged and unlisted', () => {
    const stored = ['same', 'changed'].map((name) => withDefaultNames(request({ name })));
    const wanted = [request({ name: 'new' }), request({ name: 'same' }), request({ name: 'changed', autoHeal: true })];
    expect(differenceOf(wanted, ['same', 'changed', 'other'], stored)).toMatchObject({
      create: [{ name: 'new' }],
      update: [{ name: 'changed', changes: [{ field: 'autoHeal', from: false, to: true, fixed: false }] }],
      unchanged: ['same'],
      unlisted: ['other'],
    });
  });

  it('sees none in order, spelling or the names that the service chose', () => {
    const stored = { tables: ['public.a', { table: 'public.b', columns: ['x', 'y'] }], slotName: 'theirs' };
    const wanted = { tables: [{ table: 'public.b', columns: ['y', 'x'] }, { table: '"public"."a"' }], schemas: [], source: {} };
    expect(changes(stored, wanted)).toEqual([]);
  });

  it('sees none in the options that an adopted pglogical subscription brought', () => {
    const adopted = { adopt: true, engine: 'pglogical' };
    const stored = { ...adopted, pglogical: { forwardOrigins: ['all'], applyDelaySeconds: 0 } };
    expect(changes(stored, adopted)).toEqual([]);
    expect(changes(stored, { ...adopted, pglogical: { applyDelaySeconds: 5 } })).toMatchObject([
      { field: 'pglogical', fixed: true },
    ]);
  });

  it('removes a field that the file dropped, and marks one that cannot change', () => {
    expect(changes({ verifyEverySeconds: 60 }, { slotName: 'other' })).toEqual([
      { field: 'verifyEverySeconds', from: 60, to: null, fixed: false },
      { field: 'slotName', from: 'a', to: 'other', fixed: true },
    ]);
  });
});

/** public.t, with pairs of a column's name on the source and on the subscriber. */
function tablesWith(...pairs) {
  const columns = pairs.map(([source, subscriber]) => ({
    source: source && { name: source },
    subscriber: subscriber && { name: subscriber },
    replicated: Boolean(source && subscriber),
  }));
  return new Map([['public.t', { table: 'public.t', columns }]]);
}

describe('a change of spec', () => {
  const tables = tablesWith(['id', 'id'], ['v', 'v'], ['email']);
  const only = (more) => ({ tables: [{ table: 'public.t', ...more }] });
  const listed = only({ columns: ['id', 'v'] });
  const inPublic = { schemas: ['public'] };

  it.each([
    [listed, only(), [{ kind: 'columns', columns: ['email'], unlisted: true }]],
    [listed, only({ columns: ['id', 'email'] }), [{ columns: ['email'], unlisted: false }]],
    [{ ...listed, ...inPublic }, inPublic, [{ columns: ['email'] }]],
    [listed, inPublic, [{ schema: 'public' }, { columns: ['email'] }]],
    [only({ where: 'v > 1' }), only(), [{ kind: 'rows', to: null }]],
    [only({ where: 'v > 1' }), only({ where: 'v > 2' }), [{ kind: 'rows' }]],
    [inPublic, { ...inPublic, tables: ['public.schema_migrations'] }, [{ kind: 'table' }]],
    [{ adopt: true }, only(), [{ columns: ['email'] }]],
    [listed, only({ columns: ['id'], where: 'v > 1' }), []],
    [inPublic, listed, []],
  ])('from %j to %j publishes %j more', (before, after, expected) =>
    expect(wideningsOf(before, after, tables)).toMatchObject(expected),
  );
});

describe('a file that a migration has overtaken', () => {
  async function entry(written, stored, tables) {
    const linkWith = (selection) => ({ name: 'a', tables: [{ table: 'public.t', ...selection }] });
    return (await upToDate(linkWith(written), linkWith(stored), tables)).link.tables[0];
  }

  it('asks for what the link has, whichever listed columns were dropped or renamed', async () => {
    const fates = fc.array(fc.constantFrom('kept', 'dropped', 'renamed'), { maxLength: 8 });
    const property = fc.asyncProperty(fates, async (all) => {
      const written = ['id', ...all.map((_, n) => `c${n}`)];
      const stored = ['id', ...all.flatMap((fate, n) => ({ kept: `c${n}`, renamed: `new${n}`, dropped: [] })[fate])];
      const tables = tablesWith(...stored.map((name) => [name, name]));
      expect((await entry({ columns: written }, { columns: stored }, tables)).columns).toEqual(stored);
    });
    await fc.assert(property, SEEDED);
  });

  it('still adds a column that exists, and removes one beside a dropped one', async () => {
    const tables = tablesWith(['id', 'id'], [null, 'gone'], ['email', 'email'], ['city']);
    const { columns } = await entry({ columns: ['id', 'gone', 'city'] }, { columns: ['id', 'email'] }, tables);
    expect(columns).toEqual(['id', 'city']);
  });

  describe('with a filter on a column that was renamed', () => {
    const tables = tablesWith(['Area', 'Area'], ['city', 'city'], ['n', 'n']);
    const filterOf = async (written, stored) => (await entry({ where: written }, { where: stored }, tables)).where;
    let server;
    beforeAll(async () => {
      server = await startServer();
    });
    afterAll(() => server?.destroy());

    /** As the server prints it once `region` is called `Area`. A check constraint is printed like a filter, also before 15. */
    async function afterRename(filter) {
      const [{ printed }] = await server.run('postgres', 'postgres', [
        `create temporary table t (region varchar(20), city text, n bigint, check (${filter}))`,
        'alter table t rename region to "Area"',
        "select pg_get_expr(conbin, conrelid) as printed from pg_constraint where conrelid = 't'::regclass",
      ]);
      return printed;
    }

    it.each([
      "REGION='eu'",
      "region != 'eu' and n > -1 and n < 3000000000 and n <> 0",
      "region in ('eu', 'us') or city not in ('a', 'b')",
      "t.region like 'e%' and not (lower(city) ilike '%x' or region is null)",
      "region::varchar(2) = 'eu' and n > 1.5",
    ])("takes the link's filter for %s", async (written) => {
      const stored = await afterRename(written);
      expect(await filterOf(written, stored)).toBe(stored);
    });

    it.each([
      "region = 'eu' and n > 1 or n < 0",
      "region = 'eu' and (n > 2 or n < 0)",
      "region <> 'eu' and (n > 1 or n < 0)",
      "city = 'eu' and (n > 1 or n < 0)",
      "region = 'eu' and (n > 1 or",
    ])('keeps %s, which differs in more than the name', async (written) => {
      expect(await filterOf(written, await afterRename("region = 'eu' and (n > 1 or n < 0)"))).toBe(written);
    });

    it('tells one string from another, whatever they hold', async () => {
      const literal = (text) => `'${text.replaceAll("'", "''")}'`;
      const property = fc.asyncProperty(fc.string(), async (text) => {
        const [stored, other] = [`("Area" = ${literal(text)}::text)`, `region=${literal(`${text} `)}`];
        expect(await filterOf(`region=${literal(text)}`, stored)).toBe(stored);
        expect(await filterOf(other, stored)).toBe(other);
      });
      await fc.assert(property, SEEDED);
    });
  });
});
