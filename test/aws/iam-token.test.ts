import { afterEach, expect, test, vi } from 'vitest';
import { iamToken } from '../../src/postgres/iam-token.ts';

vi.stubEnv('AWS_SESSION_TOKEN', 'a/b+c=');
afterEach(() => vi.useRealTimers());

const tokenFor = (host) => iamToken({ host, port: 5432, username: "o'dd user+(1)" });

test('a token is signed for the host, the port and the user', async () => {
  vi.setSystemTime('2026-01-02T03:04:05Z');
  expect((await tokenFor('shop.c1a2b3.eu-west-1.rds.amazonaws.com')).split('&')).toEqual([
    'shop.c1a2b3.eu-west-1.rds.amazonaws.com:5432/?Action=connect',
    'DBUser=o%27dd%20user%2B%281%29',
    'X-Amz-Algorithm=AWS4-HMAC-SHA256',
    'X-Amz-Credential=testing%2F20260102%2Feu-west-1%2Frds-db%2Faws4_request',
    'X-Amz-Date=20260102T030405Z',
    'X-Amz-Expires=900',
    'X-Amz-Security-Token=a%2Fb%2Bc%3D',
    'X-Amz-Signature=17748c365ad0d84f89d33daf4c7327c4de5dc4fb827840253da9d75fc50ef7c7',
    'X-Amz-SignedHeaders=host',
  ]);
});

test.each([
  ['shop.cluster-c1a2b3.us-gov-west-1.rds.amazonaws.com', 'us-gov-west-1'],
  ['shop.c1a2b3.rds.cn-north-1.amazonaws.com.cn', 'cn-north-1'],
  ['10.0.0.1', 'us-east-1'],
])('%s is signed for %s', async (host, region) => {
  expect(await tokenFor(host)).toContain(`%2F${region}%2Frds-db%2F`);
});
