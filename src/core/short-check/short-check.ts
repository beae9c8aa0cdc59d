// A short check judges a few tables as if they were the whole link, with the same code as a full one. It does so twice: from the
// evidence of the last check, and from today's. What differs between the two is what a full check would find to differ, and is
// put into the last conclusion. Whenever there is a sign that other tables are concerned, it gives up and a full check is made.

import { MOST_FINDINGS, statusOf, tableStatuses } from '../diagnose.ts';
import { MIRRORS_PLAN } from '../mirror/mirror.ts';
import type { ActionKind } from '../model/action.ts';
import type { Context, Observation } from '../model/context.ts';
import { type Finding, worstFirst } from '../model/finding.ts';
import type { MirrorState } from '../model/mirror-state.ts';
import { isPermitted } from '../model/policy.ts';
import type { Step } from '../model/proposal.ts';
import { isSame } from '../model/same.ts';
import type { Answers } from '../model/snapshot.ts';
import { mirrors } from '../model/spec.ts';
import { draftOf, type LinkState, tableEntries, tableOidsOf } from '../model/state.ts';
import type { TableStatus } from '../model/status.ts';
import { isFailing } from '../model/stream.ts';
import { needsDefinitions } from '../plan.ts';
import { type Decision, reconcile } from '../reconcile.ts';
import {
  type Conclusion,
  changesTo,
  type Evidence,
  hasWaitingTable,
  ofDefinitions,
  reusing,
  unsettledTables,
} from './conclusion.ts';
import { differingEntries, isEmpty, onlyEntries, withEntries } from './mirror-entries.ts';
import type { Selection } from './revisit.ts';
import { onlyDefinitions } from './some-definitions.ts';
import { steadyAnswers, steadySchemaState, steadyWorkingState } from './steady.ts';
import { someTables, subsetOf } from './subset.ts';

export interface Judgement {
  conclusion: Conclusion;
  isShort: boolean;
  /** It has the whole link's spec and state. After a short check, its pairs and catalogs have only the tables that were judged. */
  context: Context;
}

/** Undefined if it takes a full check to know. */
export function shortCheck(last: Conclusion, evidence: Evidence, selection: Selection): Judgement | undefined {
  const { observation, answers } = evidence;
  const { oids, control } = selection;
  if (!isSame(steadyAnswers(last.answers), steadyAnswers(answers))) return undefined;
  const [before, now] = [reconcileSome(last, selection), reconcileSome(evidence, selection)];
  if (!fitsTheWhole(last, before.context, oids) || !changesOnlyTables(before.context, now.context)) return undefined;
  if (oids.some((oid) => oid in observation.state.tables && !(oid in now.context.state.tables))) return undefined;
  if (tableOidsOf(now.context.state).some((oid) => !oids.includes(oid))) return undefined;
  const judged = reusing(observation.state.tables, now.context.state.tables);
  const controlState = observation.state.tables[control];
  const mirrored = revisedDefinitions(last, evidence, selection, [before, now]);
  if (judged[control] !== controlState || !mirrored) return undefined;

  const state = { ...wholeState(observation.state, now.context.state, judged), mirror: mirrored.mirror };
  const context = { ...now.context, spec: observation.spec, state, snapshot: { ...now.context.snapshot, ...answers } };
  const others = new Set([before, now].flatMap((each) => each.context.pairs.map(({ name }) => name)));
  others.delete(controlState?.name ?? '');
  const steps = revisedSteps(context, [last.steps, before.steps, now.steps], others, selection);
  const findings = revisedFindings([last.report.findings, before.report.findings, now.report.findings], others);
  const unsettled = unsettledTables(evidence, context, judged);
  if (!steps || !findings || !unsettled) return undefined;
  // Only a full check can tell that no table needs the definitions any more.
  if (selection.definitions && !needsDefinitions(now.context) && !steps.some(({ cause }) => cause === 'definition'))
    return undefined;

  const report = { ...now.report, findings, status: statusOf(now.context, findings) };
  const tables = revisedStatuses([last.tables, tableStatuses(before.context), tableStatuses(now.context)], state);
  const { definitions } = mirrored;
  return { isShort: true, context, conclusion: { ...evidence, state, steps, report, tables, unsettled, definitions } };
}

/** The whole link as `takeIn` would leave it, from a context that has taken in the only tables that had anything to take in. */
export function widened(observation: Observation, answers: Answers, some: Context): Observation {
  const state = draftOf(wholeState(observation.state, some.state, some.state.tables), []);
  const draft = { ...observation, state, snapshot: { ...observation.snapshot, ...answers } };
  draft.dialect.interpret?.(draft);
  return draft;
}

function reconcileSome({ observation, answers, jobs }: Evidence, { oids, definitions }: Selection): Decision {
  const some = subsetOf(observation, oids);
  if (!definitions || !answers.definitions) return reconcile(some, jobs, { ...answers, definitions: undefined });
  const state = { ...some.state, mirror: some.state.mirror && onlyEntries(some.state.mirror, definitions.all) };
  return reconcile({ ...some, state }, jobs, {
    ...answers,
    definitions: onlyDefinitions(answers.definitions, definitions.all.keys),
  });
}

/** The whole mirror's state, and what the next check must know of the definitions. Undefined if it takes a full check. */
function revisedDefinitions(
  last: Conclusion,
  evidence: Evidence,
  { definitions: some }: Selection,
  [before, now]: [Decision, Decision],
): (Pick<Conclusion, 'definitions'> & Pick<LinkState, 'mirror'>) | undefined {
  const { mirror } = evidence.observation.state;
  if (!some) return last.definitions && hasWaitingTable(now.context) ? undefined : { mirror, definitions: last.definitions };
  const within = (whole: MirrorState | undefined): MirrorState | undefined => whole && onlyEntries(whole, some.all);
  const definitions = ofDefinitions(evidence, now, within(mirror));
  if (!definitions || !isEmpty(differingEntries(within(last.state.mirror), before.context.state.mirror))) return undefined;
  // The others were judged without all that depends on them.
  const { keys, ids } = definitions.changed;
  if (![...keys].every((key) => some.subjects.keys.has(key)) || ![...ids].every((id) => some.subjects.ids.has(id)))
    return undefined;
  const judged = now.context.state.mirror;
  return { definitions, mirror: mirror && judged && withEntries(mirror, judged, definitions.changed) };
}

/** Whether these tables, judged by themselves, came to the states that they came to among all the others. */
function fitsTheWhole(last: Conclusion, { state }: Context, oids: number[]): boolean {
  return (
    isSame(state.tables, someTables(last.state.tables, oids)) && isSame(steadyWorkingState(state), steadyWorkingState(last.state))
  );
}

function changesOnlyTables(before: Context, now: Context): boolean {
  const rest = ({ spec, state }: Context): unknown => [spec, steadyWorkingState(state), steadySchemaState(state)];
  return isSame(rest(before), rest(now));
}

function wholeState(earlier: LinkState, some: LinkState, judged: LinkState['tables']): LinkState {
  const changes = changesTo(earlier.tables, judged);
  const tables = Object.keys(changes).length === 0 ? earlier.tables : { ...earlier.tables, ...changes };
  return { ...some, ...steadySchemaState(earlier), tables, mirror: earlier.mirror };
}

/** What was concluded of the whole link last time, and of the few tables then and now. */
type Versions<Item> = [whole: Item[], before: Item[], now: Item[]];

interface Revision<Item> {
  /** From the present check. */
  fresh: Item[];
  /** From the last one, about the other tables. */
  carried: Item[];
  /** Those that have come or gone. */
  changes: Item[];
}

/**
 * Some findings and actions name several tables at once. Of a few tables they read otherwise than of all, which does no harm
 * while they stay the same. One that changes may have to be joined with one that is carried over, and then this gives up.
 */
function revise<Item>(
  [whole, before, now]: Versions<Item>,
  keyOf: (item: Item) => string,
  kindOf: (item: Item) => string,
): Revision<Item> | undefined {
  const among = (items: Item[]): ((item: Item) => boolean) => {
    const keys = new Set(items.map(keyOf));
    return (item) => keys.has(keyOf(item));
  };
  const [inWhole, inBefore, inNow] = [among(whole), among(before), among(now)];
  const gone = before.filter((item) => !inNow(item));
  const changes = [...gone, ...now.filter((item) => !inBefore(item))];
  const carried = whole.filter((item) => !inBefore(item));
  const kinds = new Set(changes.map(kindOf));
  if (!gone.every(inWhole) || carried.some((item) => kinds.has(kindOf(item)))) return undefined;
  return { fresh: now.filter((item) => inWhole(item) || !inBefore(item)), carried, changes };
}

/** These need no table, or name only tables that are joining, all of which are judged. */
const OF_JUDGED_TABLES: ActionKind[] = ['resume', 'publish-tables', 'refresh-subscription'];

function revisedSteps(
  context: Context,
  versions: Versions<Step>,
  tables: Set<string>,
  { definitions }: Selection,
): Step[] | undefined {
  // Where the definitions are left out, an action lacks the statements that take a view out of its way.
  const keyOf = ({ action: { id, level, waitingFor, sql } }: Step): string => `${id} ${level} ${waitingFor} ${sql}`;
  // A refresh waits for every table that has another name on the subscriber.
  const revision = revise(versions, keyOf, ({ kind }) => (kind === 'rename-table' ? 'refresh-subscription' : kind));
  // Other actions without a table, such as a skip, act on every table.
  const isWithin = ({ kind, table, object }: Step): boolean => {
    if (table !== undefined) return tables.has(table);
    return OF_JUDGED_TABLES.includes(kind) || (definitions !== undefined && object !== undefined && object !== 'table');
  };
  // Only an action that was planned just now may run, or explain a stall.
  const staysIdle = (step: Step): boolean => !isPermitted(context, step) && !(step.unblocks && isFailing(context));
  if (!revision?.changes.every(isWithin) || !revision.carried.every(staysIdle)) return undefined;
  // What a mirror does and when goes by all its other actions, and by those of the tables.
  if (definitions && mirrors(context.spec) && revision.carried.length > 0) return undefined;
  return [...revision.fresh, ...revision.carried];
}

function revisedStatuses([whole, before, now]: Versions<TableStatus>, state: LinkState): TableStatus[] {
  const fresh = new Map(now.map((status) => [status.table, status]));
  const namesOf = (statuses: TableStatus[]): string[] => statuses.map(({ table }) => table);
  if (isSame(namesOf(before), namesOf(now))) return whole.map((status) => fresh.get(status.table) ?? status);
  const carried = new Map(whole.map((status) => [status.table, status]));
  return tableEntries(state).flatMap(([, { name }]) => fresh.get(name) ?? carried.get(name) ?? []);
}

function revisedFindings(versions: Versions<Finding>, tables: Set<string>): Finding[] | undefined {
  const [whole] = versions;
  const revision = revise(
    versions,
    (finding) => JSON.stringify(finding),
    ({ code, object }) => (object === MIRRORS_PLAN ? object : code),
  );
  if (revision?.changes.length === 0) return whole;
  // What the mirror leaves out for want of a role, say, is told once for all tables.
  const isWithin = ({ code, object, table }: Finding): boolean =>
    table === undefined ? code !== 'not-mirrored' || object === MIRRORS_PLAN : tables.has(table);
  if (!revision?.changes.every(isWithin)) return undefined;
  const findings = worstFirst([...revision.fresh, ...revision.carried]);
  return Math.max(whole.length, findings.length) < MOST_FINDINGS ? findings : undefined;
}
