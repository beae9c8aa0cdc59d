import { createRoute } from '@hono/zod-openapi';
import * as z from 'zod';
import { cutoverRequestSchema } from '../core/model/cutover.ts';
import { BY_HAND } from '../core/sql/fence.ts';
import { awaitDryRun, startDryRun } from '../supervisor/cutover/dry-run.ts';
import { dropFence, proceed, startCutover, syncSequences } from '../supervisor/cutover/requests.ts';
import { readJob } from '../supervisor/jobs/requests.ts';
import { needs } from './access.ts';
import { type Api, errors, flag, jobParams, json, linkParams, optionalJsonBody } from './route-kit.ts';
import { answers } from './schemas.ts';

export function addCutoverRoutes(api: Api): void {
  api.openapi(
    createRoute({
      method: 'post',
      path: '/replications/{name}/cutover',
      ...needs('admin'),
      summary: 'Verify the rows, then move the writes from the source to the subscriber',
      request: {
        params: linkParams,
        query: z.object({ dryRun: flag, dryRunId: z.string().max(64).optional() }).strict(),
        body: optionalJsonBody(cutoverRequestSchema, 'The longest pause, whether to keep a way back, and what to accept'),
      },
      responses: {
        200: json(answers.readiness, 'With dryRun: what would be found and done'),
        202: json(z.union([answers.jobStarted, answers.dryRunPending]), 'Started. With dryRun: call again with this dryRunId'),
        ...errors,
      },
    }),
    async (c) => {
      const { services, call } = c.var;
      const [{ name }, request] = [c.req.valid('param'), c.req.valid('json')];
      const { dryRun, dryRunId } = c.req.valid('query');
      if (dryRun !== 'true' && dryRunId === undefined)
        return c.json({ jobId: await startCutover(services, name, request, call) }, 202);
      const answer = await (dryRunId === undefined
        ? startDryRun(services, name, request, call)
        : awaitDryRun(services, name, dryRunId, call));
      return 'dryRunId' in answer ? c.json(answer, 202) : c.json({ ...answer, byHand: BY_HAND }, 200);
    },
  );

  api.openapi(
    createRoute({
      method: 'post',
      path: '/replications/{name}/jobs/{jobId}/proceed',
      ...needs('admin'),
      summary: 'Run the pause of a cutover that is held',
      request: { params: jobParams },
      responses: {
        200: json(answers.job, 'The job, once the pause is over'),
        202: json(answers.job, 'The pause of a large link is not over yet. Call again to go on waiting'),
        ...errors,
      },
    }),
    async (c) => {
      const { name, jobId } = c.req.valid('param');
      const isOver = await proceed(c.var.services, name, jobId, c.var.call);
      const job = await readJob(c.var.services, name, jobId);
      return isOver ? c.json(job, 200) : c.json(job, 202);
    },
  );

  api.openapi(
    createRoute({
      method: 'delete',
      path: '/replications/{name}/fence',
      ...needs('admin'),
      summary: 'Take the fence off the old primary of a link that is cut over',
      request: { params: linkParams },
      responses: { 200: json(answers.status, 'Nothing of the fence is left'), ...errors },
    }),
    async (c) => {
      const { name } = c.req.valid('param');
      await dropFence(c.var.services, name, c.var.call);
      return c.json({ replication: name, status: 'cut-over' as const }, 200);
    },
  );

  api.openapi(
    createRoute({
      method: 'post',
      path: '/replications/{name}/sync-sequences',
      ...needs('operator'),
      summary: "Move the subscriber's sequences up to the source's, never back",
      request: { params: linkParams },
      responses: { 200: json(answers.sequences, 'The sequences that moved'), ...errors },
    }),
    async (c) => {
      const { name } = c.req.valid('param');
      return c.json({ replication: name, sequences: await syncSequences(c.var.services, name, c.var.call) }, 200);
    },
  );
}
