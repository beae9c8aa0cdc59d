import { cameAndWent } from '../data/fingerprint.ts';
import type { Context } from '../model/context.ts';
import type { Definition } from '../model/definition.ts';
import type { Finding } from '../model/finding.ts';
import { runsUnasked } from '../model/policy.ts';
import { isJobOrder, type Step } from '../model/proposal.ts';
import { type RehearsedChange, type Verdict, worstOf } from '../model/rehearsal.ts';
import { columnAt, type Table } from '../model/structure.ts';
import { formatTableName } from '../model/table-name.ts';
import { isDropped, type TablePair } from '../model/table-pair.ts';
import type { Fingerprint } from '../model/table-state.ts';
import { BY_OID, diff, diffTable } from '../schema/diff.ts';
import { qualified } from '../sql/quote.ts';

/** What a link did about one transaction of a migration. */
export interface Trace {
  /** The link before the transaction, and as it first saw it. */
  before: Context;
  after: Context;
  /** What it found at first, and what it could not get rid of. Neither has what it had found before. */
  findings: Finding[];
  lasting: Finding[];
  steps: { step: Step; outcome: 'ran' | 'approved' | 'offered' }[];
}

/** What the scratch server cannot know, by the OIDs that tables have there. */
export interface Background {
  rows: ReadonlyMap<number, number>;
  subscribersOwn: readonly Definition[];
}

const VERDICT_OF: Record<Trace['steps'][number]['outcome'], Verdict> = {
  ran: 'unattended',
  approved: 'needs-approval',
  offered: 'unaffected',
};
/** They go with other actions, and say nothing of the migration. */
const PLUMBING = ['resume', 'refresh-subscription', 'release-default', 'analyze'];

type Part = Pick<RehearsedChange, 'table' | 'verdict' | 'reason'> & Partial<RehearsedChange>;

const TRANSIENT_COLUMNS =
  'Columns come and go, or change names and back, within one transaction. Rows that are written in between stall the stream until it has stand-ins for them.';

export function judge(trace: Trace, background: Background): RehearsedChange[] {
  const { findings, lasting, steps, before, after } = trace;
  const tablesOf = ({ pairs }: Context): Table[] => pairs.map(({ source }) => source);
  const changes = diff<Table>(tablesOf(before), tablesOf(after), BY_OID);
  const troubled = [...new Set(findings.flatMap(({ table, severity }) => (severity === 'info' ? [] : (table ?? []))))];
  const parts: Part[] = [
    ...findings.filter(({ stopsWrites }) => stopsWrites).map(refusedWrites),
    ...changes.dropped.map(
      (table): Part => ({ table: formatTableName(table), verdict: 'unattended', reason: 'It leaves the link.' }),
    ),
    ...after.pairs.flatMap((pair) => passingColumns(trace, pair)),
    ...after.pairs.flatMap((pair) => attachedPartitions(trace, pair)),
    ...steps
      .filter(({ step, outcome }) => outcome === 'approved' || !PLUMBING.includes(step.kind))
      .flatMap(({ step, outcome }) => {
        const part = partOf(step, outcome);
        // A change to a type is one to the tables that it holds up.
        return step.table || step.optional || troubled.length === 0 ? part : troubled.map((table) => ({ ...part, table }));
      }),
    ...lasting.map(
      ({ table, column, message, remedy }): Part => ({
        table,
        column,
        verdict: 'needs-approval',
        reason: `${message} ${remedy}`,
      }),
    ),
  ];
  const pairs = new Map<string | undefined, TablePair>(after.pairs.map((pair) => [pair.name, pair]));
  return [...new Set(parts.map(({ table }) => table))].map((table) => {
    const own = parts.filter((part) => part.table === table);
    const pair = pairs.get(table);
    const verdict = worstOf(own.map((part) => part.verdict));
    const scansRows = own.some((part) => part.scansRows);
    const gone = before.pairs.find(({ name }) => name === table);
    return {
      table,
      column: [...own, ...findings].find((each) => each.table === table && each.column)?.column,
      verdict,
      reason: [...new Set(own.flatMap((part) => (part.verdict === verdict ? part.reason : [])))].join(' '),
      sql: [...new Set(own.flatMap(({ sql }) => sql || []))].join('\n'),
      stalls: own.some(({ stalls }) => stalls),
      scansRows,
      rows: scansRows && pair ? background.rows.get(pair.source.oid) : undefined,
      affects: affected(background, pair ?? gone, pair === undefined),
      safeWay: own.find(({ safeWay }) => safeWay)?.safeWay,
    };
  });
}

function partOf({ table, reason, work, action, unblocks, hazards }: Step, outcome: keyof typeof VERDICT_OF): Part {
  const isOffer = outcome === 'offered';
  return {
    table,
    verdict: VERDICT_OF[outcome],
    reason: isOffer ? `${reason} The link only offers to follow that.` : reason,
    sql: isOffer || isJobOrder(work) ? '' : action.sql,
    stalls: !isOffer && Boolean(unblocks) && action.kind !== 'create-table',
    scansRows:
      !isOffer && (isJobOrder(work) || hazards.some(({ code }) => code === 'rewrites-table') || Boolean(work.background)),
  };
}

function refusedWrites({ table, column, message, remedy }: Finding): Part {
  const safeWay = `Let the table have a replica identity at the end of every transaction: drop a key and add the new one in the same transaction, or end the migration as follows. ${remedy}`;
  return { table, column, verdict: 'breaks-source', reason: message, safeWay };
}

/** A partition that is empty on the scratch server may have rows on the real source. */
function attachedPartitions({ before, after }: Trace, { name: table, source }: TablePair): Part[] {
  const earlier = before.state.tables[source.oid]?.fingerprint.source;
  const isNew = ({ oid }: Table): boolean => earlier !== undefined && !earlier.some((each) => each.oid === oid);
  const attached = after.catalogs.source.partitions(source).filter((each) => each.partitionOf?.attached && isNew(each));
  const verdict = runsUnasked('follow', after.spec) ? 'unattended' : 'needs-approval';
  return attached.map((partition) => {
    const reason = `If ${formatTableName(partition)} has rows when it is attached, it takes a repair to bring them.`;
    return { table, verdict, reason, scansRows: true };
  });
}

/** The scratch server's tables are empty, so no row meets such a column there. */
function passingColumns({ before, after }: Trace, { name: table, source, stored, subscriber, published }: TablePair): Part[] {
  const [earlier] = before.state.tables[source.oid]?.fingerprint.source ?? [];
  const [present] = stored.fingerprint.source;
  if (!earlier || !present || !subscriber || published?.hasColumnList) return [];
  if (!cameAndWent(diffTable<Fingerprint>({ before: earlier, after: present }, BY_OID), source)) return [];
  const verdict = runsUnasked('follow', after.spec) ? 'unattended' : 'needs-approval';
  return [{ table, verdict, reason: TRANSIENT_COLUMNS, stalls: true, scansRows: true }];
}

function affected({ subscribersOwn }: Background, pair: TablePair | undefined, isGone: boolean): string[] {
  const { subscriber, columns = [] } = pair ?? {};
  if (!pair || !subscriber) return [];
  const isChanged = (attnum: number): boolean => {
    const existing = columnAt(subscriber, attnum);
    const wanted = columns.find((each) => each.subscriber?.attnum === attnum)?.source;
    return (
      existing !== undefined &&
      (wanted ? wanted.name !== existing.name || wanted.type !== existing.type : isDropped(pair, existing))
    );
  };
  return subscribersOwn.flatMap(({ label, columns: used }) =>
    used.some(({ table, attnum }) => table === subscriber.oid && (isGone || isChanged(attnum))) ? label : [],
  );
}

/** For DDL that the real source will run and the scratch server did not. It cannot be called safe. */
export function unseen(table: string, reason: string): RehearsedChange {
  return { table, verdict: 'needs-approval', reason, sql: '', stalls: false, scansRows: false, affects: [] };
}

/** For a migration that fails with the link and works without it. */
export function blockedMigration(context: Context, error: string): RehearsedChange {
  const words = new Set(error.split(/[\s".:]+/));
  const pair = context.pairs.find(({ source }) =>
    context.catalogs.source.withPartitions(source).some(({ name }) => words.has(name)),
  );
  const table = pair ? qualified(pair.source) : 'the table';
  const leaving = pair && `${context.dialect.unpublish(context, [pair.source]).statements.join('; ')};`;
  const afterwards = context.state.owns.publication
    ? 'The link publishes it again and verifies it.'
    : 'Add it again at the end of the same transaction.';
  const safeWay = /replica identity/.test(error)
    ? `Give the table a replica identity before its rows are changed: ALTER TABLE ${table} REPLICA IDENTITY FULL;`
    : `Take ${table} out of the publication first, in the same transaction. ${afterwards} Begin with: ${leaving ?? 'ALTER PUBLICATION ... DROP TABLE ...;'}`;
  const reason = `The migration fails only because of the link: ${error}`;
  return { table: pair?.name, verdict: 'breaks-source', reason, sql: '', stalls: false, scansRows: false, affects: [], safeWay };
}
