import { LRUCache } from 'lru-cache';
import { decide, takeIn } from '../core/reconcile.ts';
import { type Conclusion, conclusionOf } from '../core/short-check/conclusion.ts';
import { selectionAround, tablesToRevisit } from '../core/short-check/revisit.ts';
import { type Judgement, shortCheck, widened } from '../core/short-check/short-check.ts';
import { subsetOf } from '../core/short-check/subset.ts';
import { contextOf } from '../core/tables/pairs.ts';
import type { LinkConnections } from './connections.ts';
import { isOvertaken, type Reading, read, takeInEveryTable } from './observe.ts';
import { askForDefinitions, askFurther } from './questions.ts';

const MOST_TABLES_REMEMBERED = 40_000;

/** By the link's id. They are kept in memory alone, so the first check of a new process, or of a new release, is a full one. */
const conclusions = new LRUCache<string, Conclusion>({
  maxSize: MOST_TABLES_REMEMBERED,
  sizeCalculation: ({ tables }) => tables.length + 5,
});

/**
 * Observes both sides, concludes, and takes the result into `connections.link`, which the caller may store or throw away.
 * With `full`, the context has every table, and every step has been planned just now.
 */
export async function judge(connections: LinkConnections, { full = false } = {}): Promise<Judgement> {
  const first = await judgeOnce(connections, full);
  return (await isOvertaken(connections, first.context)) ? judgeOnce(connections, full) : first;
}

/** The whole link as `observe` gives it, but for the pairs. Tables that have not changed are not taken in again. */
export async function observeChanges(connections: LinkConnections): Promise<Reading> {
  const { isShort, context, conclusion } = await judge(connections);
  const { observation, answers, jobs } = conclusion;
  return { observation: isShort ? widened(observation, answers, context) : context, jobs };
}

async function judgeOnce(connections: LinkConnections, full: boolean): Promise<Judgement> {
  const { link } = connections;
  const reading = await read(connections);
  const last = full ? undefined : conclusions.get(link.id);
  const judgement = (last && (await judgeSome(connections, reading, last))) ?? (await judgeAll(connections, reading));
  const { conclusion, context } = judgement;
  if (conclusion.unsettled) conclusions.set(link.id, conclusion);
  else conclusions.delete(link.id);
  // The caller goes on to assign to the state's fields, and the conclusion must stay as it is.
  const state = { ...conclusion.state };
  Object.assign(link, { spec: context.spec, state });
  return { ...judgement, context: { ...context, state } };
}

async function judgeSome(connections: LinkConnections, reading: Reading, last: Conclusion): Promise<Judgement | undefined> {
  const { observation, jobs } = reading;
  const tables = tablesToRevisit(last, observation, jobs);
  if (!tables) return undefined;
  const definitions = last.answers.definitions && (await askForDefinitions(connections, observation.spec));
  const selection = selectionAround(last, observation, definitions, tables);
  if (!selection) return undefined;
  const some = takeIn(subsetOf(observation, selection.oids), jobs);
  const answers = await askFurther(connections, some, {
    definitions,
    wholeLink: (soFar) => contextOf(widened(observation, soFar, some), jobs),
  });
  return shortCheck(last, { ...reading, answers }, selection);
}

async function judgeAll(connections: LinkConnections, reading: Reading): Promise<Judgement> {
  const { context, answers } = await takeInEveryTable(connections, reading);
  const decided = decide(context);
  return { isShort: false, context: decided.context, conclusion: conclusionOf({ ...reading, answers }, decided) };
}
