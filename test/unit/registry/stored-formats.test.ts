import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { describe, expect, test } from 'vitest';
import { openRegistry } from '../../../src/aws/registry/open.ts';
import { openLocalServices } from '../../../src/cli/wiring.ts';
import { writeBackup } from '../../../src/local/registry/backup-file.ts';
import { DiskStore } from '../../../src/local/registry/disk-store.ts';
import { decodeItem } from '../../../src/local/registry/encoding.ts';
import { restoreBackup } from '../../../src/local/registry/restore.ts';
import { putting } from '../../../src/local/registry/table.ts';
import { LocalStore } from '../../../src/plugins/local-store.ts';
import { fromLines, readEverything } from '../../fixtures/stored-format.ts';
import { startDynamoDb, TableName } from '../../support/dynamodb.ts';
import { emptyRegistry, format1Folder, inAMinute, linkNamed, TABLE_KINDS, temporaryFolder } from './embedded.ts';

const FIXTURES = 'test/fixtures';
const FORMATS = readdirSync(FIXTURES).filter((name) => name.startsWith('format-'));

const UNDER_WAY = join(FIXTURES, 'format-1-under-way');

const itemsIn = (folder) => readFileSync(join(folder, 'items.jsonl'), 'utf8').trim().split('\n').map(decodeItem);

/** The services that `serve` would have on a folder with the recorded items. */
async function openRecorded(folder, { onTestFinished }) {
  const registryFolder = temporaryFolder({ onTestFinished });
  const earlier = await DiskStore.open(registryFolder);
  await earlier.write(itemsIn(folder).map(putting));
  await earlier.close();
  const { services, close } = await openLocalServices({ registryFolder, stores: [new LocalStore(join(folder, 'credentials'))] });
  onTestFinished(close);
  return services;
}

/** Format 1 called a link's state its memory. This is what every migrated link must have kept of it. */
function inTodaysForm({ link: { memory, ...link }, ...rest }) {
  if (!memory) return { ...rest, link };
  const { baseline, suspicions, differences, intent, stream, ...unchanged } = memory;
  const tableOf = ([oid, { name, twin, columns }]) => {
    const reasons = suspicions
      .filter(({ table }) => table === Number(oid))
      .map(({ reason, level, mark }) => ({ reason, level, position: mark }));
    const { table: _, ...difference } = differences.find(({ table }) => table === Number(oid)) ?? {};
    const data = { suspicions: reasons, ...(difference.at && { difference }) };
    return [
      oid,
      { name, ...(twin && { subscriberOid: twin }), columns: columns.map(({ number }) => ({ attnum: number })), data },
    ];
  };
  const tables = Object.fromEntries(Object.entries(baseline.tables).map(tableOf));
  const state = {
    ...unchanged,
    tables,
    intents: intent ? [intent] : [],
    stream: stream.stop ? { stop: { by: stream.stop.by } } : {},
  };
  return { ...rest, link: { ...link, state } };
}

describe.for(FORMATS)('a data folder in %s', (format) => {
  // Each check counts the subscription's tables anew, and now counts those that are not ready.
  const recorded = (name) => fromLines(readFileSync(join(FIXTURES, format, name), 'utf8').replace(/,"readyTables":\d+/g, ''));

  const open = (context) => openRecorded(join(FIXTURES, format), context);

  test('is read with nothing lost: links, events, jobs and credentials', async (context) => {
    const services = await open(context);
    expect(await readEverything(services)).toMatchObject(recorded('meaning.jsonl').map(inTodaysForm));
    expect((await services.credentials.read('local:shop/source')).secret).toEqual({
      username: 'replicator',
      password: 'an example',
    });
  });

  test.for(TABLE_KINDS)('moves to the present format in %s, and loses nothing by that', async (kind, context) => {
    const { plant, items, open: openAnew, ...services } = await emptyRegistry(context, kind);
    for (const item of itemsIn(join(FIXTURES, format))) await plant(item);
    const meaning = await readEverything(services);
    for (const { summary } of meaning) await (await services.registry.acquire(summary.name, inAMinute())).saveAndRelease();
    const withoutSummary = ({ summary: _, ...rest }) => rest;
    expect((await readEverything(openAnew())).map(withoutSummary)).toEqual(meaning.map(withoutSummary));
    const versions = (await items()).filter(({ pk }) => pk === 'links').map(({ formatVersion }) => formatVersion);
    expect(versions).toEqual(meaning.map(() => 3));
  });

  test('comes back from a backup', async (context) => {
    const [file, folder] = [join(temporaryFolder(context), 'backup'), temporaryFolder(context)];
    writeFileSync(file, await buffer(writeBackup(itemsIn(join(FIXTURES, format)))));
    await restoreBackup(file, folder);
    const { services, close } = await openLocalServices({ registryFolder: join(folder, 'registry'), stores: [] });
    context.onTestFinished(close);
    const kept = ({ link, jobs }) => ({ spec: link.spec, tables: link.state.tables, cutover: link.state.cutover, jobs });
    expect((await readEverything(services)).map(kept)).toEqual((await readEverything(await open(context))).map(kept));
  });
});

test('the files of a format 1 data folder open as they are', async ({ onTestFinished }) => {
  const folder = format1Folder({ onTestFinished });
  const stores = [new LocalStore(join(folder, 'credentials'))];
  const { services, close } = await openLocalServices({ registryFolder: join(folder, 'registry'), stores });
  onTestFinished(close);
  const meaning = fromLines(readFileSync(join(UNDER_WAY, 'registry-meaning.jsonl'), 'utf8'));
  expect(await readEverything(services)).toMatchObject(meaning.map(inTodaysForm));
  for (const { link } of meaning)
    expect((await services.credentials.read(link.spec.sourceCredentialId)).secret.password).toBe('Hu5hword');
});

test("format 1's own store finds what this release writes, and so would refuse it rather than see no links", async (context) => {
  const registryFolder = join(format1Folder(context), 'registry');
  const { services, close } = await openLocalServices({ registryFolder, stores: [] });
  await services.registry.create(linkNamed('newer'));
  const written = await readEverything(services).finally(close);
  const earlier = await startDynamoDb(registryFolder);
  context.onTestFinished(earlier.close);
  expect(await readEverything(openRegistry(earlier.client, TableName))).toEqual(written);
});

describe('work that was under way in format 1 goes on', () => {
  const stateOf = async (context, name) => (await (await openRecorded(UNDER_WAY, context)).registry.get(name)).state;
  const table = (fields, name = 'public.t') => ({ tables: { [name]: fields } });
  const position = { lsn: expect.stringMatching(/^0\//) };

  test.for([
    ['stand-in', table({ standIns: [{ name: 'passing', until: position }], data: { suspicions: [{ leftovers: 'possible' }] } })],
    ['dropped-column', table({ droppedColumns: [{ attnum: 2, subscriberAttnum: 2, position }], changed: position })],
    ['half-done-job', { jobs: [expect.any(String)], ...table({ data: { difference: { changed: 1 } } }) }],
    ['resync', { resync: { stage: 'prune' }, ...table({ data: { suspicions: [{ level: 'manual', leftovers: 'deleted' }] } }) }],
    ['departed-partition', table({ removedPartitions: [{ subscriberOid: 16448, position }], partitions: { 16503: 16455 } })],
    ['former-table', { unpublishedTables: [{ subscriberOid: 16422, constraints: ['u_pkey', 'u_v_key'] }] }],
    [
      'widened-to-text',
      table({ standIns: [{ name: 'c' }], columns: [{ subscriberAttnum: 1 }, { subscriberAttnum: 2 }, { added: { position } }] }),
    ],
    ['pending-renames', table({ listedAs: 'public.u', changed: position }, 'public.renamed')],
    ['table-being-created', { intents: [{ action: { kind: 'create-table' } }], ...table({ phase: 'creating' }, 'public.fresh') }],
    [
      'joining-and-leaving',
      { joining: ['public.comes'], leaving: ['public.goes'], ...table({ phase: 'pending' }, 'public.comes') },
    ],
    ['approval-waiting', { approved: [{ by: 'tester' }, { by: 'tester' }], failures: [{ transient: true }] }],
    ['pglogical', { notes: { setVersion: '750' }, ...table({ firstRows: 'copied' }, 'public.u') }],
    ['pglogical-unproved-copy', table({ data: { suspicions: [{ precaution: 'copy' }] } })],
  ])('%s', async ([name, expected], context) => {
    const state = await stateOf(context, name);
    const tables = Object.fromEntries(Object.values(state.tables).map((each) => [each.name, each]));
    expect({ ...state, tables }).toMatchObject(expected);
  });
});

test('the format that this release writes has been recorded', async (context) => {
  const { registry, items } = await emptyRegistry(context);
  await registry.create(linkNamed('orders'));
  expect(FORMATS).toContain(`format-${(await items())[0].formatVersion}`);
});
