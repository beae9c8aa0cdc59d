// A link's state as format 1 stored it, and the same state in format 2. Specs, events and jobs read the same in both.

import * as z from 'zod';
import { actionSchema, levelSchema } from '../core/model/action.ts';
import { locationsSchema } from '../core/model/link.ts';
import { type LinkState, workingStateSchema } from '../core/model/state.ts';
import { reportSchema } from '../core/model/status.ts';
import {
  type Fingerprint,
  positionSchema,
  type Suspicion,
  schemaStateSchema,
  type TableState,
} from '../core/model/table-state.ts';

const columnSchema = z.object({
  number: z.number(),
  name: z.string(),
  type: z.string(),
  version: z.string(),
  twin: z.number().optional(),
  arrival: z
    .object({
      mark: positionSchema,
      history: z.object({ value: z.string().nullable() }).optional(),
      ours: z.boolean().optional(),
    })
    .optional(),
  changed: positionSchema.optional(),
  wasNotNull: z.boolean().optional(),
  widenedToText: z.boolean().optional(),
});

// Fields that are not named here have kept their name and meaning.
const tableSchema = z.looseObject({
  name: z.string(),
  twin: z.number().optional(),
  twinLastColumn: z.number().optional(),
  replicated: z.boolean().optional(),
  firstRows: z.enum(['ours', 'vouched']).optional(),
  renamed: positionSchema.optional(),
  keyChanged: positionSchema.optional(),
  lastColumn: z.number(),
  columns: z.array(columnSchema),
  retired: z.array(z.object({ twin: z.number(), number: z.number(), mark: positionSchema })),
  addingColumns: z.array(z.object({ name: z.string(), number: z.number() })).optional(),
  standIns: z.array(z.object({ name: z.string(), until: positionSchema })),
  key: z.string(),
  storage: z.record(z.string(), z.number()),
  partitionTwins: z.record(z.string(), z.number()),
  departed: z.array(z.object({ twin: z.number(), mark: positionSchema })),
  comparedAt: z.number().optional(),
});

export const baselineSchema = z.looseObject({
  tables: z.record(z.string(), tableSchema),
  labels: z.record(z.string(), z.looseObject({ twin: z.number().optional() })),
  typeTwins: z.record(z.string(), z.number()),
  formerTables: z.array(z.looseObject({ twin: z.number() })),
});

const suspicionSchema = z.object({
  serial: z.number(),
  table: z.number(),
  reason: z.string(),
  mark: positionSchema,
  column: z.number().optional(),
  level: levelSchema,
  stale: z.boolean().optional(),
  ofCopy: z.boolean().optional(),
  tries: z.number(),
  triedAt: z.number().optional(),
});

const memorySchema = z.looseObject({
  stream: z.looseObject({ stop: z.looseObject({ version: z.string().optional() }).optional() }),
  intent: z.looseObject({ action: actionSchema }).optional(),
  suspicions: z.array(suspicionSchema),
  differences: z.array(
    z.object({ table: z.number(), missing: z.number(), extra: z.number(), changed: z.number(), at: z.number() }),
  ),
});
type Memory = z.infer<typeof memorySchema>;

export const stateSchema = z.object({ memory: memorySchema, report: reportSchema, locations: locationsSchema });

export function migrate(memory: Memory, baseline: z.infer<typeof baselineSchema>): LinkState {
  const { stream, intent } = memory;
  const each = <From, To>(record: Record<string, From>, convert: (value: From, oid: number) => To): Record<string, To> =>
    Object.fromEntries(Object.entries(record).map(([oid, value]) => [oid, convert(value, Number(oid))]));
  return {
    ...workingStateSchema.parse({
      ...memory,
      stream: { ...stream, stop: stream.stop && { ...stream.stop, xmin: stream.stop.version } },
      intents: intent ? [intent] : [],
      declined: [],
    }),
    ...schemaStateSchema.parse({
      ...baseline,
      tables: each(baseline.tables, (table, oid) => migrateTable(table, oid, memory)),
      labels: each(baseline.labels, (label) => ({ ...label, subscriberOid: label.twin })),
      types: each(baseline.typeTwins, (subscriberOid) => ({ subscriberOid })),
      unpublishedTables: baseline.formerTables.map((table) => ({ ...table, subscriberOid: table.twin })),
    }),
  };
}

function migrateTable(table: z.infer<typeof tableSchema>, oid: number, memory: Memory): Partial<TableState> {
  const { columns, retired, departed, addingColumns, firstRows } = table;
  const pending = [table.renamed, table.keyChanged, ...columns.flatMap(({ arrival, changed }) => [arrival?.mark, changed])];
  const positions = [...pending, ...[...retired, ...departed].map(({ mark }) => mark)].filter(
    (position) => position !== undefined,
  );
  // A column that was made text for the sake of queued values is a stand-in by another name: it goes, and is added and filled.
  const loosened = columns.flatMap(({ name, widenedToText, changed }) =>
    widenedToText && changed ? [{ name, until: changed }] : [],
  );
  return {
    ...table,
    phase: table.replicated ? 'streaming' : addingColumns && table.twin === undefined ? 'creating' : 'pending',
    subscriberOid: table.twin,
    subscriberRelnatts: table.twinLastColumn,
    firstRows: firstRows && (firstRows === 'ours' ? 'copied' : 'given'),
    changed: positions.toSorted((one, other) => other.at - one.at)[0],
    columns: columns.map(({ number: attnum, twin, arrival, changed, wasNotNull, widenedToText }) => {
      if (widenedToText && changed) return { attnum, added: { position: changed } };
      const added = arrival && { position: arrival.mark, missing: arrival.history, ours: arrival.ours };
      return { attnum, subscriberAttnum: twin, added, changed, wasNotNull };
    }),
    droppedColumns: retired.map(({ twin, number, mark }) => ({ subscriberAttnum: twin, attnum: number, position: mark })),
    addingColumns: addingColumns?.map(({ name, number }) => ({ name, attnum: number })),
    standIns: [...table.standIns, ...loosened],
    partitions: table.partitionTwins,
    removedPartitions: departed.map(({ twin, mark }) => ({ subscriberOid: twin, position: mark })),
    data: {
      suspicions: memory.suspicions.filter((suspicion) => suspicion.table === oid).map(migrateSuspicion),
      difference: memory.differences.find((difference) => difference.table === oid),
      comparedAt: table.comparedAt,
    },
    fingerprint: { source: fingerprintsOf(table, oid) },
  };
}

/** Format 1 did not tell a known deletion from a possible one. Only a repair that someone had allowed still deletes. */
function migrateSuspicion({ mark, column, stale, ofCopy, ...rest }: z.infer<typeof suspicionSchema>): Suspicion {
  const leftovers = rest.level === 'follow' ? 'possible' : 'deleted';
  return {
    ...rest,
    position: mark,
    attnum: column,
    precaution: ofCopy ? 'copy' : undefined,
    leftovers: stale ? leftovers : undefined,
  };
}

/** As much of a fingerprint as was kept, so that a migration that ran during the upgrade is still seen. */
function fingerprintsOf({ name, storage, lastColumn, key, columns }: z.infer<typeof tableSchema>, oid: number): Fingerprint[] {
  const own = columns.map(({ number, name: columnName, type, version }) => ({
    attnum: number,
    name: columnName,
    type,
    xmin: version,
  }));
  const partitions = Object.entries(storage).filter(([each]) => Number(each) !== oid);
  return [
    { oid, name, relfilenode: storage[oid] ?? 0, relnatts: lastColumn, key, columns: own, constraints: [] },
    ...partitions.map(([each, relfilenode]) => ({
      oid: Number(each),
      name: '',
      relfilenode,
      relnatts: 0,
      columns: [],
      constraints: [],
    })),
  ];
}
