import { createHash, createHmac } from 'node:crypto';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, afterEach, describe, expect, it, vi } from 'vitest';
import { findTarget } from '../../src/cli/target.ts';
import { ReplorchClient } from '../../src/client/client.ts';
import { freePort } from '../../src/local/postgres/throwaway-server.ts';
import { run, start } from './support/program.ts';
import { scriptedApi } from './support/scripted-api.ts';

const KEYS = { AWS_ACCESS_KEY_ID: 'dummy-id', AWS_SECRET_ACCESS_KEY: 'dummy-secret', AWS_SESSION_TOKEN: 'dummy-session' };
const SIGNED = ['--auth', 'aws', '--region', 'eu-west-1'];
const NO_LINKS = { replications: [] };

const folder = await mkdtemp(join(tmpdir(), 'replorch-target-'));
await writeFile(join(folder, 'token'), 'from-the-file\n');
afterAll(() => rm(folder, { recursive: true }));
afterEach(() => {
  vi.unstubAllEnvs();
  vi.unstubAllGlobals();
});

/** Works the signature out again from what arrived, as AWS documents it, with no code of the signer's. */
function expectSigned({ method, url, headers, body }, secret = KEYS.AWS_SECRET_ACCESS_KEY) {
  const [, scope, names, signature] = /Credential=[^/]+\/(\S+), SignedHeaders=(\S+), Signature=(\w+)/.exec(headers.authorization);
  const hash = (text) => createHash('sha256').update(text).digest('hex');
  const hmac = (key, text) => createHmac('sha256', key).update(text).digest();
  const { pathname, searchParams } = new URL(url, 'http://h');
  const canonical = [
    method,
    pathname.split('/').map(encodeURIComponent).join('/'),
    [...searchParams]
      .map((pair) => pair.map(encodeURIComponent).join('='))
      .sort()
      .join('&'),
    names
      .split(';')
      .map((name) => `${name}:${headers[name]}\n`)
      .join(''),
    names,
    hash(body),
  ].join('\n');
  const key = scope.split('/').reduce(hmac, `AWS4${secret}`);
  expect(scope).toMatch(/^\d{8}\/eu-west-1\/execute-api\/aws4_request$/);
  expect(names.split(';')).toContain('host');
  expect(signature).toBe(
    hmac(key, ['AWS4-HMAC-SHA256', headers['x-amz-date'], scope, hash(canonical)].join('\n')).toString('hex'),
  );
}

describe('signing for AWS', () => {
  it('covers the path, the query and the body', async () => {
    const api = await scriptedApi(() => ({ tables: [], credentialId: 'c', exists: true }));
    const env = { ...KEYS, REPLORCH_URL: `${api.url}/stage/`, PGPASSWORD: 'pässword' };
    await run([...SIGNED, 'structure', 'orders', '--table', 'public."a b+é"'], env);
    await run([...SIGNED, 'credentials', 'exists', 'secretsmanager:arn:aws:prod/db'], env);
    await run([...SIGNED, 'credentials', 'set', 'vault:a', 'postgres://u@h/d'], env);
    expect(api.calls.map(({ url }) => url)).toEqual([
      '/stage/api/v1/replications/orders/structure?table=public.%22a%20b%2B%C3%A9%22',
      '/stage/api/v1/credentials/secretsmanager/arn%3Aaws%3Aprod/db',
      '/stage/api/v1/credentials?test=true',
    ]);
    for (const call of api.calls) expectSigned(call);
    expect(api.calls[0].headers['x-amz-security-token']).toBe(KEYS.AWS_SESSION_TOKEN);
  });

  it("uses a profile's keys, and says what to do when there are none", async () => {
    const api = await scriptedApi(() => NO_LINKS);
    const file = join(folder, 'credentials');
    await writeFile(file, '[ops]\naws_access_key_id = dummy\naws_secret_access_key = of-the-profile\n');
    await run([...SIGNED, 'status'], { ...api.env, AWS_PROFILE: 'ops', AWS_SHARED_CREDENTIALS_FILE: file });
    expectSigned(api.calls[0], 'of-the-profile');
    expect(await run([...SIGNED, 'status'], api.env)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('Set AWS_PROFILE'),
    });
  });

  it('is done by `replorch console` for the page, which needs its own token', async () => {
    const api = await scriptedApi(() => NO_LINKS);
    const relay = start([...SIGNED, 'console'], { ...KEYS, REPLORCH_URL: api.url });
    try {
      const [, url, token] = await relay.printed(/(http:\/\/127\.0\.0\.1:\d+)\/#token=(\S+)/);
      await expect(new ReplorchClient({ url, token: 'guess' }).pause('orders')).rejects.toMatchObject({ status: 401 });
      expect(api.calls).toHaveLength(1);
      await new ReplorchClient({ url, token }).heal('orders', { planId: 'p' });
      expect(api.calls[1]).toMatchObject({ method: 'POST', url: '/api/v1/replications/orders/heal', body: '{"planId":"p"}' });
      expectSigned(api.calls[1]);
      expect(await (await fetch(url)).text()).toContain('console.js');
    } finally {
      expect((await relay.stop('SIGINT')).code).toBe(0);
    }
  });
});

describe('choosing how to sign in', () => {
  it("takes the region from API Gateway's address, and sends it no token", async () => {
    const sent = vi.fn(async () => Response.json(NO_LINKS));
    vi.stubGlobal('fetch', sent);
    vi.stubEnv('REPLORCH_TOKEN', 'for-another-service');
    await new ReplorchClient(await findTarget({ url: 'abc.execute-api.ap-south-1.amazonaws.com', dataDir: folder })).list();
    expect(sent.mock.calls[0][1].headers.authorization).toContain('/ap-south-1/execute-api/');
  });

  it("uses the data folder's token for this machine only", async () => {
    vi.stubEnv('REPLORCH_TOKEN', '');
    expect(await findTarget({ url: 'localhost:9', dataDir: folder })).toEqual({
      url: 'http://localhost:9/',
      token: 'from-the-file',
    });
    await expect(findTarget({ url: 'https://far.invalid', auth: 'token', dataDir: folder })).rejects.toThrow(
      'Set REPLORCH_TOKEN',
    );
    await expect(findTarget({ url: 'postgres://h/d', dataDir: folder })).rejects.toThrow("must be the service's address");
  });

  it('prefers --url to REPLORCH_URL, wherever it is written', async () => {
    const api = await scriptedApi(() => NO_LINKS);
    const { stdout } = await run(['status', '--url', `${api.url}/api/v1`, '--data-dir', folder], { REPLORCH_URL: 'ftp://wrong' });
    expect(stdout).toContain('no links yet');
    expect(api.calls).toMatchObject([{ url: '/api/v1/replications', headers: { authorization: 'Bearer from-the-file' } }]);
  });
});

describe('an answer that is not the API’s', () => {
  it.each([
    [[403, { message: 'Forbidden' }], /execute-api:Invoke/],
    [[200, '<html>'], /answered 200, but not as the API does. Check the address/],
    [[504, ''], /Try again/],
    [[307, '', { location: '/elsewhere' }], /answered 307/],
  ])('%j is explained', async (answer, message) => {
    const api = await scriptedApi(() => answer);
    await expect(new ReplorchClient(api).list()).rejects.toThrow(message);
    expect(api.calls).toHaveLength(1);
  });

  it('or none at all, says where the service was looked for', async () => {
    const silent = await scriptedApi(() => new Promise(() => {}));
    await expect(new ReplorchClient({ url: silent.url, timeoutMs: 50 }).list()).rejects.toThrow(/no answer in/);
    const url = `http://127.0.0.1:${await freePort()}`;
    const { code, stdout } = await run(['status', '--json'], { REPLORCH_URL: url, REPLORCH_TOKEN: 't' });
    expect(code).toBe(1);
    expect(JSON.parse(stdout)).toMatchObject({ code: 'unreachable', error: expect.stringMatching(`${url}.*replorch serve`) });
  });
});

it('never lets an id turn one route into another', async () => {
  const api = await scriptedApi(() => ({}));
  await expect(async () => new ReplorchClient(api).cancelJob('orders', '..')).rejects.toThrow('not a name or an id');
  await expect(async () => new ReplorchClient(api).deleteCredential('local:../../replications/orders')).rejects.toThrow();
  expect(api.calls).toEqual([]);
});
