import * as z from 'zod';
import { isIdentifier } from '../sql/quote.ts';
import { credentialIdSchema, hostSchema, plainText, portSchema, sslModeSchema } from './credential.ts';
import { matchesAny, parsePattern, patternsOf } from './patterns.ts';
import { strictObject } from './strict-object.ts';
import { formatTableName, parseTableName, splitTableName } from './table-name.ts';

const MAX_TABLES = 10_000;
const A_SHARE = 'must be a share of the time from 0.05 to 1, such as 0.25';

export const linkNameSchema = z.string().regex(/^[\w-]{1,63}$/, 'must be 1 to 63 letters, digits, - or _');
const objectName = z.string().regex(/^\w{1,63}$/, 'must be 1 to 63 letters, digits or _');
const slotName = z.string().regex(/^[a-z0-9_]{1,63}$/, 'must be 1 to 63 lower-case letters, digits or _');
const catalogName = z.string().refine(isIdentifier, 'must be a name of 1 to 63 bytes');

export const tableNameSchema = z
  .string()
  .max(300)
  .refine((text) => parseTableName(text), 'must be schema.table, such as public.orders or public."order items"')
  .overwrite((text) => (parseTableName(text) ? formatTableName(splitTableName(text)) : text));

const tableSelectionSchema = strictObject({
  table: tableNameSchema,
  columns: z.array(catalogName).min(1).max(1600).optional(),
  where: z.string().trim().min(1).max(10_000).optional(),
});
export type TableSelection = z.infer<typeof tableSelectionSchema>;

export function selectionOf(entry: string | TableSelection): TableSelection {
  return typeof entry === 'string' ? { table: entry } : entry;
}

const tablesSchema = z
  .array(z.unknown())
  .max(MAX_TABLES, `a link holds at most ${MAX_TABLES} tables`)
  .pipe(z.array(z.union([tableNameSchema, tableSelectionSchema], { error: 'must be "schema.table" or {table, columns, where}' })))
  .superRefine((entries, context) => {
    const seen = new Set<string>();
    entries.map(selectionOf).forEach(({ table }, index) => {
      if (seen.has(table)) context.addIssue({ code: 'custom', path: [index], message: `${table} is listed twice` });
      seen.add(table);
    });
  });

const patterns = (count: number, form: string) =>
  z
    .array(
      z
        .string()
        .trim()
        .max(300)
        .refine((text) => parsePattern(text, count), `must be ${form}, where * stands for any text`),
    )
    .max(1000);

const sideFields = {
  host: hostSchema.optional(),
  port: portSchema.optional(),
  database: plainText.optional(),
  sslmode: sslModeSchema.optional(),
  logGroup: z
    .string()
    .regex(/^[\w./#-]{1,512}$/, 'must be the name of a CloudWatch log group')
    .optional(),
};

const changeableFields = {
  sourceCredentialId: credentialIdSchema,
  subscriberCredentialId: credentialIdSchema,
  sourceAdminCredentialId: credentialIdSchema.optional(),
  tables: tablesSchema.optional(),
  schemas: z.array(catalogName).max(1000).optional(),
  exclude: patterns(2, 'schema.table, such as public.audit_*').optional(),
  excludeColumns: patterns(3, 'schema.table.column, such as *.*.email').optional(),
  mirror: z.enum(['tables', 'indexes', 'all']),
  createTables: z.boolean(),
  setReplicaIdentity: z.boolean(),
  autoHeal: z.boolean(),
  healPolicy: z.enum(['additive', 'follow']),
  maxRetainedBytes: z.int().positive(),
  releaseAtBytes: z.int().positive().optional(),
  verifyEverySeconds: z.int().nonnegative().optional(),
  verifyMaxLoad: z.number().min(0.05, A_SHARE).max(1, A_SHARE),
  /** Where the source's server finds the subscriber, on the way back from a cutover. */
  subscriberFromSource: strictObject({
    host: hostSchema.optional(),
    port: portSchema.optional(),
    sslrootcert: plainText.optional(),
    sslcert: plainText.optional(),
    sslkey: plainText.optional(),
  }).optional(),
};

export const directionSchema = z.enum(['forward', 'reversed']);

/** A spec with every default filled in: what is stored and answered. */
export const linkSpecSchema = strictObject({
  name: linkNameSchema,
  ...changeableFields,
  // Specs were stored before these existed. A patch must not share the defaults, or it would reset what it leaves out.
  setReplicaIdentity: changeableFields.setReplicaIdentity.default(false),
  mirror: changeableFields.mirror.default('tables'),
  verifyMaxLoad: changeableFields.verifyMaxLoad.default(1),
  merge: z.boolean().default(false),
  publicationName: objectName,
  /** Those that an adopted subscription reads besides. */
  otherPublications: z.array(catalogName).max(100).optional(),
  subscriptionName: objectName,
  slotName,
  copyData: z.boolean(),
  seeded: z.boolean().optional(),
  adopt: z.boolean(),
  engine: z.enum(['native', 'pglogical']),
  pglogical: strictObject({
    conflictResolution: z.enum(['error', 'apply_remote', 'keep_local', 'last_update_wins', 'first_update_wins']).optional(),
    forwardOrigins: z.array(z.literal('all')).max(1).optional(),
    applyDelaySeconds: z.int().min(0).max(86_400).optional(),
  }).optional(),
  source: strictObject({
    ...sideFields,
    hostFromSubscriber: hostSchema.optional(),
    portFromSubscriber: portSchema.optional(),
    sslrootcertFromSubscriber: plainText.optional(),
    sslcertFromSubscriber: plainText.optional(),
    sslkeyFromSubscriber: plainText.optional(),
  }).optional(),
  subscriber: strictObject(sideFields).optional(),
  /** Set by the first cutover that turns the link round, which also gives its objects other names. */
  direction: directionSchema.optional(),
});
export type LinkSpec = z.infer<typeof linkSpecSchema>;

const { shape } = linkSpecSchema.omit({ direction: true });

/** A spec as users write it. */
export const linkRequestSchema = strictObject({
  ...shape,
  publicationName: shape.publicationName.optional(),
  subscriptionName: shape.subscriptionName.optional(),
  slotName: shape.slotName.optional(),
  copyData: shape.copyData.default(true),
  createTables: shape.createTables.default(false),
  adopt: shape.adopt.default(false),
  autoHeal: shape.autoHeal.default(false),
  healPolicy: shape.healPolicy.default('additive'),
  engine: shape.engine.default('native'),
  maxRetainedBytes: shape.maxRetainedBytes.default(5 * 2 ** 30),
})
  .refine(selectsTables, { path: ['tables'], message: 'give tables or schemas, or set adopt' })
  .refine(({ adopt, otherPublications }) => adopt || !otherPublications?.length, {
    path: ['otherPublications'],
    message: 'only an adopted link has several publications; set adopt, or leave this out',
  })
  .refine(({ seeded, adopt, copyData, merge, engine }) => !seeded || (copyData && !adopt && !merge && engine === 'native'), {
    path: ['seeded'],
    message: 'goes only with a new native link that copies its data; leave out adopt, merge, copyData and engine',
  });
export type LinkRequest = z.infer<typeof linkRequestSchema>;

/** An adopted link has its publication's tables, and keeps them when it turns round. */
export function selectsTables(spec: Pick<LinkSpec, 'tables' | 'schemas' | 'adopt' | 'direction'>): boolean {
  return spec.adopt || spec.direction !== undefined || Boolean(spec.tables?.length || spec.schemas?.length);
}

export function withDefaultNames(request: LinkRequest): LinkSpec {
  const fromName = request.name.toLowerCase().replaceAll('-', '_');
  const subscriptionName = request.subscriptionName ?? fromName;
  return {
    ...request,
    publicationName: request.publicationName ?? fromName,
    subscriptionName,
    slotName: request.slotName ?? subscriptionName.toLowerCase(),
  };
}

/** As in a JSON merge patch, null removes an optional field. */
export const linkPatchSchema = strictObject({
  ...changeableFields,
  sourceAdminCredentialId: credentialIdSchema.nullable(),
  tables: tablesSchema.nullable(),
  schemas: changeableFields.schemas.nullable(),
  exclude: changeableFields.exclude.nullable(),
  excludeColumns: changeableFields.excludeColumns.nullable(),
  releaseAtBytes: changeableFields.releaseAtBytes.nullable(),
  verifyEverySeconds: changeableFields.verifyEverySeconds.nullable(),
  subscriberFromSource: changeableFields.subscriberFromSource.nullable(),
}).partial();
export type LinkPatch = z.infer<typeof linkPatchSchema>;

export function patched(spec: LinkSpec, patch: LinkPatch): LinkSpec {
  const changes = Object.entries(patch).filter(([, value]) => value !== undefined);
  const merged = Object.entries({ ...spec, ...Object.fromEntries(changes) }).filter(([, value]) => value !== null);
  return linkSpecSchema.parse(Object.fromEntries(merged));
}

export function credentialIdsOf(spec: LinkSpec): string[] {
  return [...new Set([spec.sourceCredentialId, spec.subscriberCredentialId, spec.sourceAdminCredentialId ?? []].flat())];
}

export function publicationsOf({ publicationName, otherPublications = [] }: LinkSpec): string[] {
  return [publicationName, ...otherPublications];
}

/** In `schemas`, it stands for every schema of the database, now and later. */
export const EVERY_SCHEMA = '*';

/** Where every schema is asked for, excluding all tables of one leaves that schema out, with its other objects. */
export function listsSchema({ schemas = [], exclude }: Pick<LinkSpec, 'schemas' | 'exclude'>, schema: string): boolean {
  if (schemas.includes(schema)) return true;
  const wholeSchemas = patternsOf(exclude, 2).filter(([, table]) => table === '*');
  return schemas.includes(EVERY_SCHEMA) && !matchesAny(wholeSchemas, [schema]);
}

export function mirrors({ mirror }: Pick<LinkSpec, 'mirror'>): boolean {
  return mirror === 'indexes' || mirror === 'all';
}
