import { randomBytes } from 'node:crypto';
import fc from 'fast-check';
import { describe, expect, test, vi } from 'vitest';
import { newCutover } from '../../../src/core/cutover/steps.ts';
import { cutoverRequestSchema } from '../../../src/core/model/cutover.ts';
import { unmapped } from '../../../src/core/tables/source-table.ts';
import { registryIn } from '../../../src/registry/open.ts';
import { A_WHILE_AGO, emptyRegistry, inAMinute, linkNamed, TABLE_KINDS } from './embedded.ts';

const WRITES = ['put', 'putAll', 'update', 'delete', 'deleteAll'];

function tableNamed(name) {
  return { name, listedAs: name, phase: 'streaming', data: { suspicions: [] }, fingerprint: { source: [] }, ...unmapped([]) };
}

function linkOf(count) {
  const link = linkNamed('orders');
  for (let oid = 1; oid <= count; oid++) link.state.tables[oid] = tableNamed(`public.t${oid}`);
  return link;
}

async function change(registry, tables, until = inAMinute()) {
  const lease = await registry.acquire('orders', until);
  const merged = Object.entries({ ...lease.link.state.tables, ...tables }).filter(([, table]) => table);
  lease.link.state.tables = Object.fromEntries(merged);
  return lease;
}

const tablesIn = async ({ registry }) => (await registry.get('orders')).state.tables;

/** The table as a process sees it that dies after this many writes. The last may be a batch of which only a part arrives. */
function dyingAfter(table, writes) {
  let left = writes;
  const write =
    (method) =>
    async (first, ...rest) => {
      if (left-- > 0) return table[method](first, ...rest);
      if (left === -1 && Array.isArray(first)) await table[method](first.slice(0, first.length >> 1));
      throw new Error('killed');
    };
  const methods = WRITES.map((method) => [method, write(method)]);
  return { get: table.get.bind(table), query: table.query.bind(table), ...Object.fromEntries(methods), isDead: () => left < 0 };
}

describe.for(TABLE_KINDS)("in %s, a link's tables", (kind) => {
  test('are written and read a page at a time, and removed with the link', async (context) => {
    const { registry, table, open, items } = await emptyRegistry(context, kind);
    const link = linkOf(600);
    await registry.create(link);
    const other = open();
    const before = await tablesIn(other);
    expect(before).toEqual(link.state.tables);

    const lease = await change(registry, { 7: tableNamed('public.renamed'), 8: { ...link.state.tables[8] } });
    const [putAll, itemsBefore] = [vi.spyOn(table, 'putAll'), await items()];
    await lease.saveAndRelease();
    // The table's page, and the list of the pages.
    expect(putAll.mock.calls.flat(2)).toHaveLength(2);
    expect(await items()).toHaveLength(itemsBefore.length);

    const get = vi.spyOn(table, 'get');
    const after = await tablesIn(other);
    expect(Object.keys(after).filter((oid) => after[oid] !== before[oid])).toEqual(['7']);
    expect(after[7].name).toBe('public.renamed');
    // Those two, and the link's own item.
    expect(get).toHaveBeenCalledTimes(3);

    await (await registry.acquire('orders', inAMinute())).remove();
    expect(await items()).toEqual([]);
  });

  test("are written once for a cutover's way back, however often its step is stored", async (context) => {
    const { registry, table, open, items } = await emptyRegistry(context, kind);
    await registry.create(linkOf(1));
    const itemsBefore = await items();
    const lease = await registry.acquire('orders', inAMinute());
    const { state } = lease.link;
    const wayBack = { publicationName: 'p', subscriptionName: 's', slotName: 's', tables: [], state: linkOf(600).state };
    state.cutover = { ...newCutover(cutoverRequestSchema.parse({}), 'job', 'fencing', 1), wayBack };
    await lease.save();
    const putAll = vi.spyOn(table, 'putAll');
    state.cutover = { ...state.cutover, step: 'finishing' };
    await lease.save();
    expect(putAll).not.toHaveBeenCalled();
    expect((await open().registry.get('orders')).state.cutover).toEqual(state.cutover);

    state.cutover = undefined;
    await lease.saveAndRelease();
    expect(await items()).toHaveLength(itemsBefore.length);
  });

  test('may each be larger than an item', async (context) => {
    const { registry, open } = await emptyRegistry(context, kind);
    const link = linkNamed('orders');
    link.state.tables[1] = tableNamed(randomBytes(500_000).toString('base64'));
    await registry.create(link);
    expect(await tablesIn(open())).toEqual(link.state.tables);
  });

  test('are shared between calls, and so cannot be assigned to', async (context) => {
    const services = await emptyRegistry(context, kind);
    await services.registry.create(linkOf(1));
    const { 1: stored } = await tablesIn(services);
    expect(() => stored.data.suspicions.push({})).toThrow(TypeError);
  });

  test('are all old or all new wherever the process dies, and what it left goes with the link', async (context) => {
    const changes = { 1: tableNamed('public.one'), 2: tableNamed('public.two'), 3: undefined, 9: tableNamed('public.nine') };
    const names = (tables) => Object.values(tables).map(({ name }) => name.slice('public.'.length));
    const { table, open, items } = await emptyRegistry(context, kind);
    const outcomes = new Set();
    for (let writes = 1, hasDied = true; hasDied; writes++) {
      await open().registry.create(linkOf(4));
      const dying = dyingAfter(table, writes);
      const lease = await change(registryIn(dying).registry, changes, A_WHILE_AGO);
      await lease.saveAndRelease().catch(() => undefined);
      hasDied = dying.isDead();

      const next = open();
      outcomes.add(names(await tablesIn(next)).join());
      await (await change(next.registry, {})).saveAndRelease();
      expect(await tablesIn(open())).toEqual(await tablesIn(next));
      await (await next.registry.acquire('orders', inAMinute())).remove();
      expect(await items()).toEqual([]);
    }
    expect([...outcomes]).toEqual(['t1,t2,t3,t4', 'one,two,t4,nine']);
  });

  test('are not changed by a holder that has lost its lease', async (context) => {
    const { registry, open } = await emptyRegistry(context, kind);
    await registry.create(linkOf(2));
    const stale = await change(registry, { 1: tableNamed('public.stale'), 2: undefined }, A_WHILE_AGO);
    await (await change(open().registry, { 1: tableNamed('public.fresh') })).saveAndRelease();
    await expect(stale.save()).rejects.toMatchObject({ code: 'lease-lost' });
    for (const reader of [{ registry }, open()])
      expect(await tablesIn(reader)).toEqual({ 1: tableNamed('public.fresh'), 2: tableNamed('public.t2') });
  });

  test('come back as they were saved, whichever come, go and change', async (context) => {
    const { registry, open, items } = await emptyRegistry(context, kind);
    await registry.create(linkOf(300));
    const registries = [registry, open().registry];
    const edit = fc.record({
      from: fc.integer({ min: 1, max: 500 }),
      count: fc.nat(200),
      name: fc.option(fc.string()),
      by: fc.nat(1),
    });
    const property = fc.asyncProperty(edit, async ({ from, count, name, by }) => {
      const entries = Array.from({ length: count }, (_, place) => [from + place, name === null ? undefined : tableNamed(name)]);
      const lease = await change(registries[by], Object.fromEntries(entries));
      await lease.saveAndRelease();
      for (const reader of [{ registry: registries[1 - by] }, open()])
        expect(await tablesIn(reader)).toEqual(lease.link.state.tables);
    });
    await fc.assert(property, { seed: 1, numRuns: 12 });
    const lease = await registry.acquire('orders', inAMinute());
    lease.link.state.tables = {};
    await lease.saveAndRelease();
    // The link's own item, its spec and the empty list of pages.
    expect(await items()).toHaveLength(3);
  });
});
