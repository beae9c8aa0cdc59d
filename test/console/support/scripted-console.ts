import { onTestFinished } from 'vitest';
import { listen } from '../../../src/cli/listen.ts';
import { createConsole } from '../../../src/console/site.ts';
import { health } from '../../cli/support/scripted-api.ts';

export const DOWN = [502, { error: 'The registry did not answer. Try again.', code: 'store-failed' }];

const place = (host, database) => ({ host, port: 5432, database });

export function link(more = {}) {
  return {
    name: 'orders',
    status: 'healthy',
    findings: [],
    sourceCredentialId: 'local:shop',
    subscriberCredentialId: 'local:reports',
    tables: ['public.orders'],
    mirror: 'tables',
    autoHeal: false,
    healPolicy: 'additive',
    maxRetainedBytes: 2 ** 30,
    verifyMaxLoad: 1,
    locations: { source: place('db1.internal', 'shop'), subscriber: place('db2.internal', 'reports') },
    ...more,
  };
}

/** The real pages in front of an API that says what the test wants. An answer goes by the last word of its path. */
export async function scriptedConsole(given) {
  const answers = {
    me: { name: 'token', role: 'admin' },
    replications: { replications: [] },
    orders: link(),
    health: health('healthy'),
    plan: { planId: 'empty', actions: [] },
    samples: { samples: [] },
    structure: { tables: [] },
    'job-summary': { jobs: [], differences: [] },
    events: { events: [] },
    ...given,
  };
  const changes = [];
  const api = async (request) => {
    const word = new URL(request.url).pathname.split('/').at(-1);
    if (request.method !== 'GET' && word !== 'conflicts')
      changes.push(`${request.method} ${word} ${await request.text()}`.trim());
    const answer = await answers[word];
    const [status, body] = Array.isArray(answer) ? answer : [200, answer];
    return Response.json(body, { status });
  };
  const server = await listen(createConsole({ host: '127.0.0.1', api }).fetch, { host: '127.0.0.1', port: 0 });
  onTestFinished(server.close);
  return { url: `${server.url}/#token=any`, answers, changes };
}

/** Opens the link `orders` of a scripted console, or the page at `path` below it. */
export async function openScriptedLink(open, answers, screen = undefined, path = '') {
  const site = await scriptedConsole(answers);
  const page = await open(site.url, screen);
  await page.getByRole('heading', { name: 'No links yet' }).waitFor();
  await page.evaluate((address) => location.assign(address), `#/links/orders${path}`);
  return { page, ...site };
}
