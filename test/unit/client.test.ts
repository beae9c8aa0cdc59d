import { expect, test } from 'vitest';
import { ReplorchClient } from '../../src/client/client.ts';

/** A client whose service gives these answers in turn, and the paths that it was asked for. */
function answering(...answers) {
  const paths = [];
  const fetch = async (request) => {
    paths.push(request.url.replace('http://127.0.0.1/api/v1/replications/shop', ''));
    const [status, body] = answers.shift();
    return Response.json(body, { status });
  };
  return { paths, client: new ReplorchClient({ url: 'http://127.0.0.1', fetch }) };
}

test('readiness waits for the dry run that a check makes', async () => {
  const readiness = { findings: [], actions: [], byHand: '' };
  const { client, paths } = answering([202, { dryRunId: 'a' }], [202, { dryRunId: 'a' }], [200, readiness]);
  expect(await client.readiness('shop')).toEqual(readiness);
  expect(paths).toEqual(['/cutover?dryRun=true', '/cutover?dryRun=true&dryRunId=a', '/cutover?dryRun=true&dryRunId=a']);
});

test('proceed answers only once the pause is over', async () => {
  const { client, paths } = answering([202, { cutover: { step: 'ready' } }], [200, { cutover: { step: 'finishing' } }]);
  expect((await client.proceed('shop', 'j')).cutover.step).toBe('finishing');
  expect(paths).toEqual(['/jobs/j/proceed', '/jobs/j/proceed']);
});
