import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { afterAll, afterEach, describe, expect, test, vi } from 'vitest';
import { loadExtensions } from '../../src/cli/extensions.ts';
import { newState } from '../../src/core/model/state.ts';
import { loadPlugins } from '../../src/plugins/load.ts';
import { explainFindings } from '../../src/supervisor/detect.ts';

const folder = mkdtempSync(join(tmpdir(), 'replorch-plugin-'));
afterAll(() => rmSync(folder, { recursive: true, force: true }));
afterEach(() => vi.restoreAllMocks());

test.each([
  [undefined, 'it has no default export'],
  [{}, 'it has neither credentialStores nor detectors'],
  [{ credentialStore: [] }, 'did you mean "credentialStores"'],
  [{ credentialStores: [{ scheme: 'My:', get() {} }] }, 'credentialStores.0.scheme: must be lower-case'],
  [{ detectors: [{ name: 'mine' }] }, 'detectors.0.explain'],
  [() => Promise.reject(new Error('no licence')), 'The plugin mine.js cannot be loaded: no licence'],
])('a plugin that exports %j is refused with: %s', (exported, message) =>
  expect(loadPlugins([{ name: 'mine.js', load: async () => ({ default: exported }) }], {})).rejects.toThrow(message),
);

test("a plugin is found by path, file URL or a package's name, from the current directory", async () => {
  const store = (scheme) => `{ credentialStores: [{ scheme: '${scheme}', get: async () => undefined }] }`;
  mkdirSync(join(folder, 'node_modules/their-plugin'), { recursive: true });
  writeFileSync(join(folder, 'node_modules/their-plugin/index.js'), `module.exports = ${store('package')}`);
  writeFileSync(join(folder, 'my plugin.mjs'), `export default async () => (${store('path')})`);
  writeFileSync(join(folder, 'other.mjs'), `export default ${store('url')}`);
  vi.spyOn(process, 'cwd').mockReturnValue(folder);
  const plugin = ['my plugin.mjs', pathToFileURL(join(folder, 'other.mjs')).href, 'their-plugin'];
  expect((await loadExtensions({ plugin, dataDir: folder }, {})).stores.map(({ scheme }) => scheme).slice(-3)).toEqual([
    'path',
    'url',
    'package',
  ]);
  await expect(loadExtensions({ plugin: ['missing.mjs'], dataDir: folder }, {})).rejects.toThrow(
    'The plugin missing.mjs cannot be loaded',
  );
});

describe('detectors', () => {
  const finding = { code: 'apply-error', severity: 'critical', message: 'Apply fails.', remedy: '' };
  async function explained(...explainers) {
    const link = { spec: { name: 'orders' }, state: newState(0), locations: {} };
    const errors = [];
    const services = {
      clock: Date.now,
      detectors: explainers.map((explain) => ({ name: 'test', explain })),
      log: { error: (_, { error }) => errors.push(error) },
    };
    const [{ message }] = await explainFindings(services, link, { status: 'stalled', findings: [finding] }, true);
    return { message, errors, name: link.spec.name };
  }

  test('that throw, hang, answer nonsense or change the link do no harm', async () => {
    const meddling = async ({ spec }) => void Object.assign(spec, { name: 'changed' });
    const throwing = () => {
      throw new Error('broken');
    };
    expect(
      await explained(
        throwing,
        () => new Promise(() => {}),
        async () => ({}),
        meddling,
        async () => 'disk full',
      ),
    ).toEqual({
      message: 'Apply fails. The server said: disk full',
      errors: ['broken'],
      name: 'orders',
    });
  });

  test('are left out of what is stored or shown to a viewer, unless they quote no rows', async () => {
    const detectors = [
      { name: 'log', explain: async () => 'bad value "hush"' },
      { name: 'counts', quotesNoRows: true, explain: async () => '3 errors' },
    ];
    const link = { spec: { name: 'orders' }, state: newState(0), locations: {} };
    const [{ message }] = await explainFindings({ clock: Date.now, detectors }, link, { findings: [finding] }, false);
    expect(message).toBe('Apply fails. The server said: 3 errors');
  });

  test('have their answer made one short line without a password', async () => {
    expect((await explained(async () => "no\u001b\nlogin: password='two\nlines'")).message).toMatch(
      /said: no login: password=\[redacted]$/,
    );
    expect((await explained(async () => 'x'.repeat(100_000))).message.length).toBeLessThan(1100);
  });
});
