import { createRoute } from '@hono/zod-openapi';
import * as z from 'zod';
import { maySeeValues } from '../core/model/role.ts';
import { tableNameSchema } from '../core/model/spec.ts';
import { refreshConnection, setPaused } from '../supervisor/control.ts';
import { decline, undecline } from '../supervisor/decline.ts';
import { heal, skip } from '../supervisor/heal.ts';
import { readHealth, readPlan, readStructure } from '../supervisor/inspect.ts';
import { dumpLink } from '../supervisor/rehearsal/dump-link.ts';
import { needs } from './access.ts';
import { type Api, errors, json, jsonBody, linkParams, optionalJsonBody } from './route-kit.ts';
import { answers, requests } from './schemas.ts';

export function addSupervisionRoutes(api: Api): void {
  api.openapi(
    createRoute({
      method: 'get',
      path: '/replications/{name}/health',
      ...needs('viewer'),
      summary: 'Observe a link now',
      request: { params: linkParams },
      responses: { 200: json(answers.health, 'However sick the link is'), ...errors },
    }),
    async (c) => {
      const { name } = c.req.valid('param');
      const { services, call, caller } = c.var;
      return c.json({ replication: name, ...(await readHealth(services, name, call, maySeeValues(caller))) }, 200);
    },
  );

  api.openapi(
    createRoute({
      // It only reads. IAM judges a call by its method and path, so on AWS this is what tells an operator from a viewer.
      method: 'post',
      path: '/replications/{name}/health',
      ...needs('operator'),
      summary: "Observe a link now, and quote errors that can hold a row's values",
      request: { params: linkParams },
      responses: { 200: json(answers.health, 'However sick the link is'), ...errors },
    }),
    async (c) => {
      const { name } = c.req.valid('param');
      return c.json({ replication: name, ...(await readHealth(c.var.services, name, c.var.call, true)) }, 200);
    },
  );

  api.openapi(
    createRoute({
      method: 'get',
      path: '/replications/{name}/plan',
      ...needs('viewer'),
      summary: 'Observe a link now and say what would heal it. Changes nothing',
      request: { params: linkParams },
      responses: { 200: json(answers.plan, 'The plan'), ...errors },
    }),
    async (c) => {
      const { name } = c.req.valid('param');
      return c.json({ replication: name, ...(await readPlan(c.var.services, name, c.var.call)) }, 200);
    },
  );

  api.openapi(
    createRoute({
      method: 'get',
      path: '/replications/{name}/structure',
      ...needs('viewer'),
      summary: "Observe a link's tables on both sides, column by column",
      request: { params: linkParams, query: z.object({ table: tableNameSchema.optional() }) },
      responses: { 200: json(answers.structure, 'The tables'), ...errors },
    }),
    async (c) => {
      const { name } = c.req.valid('param');
      return c.json(
        { replication: name, tables: await readStructure(c.var.services, name, c.var.call, c.req.valid('query').table) },
        200,
      );
    },
  );

  api.openapi(
    createRoute({
      method: 'get',
      path: '/replications/{name}/dump',
      ...needs('viewer'),
      summary: "Read both sides' schemas as SQL, to rehearse a migration on",
      request: { params: linkParams },
      responses: { 200: json(answers.dump, "The schemas, the publication and a migration ledger's rows"), ...errors },
    }),
    async (c) => c.json(await dumpLink(c.var.services, c.req.valid('param').name, c.var.call), 200),
  );

  api.openapi(
    createRoute({
      method: 'post',
      path: '/replications/{name}/heal',
      ...needs('operator'),
      summary: "Apply what the link's policy allows, or approve a plan",
      request: { params: linkParams, body: optionalJsonBody(requests.heal, 'The plan, and optionally which of its actions') },
      responses: { 200: json(answers.actions, 'What was applied, and what was not'), ...errors },
    }),
    async (c) => {
      const { name } = c.req.valid('param');
      const { planId, actions, from } = c.req.valid('json');
      const approval = planId === undefined ? undefined : { planId, actions };
      return c.json({ replication: name, actions: await heal(c.var.services, name, approval, { ...c.var.call, from }) }, 200);
    },
  );

  api.openapi(
    createRoute({
      method: 'post',
      path: '/replications/{name}/declined',
      ...needs('operator'),
      summary: 'Decline actions that the plan offers, for good',
      request: { params: linkParams, body: jsonBody(requests.decline, 'The ids of the actions') },
      responses: { 200: json(answers.actions, 'What was declined'), ...errors },
    }),
    async (c) => {
      const { name } = c.req.valid('param');
      const actions = await decline(c.var.services, name, c.req.valid('json').actions, c.var.call);
      return c.json({ replication: name, actions }, 200);
    },
  );

  api.openapi(
    createRoute({
      method: 'delete',
      path: '/replications/{name}/declined',
      ...needs('operator'),
      summary: 'Let the plan offer again all that was declined',
      request: { params: linkParams },
      responses: { 200: json(answers.undeclined, 'Nothing is declined now'), ...errors },
    }),
    async (c) => {
      const { name } = c.req.valid('param');
      await undecline(c.var.services, name, c.var.call);
      return c.json({ replication: name }, 200);
    },
  );

  api.openapi(
    createRoute({
      method: 'post',
      path: '/replications/{name}/skip',
      ...needs('operator'),
      summary: 'Skip the transaction that the link is stalled on, and mark its tables suspect',
      request: { params: linkParams, body: jsonBody(requests.skip, 'The lsn that row-conflict names') },
      responses: { 200: json(answers.actions, 'Skipped'), ...errors },
    }),
    async (c) => {
      const { name } = c.req.valid('param');
      return c.json({ replication: name, actions: await skip(c.var.services, name, c.req.valid('json').lsn, c.var.call) }, 200);
    },
  );

  api.openapi(
    createRoute({
      method: 'post',
      path: '/replications/{name}/refresh-connection',
      ...needs('operator'),
      summary: 'Test a rotated source credential and give it to the subscription',
      request: { params: linkParams },
      responses: { 200: json(answers.refreshed, 'The subscription has the current credential'), ...errors },
    }),
    async (c) => {
      const { name } = c.req.valid('param');
      return c.json({ replication: name, ...(await refreshConnection(c.var.services, name, c.var.call)) }, 200);
    },
  );

  const switches = { pause: 'Stop apply and all healing; checks go on', resume: 'Undo a pause, or a DISABLE that a person ran' };
  for (const [verb, summary] of Object.entries(switches)) {
    api.openapi(
      createRoute({
        method: 'post',
        path: `/replications/{name}/${verb}`,
        ...needs('operator'),
        summary,
        request: { params: linkParams },
        responses: { 200: json(answers.status, 'The status afterwards'), ...errors },
      }),
      async (c) => {
        const { name } = c.req.valid('param');
        return c.json({ replication: name, status: await setPaused(c.var.services, name, verb === 'pause', c.var.call) }, 200);
      },
    );
  }
}
