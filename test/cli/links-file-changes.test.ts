import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { differenceOf } from '../../src/cli/links-file/difference.ts';
import { upToDate } from '../../src/cli/links-file/outdated.ts';
import { wideningsOf } from '../../src/client/widening.ts';
import { linkRequestSchema, withDefaultNames } from '../../src/core/model/spec.ts';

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
  const entry = (written, held, tables) =>
    upToDate({ name: 'a', tables: [{ table: 'public.t', ...written }] }, { tables: [{ table: 'public.t', ...held }] }, tables)
      .link.tables[0];

  it('asks for what the link has, whichever listed columns were dropped or renamed', () => {
    const fates = fc.array(fc.constantFrom('kept', 'dropped', 'renamed'), { maxLength: 8 });
    fc.assert(
      fc.property(fates, (all) => {
        const written = ['id', ...all.map((_, n) => `c${n}`)];
        const held = ['id', ...all.flatMap((fate, n) => ({ kept: `c${n}`, renamed: `new${n}`, dropped: [] })[fate])];
        const tables = tablesWith(...held.map((name) => [name, name]));
        expect(entry({ columns: written }, { columns: held }, tables).columns).toEqual(held);
      }),
      SEEDED,
    );
  });

  it('still adds a column that exists, and removes one beside a dropped one', () => {
    const tables = tablesWith(['id', 'id'], [null, 'gone'], ['email', 'email'], ['city']);
    expect(entry({ columns: ['id', 'gone', 'city'] }, { columns: ['id', 'email'] }, tables).columns).toEqual(['id', 'city']);
  });

  it('keeps a filter that followed a rename, and no other', () => {
    fc.assert(
      fc.property(fc.string(), (text) => {
        const literal = `'${text.replaceAll("'", "''")}'`;
        const [held, tables] = [{ where: `("Area" = ${literal}::text)` }, tablesWith(['Area', 'Area'], ['city', 'city'])];
        expect(entry({ where: `region=${literal}` }, held, tables).where).toBe(held.where);
        for (const where of [`region <> ${literal}`, `city = ${literal}`])
          expect(entry({ where }, held, tables).where).toBe(where);
      }),
      SEEDED,
    );
  });
});
