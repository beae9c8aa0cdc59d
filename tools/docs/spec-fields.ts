import { Command, type Option } from 'commander';
import * as z from 'zod';
import { addSpecOptions } from '../../src/cli/commands/spec-options.ts';
import { formatBytes } from '../../src/client/wording/quantities.ts';
import { type LinkRequest, linkPatchSchema, linkRequestSchema } from '../../src/core/model/spec.ts';
import { code, table } from './markdown.ts';

type Field = keyof LinkRequest;

/** In the order of the page. */
export const FIELD_MEANINGS: Record<Field, string> = {
  name: 'Up to 63 letters, digits, `-` and `_`',
  sourceCredentialId: 'The [role](privileges.md) that the subscription logs in as',
  subscriberCredentialId: 'The role that owns the subscription',
  sourceAdminCredentialId: 'The role that manages the publication, if not the source role',
  tables: 'Each is `schema.table` or `{table, columns, where}`. Case is kept, and odd names take quotes: `public."order items"`',
  schemas: "Every table in these, now and later. `'*'` is every schema. Give this or `tables`, unless adopting",
  exclude: '[Patterns](replica.md#leave-out-tables-and-columns) of tables to leave out, now and later',
  excludeColumns: 'Patterns of columns whose values never leave the source',
  mirror: '[How much of the schema](replica.md) the subscriber gets',
  createTables: 'Create the missing schemas, enums and tables of what the spec adds',
  setReplicaIdentity: 'Give source tables [a replica identity](healing.md#tables-with-no-replica-identity) unasked',
  autoHeal: 'Apply what `healPolicy` allows, unasked',
  healPolicy: '[`additive` or `follow`](healing.md)',
  maxRetainedBytes: 'WAL that the slot may hold before `wal-retained`',
  releaseAtBytes: 'WAL that the slot may hold before the link is [released](runbook.md#released), which drops the slot',
  verifyEverySeconds:
    '[Verify](data.md#keep-it-proved) on this schedule. Unset for the [routine verify](data.md#the-routine-verify), `0` for none',
  verifyMaxLoad: 'The share of the time, from 0.05 to 1, that a job may keep a server busy',
  subscriberFromSource: 'See [Addresses](#addresses)',
  copyData: "Copy the existing rows first. With `false` you vouch for the subscriber's",
  seeded: 'The tables hold [an older copy](data.md#the-first-copy). Only what differs is sent, and their other rows are deleted',
  merge: '[Other links](merge.md) write to the same tables',
  adopt: 'Supervise a subscription that exists, without copying again',
  publicationName: 'By default `name`, in lower case and with `_` for `-`',
  subscriptionName: 'The same',
  slotName: "By default the subscription's name",
  otherPublications: 'Others that an adopted native subscription reads. They must publish the same operations',
  engine: '`native` or [`pglogical`](pglogical.md)',
  pglogical: "That engine's [settings](pglogical.md#setting-up)",
  source: 'See [Addresses](#addresses)',
  subscriber: 'The same',
};

function optionsOf(field: string, schema: z.ZodType): readonly Option[] {
  return addSpecOptions(new Command(), z.object({ [field]: schema })).options;
}

/** By their help text, since other commands use `--table` and `--source` for other things. */
export const SPEC_OPTIONS = new Set(
  addSpecOptions(new Command(), linkRequestSchema).options.map(({ description }) => description),
);

function defaultOf(field: Field): string {
  const { success, data } = linkRequestSchema.shape[field].safeParse(undefined);
  if (!success) return 'Required';
  if (data === undefined) return '';
  return field.endsWith('Bytes') ? formatBytes(Number(data)) : code(String(data));
}

export function specFields(canChange: boolean): string {
  const fields = (Object.keys(FIELD_MEANINGS) as Field[]).filter((field) => field in linkPatchSchema.shape === canChange);
  const rows = fields.map((field) => {
    const flags = optionsOf(field, linkRequestSchema.shape[field]).map(({ long }) => code(long ?? ''));
    return [code(field), flags.join(', '), defaultOf(field), FIELD_MEANINGS[field]];
  });
  return table(['Field', 'Option', 'Default', 'Meaning'], rows);
}
