import { createRoute } from '@hono/zod-openapi';
import * as z from 'zod';
import { getBriefLink } from '../supervisor/lease.ts';
import type { EventsRequest } from '../supervisor/ports/registry.ts';
import { needs } from './access.ts';
import { type Api, errors, json, linkParams, pageQuery } from './route-kit.ts';
import { answers } from './schemas.ts';

const query = pageQuery.extend({
  since: z.iso.datetime({ offset: true, error: 'must be a time, such as 2026-03-01T03:00:00Z' }).optional(),
});

function requestOf({ since, ...page }: z.infer<typeof query>): EventsRequest {
  return { ...page, since: since === undefined ? undefined : Date.parse(since) };
}

export function addEventRoutes(api: Api): void {
  api.openapi(
    createRoute({
      method: 'get',
      path: '/replications/{name}/events',
      ...needs('viewer'),
      summary: "Read a link's events, newest first",
      request: { params: linkParams, query },
      responses: { 200: json(answers.events, 'A page'), ...errors },
    }),
    async (c) => {
      const { services } = c.var;
      const link = await getBriefLink(services, c.req.valid('param').name);
      const { items, nextCursor } = await services.registry.events(link, requestOf(c.req.valid('query')));
      return c.json({ events: items, nextCursor }, 200);
    },
  );

  api.openapi(
    createRoute({
      method: 'get',
      path: '/events',
      ...needs('viewer'),
      summary: "Read every link's events together, newest first",
      request: { query },
      responses: { 200: json(answers.fleetEvents, 'A page'), ...errors },
    }),
    async (c) => {
      const { items, nextCursor } = await c.var.services.registry.fleetEvents(requestOf(c.req.valid('query')));
      return c.json({ events: items, nextCursor }, 200);
    },
  );
}
