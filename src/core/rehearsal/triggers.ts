// Through a trigger, the application's writes can run DDL that no migration shows.
import { digest } from '../model/digest.ts';
import { needsPerson, type RehearsedChange, type Routine, type Trigger, type Write } from '../model/rehearsal.ts';
import { formatTableName } from '../model/table-name.ts';
import { routinesFrom, SHAPES_TABLES } from './code.ts';
import { unseen } from './judge.ts';

const DROPS_TABLES = /\bdrop\s+table\b/i;
const COPIES_OUT = /\bcopy\b[^;]*\b(to\s*['%$]|program\b)/i;

export interface DdlTrigger extends Trigger {
  /** Its function, and those that it calls. */
  routines: string[];
  /** It outlasts dropping the trigger and making it again. */
  digest: string;
  shapesTables: boolean;
  dropsTables: boolean;
  /** It could leave a made-up row somewhere real, and so must not be fired. */
  reachesOut: boolean;
}

/** What came of one write of a made-up row. There are `changes`, if only an empty list, once it has run DDL. */
export interface Trial {
  write: Write;
  changes?: RehearsedChange[];
  error?: string;
}

/** `hasWrappers` tells of foreign-data wrappers, which dblink has too. */
export function ddlTriggers(triggers: readonly Trigger[], routines: readonly Routine[], hasWrappers: boolean): DdlTrigger[] {
  const all = triggers.map((trigger) => {
    const reached = routinesFrom([trigger.routine], routines);
    const code = reached.map(({ body }) => body).join(';');
    return {
      ...trigger,
      routines: reached.map(({ name }) => name),
      digest: digest([trigger.tableOid, trigger.writes, code]),
      shapesTables: SHAPES_TABLES.test(code),
      dropsTables: DROPS_TABLES.test(code),
      reachesOut: hasWrappers || COPIES_OUT.test(code) || reached.some(({ isTrusted }) => !isTrusted),
    };
  });
  // What a trigger that drops tables writes can fire any other: see trialWrites.
  const anyReachesOut = all.some(({ reachesOut }) => reachesOut);
  return all.flatMap((each) => (each.dropsTables ? { ...each, reachesOut: anyReachesOut } : each.shapesTables ? each : []));
}

/** An old trigger counts too: the migration may fire it on real rows, or change what it makes. */
export function judgeTrigger(trigger: DdlTrigger, trials: readonly Trial[], isOld: boolean): RehearsedChange[] {
  const table = formatTableName(trigger.table);
  const subject = `The trigger ${trigger.name} on ${table}`;
  const age = isOld ? ` The trigger is older than the migration. --ignore-trigger ${trigger.name} accepts it as it is.` : '';
  const own = trials.filter(({ write }) => trigger.writes.includes(write));
  const seen = own.flatMap(({ write, changes = [] }) =>
    changes
      .filter(({ verdict }) => !isOld || needsPerson(verdict))
      .map((change) => ({
        ...change,
        reason: `${subject} runs DDL on ${write.toUpperCase()}. After a made-up row: ${change.reason}${age}`,
      })),
  );
  // The tables that a trigger only drops are mostly temporary ones.
  const isKnown = !own.some(({ error }) => error) && (!trigger.shapesTables || own.some(({ changes }) => changes));
  if (isKnown) return seen;
  const error = trials.find((trial) => trial.error && (trial.write === 'insert' || own.includes(trial)))?.error;
  const cause = trigger.reachesOut
    ? 'it was not fired, since it could reach beyond the scratch server'
    : `a made-up row ${error ? `failed: ${error}` : 'did not lead to any'}`;
  return [...seen, unseen(table, `${subject} can run DDL, and ${cause}. The link may need an approval each time.${age}`)];
}
