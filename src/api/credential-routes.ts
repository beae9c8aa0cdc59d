import { createRoute } from '@hono/zod-openapi';
import * as z from 'zod';
import { credentialIdSchema } from '../core/model/credential.ts';
import { deleteCredential, describeCredential, storeCredential } from '../supervisor/manage-credentials.ts';
import { needs } from './access.ts';
import { type Api, errors, flag, json, jsonBody } from './route-kit.ts';
import { answers, requests } from './schemas.ts';

const params = z
  .object({ scheme: z.string(), path: z.string() })
  .refine(({ scheme, path }) => credentialIdSchema.safeParse(`${scheme}:${path}`).success, 'this is not a credential id');

const conditions = z
  .object({
    test: flag.describe('Store it only if it works for the links that use the id, and leads to their databases'),
    replaces: z.string().max(100).optional().describe('The version that describing the id gave. If that has changed, 409'),
  })
  .strict();

export function addCredentialRoutes(api: Api): void {
  api.openapi(
    createRoute({
      method: 'get',
      path: '/credentials/stores',
      ...needs('viewer'),
      summary: 'List the schemes that credential ids may use',
      responses: { 200: json(answers.stores, 'The schemes'), ...errors },
    }),
    (c) => c.json({ schemes: c.var.services.credentials.schemes() }, 200),
  );

  api.openapi(
    createRoute({
      method: 'post',
      path: '/credentials',
      ...needs('admin'),
      summary: 'Store a credential. Overwriting one is a rotation',
      request: { query: conditions, body: jsonBody(requests.credential, 'The id and the secret') },
      responses: { 201: json(answers.credential, 'Stored'), ...errors },
    }),
    async (c) => {
      const { id, ...secret } = c.req.valid('json');
      const { test, replaces } = c.req.valid('query');
      await storeCredential(c.var.services, id, secret, { test: test === 'true', replaces }, c.var.call);
      return c.json({ credentialId: id }, 201);
    },
  );

  api.openapi(
    createRoute({
      // It only reads, but IAM lets viewers make any GET under /credentials.
      method: 'post',
      path: '/credentials/describe',
      ...needs('admin'),
      summary: "Read a credential's address and user, and the links that use it",
      request: { body: jsonBody(requests.credentialId, 'The id') },
      responses: { 200: json(answers.storedLogin, 'Never a password or a private key'), ...errors },
    }),
    async (c) => c.json(await describeCredential(c.var.services, c.req.valid('json').id), 200),
  );

  const exists = createRoute({
    method: 'get',
    path: '/credentials/{scheme}/{path}',
    ...needs('viewer'),
    summary: 'Say whether a credential exists. The path may hold slashes',
    request: { params },
    responses: { 200: json(answers.credentialExists, 'Never the secret'), ...errors },
  });
  api.openapi(withSlashes(api, exists), async (c) => {
    const credentialId = idOf(c.req.valid('param'));
    return c.json({ credentialId, exists: await c.var.services.credentials.exists(credentialId) }, 200);
  });

  const remove = createRoute({
    method: 'delete',
    path: '/credentials/{scheme}/{path}',
    ...needs('admin'),
    summary: 'Delete a credential that no link uses',
    request: { params },
    responses: { 200: json(answers.credential, 'Deleted'), ...errors },
  });
  api.openapi(withSlashes(api, remove), async (c) => {
    const credentialId = idOf(c.req.valid('param'));
    await deleteCredential(c.var.services, credentialId);
    return c.json({ credentialId }, 200);
  });
}

function idOf({ scheme, path }: z.infer<typeof params>): string {
  return `${scheme}:${path}`;
}

/** OpenAPI cannot say that a parameter spans segments, so the route is documented under one path and served under another. */
function withSlashes<Route extends Parameters<typeof createRoute>[0]>(api: Api, route: Route): Route {
  api.openAPIRegistry.registerPath(route);
  return { ...route, path: '/credentials/:scheme/:path{.+}', hide: true };
}
