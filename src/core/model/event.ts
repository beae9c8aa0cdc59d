import * as z from 'zod';
import { actionSchema } from './action.ts';
import { statusSchema } from './status.ts';

export const eventSchema = z.object({
  at: z.string(),
  type: z.enum(['request', 'status', 'action', 'job']),
  /** Who asked for it, or `replorch` for what the service did by itself. */
  by: z.string(),
  message: z.string(),
  from: statusSchema.optional(),
  to: statusSchema.optional(),
  action: actionSchema.optional(),
  jobId: z.string().optional(),
});
export type LinkEvent = z.infer<typeof eventSchema>;

/** An event with its link's name. */
export const fleetEventSchema = eventSchema.extend({ replication: z.string() });
export type FleetEvent = z.infer<typeof fleetEventSchema>;

export const THE_SERVICE = 'replorch';
