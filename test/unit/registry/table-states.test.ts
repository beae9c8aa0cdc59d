import { randomBytes } from 'node:crypto';
import { describe, expect, test, vi } from 'vitest';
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
const tableItems = async (items) => (await items()).filter(({ sk }) => sk.startsWith('table#'));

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
  test('are written and read one by one, and removed with the link', async (context) => {
    const { registry, table, open, items } = await emptyRegistry(context, kind);
    const link = linkOf(600);
    await registry.create(link);
    const other = open();
    const before = await tablesIn(other);
    expect(before).toEqual(link.state.tables);

    const lease = await change(registry, { 7: tableNamed('public.renamed'), 8: { ...link.state.tables[8] } });
    const [putAll, query] = [vi.spyOn(table, 'putAll'), vi.spyOn(table, 'query')];
    await lease.saveAndRelease();
    // The table, its page of the index, and the list of the pages.
    const written = putAll.mock.calls.flat(2).map(({ sk }) => /^(table#\d+|chunk)/.exec(sk)[0]);
    expect(written).toEqual(['table#7', 'chunk', 'chunk']);

    const after = await tablesIn(other);
    expect(Object.keys(after).filter((oid) => after[oid] !== before[oid])).toEqual(['7']);
    expect(after[7].name).toBe('public.renamed');
    expect(query).not.toHaveBeenCalled();
    expect(await tableItems(items)).toHaveLength(600);

    await (await registry.acquire('orders', inAMinute())).remove();
    expect(await items()).toEqual([]);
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

  test('are all old or all new wherever the process dies, and a later save removes the items that it left', async (context) => {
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
      expect(await tableItems(items)).toHaveLength(4);
      expect(await tablesIn(open())).toEqual(await tablesIn(next));
      await (await next.registry.acquire('orders', inAMinute())).remove();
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

  test('that a reader saw while they were being saved are not taken for leftovers', async (context) => {
    const { registry, table, open } = await emptyRegistry(context, kind);
    await registry.create(linkOf(2));
    const reader = open();
    const lease = await change(registry, { 1: tableNamed('public.new') });
    const put = table.put.bind(table);
    vi.spyOn(table, 'put').mockImplementationOnce((...given) => tablesIn(reader).then(() => put(...given)));
    await lease.saveAndRelease();
    await (await change(reader.registry, { 2: tableNamed('public.newer') })).saveAndRelease();
    expect(await tablesIn(open())).toEqual({ 1: tableNamed('public.new'), 2: tableNamed('public.newer') });
  });
});
