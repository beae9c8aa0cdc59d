import { createRoute } from '@hono/zod-openapi';
import * as z from 'zod';
import { fenceOf, type Link } from '../core/model/link.ts';
import { linkPatchSchema, linkRequestSchema } from '../core/model/spec.ts';
import { getLink } from '../supervisor/lease.ts';
import { dryRun, register } from '../supervisor/register.ts';
import { remove } from '../supervisor/remove.ts';
import { update } from '../supervisor/update.ts';
import { needs } from './access.ts';
import { type Api, errors, flag, json, jsonBody, linkParams, pageQuery } from './route-kit.ts';
import { answers, seenDirection } from './schemas.ts';

const preflightId = z.string().max(100).optional().describe("A dry run's. If a credential has changed since, 409");

export function addLinkRoutes(api: Api): void {
  api.openapi(
    createRoute({
      method: 'post',
      path: '/replications',
      ...needs('admin'),
      summary: 'Create or adopt a link',
      request: { query: z.object({ dryRun: flag, preflightId }).strict(), body: jsonBody(linkRequestSchema, 'The spec') },
      responses: {
        200: json(answers.dryRun, 'With dryRun: what would be found and done'),
        201: json(answers.created, 'Created'),
        ...errors,
      },
    }),
    async (c) => {
      const { services, call } = c.var;
      const request = c.req.valid('json');
      if (c.req.valid('query').dryRun === 'true') return c.json(await dryRun(services, request, call), 200);
      return c.json(
        { replication: request.name, ...(await register(services, request, call, c.req.valid('query').preflightId)) },
        201,
      );
    },
  );

  api.openapi(
    createRoute({
      method: 'get',
      path: '/replications',
      ...needs('viewer'),
      summary: 'List links by name, from stored state',
      request: { query: pageQuery.extend({ limit: pageQuery.shape.limit.unwrap().default(1000) }) },
      responses: { 200: json(answers.list, 'A page'), ...errors },
    }),
    async (c) => {
      const { items, nextCursor } = await c.var.services.registry.list(c.req.valid('query'));
      return c.json({ replications: items, nextCursor }, 200);
    },
  );

  api.openapi(
    createRoute({
      method: 'get',
      path: '/replications/{name}',
      ...needs('viewer'),
      summary: "Read a link's spec and stored status",
      request: { params: linkParams },
      responses: { 200: json(answers.link, 'The link'), ...errors },
    }),
    async (c) => c.json(view(await getLink(c.var.services, c.req.valid('param').name)), 200),
  );

  api.openapi(
    createRoute({
      method: 'patch',
      path: '/replications/{name}',
      ...needs('admin'),
      summary: "Change a link's policy, tables, thresholds or credential ids",
      request: { params: linkParams, body: jsonBody(linkPatchSchema, 'The fields to change; null removes one') },
      responses: { 200: json(answers.link, 'The link'), ...errors },
    }),
    async (c) => c.json(view(await update(c.var.services, c.req.valid('param').name, c.req.valid('json'), c.var.call)), 200),
  );

  api.openapi(
    createRoute({
      method: 'delete',
      path: '/replications/{name}',
      ...needs('admin'),
      summary: 'Drop what the service created for a link, and forget it',
      request: { params: linkParams, query: z.object({ force: flag, from: seenDirection }).strict() },
      responses: { 200: json(answers.deleted, 'Gone, but for the leftovers'), ...errors },
    }),
    async (c) => {
      const { name } = c.req.valid('param');
      const { force, from } = c.req.valid('query');
      const leftovers = await remove(c.var.services, name, force === 'true', { ...c.var.call, from });
      return c.json({ replication: name, leftovers }, 200);
    },
  );

  api.openapi(
    createRoute({
      method: 'get',
      path: '/replications/{name}/samples',
      ...needs('viewer'),
      summary: 'Read the lag and retained WAL of the last two hours, oldest first',
      request: { params: linkParams },
      responses: { 200: json(answers.samples, 'The samples'), ...errors },
    }),
    async (c) => {
      const { spec, state } = await getLink(c.var.services, c.req.valid('param').name);
      const samples = state.samples.map(({ at, lagBytes, retainedBytes }) => ({
        at: new Date(at).toISOString(),
        lagBytes,
        slotRetainedBytes: retainedBytes,
      }));
      return c.json({ replication: spec.name, samples }, 200);
    },
  );
}

function view({ spec, state, report, createdAt, locations }: Link): z.infer<typeof answers.link> {
  return { replication: spec.name, ...spec, ...report, ...fenceOf(state), createdAt, locations };
}
