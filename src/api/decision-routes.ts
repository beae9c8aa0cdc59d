import { createRoute } from '@hono/zod-openapi';
import * as z from 'zod';
import { readConflicts } from '../supervisor/conflicts.ts';
import { listDifferingKeys } from '../supervisor/differing-keys.ts';
import { withdraw } from '../supervisor/heal.ts';
import { needs } from './access.ts';
import { type Api, errors, json, jsonBody, linkParams } from './route-kit.ts';
import { answers, requests } from './schemas.ts';

/** For the person who decides on an action: what it would lose, and a way to think again. */
export function addDecisionRoutes(api: Api): void {
  api.openapi(
    createRoute({
      // It only reads, but IAM could not keep a GET here from viewers: the * for a link's name also matches slashes.
      method: 'post',
      path: '/replications/{name}/conflicts',
      ...needs('operator'),
      summary: 'Read the rows that a row-conflict is about, with their values',
      request: { params: linkParams },
      responses: { 200: json(answers.conflicts, 'Empty unless the link is stalled on a row'), ...errors },
    }),
    async (c) => {
      const { name } = c.req.valid('param');
      return c.json({ replication: name, ...(await readConflicts(c.var.services, name, c.var.call)) }, 200);
    },
  );

  api.openapi(
    createRoute({
      method: 'post',
      path: '/replications/{name}/differences',
      ...needs('operator'),
      summary: 'Compare a table now, and list the keys of the rows that differ. Changes nothing',
      request: { params: linkParams, body: jsonBody(requests.differences, 'The table, and where the page before ended') },
      responses: { 200: json(answers.differingKeys, 'A page'), ...errors },
    }),
    async (c) => c.json(await listDifferingKeys(c.var.services, c.req.valid('param').name, c.req.valid('json'), c.var.call), 200),
  );

  api.openapi(
    createRoute({
      method: 'delete',
      path: '/replications/{name}/approvals/{actionId}',
      ...needs('operator'),
      summary: 'Withdraw the approval of an action that has yet to run, such as one that waits for a lock',
      request: { params: linkParams.extend({ actionId: z.string().regex(/^[\w-]{1,100}$/, 'must be an id from the plan') }) },
      responses: { 200: json(answers.withdrawn, 'The action stays in the plan, and does not run'), ...errors },
    }),
    async (c) => {
      const { name, actionId } = c.req.valid('param');
      await withdraw(c.var.services, name, actionId, c.var.call);
      return c.json({ replication: name }, 200);
    },
  );
}
