import type { Answer } from '../../client/shapes.ts';
import { INCOMPLETE_PLAN } from '../../client/wording/plan.ts';
import { counted } from '../../client/wording/quantities.ts';
import type { Action } from '../../core/model/action.ts';
import { hanging, indented, sqlBlock, style } from '../terminal/style.ts';
import { table } from '../terminal/table.ts';

const LEVEL_MARK = { routine: style.dim('·'), additive: style.green('+'), follow: style.yellow('~'), manual: style.red('!') };

/** Only spaces stand before it, so that it can be pasted as it is shown. */
export function sqlView(sql: string): string[] {
  return indented(sqlBlock(sql), 6);
}

export function actionsView(actions: readonly Action[]): string[] {
  return actions.flatMap((action) => [
    `${LEVEL_MARK[action.level]} ${style.bold(actionTitle(action))}  ${style.dim(`${action.level}, on the ${action.side}, id ${action.id}`)}`,
    hanging('    ', 4, action.reason),
    ...sqlView(action.sql),
    ...action.hazards.map((hazard) => hanging(`    ${style.yellow('Hazard:')} `, 12, hazard)),
    ...(action.approvedBy ? [hanging(`    ${style.dim('Approved by:')} `, 17, action.approvedBy)] : []),
    ...(action.waitingFor ? [hanging(`    ${style.dim('Waits for:')} `, 15, action.waitingFor)] : []),
    '',
  ]);
}

/** What creating a link would do. A mirror has an action for each object of the schema, so those are counted. */
export function dryRunView(actions: readonly Action[], withSql = false, hint = ' Add --sql to see their statements.'): string[] {
  if (withSql || !actions.some(({ object }) => object)) return actionsView(actions);
  const groups = new Map<string, Action[]>();
  for (const action of actions) {
    const title = `${action.kind}\0${action.object ?? ''}\0${action.level}`;
    groups.set(title, [...(groups.get(title) ?? []), action]);
  }
  const rows = [...groups].map(([title, { length }]) => [...title.split('\0'), String(length)]);
  return [...table(['ACTION', 'OBJECT', 'LEVEL', 'COUNT'], rows), '', `${counted(actions.length, 'action')}.${hint}`, ''];
}

export function planView({ replication, planId, actions, incomplete }: Answer<'plan'>): string[] {
  const caveat = incomplete && `${INCOMPLETE_PLAN} Try again.`;
  if (actions.length === 0) return [caveat ?? `No changes. The plan for ${replication} is empty.`];
  const levels = Object.keys(LEVEL_MARK)
    .map((level) => ({ level, count: actions.filter((action) => action.level === level).length }))
    .flatMap(({ level, count }) => (count > 0 ? `${count} ${level}` : []));
  const summary = `${style.bold('Plan:')} ${counted(actions.length, 'action')} (${levels.join(', ')}) for ${replication}, id ${planId}.`;
  return [...actionsView(actions), summary, ...(caveat ? [caveat] : [])];
}

export function outcomesView({ replication, actions }: Answer<'actions'>): string[] {
  if (actions.length === 0) return ['There was nothing to do.'];
  const lines = actions.flatMap((action) => {
    if (action.applied) return `${style.green('✓ applied')}  ${actionTitle(action)}`;
    if (action.error && !action.approvedBy)
      return hanging(`${style.red('✗ failed')}   `, 11, `${actionTitle(action)}: ${action.error}`);
    return action.waitingFor
      ? hanging(`${style.yellow('· waiting')}  `, 11, `${actionTitle(action)}, for ${action.waitingFor}`)
      : [];
  });
  const left = actions.length - lines.length;
  const standing = actions.find(({ approvedBy, waitingFor }) => approvedBy && waitingFor);
  return [
    ...lines,
    ...(standing
      ? [`What is approved runs as soon as it can. To stop that: replorch withdraw ${replication} ${standing.id}`]
      : []),
    ...(left > 0 ? [style.dim(`The plan now holds ${counted(left, 'action')} that this did not run.`)] : []),
  ];
}

export function actionTitle({ kind, table }: Action): string {
  return table ? `${kind} ${table}` : kind;
}
