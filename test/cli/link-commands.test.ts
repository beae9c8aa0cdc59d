import { describe, expect, it } from 'vitest';
import { linkRequestSchema, withDefaultNames } from '../../src/core/model/spec.ts';
import { run } from './support/program.ts';
import { scriptedApi, summary } from './support/scripted-api.ts';

const LINK = { name: 'orders', sourceCredentialId: 'local:s', subscriberCredentialId: 'local:t', tables: ['public.t'] };
const CREATE = 'create orders --source local:s --subscriber local:t --table t --no-wait --json'.split(' ');
const STORED = withDefaultNames(linkRequestSchema.parse(LINK));

const changesSentTo = (api) => api.calls.filter(({ method }) => method !== 'GET').map(({ body }) => JSON.parse(body));

describe('turning the routine verify off', () => {
  const service = () =>
    scriptedApi(({ method, url }) =>
      method === 'GET' && !url.endsWith('/orders') ? { replications: [summary('orders', 'healthy')] } : STORED,
    );

  it('is sent by create and by update', async () => {
    const api = await service();
    expect((await run([...CREATE, '--verify-every', '0'], api.env)).code).toBe(0);
    expect((await run(['update', 'orders', '--verify-every', '0', '--json'], api.env)).code).toBe(0);
    expect(changesSentTo(api)).toMatchObject([{ ...LINK, verifyEverySeconds: 0 }, { verifyEverySeconds: 0 }]);
  });

  it.each([0, '0', '0s'])('is sent for a links file that says %j', async (verifyEverySeconds) => {
    const api = await service();
    const file = JSON.stringify({ links: [{ ...LINK, verifyEverySeconds }] });
    const { code, stdout } = await run(['apply', '--file', '-', '--yes'], api.env, file);
    expect([code, changesSentTo(api)]).toEqual([0, [{ verifyEverySeconds: 0 }]]);
    expect(stdout).toMatch(/verifyEverySeconds.* 0$/m);
  });
});

it.each([
  ['subscriber-unreachable', 'It failed. On the command line, that is: replorch delete orders --force'],
  ['store-failed', 'It failed.'],
])('a deletion that fails with %s says: %s', async (code, message) => {
  const api = await scriptedApi(({ method }) => (method === 'GET' ? STORED : [502, { error: 'It failed.', code }]));
  expect(await run(['delete', 'orders', '--yes'], api.env)).toMatchObject({ code: 1, stderr: `replorch: ${message}\n` });
});
