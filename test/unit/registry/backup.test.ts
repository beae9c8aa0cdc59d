import { randomBytes } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { gunzipSync, gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { createApp } from '../../../src/api/app.ts';
import { openLocalServices } from '../../../src/cli/wiring.ts';
import { lockDataFolder } from '../../../src/local/data-folder.ts';
import { readBackup, writeBackup } from '../../../src/local/registry/backup-file.ts';
import { DiskStore } from '../../../src/local/registry/disk-store.ts';
import { restoreBackup } from '../../../src/local/registry/restore.ts';
import { LocalTable } from '../../../src/local/registry/table.ts';
import { Tokens } from '../../../src/local/tokens.ts';
import { readEverything } from '../../fixtures/stored-format.ts';
import { until } from '../../support/until.ts';
import { emptyRegistry, format1Folder, inAMinute, linkNamed, temporaryFolder } from './embedded.ts';

const SEEDED = { seed: 1, numRuns: 60 };
const ITEMS = ['a', 'b', 'c'].map((sk) => ({ pk: 'p', sk, formatVersion: 3, data: Buffer.from(sk) }));
const BACKUP = await buffer(writeBackup(ITEMS));
const TEXT = gunzipSync(BACKUP).toString();

async function itemsOf(...chunks) {
  const items = [];
  await readBackup(chunks, (item) => void items.push(item));
  return items;
}

function saved(context, bytes) {
  const file = join(temporaryFolder(context), 'backup');
  writeFileSync(file, bytes);
  return file;
}

async function servicesIn({ onTestFinished }, folder) {
  const { services, localRegistry, close } = await openLocalServices({
    registryFolder: join(folder, 'registry'),
    stores: [],
    log: { info() {} },
  });
  onTestFinished(close);
  return { ...services, localRegistry };
}

const download = (services) => createApp(services, () => 'tester', { ...services, metrics() {} }).request('/api/v1/backup');

describe('a backup file', () => {
  test('gives back any items, wherever its bytes are parted', async () => {
    const text = fc.string({ unit: 'binary' });
    const value = fc.oneof(text, fc.integer(), fc.boolean(), fc.constant(null), fc.uint8Array().map(Buffer.from));
    const item = fc.record({ pk: text, sk: text, formatVersion: fc.constantFrom(1, 2), B: value, list: fc.array(value) });
    const roundTrip = fc.asyncProperty(fc.array(item), fc.nat(), async (items, cut) => {
      const bytes = await buffer(writeBackup(items));
      expect(await itemsOf(bytes.subarray(0, cut % bytes.length), bytes.subarray(cut % bytes.length))).toEqual(items);
    });
    await fc.assert(roundTrip, SEEDED);
  });

  test('that is cut off, has a bit flipped or holds anything else is refused, unless its items are unharmed', async () => {
    const place = fc.noBias(fc.nat(BACKUP.length - 1));
    const spoiled = fc.oneof(
      place.map((end) => BACKUP.subarray(0, end)),
      fc.tuple(place, fc.nat(7)).map(([at, bit]) => BACKUP.map((byte, index) => (index === at ? byte ^ (1 << bit) : byte))),
      fc.nat(TEXT.length - 1).map((end) => gzipSync(TEXT.slice(0, end))),
      fc.json().map((line) => gzipSync(TEXT.replace(/\n.*/, () => `\n${line}`))),
      fc.uint8Array(),
    );
    const refusal = fc.asyncProperty(spoiled, (bytes) =>
      itemsOf(bytes).then(
        (items) => void expect(items).toEqual(ITEMS),
        (error) => void expect(error.code).toMatch(/^(backup-damaged|not-a-backup)$/),
      ),
    );
    await fc.assert(refusal, { ...SEEDED, numRuns: 200 });
  });

  test('holds the registry as it was at one moment', async (context) => {
    const { table } = await emptyRegistry(context);
    for (const item of ITEMS) await table.put(item);
    async function* whileWriting() {
      for await (const item of table.snapshot()) {
        await Promise.all([table.deleteAll(ITEMS), table.put({ pk: 'p', sk: 'later' })]);
        yield item;
      }
    }
    expect(await itemsOf(await buffer(writeBackup(whileWriting())))).toEqual(ITEMS);
  });

  test('cannot pass for whole if the registry fails while it is written', async () => {
    async function* failing() {
      yield* ITEMS;
      throw new Error('the disk is gone');
    }
    await expect(buffer(writeBackup(failing()))).rejects.toThrow('the disk is gone');
  });

  test('that is given up half-way lets go of the registry', async () => {
    let isOpen = false;
    async function* endless() {
      isOpen = true;
      try {
        for (;;) yield { ...ITEMS[0], data: randomBytes(10_000) };
      } finally {
        isOpen = false;
      }
    }
    const reader = ReadableStream.from(writeBackup(endless())).getReader();
    await reader.read();
    expect(isOpen).toBe(true);
    await reader.cancel();
    await until('the items to be let go', () => !isOpen);
  });

  test('is not to be had on AWS, where the answer says what to use', async () => {
    const answer = await download({});
    expect([answer.status, (await answer.json()).error]).toEqual([422, expect.stringContaining('aws dynamodb create-backup')]);
  });
});

describe('a restore', () => {
  test('brings back links, events and jobs, also of format 1, but no lease or approval', async (context) => {
    const services = await servicesIn(context, format1Folder(context));
    const link = linkNamed('leased');
    link.state.approved = [{ id: 'resync', by: 'tester' }];
    await services.registry.create(link);
    await services.registry.acquire('leased', inAMinute());
    await services.jobs.acquireLane(link.id, 0, inAMinute());
    const before = await readEverything(services);
    const file = saved(context, await buffer((await download(services)).body));

    const folder = temporaryFolder(context);
    // As a restore that was killed leaves it.
    mkdirSync(join(folder, 'registry.restoring'));
    writeFileSync(join(folder, 'registry.restoring', 'CURRENT'), 'MANIF');
    expect(await restoreBackup(file, folder)).toMatchObject({
      links: before.length,
      credentialIds: expect.arrayContaining(['memory:a']),
    });
    expect(readdirSync(folder).toSorted()).toEqual(['lock', 'registry']);

    const restored = await servicesIn(context, folder);
    expect(await readEverything(restored)).toMatchObject(
      before.map((each) => ({
        ...each,
        link: { ...each.link, state: { ...each.link.state, restored: true, approved: [] } },
        events: expect.arrayContaining([expect.objectContaining({ by: 'restore' }), ...each.events]),
      })),
    );
    expect(await restored.registry.acquire('leased', inAMinute())).toHaveProperty('link');
    expect(await restored.jobs.acquireLane(link.id, 0, inAMinute())).toBeDefined();
  });

  test.for([false, true])('lets a named token in again only if asked to (%s)', async (keepTokens, context) => {
    const { table } = await emptyRegistry(context);
    const token = { name: 'ann', role: 'admin', createdAt: '2030-01-01T00:00:00.000Z', createdBy: 'token' };
    const secret = await (await Tokens.open(table, 'first')).create(token);
    const [file, folder] = [saved(context, await buffer(writeBackup(table.snapshot()))), temporaryFolder(context)];
    expect((await restoreBackup(file, folder, { keepTokens })).tokens).toEqual([token]);
    const restored = new LocalTable(await DiskStore.open(join(folder, 'registry')));
    context.onTestFinished(() => restored.close());
    expect((await Tokens.open(restored, 'first')).callerOf(`Bearer ${secret}`)?.name).toBe(keepTokens ? 'ann' : undefined);
  });

  test.for([
    ['backup-damaged', BACKUP.subarray(0, -1)],
    ['backup-damaged', gzipSync(TEXT.replace(/\n.*/, ''))],
    ['backup-damaged', Buffer.concat([BACKUP, BACKUP])],
    ['backup-too-new', gzipSync(TEXT.replace('"formatVersion":1', '"formatVersion":2'))],
    ['backup-too-new', gzipSync(TEXT.replace('{"N":"3"}', '{"N":"1000"}'))],
    ['not-a-backup', TEXT],
    ['not-a-backup', gzipSync('create table t ();\n')],
  ])('answers %s, and makes nothing', async ([code, bytes], context) => {
    const folder = join(temporaryFolder(context), 'new');
    await expect(restoreBackup(saved(context, bytes), folder)).rejects.toMatchObject({ code });
    expect(existsSync(folder)).toBe(false);
  });

  test('refuses a folder that is in use, or that holds a registry', async (context) => {
    const [file, folder] = [saved(context, BACKUP), temporaryFolder(context)];
    const unlock = await lockDataFolder(folder);
    await expect(restoreBackup(file, folder)).rejects.toThrow('in use');
    await unlock();
    await restoreBackup(file, folder);
    await expect(restoreBackup(file, folder)).rejects.toMatchObject({ code: 'registry-exists' });
  });
});
