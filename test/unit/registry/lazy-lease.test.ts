import { randomBytes } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { Outrun } from '../../../src/supervisor/ports/registry.ts';
import { A_WHILE_AGO, emptyRegistry, inAMinute, linkNamed, TABLE_KINDS } from './embedded.ts';

describe.for(TABLE_KINDS)('in %s', (kind) => {
  async function oneLink(context) {
    const { registry, open } = await emptyRegistry(context, kind);
    await registry.create(linkNamed('orders'));
    return { registry, other: open().registry, lazily: () => registry.acquire('orders', inAMinute(), { lazily: true }) };
  }

  test('a lazy lease keeps nobody out until its first write, and everybody from then on', async (context) => {
    const { other, lazily } = await oneLink(context);
    const lease = await lazily();
    await (await other.acquire('orders', inAMinute())).release();
    await lease.save();
    expect([await other.acquire('orders', inAMinute()), await lazily()]).toEqual(['busy', 'busy']);
    await lease.saveAndRelease();
    expect(await lazily()).toHaveProperty('link');
  });

  test('quiet checks store only what has changed of the state, whoever makes them, and leave nothing behind', async (context) => {
    const { registry, open, items } = await emptyRegistry(context, kind);
    const link = linkNamed('orders');
    const noise = (bytes) => randomBytes(bytes).toString('base64');
    link.state.declined = [noise(800)];
    await registry.create(link);
    const registries = [registry, open().registry];
    const bases = new Set();
    for (let check = 0; check < 30; check++) {
      const lease = await registries[check % 2].acquire('orders', inAMinute(), { lazily: true });
      lease.link.state.declined = [...lease.link.state.declined, noise(30)];
      await lease.saveAndRelease();
      expect(await open().registry.get('orders')).toEqual(lease.link);
      const { state } = (await items()).find(({ pk }) => pk === 'links');
      expect(state.delta.length).toBeLessThan(500);
      bases.add(state.base.id);
    }
    expect(bases.size).toBeOneOf([2, 3]);
    // The link's own item, its spec, its baseline and one base.
    expect(await items()).toHaveLength(4);

    const lease = await registry.acquire('orders', inAMinute());
    lease.link.state.declined = [noise(50_000)];
    await lease.saveAndRelease();
    expect([await open().registry.get('orders'), (await items()).length]).toEqual([lease.link, 4]);
  });

  test('of many lazy leases one wins', async (context) => {
    const { lazily } = await oneLink(context);
    const leases = await Promise.all(Array.from({ length: 10 }, lazily));
    const outcomes = await Promise.allSettled(leases.map((lease) => lease.saveAndRelease()));
    expect(outcomes.filter(({ reason }) => reason instanceof Outrun)).toHaveLength(9);
  });

  test('a lazy lease loses to one that was taken after it looked', async (context) => {
    const { other, lazily } = await oneLink(context);
    const lease = await lazily();
    await other.acquire('orders', inAMinute());
    await expect(lease.save()).rejects.toBeInstanceOf(Outrun);
    await expect(lease.remove()).rejects.toBeInstanceOf(Outrun);
  });

  test('a lazy lease never overwrites what a holder stored after its lease had run out', async (context) => {
    const { registry, other, lazily } = await oneLink(context);
    const overdue = await other.acquire('orders', A_WHILE_AGO);
    const lease = await lazily();
    overdue.link.state.paused = true;
    await overdue.save();
    await expect(lease.saveAndRelease()).rejects.toBeInstanceOf(Outrun);
    expect((await registry.get('orders')).state.paused).toBe(true);
  });

  test('a lazy lease does not bring back a link that was deleted, nor take over its namesake', async (context) => {
    const { registry, other, lazily } = await oneLink(context);
    const lease = await lazily();
    await (await other.acquire('orders', inAMinute())).remove();
    await expect(lease.save()).rejects.toBeInstanceOf(Outrun);
    expect(await lazily()).toBe('missing');
    await registry.create(linkNamed('orders'));
    await expect(lease.save()).rejects.toBeInstanceOf(Outrun);
  });
});
