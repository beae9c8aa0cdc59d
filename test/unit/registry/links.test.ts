import { createHash } from 'node:crypto';
import { describe, expect, test, vi } from 'vitest';
import { A_WHILE_AGO, emptyRegistry, inAMinute, linkNamed, TABLE_KINDS } from './embedded.ts';

/** Names that do not compress, so that together they outgrow the 400 KB of one item. */
const manyTables = (salt) =>
  Array.from(
    { length: 10_000 },
    (_, n) => `public.t${createHash('sha512').update(`${salt}${n}`).digest('base64url').replaceAll('-', '_').slice(0, 62)}`,
  );

const event = (message, at = '2030-01-01T00:00:00.000Z') => ({ at, type: 'request', by: 'tester', message });

async function allPages(read, limit) {
  const pages = [];
  let cursor;
  do {
    const page = await read({ limit, cursor });
    pages.push(page.items);
    cursor = page.nextCursor;
  } while (cursor);
  return pages;
}

describe.for(TABLE_KINDS)('in %s, links', (kind) => {
  test('of two that are created at once under one name, one is kept whole', async (context) => {
    const { registry, open } = await emptyRegistry(context, kind);
    const rivals = [linkNamed('orders'), linkNamed('orders')];
    const created = await Promise.all(rivals.map((link) => registry.create(link)));
    expect(created.toSorted()).toEqual([false, true]);
    expect(await open().registry.get('orders')).toEqual(rivals[created.indexOf(true)]);
    expect(await registry.get('Orders')).toBeUndefined();
  });

  test('are listed by name, in pages with no empty last one', async (context) => {
    const { registry } = await emptyRegistry(context, kind);
    for (const name of ['d', 'b', 'a', 'c']) await registry.create(linkNamed(name));
    const pages = await allPages((page) => registry.list(page), 2);
    expect(pages.map((page) => page.map(({ name }) => name).join())).toEqual(['a,b', 'c,d']);
    await expect(registry.list({ limit: 2, cursor: '!!' })).rejects.toMatchObject({ kind: 'malformed' });
  });

  test('larger than an item come back whole, and a change leaves nothing of the old one behind', async (context) => {
    const { registry, open, items } = await emptyRegistry(context, kind);
    const link = linkNamed('large');
    link.spec.tables = manyTables('first');
    await registry.create(link);
    const itemsAtFirst = (await items()).length;
    expect(itemsAtFirst).toBeGreaterThan(2);

    const lease = await registry.acquire('large', inAMinute());
    lease.link.spec = { ...lease.link.spec, tables: manyTables('second') };
    await lease.saveAndRelease();
    expect((await open().registry.get('large')).spec.tables).toEqual(manyTables('second'));
    expect(await items()).toHaveLength(itemsAtFirst);
  });

  test('that are saved again and again leave nothing behind once the lease is released', async (context) => {
    const { registry, items } = await emptyRegistry(context, kind);
    await registry.create(linkNamed('orders'));
    const itemsAtFirst = (await items()).length;
    const lease = await registry.acquire('orders', inAMinute());
    for (const table of ['public.a', 'public.b', 'public.c']) {
      lease.link.spec = { ...lease.link.spec, tables: [table] };
      await lease.save();
    }
    await lease.release();
    expect(await items()).toHaveLength(itemsAtFirst);
  });

  test('are stored even if what they replace cannot be removed', async (context) => {
    const { registry, open, table } = await emptyRegistry(context, kind);
    await registry.create(linkNamed('orders'));
    const removal = vi.spyOn(table, 'deleteAll').mockRejectedValue(new Error('refused'));
    const lease = await open().registry.acquire('orders', inAMinute());
    lease.link.spec = { ...lease.link.spec, tables: ['public.other'] };
    await lease.saveAndRelease();
    expect(removal).toHaveBeenCalledOnce();
    expect((await registry.get('orders')).spec.tables).toEqual(['public.other']);
  });

  test('that are removed take their events and jobs along, and a namesake inherits nothing', async (context) => {
    const { registry, jobs, items } = await emptyRegistry(context, kind);
    const link = linkNamed('orders');
    await registry.create(link);
    await registry.record(link, event('old'));
    await jobs.put(link.id, { id: 'j1', kind: 'verify', by: 'tester', createdAt: 1, tables: [] });
    await (await registry.acquire('orders', inAMinute())).remove();
    expect(await items()).toEqual([]);
    expect(await registry.acquire('orders', inAMinute())).toBe('missing');

    const namesake = linkNamed('orders');
    await registry.create(namesake);
    await registry.record(link, event('from a tick that was still running'));
    expect((await registry.events(namesake, { limit: 10 })).items).toEqual([]);
  });

  test('that a newer release wrote are refused, and not misread', async (context) => {
    const { registry, open, plant, items } = await emptyRegistry(context, kind);
    await registry.create(linkNamed('orders'));
    for (const item of await items()) await plant({ ...item, formatVersion: 1000 });
    const refusal = { code: 'registry-too-new', message: expect.stringContaining('newer release') };
    await expect(open().registry.get('orders')).rejects.toMatchObject(refusal);
    await expect(open().registry.acquire('orders', inAMinute())).rejects.toMatchObject(refusal);
  });
});

describe.for(TABLE_KINDS)('in %s, a lease', (kind) => {
  async function withLink(context) {
    const opened = await emptyRegistry(context, kind);
    await opened.registry.create(linkNamed('orders'));
    return opened;
  }

  test('goes to one of many who ask at once', async (context) => {
    const { open } = await withLink(context);
    const answers = await Promise.all(Array.from({ length: 8 }, () => open().registry.acquire('orders', inAMinute())));
    expect(answers.filter((answer) => answer === 'busy')).toHaveLength(7);
  });

  test('stays through a save, and stores nothing when it is merely released', async (context) => {
    const { registry } = await withLink(context);
    const lease = await registry.acquire('orders', inAMinute());
    lease.link.state.paused = true;
    await lease.save();
    expect(await registry.acquire('orders', inAMinute())).toBe('busy');
    lease.link.state.phase = 'deleting';
    await lease.release();
    expect((await registry.acquire('orders', inAMinute())).link.state).toMatchObject({ paused: true, phase: 'provisioning' });
  });

  test('that has run out is taken over, and its first holder can then neither write, remove nor release', async (context) => {
    const { registry, open } = await withLink(context);
    const stale = await registry.acquire('orders', A_WHILE_AGO);
    const fresh = await open().registry.acquire('orders', inAMinute());
    stale.link.state.paused = true;
    for (const method of ['save', 'saveAndRelease', 'remove']) {
      await expect(stale[method]()).rejects.toMatchObject({ kind: 'conflict', code: 'lease-lost' });
    }
    await stale.release();
    expect(await registry.acquire('orders', inAMinute())).toBe('busy');
    expect((await registry.get('orders')).state.paused).toBe(false);
    await fresh.saveAndRelease();
  });

  test("of a process that died is free at once to the folder's next owner, whose own leases still exclude", async (context) => {
    const { open } = await withLink(context);
    await open({ soleProcess: true }).registry.acquire('orders', inAMinute());
    const { registry } = open({ soleProcess: true });
    expect(await registry.acquire('orders', inAMinute())).toHaveProperty('link');
    expect(await registry.acquire('orders', inAMinute())).toBe('busy');
  });
});

describe.for(TABLE_KINDS)('in %s, events', (kind) => {
  test('come newest first across pages, also within one millisecond', async (context) => {
    const { registry } = await emptyRegistry(context, kind);
    const link = linkNamed('orders');
    await registry.record(link, event('last', '2031-01-01T00:00:00.000Z'));
    const messages = Array.from({ length: 12 }, (_, n) => String(n));
    for (const message of messages) await registry.record(link, event(message));
    const pages = await allPages((page) => registry.events(link, page), 5);
    expect(pages.flat().map(({ message }) => message)).toEqual(['last', ...messages.toReversed()]);
  });

  test('that are recorded again under their key, as after a crash, stand once', async (context) => {
    const { registry } = await emptyRegistry(context, kind);
    const link = linkNamed('orders');
    for (const message of ['first', 'again']) await registry.record(link, event(message), 'a1');
    expect((await registry.events(link, { limit: 10 })).items).toEqual([event('again')]);
  });
});

test.for(TABLE_KINDS)(
  "in %s, the fleet's events come in one order across links and pages, back to a given time",
  async (kind, context) => {
    const { registry } = await emptyRegistry(context, kind);
    const timeOf = (minute) => new Date(Date.UTC(2030, 0, 1, 0, minute)).toISOString();
    const recorded = [];
    // More links than are read at once, whose events share times and keys.
    for (let place = 0; place < 27; place++) {
      const link = linkNamed(`link${place}`);
      await registry.create(link);
      for (const minute of [place % 4, 10 + (place % 3)]) {
        await registry.record(link, event('happened', timeOf(minute)), 'same-key');
        recorded.push(`${timeOf(minute)} link${place}`);
      }
    }
    const since = timeOf(3);
    const found = (await allPages((page) => registry.fleetEvents({ ...page, since: Date.parse(since) }), 8)).flat();
    expect(found.map(({ at, replication }) => `${at} ${replication}`).toSorted()).toEqual(
      recorded.filter((each) => each >= since).toSorted(),
    );
    expect(found.map(({ at }) => at)).toEqual(
      found
        .map(({ at }) => at)
        .toSorted()
        .toReversed(),
    );
  },
);
