import { createRoute } from '@hono/zod-openapi';
import { summarizeJobs } from '../core/model/job-summary.ts';
import { cancelJob, listJobs, readJob, startJob } from '../supervisor/jobs/requests.ts';
import { needs } from './access.ts';
import { type Api, errors, jobParams, json, linkParams, optionalJsonBody } from './route-kit.ts';
import { answers, requests } from './schemas.ts';

const started = { 202: json(answers.jobStarted, 'Queued'), ...errors };

export function addJobRoutes(api: Api): void {
  api.openapi(
    createRoute({
      method: 'post',
      path: '/replications/{name}/verify',
      ...needs('operator'),
      summary: 'Count the rows that differ. An incremental verify falls back to a full one where it must, and its job says why',
      request: {
        params: linkParams,
        body: optionalJsonBody(requests.verify, 'Which tables, and how; by default, all of them in full'),
      },
      responses: started,
    }),
    async (c) =>
      c.json(
        { jobId: await startJob(c.var.services, c.req.valid('param').name, 'verify', c.req.valid('json'), c.var.call) },
        202,
      ),
  );

  api.openapi(
    createRoute({
      method: 'post',
      path: '/replications/{name}/repair',
      ...needs('operator'),
      summary: "Make the subscriber's rows equal the source's. This approves removing rows that the source lacks",
      request: { params: linkParams, body: optionalJsonBody(requests.job, 'Which tables; by default, all') },
      responses: started,
    }),
    async (c) => {
      const { tables, from } = c.req.valid('json');
      const jobId = await startJob(c.var.services, c.req.valid('param').name, 'repair', { tables }, { ...c.var.call, from });
      return c.json({ jobId }, 202);
    },
  );

  api.openapi(
    createRoute({
      method: 'post',
      path: '/replications/{name}/resync',
      ...needs('operator'),
      summary: 'Rebuild a link whose slot or publication was lost, then repair its rows',
      request: {
        params: linkParams,
        body: optionalJsonBody(requests.resync, 'The direction that the caller saw. A resync covers every table'),
      },
      responses: started,
    }),
    async (c) => {
      const call = { ...c.var.call, from: c.req.valid('json').from };
      return c.json({ jobId: await startJob(c.var.services, c.req.valid('param').name, 'resync', {}, call) }, 202);
    },
  );

  api.openapi(
    createRoute({
      method: 'get',
      path: '/replications/{name}/jobs',
      ...needs('viewer'),
      summary: "List a link's newest jobs",
      request: { params: linkParams },
      responses: { 200: json(answers.jobs, 'Newest first'), ...errors },
    }),
    async (c) => c.json({ jobs: await listJobs(c.var.services, c.req.valid('param').name) }, 200),
  );

  api.openapi(
    createRoute({
      method: 'get',
      path: '/replications/{name}/job-summary',
      ...needs('viewer'),
      summary: "List a link's newest jobs without their tables, and the differences that they have left",
      request: { params: linkParams },
      responses: { 200: json(answers.jobSummary, 'The summary'), ...errors },
    }),
    async (c) => c.json(summarizeJobs(await listJobs(c.var.services, c.req.valid('param').name)), 200),
  );

  api.openapi(
    createRoute({
      method: 'get',
      path: '/replications/{name}/jobs/{jobId}',
      ...needs('viewer'),
      summary: "Read a job's state, progress and counts",
      request: { params: jobParams },
      responses: { 200: json(answers.job, 'The job'), ...errors },
    }),
    async (c) => c.json(await readJob(c.var.services, c.req.valid('param').name, c.req.valid('param').jobId), 200),
  );

  api.openapi(
    createRoute({
      method: 'delete',
      path: '/replications/{name}/jobs/{jobId}',
      ...needs('operator'),
      summary: 'Cancel a job',
      request: { params: jobParams },
      responses: { 200: json(answers.job, 'The job'), ...errors },
    }),
    async (c) => c.json(await cancelJob(c.var.services, c.req.valid('param').name, c.req.valid('param').jobId, c.var.call), 200),
  );
}
