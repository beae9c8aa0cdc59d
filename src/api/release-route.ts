import { createRoute } from '@hono/zod-openapi';
import * as z from 'zod';
import { strictObject } from '../core/model/strict-object.ts';
import { release } from '../supervisor/release.ts';
import { needs } from './access.ts';
import { type Api, errors, json, linkParams, optionalJsonBody } from './route-kit.ts';
import { answers, seenDirection } from './schemas.ts';

const request = strictObject({
  from: seenDirection,
  adopted: z
    .boolean()
    .default(false)
    .describe("Drop an adopted link's slot and subscription too, which the service did not make"),
});

export function addReleaseRoute(api: Api): void {
  api.openapi(
    createRoute({
      method: 'post',
      path: '/replications/{name}/release',
      ...needs('admin'),
      summary: "Drop a link's slot and subscription for a Blue/Green deployment or an upgrade, until a resync",
      request: { params: linkParams, body: optionalJsonBody(request, 'Whether the link may be an adopted one') },
      responses: { 200: json(answers.created, 'Released. The findings name what else is in the way'), ...errors },
    }),
    async (c) => {
      const { name } = c.req.valid('param');
      const { adopted, from } = c.req.valid('json');
      const { status, findings } = await release(c.var.services, name, adopted, { ...c.var.call, from });
      return c.json({ replication: name, status, findings }, 200);
    },
  );
}
