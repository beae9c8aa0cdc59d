import { OpenAPIHono } from '@hono/zod-openapi';
import { Hono } from 'hono';
import type { ContentfulStatusCode } from 'hono/utils/http-status';
import { describeError } from '../core/model/redact.ts';
import { describeProblems, fieldProblems } from '../core/model/strict-object.ts';
import { Failure, type FailureKind } from '../supervisor/failure.ts';
import type { LocalRegistry } from '../supervisor/ports/local-registry.ts';
import type { TokenStore } from '../supervisor/ports/token-store.ts';
import type { Services } from '../supervisor/services.ts';
import { type Authenticate, guard, needs, type RouteRole, rolesOf } from './access.ts';
import { addBackupRoutes } from './backup-routes.ts';
import { addCredentialRoutes } from './credential-routes.ts';
import { addCutoverRoutes } from './cutover-routes.ts';
import { addDecisionRoutes } from './decision-routes.ts';
import { addEventRoutes } from './event-routes.ts';
import { addJobRoutes } from './job-routes.ts';
import { jsonBodies } from './json-body.ts';
import { addLinkRoutes } from './link-routes.ts';
import { portable } from './portable-schema.ts';
import { addReleaseRoute } from './release-route.ts';
import type { Api, ApiEnv } from './route-kit.ts';
import { addSupervisionRoutes } from './supervision-routes.ts';
import { addTokenRoutes } from './token-routes.ts';

const BASE_PATH = '/api/v1';
/** API Gateway cuts a call off at 30 s. What is not done by then goes on in ticks. */
const CALL_MS = 25_000;
const MOST_PROBLEMS = 20;

const STATUS_OF: Record<FailureKind, ContentfulStatusCode> = {
  malformed: 400,
  'not-found': 404,
  conflict: 409,
  refused: 422,
  upstream: 502,
};

/** What only `serve` has. On AWS, IAM and CloudWatch take their place. */
interface LocalParts {
  tokens: TokenStore;
  localRegistry: LocalRegistry;
  metrics(): Promise<Response>;
}

/** The HTTP API, the same under `serve` and behind API Gateway. */
export function createApp(services: Services, authenticate: Authenticate, local?: LocalParts): Hono<ApiEnv> {
  const app = new Hono<ApiEnv>();
  app.get('/healthz', (c) => {
    const problem = local?.localRegistry.problem();
    return problem ? c.json({ ok: false, error: problem.message, code: problem.code }, 503) : c.json({ ok: true });
  });
  app.use(guard(authenticate), (c, next) => {
    c.set('services', services);
    c.set('call', { by: c.var.caller.name, deadline: Date.now() + CALL_MS });
    return next();
  });
  app.use('/api/*', jsonBodies);
  app.route(BASE_PATH, routes(local));
  if (local) app.get('/metrics', needs('viewer').middleware, local.metrics);
  app.notFound((c) => c.json({ error: `There is no such route. ${BASE_PATH}/openapi.json lists them.`, code: 'not-found' }, 404));
  app.onError((error, c) => {
    if (error instanceof Failure)
      return c.json({ error: error.message, code: error.code, findings: error.findings }, STATUS_OF[error.kind]);
    services.log.error('a call failed', { method: c.req.method, path: c.req.path, error: describeError(error.stack ?? error) });
    return c.json(
      { error: 'The service failed unexpectedly. Its log has the details; please report them.', code: 'internal' },
      500,
    );
  });
  return app;
}

/** Every route of the API with its least role. The grants on AWS are made from it. */
export function routeRoles(): RouteRole[] {
  return rolesOf(routes().routes).map((route) => ({ ...route, path: BASE_PATH + route.path }));
}

function routes(local?: LocalParts): Api {
  const api: Api = new OpenAPIHono<ApiEnv>({
    defaultHook: (result, c) => {
      if (result.success) return undefined;
      const fields = fieldProblems(result.error.issues).slice(0, MOST_PROBLEMS);
      return c.json({ error: describeProblems(fields), code: 'malformed', fields }, 400);
    },
  });
  addCredentialRoutes(api);
  addLinkRoutes(api);
  addEventRoutes(api);
  addSupervisionRoutes(api);
  addDecisionRoutes(api);
  addJobRoutes(api);
  addCutoverRoutes(api);
  addReleaseRoute(api);
  addTokenRoutes(api, local?.tokens);
  addBackupRoutes(api, local?.localRegistry);
  api.openAPIRegistry.registerComponent('securitySchemes', 'token', { type: 'http', scheme: 'bearer' });
  const about = {
    openapi: '3.1.0',
    info: { title: 'repl-orchestrator', version: '1', description: 'On AWS, calls are signed with SigV4 in place of the token.' },
    servers: [{ url: BASE_PATH }],
    security: [{ token: [] }],
  };
  api.get('/openapi.json', needs('viewer').middleware, (c) => c.json(portable(api.getOpenAPI31Document(about))));
  return api;
}
