// What a link said and did, as the text at the end of a case. It leaves out all that differs from run to run.
import { THE_SERVICE } from '../../src/core/model/event.ts';

const indented = (text) => text.replace(/^/gm, '  ');
const words = (...some) => some.filter(Boolean).join(' ');

/** The first two are about other tests' slots. The others only repeat `stalled`, in a way that depends on when apply's error is read. */
const UNSTEADY_FINDINGS = ['orphan-slot', 'wal-retained', 'apply-error', 'stream-interrupted'];
/** Whether these are needed depends on where the stream happens to stand at a check. They change no row and no definition. */
const UNSTEADY_ACTIONS = ['resume', 'verify-table', 'verify-tables', 'scheduled-verify'];

function findingLines(findings) {
  const steady = findings.filter(({ code }) => !UNSTEADY_FINDINGS.includes(code));
  return steady.map(({ severity, code, table, column, object }) => words(severity, code, table, column, object)).toSorted();
}

const actionText = ({ kind, table, level, sql }, note) =>
  `${words(kind, table)} (${[level, note].filter(Boolean).join(', ')})\n${indented(sql)}`;

export const says = ({ status, findings }, rowsAreEqual) => [
  `${status}, and the rows ${rowsAreEqual ? 'are equal' : 'differ'}`,
  ...findingLines(findings),
];

export const does = (events, jobs) => [
  ...events
    .filter(({ action }) => action?.applied && !UNSTEADY_ACTIONS.includes(action.kind))
    .map(({ action, by }) => actionText(action, by !== THE_SERVICE && 'approved')),
  ...jobs
    .filter(({ kind }) => kind !== 'verify')
    .flatMap(({ kind, tables, by }) => tables.map(({ table }) => words(kind, table, by !== THE_SERVICE && '(approved)'))),
];

export const ends = ({ status, findings }, { actions }) => [
  status,
  ...findingLines(findings),
  ...actions.filter(({ level }) => level !== 'routine').map((action) => actionText(action, 'offered')),
];

export const readiness = ({ findings }) => [
  findings.some(({ severity }) => severity === 'critical') ? 'not ready' : 'ready',
  // A caution is advice, such as to run ANALYZE, which autovacuum may have done by then.
  ...findingLines(findings.filter(({ code }) => code !== 'caution')),
];

/** `sections` has the entries under each heading. */
export function outcomeText(sections, linkName, expected) {
  const steady = (entry) =>
    entry
      .replaceAll(linkName, 'LINK')
      .replace(/'[0-9A-F]+\/[0-9A-F]+'/g, "'LSN'")
      .replace(/replorch_[0-9a-f]{16}/g, 'replorch_DIGEST')
      .replace(/_\d{5,}\b/g, '_OID');
  return Object.entries(sections)
    .map(([heading, entries]) => {
      const found = [...new Set(entries.map(steady))];
      const shown = heading === 'does' ? inKnownOrder(found, expected) : found;
      return `=> ${heading}\n${shown.join('\n') || 'nothing'}\n`;
    })
    .join('\n');
}

/** Actions that do not wait for each other may run in either order, so the same actions are shown in the order of the file. */
function inKnownOrder(entries, expected) {
  const placeOf = (entry) => expected.indexOf(`\n${entry}\n`);
  return entries.every((entry) => placeOf(entry) >= 0)
    ? entries.toSorted((one, other) => placeOf(one) - placeOf(other))
    : entries;
}
