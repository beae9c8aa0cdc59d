import { type Command, Option } from 'commander';
import type * as z from 'zod';
import { type LinkSpec, linkSpecSchema } from '../../core/model/spec.ts';
import { describeProblems, fieldProblems } from '../../core/model/strict-object.ts';
import { bytes, choiceOption, credentialId, repeated, seconds, share, tableName } from '../arguments.ts';
import { CommandError } from '../exit.ts';

const { healPolicy, mirror, engine, pglogical } = linkSpecSchema.shape;

/** The fields of a spec that have an option, each with the maker of that option. The rest need a links file. */
const OPTIONS = {
  sourceCredentialId: () => new Option('--source <credential>', 'the role that replicates').argParser(credentialId),
  subscriberCredentialId: () =>
    new Option('--subscriber <credential>', 'the role that owns the subscription').argParser(credentialId),
  sourceAdminCredentialId: () =>
    new Option('--source-admin <credential>', 'the role that owns the publication').argParser(credentialId),
  tables: () => new Option('-t, --table <schema.table>', 'a table to replicate (repeatable)').argParser(repeated(tableName)),
  schemas: () => new Option('--schema <name>', 'every table in this schema, now and later (repeatable)').argParser(repeated()),
  exclude: () =>
    new Option('--exclude <pattern>', 'leave out these tables, such as public.audit_* (repeatable)').argParser(repeated()),
  excludeColumns: () =>
    new Option('--exclude-column <pattern>', 'keep these columns on the source, such as *.*.email (repeatable)').argParser(
      repeated(),
    ),
  mirror: () => choiceOption('--mirror <what>', 'how much of the schema the subscriber gets', mirror.unwrap().options),
  createTables: () => new Option('--create-tables', 'create the tables that the subscriber lacks'),
  setReplicaIdentity: () => new Option('--set-replica-identity', 'give a replica identity to source tables that have none'),
  autoHeal: () => new Option('--auto-heal', 'apply what the heal policy allows without being asked'),
  healPolicy: () => choiceOption('--heal-policy <policy>', 'how far healing may go', healPolicy.options),
  maxRetainedBytes: () => new Option('--max-retained <size>', 'WAL that the slot may hold before a finding').argParser(bytes),
  releaseAtBytes: () =>
    new Option('--release-at <size>', 'release the link once its slot holds more WAL than this, to save the disk').argParser(
      bytes,
    ),
  verifyEverySeconds: () =>
    new Option(
      '--verify-every <duration>',
      'verify every table on this schedule, in place of the routine verify; 0 for neither',
    ).argParser(seconds),
  verifyMaxLoad: () =>
    new Option('--verify-max-load <share>', 'the share of the time that a job may keep a server busy, from 0.05 to 1').argParser(
      share,
    ),
  copyData: () => new Option('--no-copy-data', 'do not copy the rows that exist; you vouch for them'),
  seeded: () => new Option('--seeded', 'the tables hold an older copy: send only what differs, and delete their other rows'),
  merge: () => new Option('--merge', 'other links write to the same tables: keep their rows'),
  adopt: () => new Option('--adopt', 'supervise a publication and subscription that exist'),
  engine: () => choiceOption('--engine <engine>', 'what carries the rows', engine.options),
  publicationName: () => new Option('--publication <name>', "by default, from the link's name"),
  subscriptionName: () => new Option('--subscription <name>', "by default, from the link's name"),
  slotName: () => new Option('--slot <name>', "by default, from the subscription's name"),
} satisfies Partial<Record<keyof LinkSpec, () => Option>>;

/** The same for the fields within `pglogical`. */
const PGLOGICAL_OPTIONS = {
  conflictResolution: () =>
    choiceOption(
      '--conflict-resolution <mode>',
      'pglogical: what happens to a row that collides',
      pglogical.unwrap().shape.conflictResolution.unwrap().options,
    ),
  forwardOrigins: () =>
    choiceOption('--forward-origins <which>', 'pglogical: whether changes that the source itself received are sent on', [
      'all',
      'none',
    ]),
  applyDelaySeconds: () => new Option('--apply-delay <duration>', 'pglogical: apply each change this late').argParser(seconds),
};

/** Gives a command an option for each field that `schema` has. */
export function addSpecOptions(command: Command, schema: z.ZodObject): Command {
  for (const [field, make] of Object.entries(OPTIONS)) {
    const option = make();
    const required = schema.shape[field]?.safeParse(undefined).success === false;
    if (field in schema.shape) command.addOption(option.makeOptionMandatory(required));
  }
  if ('pglogical' in schema.shape) for (const make of Object.values(PGLOGICAL_OPTIONS)) command.addOption(make());
  return command;
}

/** The fields that the options set, together with `others`. */
export function readSpecOptions<Spec>(options: object, schema: z.ZodType<Spec>, others: object): Spec {
  const { forwardOrigins, ...engineFields } = fieldsSetBy(options, PGLOGICAL_OPTIONS);
  if (forwardOrigins) engineFields.forwardOrigins = forwardOrigins === 'all' ? ['all'] : [];
  const nested = Object.keys(engineFields).length > 0 && { pglogical: engineFields };
  const parsed = schema.safeParse({ ...fieldsSetBy(options, OPTIONS), ...nested, ...others });
  if (parsed.success) return parsed.data;
  const flags = new Map(Object.entries({ ...OPTIONS, ...PGLOGICAL_OPTIONS }).map(([field, make]) => [field, make().long]));
  const problems = fieldProblems(parsed.error.issues).map(({ path, message }) => ({
    path: flags.get(path.replace(/^pglogical\./, '').split('.')[0] ?? '') ?? path,
    message,
  }));
  throw new CommandError('usage', `${describeProblems(problems)}.`);
}

function fieldsSetBy(options: object, makers: Record<string, () => Option>): Record<string, unknown> {
  const values = new Map(Object.entries(options));
  const fields = Object.entries(makers).map(([field, make]) => [field, values.get(make().attributeName())]);
  return Object.fromEntries(fields.filter(([, value]) => value !== undefined));
}
