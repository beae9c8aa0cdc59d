import * as z from 'zod';
import { levelSchema } from './action.ts';
import { mirrorStateSchema } from './mirror-state.ts';
import { horizonSchema } from './row-task.ts';

/** A point in the source's history: everything seen at `at` was committed before `lsn`. */
export const positionSchema = z.object({ lsn: z.string(), at: z.number() });
export type Position = z.infer<typeof positionSchema>;

/** It is the subscriber's own, or it vanished from a source that may have been restored. Only a person has it dropped. */
const isOnlyCopy = z.boolean().optional();

const columnStateSchema = z.object({
  attnum: z.number(),
  subscriberAttnum: z.number().optional(),
  /** Set until the stream has passed the ADD COLUMN and the subscriber has the column. */
  added: z
    .object({
      position: positionSchema,
      /** What older rows hold. Absent if that cannot be derived. */
      missing: z.object({ value: z.string().nullable() }).optional(),
      /** We add it to the subscriber ourselves. */
      ours: z.boolean().optional(),
    })
    .optional(),
  /** Set until the stream has passed the change of name or type and the subscriber has followed. */
  changed: positionSchema.optional(),
  /** Both sides have required a value, so the subscriber's NOT NULL is not its owner's own idea. */
  wasNotNull: z.boolean().optional(),
  /** The two types differed when the link was adopted, and neither has changed since. */
  typeByChoice: z.boolean().optional(),
});
export type ColumnState = z.infer<typeof columnStateSchema>;

/** The catalog rows that decide a table's rows. `settings` is a hash of what else in such a row can change, all of it harmless. */
const fingerprintSchema = z.object({
  oid: z.number(),
  name: z.string(),
  relfilenode: z.number(),
  relnatts: z.number(),
  xmin: z.string().optional(),
  settings: z.number().optional(),
  rowTypeXmin: z.string().optional(),
  owner: z.string().optional(),
  inheritsXmin: z.string().optional(),
  parents: z.string().optional(),
  /** The attnums of the replica identity and of the primary key. */
  key: z.string().optional(),
  columns: z.array(
    z.object({ attnum: z.number(), name: z.string(), type: z.string(), xmin: z.string(), settings: z.number().optional() }),
  ),
  /** The unique ones. */
  constraints: z.array(z.object({ oid: z.number(), definition: z.string() })),
});
export type Fingerprint = z.infer<typeof fingerprintSchema>;

const suspicionSchema = z.object({
  serial: z.number(),
  /** A key of `SUSPICION_REASONS`. One that an earlier format stored has only its sentence. */
  code: z.string().optional(),
  reason: z.string(),
  /** Rows can go wrong until the stream has passed this. */
  position: positionSchema,
  /** Set if only this column's values are suspect: the source's attnum. */
  attnum: z.number().optional(),
  /** Set if only this partition's rows are suspect: the source's OID. */
  partition: z.number().optional(),
  /** Who may start the job that repairs it. */
  level: levelSchema,
  /** Nothing is known to be wrong: it is the proof that a copy gets, or a change that is not known to be harmless. */
  precaution: z.enum(['copy', 'unexplained']).optional(),
  /** The subscriber may hold rows that the source no longer has. With `deleted`, the source is known to have removed some. */
  leftovers: z.enum(['possible', 'deleted']).optional(),
  /** The source's rows were found there, but other sources write to the table too, so leftovers cannot be told from theirs. */
  unprovable: z.boolean().optional(),
  /** Jobs that have ended without clearing it. */
  tries: z.number(),
  triedAt: z.number().optional(),
});
export type Suspicion = z.infer<typeof suspicionSchema>;

/** Which of the subscriber's objects is which of the source's, what we made there, and the changes that wait for the stream. */
const mappingSchema = z.object({
  subscriberOid: z.number().optional(),
  /** Its highest attnum when we first saw it. A column up to there that the source lacks may hold its owner's data. */
  subscriberRelnatts: z.number().optional(),
  /** The same of the source's table, after which a column is new. */
  sourceRelnatts: z.number().optional(),
  /** We created the subscriber's table. */
  created: z.boolean().optional(),
  /** The subscriber had its table before the source's joined the link, and nobody named it in the spec. */
  wasThere: z.boolean().optional(),
  /** When the source last changed the table in any way, its name, its key, and the name of a column that it had. */
  changed: positionSchema.optional(),
  renamed: positionSchema.optional(),
  keyChanged: positionSchema.optional(),
  nameFreed: positionSchema.optional(),
  /** How it was last published, and the part of the spec that this answered. */
  published: z
    .object({
      membership: z.string(),
      selection: z.string(),
      columns: z.array(z.string()).optional(),
      where: z.string().optional(),
    })
    .optional(),
  columns: z.array(columnStateSchema),
  /** Subscriber columns that the source no longer sends. */
  droppedColumns: z.array(z.object({ subscriberAttnum: z.number(), attnum: z.number(), position: positionSchema, isOnlyCopy })),
  /** What we have set out to add to the subscriber and not yet seen there. The source may rename or drop it meanwhile. */
  addingColumns: z.array(z.object({ name: z.string(), attnum: z.number() })).optional(),
  addingPartitions: z.array(z.string()).optional(),
  /** Columns added to the subscriber only to let queued changes through. */
  standIns: z.array(z.object({ name: z.string(), until: positionSchema })),
  /** Subscriber constraints, by name, with the OID of the source's constraint that they once matched. */
  sharedConstraints: z.array(z.object({ name: z.string(), oid: z.number() })),
  /** The subscriber's parents that the source's table has inherited from too, by OID. */
  sharedParents: z.array(z.number()).optional(),
  /** The source's table has got a parent since it joined the link. */
  inheritsAnew: z.boolean().optional(),
  /** By column name, each side's generation expression when the two were last known to go together. */
  generation: z.record(z.string(), z.object({ source: z.string(), subscriber: z.string() })).optional(),
  /** The OID of the subscriber's partition, by that of the source's. */
  partitions: z.record(z.string(), z.number()),
  /** Subscriber partitions whose source partition is gone, or has other bounds now. */
  removedPartitions: z.array(z.object({ subscriberOid: z.number(), position: positionSchema, isOnlyCopy })),
});

export const tablePhaseSchema = z.enum(['pending', 'creating', 'copying', 'streaming', 'detached', 'rejoining', 'leaving']);

const tableStateSchema = mappingSchema.extend({
  /** Its name on the source when last seen. */
  name: z.string(),
  /** Its name in the spec, which follows a rename once the subscriber has. */
  listedAs: z.string(),
  phase: tablePhaseSchema,
  /** While `detached`: whether its queued changes are to be discarded, and since when it has been out of the publication. */
  detached: z.object({ discards: z.boolean(), since: positionSchema.optional() }).optional(),
  /** Someone has approved a step of bringing it into the link, and with that the rest. */
  admitted: z.boolean().optional(),
  /** Where copies need proof: whether we fetch its first rows, or the user has said that they are there. */
  firstRows: z.enum(['copied', 'given']).optional(),
  /** The source's table got a new file before its first copy had ended. */
  rewrittenUnderCopy: z.boolean().optional(),
  /** We have written rows of the subscriber's table ourselves. An engine to which that matters clears it. */
  written: z.boolean().optional(),
  /** The mirror has had the subscriber's table analyzed, since its first copy and its last index on an expression. */
  analyzed: z.boolean().optional(),
  /**
   * Until its rows are next proved equal, the subscriber's table may hold rows that exist nowhere else. With `written`, that goes
   * for the values of its other rows too.
   */
  ownRows: z.enum(['possible', 'written']).optional(),
  /** Unset while the baseline of its write counts has yet to be taken. A table that is not watched has only `parts`. */
  writes: z
    .object({
      /** Stands for the tables and partitions whose counts are summed. */
      parts: z.number(),
      /** The subscriber's count less the source's, with the source's own, when the table was at rest. */
      baseline: z.object({ surplus: z.number(), source: z.number() }).optional(),
    })
    .optional(),
  /** How often those counts have made it suspect of late, and when they last did. */
  writeAlarms: z.object({ count: z.number(), at: z.number() }).optional(),
  /** When it was last put into a round of the routine verify, with a digest of its write counts then. */
  routine: z.object({ counts: z.string(), at: z.number() }).optional(),
  /** For each generated column that both sides have, a digest of the functions that compute it there. */
  computedBy: z.record(z.string(), z.string()).optional(),
  /** With neither a suspicion nor a difference, its rows are trusted. */
  data: z.object({
    suspicions: z.array(suspicionSchema),
    difference: z.object({ missing: z.number(), extra: z.number(), changed: z.number(), at: z.number() }).optional(),
    /** When a verify last saw that difference. A job that began before then may have passed those rows while they were right. */
    differedAt: z.number().optional(),
    /** When the newest job result that has been taken in was reached, and when the rows were last proved equal. */
    comparedAt: z.number().optional(),
    verifiedAt: z.number().optional(),
    /** What an incremental verify goes on from, and when every row was last hashed. */
    proof: z.object({ horizon: horizonSchema, fullAt: z.number() }).optional(),
    /** Repairs in a row that could not write every row. */
    failedRepairs: z.number().optional(),
  }),
  /** Each side's table and its partitions as last seen, and the xmin of the rows by which it is published and subscribed. */
  fingerprint: z.object({
    source: z.array(fingerprintSchema),
    subscriber: z.array(fingerprintSchema).optional(),
    publishedXmin: z.string().optional(),
    subscribedXmin: z.string().optional(),
  }),
});
export type TableState = z.infer<typeof tableStateSchema>;

/** The part of a link's state that is large and seldom changes, and so is stored apart from the rest. */
export const schemaStateSchema = z.object({
  /** By the OID of the source's table. */
  tables: z.record(z.string(), tableStateSchema),
  /** By the OID of the source's enum label. `row` is the xmin and the sort order on each side. */
  labels: z.record(
    z.string(),
    z.object({
      label: z.string(),
      row: z.object({ xmin: z.string(), order: z.number() }).optional(),
      subscriberOid: z.number().optional(),
      subscriberRow: z.object({ label: z.string(), xmin: z.string(), order: z.number() }).optional(),
      renamed: positionSchema.optional(),
    }),
  ),
  /** By the OID of the source's custom type. */
  types: z.record(
    z.string(),
    z.object({
      subscriberOid: z.number().optional(),
      /** A digest of a composite type's catalog rows on both sides, and when the source last changed it. */
      version: z.string().optional(),
      subscriberVersion: z.string().optional(),
      changed: positionSchema.optional(),
      /** The attnum of the subscriber's attribute, by that of the source's. */
      attributes: z.record(z.string(), z.number()).optional(),
      /** The constraints of the subscriber's domain that the source's has had too. */
      sharedConstraints: z.array(z.string()).optional(),
    }),
  ),
  /** The source's OID for each schema that the spec names. */
  schemaOids: z.record(z.string(), z.number()).optional(),
  /** The highest OID among the source's tables when the link began, after which a table is new. */
  newestTableOid: z.number().optional(),
  /** By the table's last name. `matched` is the schema, table and column that a pattern first fitted. */
  excludedColumns: z
    .record(
      z.string(),
      z.object({
        oid: z.number(),
        columns: z.array(z.object({ attnum: z.number(), name: z.string(), matched: z.array(z.string()) })),
      }),
    )
    .optional(),
  /** By the OID of a partition or child of an excluded table, that table's schema and name. */
  excludedTables: z.record(z.string(), z.array(z.string())).optional(),
  mirror: mirrorStateSchema.optional(),
  /** Subscriber tables that have left the link and still hold its rows, with what in them came from the source. */
  unpublishedTables: z.array(
    z.object({
      subscriberOid: z.number(),
      columns: z.array(z.number()),
      partitions: z.array(z.number()).optional(),
      /** Further columns and partitions that we added, and know only by name. */
      added: z.array(z.string()).optional(),
      constraints: z.array(z.string()),
      /** Set if it left because the source no longer has it. */
      dropped: positionSchema.optional(),
      isOnlyCopy,
    }),
  ),
});
export type SchemaState = z.infer<typeof schemaStateSchema>;
export type UnpublishedTable = SchemaState['unpublishedTables'][number];

/** Whether the subscriber has been given rows of it. */
export function isReplicated({ phase }: TableState): boolean {
  return phase !== 'pending' && phase !== 'creating';
}

/** The name that a replicated column had on the source when last seen. */
export function storedColumnName({ fingerprint }: TableState, attnum: number | undefined): string | undefined {
  return fingerprint.source[0]?.columns.find((column) => column.attnum === attnum)?.name;
}

/** Whether it is on its way out of the stream and back. */
export function isRecovering({ phase }: TableState): boolean {
  return phase === 'detached' || phase === 'rejoining';
}

/** The columns and partitions that we added to the subscriber's table, and know only by name. */
export function addedNames({ standIns, addingColumns = [], addingPartitions = [] }: TableState): string[] {
  return [...[...standIns, ...addingColumns].map(({ name }) => name), ...addingPartitions];
}
