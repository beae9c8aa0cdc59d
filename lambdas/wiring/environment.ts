import * as z from 'zod';
import { describeProblems, fieldProblems } from '../../src/core/model/strict-object.ts';

const count = z.string().regex(/^\d+$/).transform(Number);
const list = z.string().transform((text) => text.split(',').filter(Boolean));

const common = {
  REPLORCH_NAME: z.string(),
  REPLORCH_ACCOUNT: z.string(),
  REPLORCH_TABLE: z.string(),
  REPLORCH_CHECK_QUEUE_URL: z.string(),
};

export type CommonEnvironment = Record<keyof typeof common, string>;

export const triggerEnvironment = z.object({ ...common, REPLORCH_INTERVAL_SECONDS: count });
export type TriggerEnvironment = z.input<typeof triggerEnvironment>;

export const linkEnvironment = z.object({ ...common, REPLORCH_URL: z.string(), AWS_REGION: z.string() });
export type LinkEnvironment = Omit<z.input<typeof linkEnvironment>, 'AWS_REGION'>;

export const workerEnvironment = z.object({
  ...common,
  REPLORCH_JOB_QUEUE_URL: z.string(),
  REPLORCH_TOPIC_ARN: z.string(),
  /** The memory of the functions that check links and run jobs. */
  REPLORCH_MEGABYTES: count,
  REPLORCH_JOB_LANES: count,
  REPLORCH_SECRET_CACHE_SECONDS: count,
  REPLORCH_ALLOWED_HOSTS: list.default([]),
  REPLORCH_LOG_GROUPS: list.default([]),
  REPLORCH_READ_SERVER_LOG: z.stringbool(),
  REPLORCH_PER_LINK_METRICS: z.stringbool(),
  REPLORCH_VAULT_LOGIN_SECRET: z.string().optional(),
  VAULT_ADDR: z.string().optional(),
  VAULT_NAMESPACE: z.string().optional(),
});
export type WorkerEnvironment = z.input<typeof workerEnvironment>;

export function readEnvironment<Settings>(schema: z.ZodType<Settings>): Settings {
  const parsed = schema.safeParse(process.env);
  if (parsed.success) return parsed.data;
  const problems = describeProblems(fieldProblems(parsed.error.issues));
  throw new Error(`The function's environment is not what the stack gives it (${problems}). Deploy the stack again.`);
}
