import { Token } from 'aws-cdk-lib';
import * as z from 'zod';
import { describeProblems, fieldProblems, strictObject } from '../src/core/model/strict-object.ts';

/** The AWS services that the functions inside the VPC call. */
const ENDPOINT_SERVICES = ['dynamodb', 'secretsmanager', 'sqs', 'sns', 'events', 'logs'] as const;
export type EndpointService = (typeof ENDPOINT_SERVICES)[number];

/** What can be given both to the construct and, as context, to the ready-made stack. */
export interface ReplOrchestratorOptions {
  /** Names this installation in metrics and messages. @default the stack's name */
  readonly name?: string;
  /** Seconds between checks of a link, from 5 to 900. @default 60 */
  readonly intervalSeconds?: number;
  /** The longest that one check may take, and so the longest table rewrite. From 60 to 900. @default 300 */
  readonly checkTimeoutSeconds?: number;
  /** How many check functions run at once. Each checks up to 25 links side by side. @default 20 */
  readonly checkConcurrency?: number;
  /** How many job functions run at once, over all links. @default 10 */
  readonly jobConcurrency?: number;
  /** How many tables of one link are verified or repaired at once. @default 2 */
  readonly jobLanes?: number;
  /** Of the functions that check links and run jobs. The API's has at least 2048. The default gives one whole core. @default 1769 */
  readonly memoryMegabytes?: number;
  /** API calls a second. Bursts may be twice that. @default 20 */
  readonly apiRateLimit?: number;
  /** Secrets whose names start with this can be read, and stored through the API. @default 'replorch/' */
  readonly secretPrefix?: string;
  /** Complete ARNs of further secrets that can be read, such as those that RDS manages. */
  readonly secretArns?: readonly string[];
  /** Customer-managed KMS keys that those secrets are encrypted with. */
  readonly secretKeyArns?: readonly string[];
  /** How long a secret is used without reading it again, unless it rotates or a login fails. @default 7200 */
  readonly secretCacheSeconds?: number;
  /** Database roles that the service may log in as with IAM, each as `RESOURCE_ID/ROLE`. */
  readonly iamDatabaseUsers?: readonly string[];
  /** Hosts that a link's spec may name: `host` or `*.suffix`. @default none, so each host must be in its secret */
  readonly allowedHosts?: readonly string[];
  /**
   * Existing PostgreSQL log groups of RDS or Aurora. Each gets a subscription filter and is searched for errors.
   * The groups under a prefix, such as `/aws/rds/*`, are only searched.
   */
  readonly logGroups?: readonly string[];
  /** Also look for errors in the servers' own log files, where the roles may read them, as none on RDS may. @default false */
  readonly readServerLog?: boolean;
  /** Is subscribed to alarms and status changes. */
  readonly alarmEmail?: string;
  /** The lag that raises an alarm after ten minutes. @default 1 GiB */
  readonly lagAlarmBytes?: number;
  /** Publish metrics for each link as well as for the fleet. CloudWatch bills each one. @default false */
  readonly perLinkMetrics?: boolean;
  /** Create VPC endpoints, so that no NAT is needed: `true` for all, or those that the VPC lacks. @default false */
  readonly vpcEndpoints?: boolean | readonly EndpointService[];
  /** Turns the `vault` credential store on. */
  readonly vaultAddress?: string;
  readonly vaultNamespace?: string;
  /** A Secrets Manager secret that holds `{token}` or `{roleId, secretId}`. */
  readonly vaultLoginSecretArn?: string;
  /** Modules that add credential stores or detectors: paths, file URLs or package names. They are bundled in. */
  readonly plugins?: readonly string[];
}

/** A mistake in what the deployer gave. Its message is all that they need. */
export class DeploymentMistake extends Error {}

// `cdk -c key=value` gives only strings, so each schema also takes the text form of its value.

export function listOf<Item extends z.ZodType>(item: Item): z.ZodType<z.output<Item>[]> {
  return z.preprocess(splitList, z.array(item, 'must be a list, such as a,b or ["a","b"]')).transform((all) => [...new Set(all)]);
}

function splitList(value: unknown): unknown {
  if (typeof value !== 'string') return value;
  // Shells often eat the quotes of a JSON list, and no item here can hold a quote, a bracket or a comma.
  const items = value
    .trim()
    .replace(/^\[|\]$/g, '')
    .split(/[,\n]/);
  return items.map((item) => item.trim().replace(/^["']|["']$/g, '')).filter(Boolean);
}

/** A value that CloudFormation fills in at deployment cannot be checked here. */
export function textLike(pattern: RegExp, expected: string): z.ZodType<string> {
  return z
    .string(`must be ${expected}`)
    .trim()
    .refine((text) => Token.isUnresolved(text) || pattern.test(text), {
      error: ({ input }) => `must be ${expected}, not "${String(input).slice(0, 200)}"`,
    });
}

function wholeNumber(least: number, most: number, usual: number): z.ZodType<number> {
  const range = `must be a whole number from ${least} to ${most}`;
  const fromText = (value: unknown): unknown => (typeof value === 'string' && value.trim() ? Number(value) : value);
  return z.preprocess(fromText, z.int(range).min(least, range).max(most, range)).default(usual);
}

const asBoolean = (value: unknown): unknown =>
  typeof value === 'string' && /^(true|false)$/i.test(value.trim()) ? /true/i.test(value) : value;
const flag = z.preprocess(asBoolean, z.boolean('must be true or false')).default(false);

const secretArn = textLike(
  /^arn:[\w-]+:secretsmanager:[\w-]+:\d{12}:secret:[\w/+=.@!-]+-[A-Za-z0-9]{6}$/,
  'the complete ARN of a secret, with its six last characters',
);

export const optionFields = {
  name: textLike(/^[\w-]{1,128}$/, 'letters, digits, - or _').optional(),
  intervalSeconds: wholeNumber(5, 900, 60),
  checkTimeoutSeconds: wholeNumber(60, 900, 300),
  checkConcurrency: wholeNumber(2, 1000, 20),
  jobConcurrency: wholeNumber(2, 1000, 10),
  jobLanes: wholeNumber(1, 16, 2),
  memoryMegabytes: wholeNumber(256, 10_240, 1769),
  apiRateLimit: wholeNumber(1, 2500, 20),
  secretPrefix: textLike(/^[\w/+=.@-]+$/, 'the start of a secret name, without *, such as replorch/').default('replorch/'),
  secretArns: listOf(secretArn).default([]),
  secretKeyArns: listOf(textLike(/^arn:[\w-]+:kms:[\w-]+:\d{12}:key\/[\w-]+$/, 'the ARN of a KMS key')).default([]),
  secretCacheSeconds: wholeNumber(0, 7200, 7200),
  iamDatabaseUsers: listOf(
    textLike(/^(db|cluster)-[A-Z0-9]+\/[^\s*?]+$/, 'a resource id and a role, such as db-ABCDEFGHIJKL01234/replorch'),
  ).default([]),
  allowedHosts: listOf(textLike(/^(\*|(\*\.)?[\w.:-]+)$/, 'a host or *.suffix')).default([]),
  logGroups: listOf(
    textLike(/^[\w./#-]{1,512}\*?$/, 'the name of a log group, such as /aws/rds/instance/ID/postgresql, or a prefix and *'),
  ).default([]),
  readServerLog: flag,
  alarmEmail: textLike(/^[^\s@,]+@[^\s@,]+$/, 'one e-mail address').optional(),
  lagAlarmBytes: wholeNumber(1, Number.MAX_SAFE_INTEGER, 2 ** 30),
  perLinkMetrics: flag,
  vpcEndpoints: z
    .preprocess(
      (value) => (typeof asBoolean(value) === 'boolean' ? ENDPOINT_SERVICES.filter(() => asBoolean(value)) : value),
      listOf(z.enum(ENDPOINT_SERVICES, `must be true, false or a list of ${ENDPOINT_SERVICES.join(', ')}`)),
    )
    .default([]),
  vaultAddress: textLike(/^https?:\/\/[^\s@]+$/, 'a URL such as https://vault.example.com:8200').optional(),
  vaultNamespace: textLike(/^[\w./-]+$/, 'a Vault namespace, such as admin/team').optional(),
  vaultLoginSecretArn: secretArn.optional(),
  plugins: listOf(z.string().min(1)).default([]),
} satisfies Record<keyof ReplOrchestratorOptions, z.ZodType>;

const optionsSchema = strictObject(optionFields).refine(
  ({ vaultAddress, vaultLoginSecretArn }) => Boolean(vaultAddress) === Boolean(vaultLoginSecretArn),
  'give vaultAddress and vaultLoginSecretArn together',
);

/** The options with their defaults filled in. */
export type Options = z.output<typeof optionsSchema> & { name: string };

export function parseOptions(given: unknown, defaultName: string): Options {
  const options = parseOrRefuse(optionsSchema, given);
  return { ...options, name: options.name ?? defaultName };
}

export function parseOrRefuse<Value>(schema: z.ZodType<Value>, given: unknown): Value {
  const parsed = schema.safeParse(given);
  if (parsed.success) return parsed.data;
  throw new DeploymentMistake(`repl-orchestrator cannot be deployed: ${describeProblems(fieldProblems(parsed.error.issues))}`);
}
