import * as z from 'zod';
import { critical, type Finding } from '../../core/model/finding.ts';
import type { Role, Side } from '../../core/model/snapshot.ts';
import { listsSchema } from '../../core/model/spec.ts';
import type { Table } from '../../core/model/structure.ts';
import { formatTableName } from '../../core/model/table-name.ts';
import { FENCE_SCHEMA } from '../../core/sql/fence.ts';
import { identifier, qualified } from '../../core/sql/quote.ts';
import { fenceSequences } from '../../core/sql/sequence-fence.ts';
import { Failure } from '../../supervisor/failure.ts';
import type { MovedSequence, Sequences } from '../../supervisor/ports/switchover.ts';
import type { Connections } from '../connections.ts';
import type { Session } from '../session.ts';

const sequenceSchema = z.object({
  oid: z.number(),
  schema: z.string(),
  name: z.string(),
  /** The column that owns it, and the tables whose defaults call it. */
  table: z.number().nullable(),
  column: z.string().nullable(),
  usedBy: z.array(z.number()),
  increment: z.coerce.bigint(),
  least: z.coerce.bigint(),
  greatest: z.coerce.bigint(),
  cycles: z.boolean(),
  role: z.string(),
  seesSchema: z.boolean(),
  readable: z.boolean(),
  settable: z.boolean(),
});
type Sequence = z.infer<typeof sequenceSchema>;

// USAGE is enough to read a sequence that has been called. With $1, those are listed too that an extension has pg_dump carry.
const SEQUENCES = `
  select c.oid, n.nspname as schema, c.relname as name, d.refobjid as table, a.attname as column,
    array(select adrelid from pg_depend u join pg_attrdef on u.classid = 'pg_attrdef'::regclass and pg_attrdef.oid = u.objid
      where u.refclassid = 'pg_class'::regclass and u.refobjid = c.oid) as "usedBy",
    seqincrement as increment, seqmin as least, seqmax as greatest, seqcycle as cycles, current_user as role,
    has_schema_privilege(n.oid, 'usage') as "seesSchema", has_sequence_privilege(seqrelid, 'update') as settable,
    case when has_sequence_privilege(seqrelid, 'select') and has_schema_privilege(n.oid, 'usage') then true
      when has_sequence_privilege(seqrelid, 'select, usage') then pg_sequence_last_value(seqrelid) is not null else false end as readable
  from pg_sequence join pg_class c on c.oid = seqrelid and relpersistence <> 't' join pg_namespace n on n.oid = c.relnamespace
  left join pg_depend d on d.classid = 'pg_class'::regclass and d.objid = c.oid and d.refclassid = 'pg_class'::regclass and d.deptype in ('a', 'i')
  left join pg_attribute a on a.attrelid = d.refobjid and a.attnum = d.refobjsubid
  where n.nspname <> '${FENCE_SCHEMA}'
    and (not exists(select from pg_depend where classid = 'pg_class'::regclass and objid = c.oid and deptype = 'e')
      or $1 and c.oid in (select unnest(extconfig) from pg_extension))
  order by d.refobjid, a.attnum, c.oid`;

// It reads each again, in case the subscriber has used it meanwhile. A sequence that cycles has no "back".
const SET_VALUES = `
  select array(select oid from unnest($1::oid[], $2::int8[], $3::bool[], $4::int[]) wanted(oid, value, called, direction)
    where case when direction = 0 or (value::numeric - pg_sequence_last_value(oid)) * direction > 0 is not false
      then setval(oid, value, called) is not null end)`;

type TablePair = Record<Side, Table>;
type SequencePair = Record<Side, Sequence> & { table: string };

interface Position {
  value: bigint;
  called: boolean;
}

interface Move extends SequencePair {
  from: Position;
  to: Position;
}

export async function findSequences(connections: Connections, tables: TablePair[], schemas?: string[]): Promise<Sequences> {
  const { spec } = connections.access;
  const list = (role: Role): Promise<Sequence[]> =>
    connections.use(role, (session) => session.rows(sequenceSchema, SEQUENCES, [!schemas && spec.mirror === 'all']));
  const [leaders, followers] = await Promise.all([list('source'), list('subscriber')]);
  const unreadable = (all: SequencePair[], side: Side): Sequence[] =>
    all.map((pair) => pair[side]).filter(({ readable }) => !readable);
  let [role, pairs]: [Role, SequencePair[]] = ['source', matched(leaders, followers, tables, schemas)];
  if (unreadable(pairs, 'source').length > 0) {
    const ofAdmin = matched(await list('sourceAdmin'), followers, tables, schemas);
    if (unreadable(ofAdmin, 'source').length === 0) [role, pairs] = ['sourceAdmin', ofAdmin];
  }
  const positions = (as: Role, side: Side): Promise<Position[]> =>
    connections.use(as, (session) =>
      positionsOf(
        session,
        pairs.map((pair) => pair[side]),
      ),
    );
  const plan = async (recorded?: Map<number, Position>): Promise<Move[]> => {
    const [theirs, ours] = await Promise.all([positions(role, 'source'), positions('subscriber', 'subscriber')]);
    return pairs.flatMap((pair, index) => {
      const [to, from] = [recorded?.get(pair.source.oid) ?? theirs[index], ours[index]];
      return to && from && isBehind({ ...pair, from, to }) ? { ...pair, from, to } : [];
    });
  };
  const isReadable = unreadable(pairs, 'source').length + unreadable(pairs, 'subscriber').length === 0;
  const due = isReadable ? await plan() : undefined;
  // By the time of a cutover's pause, any of them may have to move.
  const toSet = (schemas && due ? due : pairs).map(({ subscriber }) => subscriber);
  const lacking = [
    ...missingGrant('source', 'SELECT', unreadable(pairs, 'source')),
    ...missingGrant(
      'subscriber',
      'SELECT, UPDATE',
      toSet.filter(({ readable, settable }) => !readable || !settable),
    ),
  ];
  const move = async (recorded?: Map<number, Position>): Promise<MovedSequence[]> => {
    const moves = await plan(recorded);
    const [misfit] = moves.flatMap(checkBounds);
    if (misfit) throw new Failure('refused', 'sequence-mismatch', misfit.message, [misfit]);
    return moves.length === 0 ? [] : connections.use('subscriber', (session) => setValues(session, moves));
  };
  // One that no table uses, in a schema that the link does not list, may serve an application which stays.
  const leaving = pairs
    .map(({ source }) => source)
    .filter(({ table, usedBy, schema }) => table !== null || usedBy.length > 0 || listsSchema(spec, schema));
  return {
    obstacles: [...lacking, ...pairs.flatMap(checkDirection), ...(due ?? []).flatMap(checkBounds)],
    move: () => move(),
    handOver: async (number) => {
      await move(await connections.use('sourceAdmin', (session) => setFarAhead(session, number, leaving)));
    },
  };
}

/** Answers where each stood, by its OID. */
async function setFarAhead(session: Session, number: number, sequences: Sequence[]): Promise<Map<number, Position>> {
  const oids = sequences.map(({ oid }) => oid);
  for (const statement of fenceSequences(number, oids)) await session.query(statement);
  const recorded = await session.rows(
    z.object({ sequence: z.number(), value: z.coerce.bigint(), called: z.boolean() }),
    'select sequence, last_value::text as value, is_called as called from replorch.sequences',
  );
  return new Map(recorded.map(({ sequence, ...position }) => [sequence, position]));
}

/** A column's sequence goes with that of the same column, whatever it is called. Any other goes by its name. */
function matched(leaders: Sequence[], followers: Sequence[], tables: TablePair[], schemas: string[] | undefined): SequencePair[] {
  const pairOf = new Map<number | null, TablePair>(tables.map((pair) => [pair.source.oid, pair]));
  const byColumn = new Map(followers.map((each) => [`${each.table} ${each.column}`, each]));
  const byName = new Map(followers.map((each) => [formatTableName(each), each]));
  return leaders.flatMap((source) => {
    const pair = pairOf.get(source.table);
    const isFree = source.table === null && schemas !== undefined && listsSchema({ schemas }, source.schema);
    if (schemas && !pair && !isFree && !source.usedBy.some((oid) => pairOf.has(oid))) return [];
    const subscriber = (pair && byColumn.get(`${pair.subscriber.oid} ${source.column}`)) ?? byName.get(formatTableName(source));
    return subscriber ? { source, subscriber, table: pair ? formatTableName(pair.subscriber) : '' } : [];
  });
}

async function positionsOf(session: Session, sequences: Sequence[]): Promise<Position[]> {
  if (sequences.length === 0) return [];
  const values = z.array(z.coerce.bigint().nullable());
  const lastUsed = await session.value(values, 'select array(select pg_sequence_last_value(oid) from unnest($1::oid[]) oid)', [
    sequences.map(({ oid }) => oid),
  ]);
  // After RESTART or setval(..., false), only the sequence's own row tells where it stands.
  const uncalled = sequences.filter((_, index) => lastUsed[index] === null);
  const rows = uncalled.map((each) => `(select last_value || ' ' || is_called from ${qualified(each)})`);
  const read = rows.length === 0 ? [] : await session.value(z.array(z.string()), `select array[${rows}]`);
  let next = 0;
  return lastUsed.map((value) => {
    if (value !== null) return { value, called: true };
    const [start = '', called] = read[next++]?.split(' ') ?? [];
    return { value: BigInt(start), called: called === 'true' };
  });
}

const directionOf = ({ increment }: Sequence): bigint => (increment > 0n ? 1n : -1n);

/** The subscriber is far enough once its next value is past the last that the source gave out. */
function isBehind({ subscriber, source, from, to }: Move): boolean {
  if (source.cycles) return from.value !== to.value || from.called !== to.called;
  const ahead = (to.value - (from.called ? from.value + subscriber.increment : from.value)) * directionOf(subscriber);
  return ahead > 0n || (ahead === 0n && to.called);
}

async function setValues(session: Session, moves: Move[]): Promise<MovedSequence[]> {
  const set = await session.value(z.array(z.number()), SET_VALUES, [
    moves.map(({ subscriber }) => subscriber.oid),
    moves.map(({ to }) => String(to.value)),
    moves.map(({ to }) => to.called),
    moves.map(({ source }) => (source.cycles ? 0 : Number(directionOf(source)))),
  ]);
  const oids = new Set(set);
  return moves
    .filter(({ subscriber }) => oids.has(subscriber.oid))
    .map(({ table, subscriber, from, to }) => ({
      table,
      column: table && (subscriber.column ?? ''),
      sequence: formatTableName(subscriber),
      from: from.called ? String(from.value) : null,
      to: String(to.value),
    }));
}

function missingGrant(side: Side, privileges: string, sequences: Sequence[]): Finding[] {
  const [first] = sequences;
  if (!first) return [];
  const role = identifier(first.role);
  const hidden = new Set(sequences.flatMap(({ schema, seesSchema }) => (seesSchema ? [] : schema)));
  const grants = [
    ...[...hidden].map((schema) => `GRANT USAGE ON SCHEMA ${identifier(schema)} TO ${role};`),
    `GRANT ${privileges} ON SEQUENCE ${sequences.map(qualified).join(', ')} TO ${role};`,
  ];
  const message = `${first.role} may not ${side === 'source' ? 'read' : 'set'} ${sequences.length} of the ${side}'s sequences.`;
  return [critical('missing-privilege', message, `On the ${side}, run: ${grants.join(' ')}`)];
}

function checkDirection({ source, subscriber }: SequencePair): Finding[] {
  if (directionOf(source) === directionOf(subscriber)) return [];
  const message = `The sequence ${formatTableName(subscriber)} counts the other way on the subscriber.`;
  return [critical('unsupported', message, `Run there: ALTER SEQUENCE ${qualified(subscriber)} INCREMENT ${source.increment};`)];
}

function checkBounds({ source, subscriber, to }: Move): Finding[] {
  if (to.value >= subscriber.least && to.value <= subscriber.greatest) return [];
  const message = `The sequence ${formatTableName(subscriber)} stands at ${to.value} on the source, outside its bounds on the subscriber.`;
  const remedy = `Run there: ALTER SEQUENCE ${qualified(subscriber)} MINVALUE ${source.least} MAXVALUE ${source.greatest};`;
  return [critical('unsupported', message, remedy)];
}
