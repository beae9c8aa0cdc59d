import { expect, test } from 'vitest';
import { MemoryStore } from '../../src/plugins/memory-store.ts';
import { Credentials } from '../../src/supervisor/credentials.ts';

const WITH_IAM = { username: 'owner', authentication: 'iam' };

test('a store is given no password for a login that has none', async () => {
  const store = new MemoryStore();
  await new Credentials([store]).put('memory:a', WITH_IAM);
  expect((await store.get('a')).value).toStrictEqual(WITH_IAM);
});

test('a secret that was stored with an empty password is read as having none', async () => {
  const store = new MemoryStore();
  await store.put('a', { ...WITH_IAM, password: '' });
  expect((await new Credentials([store]).read('memory:a')).secret).toEqual(WITH_IAM);
});
