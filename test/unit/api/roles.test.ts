import { expect, test } from 'vitest';
import { rolesOf } from '../../../src/api/access.ts';
import { createApp, routeRoles } from '../../../src/api/app.ts';

const ROLES = ['viewer', 'operator', 'admin'];
const quiet = { log: { info() {}, error() {} } };
const appFor = (role) => createApp(quiet, () => ({ name: 'ann', role }), { metrics: async () => new Response() });
const named = ({ method, path }) => `${method} ${path.replace('/api/v1', '').replace('/replications/{name}', '')}`;

test('every route but the probe declares a role, also outside the OpenAPI document', () => {
  const app = appFor('admin');
  const served = app.routes
    .filter(({ method, path }) => method !== 'ALL' || !path.endsWith('*'))
    .map(({ method, path }) => `${method} ${path.replace(/:(\w+)(\{.*\})?/g, '{$1}')}`);
  const declared = rolesOf(app.routes).map(({ method, path }) => `${method} ${path}`);
  expect([...new Set(served)].filter((route) => !declared.includes(route))).toEqual(['GET /healthz']);
});

test.for(['get', 'all'])('a route added by `%s` without a role is closed even to an admin', async (method) => {
  let reached = false;
  const app = appFor('admin')[method]('/forgotten', (c) => {
    reached = true;
    return c.text('');
  });
  expect([(await app.request('/forgotten')).ok, reached]).toEqual([false, false]);
});

test('a viewer only reads, and an operator changes no link, credential or token and does not cut over', () => {
  const of = (role) => routeRoles().flatMap((route) => (route.role === role ? named(route) : []));
  expect(of('viewer').filter((route) => !route.startsWith('GET '))).toEqual([]);
  expect(of('operator').filter((route) => !route.startsWith('GET '))).toEqual([
    'POST /health',
    'POST /heal',
    'POST /declined',
    'DELETE /declined',
    'POST /skip',
    'POST /refresh-connection',
    'POST /pause',
    'POST /resume',
    'POST /conflicts',
    'POST /differences',
    'DELETE /approvals/{actionId}',
    'POST /verify',
    'POST /repair',
    'POST /resync',
    'DELETE /jobs/{jobId}',
    'POST /sync-sequences',
  ]);
});

test.for(ROLES)('the role %s is refused exactly where it is too low, before the body is read', async (held) => {
  const app = appFor(held);
  for (const { method, path, role } of routeRoles()) {
    const body = ['POST', 'PATCH'].includes(method) ? '{not json' : undefined;
    const { status } = await app.request(path.replace(/\{\w+\}/g, 'x'), { method, body });
    expect(status === 403, `${method} ${path}`).toBe(ROLES.indexOf(held) < ROLES.indexOf(role));
  }
});

test('the OpenAPI document gives each route its role', async () => {
  const { paths } = await (await appFor('viewer').request('/api/v1/openapi.json')).json();
  const documented = Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, route]) => ({
      method: method.toUpperCase(),
      path: `/api/v1${path}`,
      role: route['x-role'],
    })),
  );
  expect(routeRoles()).toEqual(expect.arrayContaining(documented));
});

test('/me names the caller, with no role where IAM decides', async () => {
  const me = async (app) => (await app.request('/api/v1/me')).json();
  expect(await me(appFor('operator'))).toEqual({ name: 'ann', role: 'operator' });
  expect(await me(createApp(quiet, () => 'arn:aws:iam::1:user/bo'))).toEqual({ name: 'arn:aws:iam::1:user/bo', role: null });
});
