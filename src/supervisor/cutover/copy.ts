import { actsAtOnce, type Copies } from '../../core/cutover/copies.ts';
import { withFindings } from '../../core/cutover/steps.ts';
import { warning } from '../../core/model/finding.ts';
import { safeMessage } from '../../core/model/server-error.ts';
import type { LinkConnections } from '../connections.ts';
import { StatementFailure } from '../failure.ts';
import type { CutoverRun } from './run.ts';
import { assertReady, assess, readDumpVersions } from './survey.ts';

/** A refresh is not begun with less of the call left than this, but left for the next check. */
const LEAST_REFRESH_MS = 15_000;

/** Copies the bulk of what no stream carries, and refreshes the materialized views. A call that is cut off keeps what it has done. */
export async function copyBeforePause(run: CutoverRun): Promise<void> {
  await run.connected(async (connections) => {
    if (run.link.spec.mirror !== 'all') return getReady(run, connections);
    const copies = await run.installFence(connections, 'source', 'subscriber');
    await copyChanges(run, connections, copies, run.remainingMs);
    await run.save();
    const views = await connections.databases.switchover.listFilledViews();
    for (const { oid, name } of views.filter((view) => !run.cutover.refreshed?.includes(view.oid))) {
      if (run.remainingMs < LEAST_REFRESH_MS) return;
      await refresh(run, connections, name);
      run.cutover = { ...run.cutover, refreshed: [...(run.cutover.refreshed ?? []), oid] };
      await run.save();
    }
    await getReady(run, connections);
  });
}

/** The way back and the refreshes have changed the catalogs. pg_dump judges them now, so that `proceed` need not. */
async function getReady(run: CutoverRun, connections: LinkConnections): Promise<void> {
  let { judged } = run.cutover;
  if (run.cutover.hold && judged?.version !== (await readDumpVersions(connections)))
    ({ judged } = assertReady(await assess(connections, run.cutover, run.deadline)));
  run.moveOn('ready', { refreshed: undefined, judged });
}

/** A view that cannot be refreshed keeps the rows that it has, which is no reason to keep the writes where they are. */
async function refresh(run: CutoverRun, { databases }: LinkConnections, name: string): Promise<void> {
  try {
    await databases.switchover.refreshView(name, run.remainingMs);
  } catch (error) {
    if (!(error instanceof StatementFailure) || error.endsSession) throw error;
    const message = `The materialized view ${name} could not be refreshed: ${safeMessage(error)}.`;
    const remedy = `Run on the new primary: REFRESH MATERIALIZED VIEW ${name};`;
    run.cutover = withFindings(run.cutover, [warning('cutover', message, remedy, { object: name })]);
  }
}

/** Copies what has changed since the last time, but for the rows that must wait for the switch. */
export async function copyChanges(
  run: CutoverRun,
  { databases }: LinkConnections,
  copies: Copies,
  timeoutMs: number,
): Promise<void> {
  const tables = copies.tables.filter(({ source }) => !actsAtOnce(source));
  if (tables.length === 0 && !copies.largeObjects) return;
  const copied = await databases.switchover.copy({ ...copies, tables }, run.cutover.copied, timeoutMs);
  run.cutover = { ...run.cutover, copied };
}
