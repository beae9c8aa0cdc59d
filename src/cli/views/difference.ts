import type { Answer } from '../../client/shapes.ts';
import type { Widening } from '../../client/widening.ts';
import { type LinkRequest, linkSpecSchema } from '../../core/model/spec.ts';
import { type Difference, describeEntry, type FieldChange } from '../links-file/difference.ts';
import type { OutdatedColumn } from '../links-file/outdated.ts';
import { hanging, indented, style } from '../terminal/style.ts';
import { findingsView } from './health.ts';
import { dryRunView } from './plan.ts';
import { wideningView } from './widening.ts';

/** A difference, with what preflight says of each new link and what becomes of the unlisted ones. */
export interface Preview extends Omit<Difference, 'create' | 'update'> {
  create: ({ spec: LinkRequest } & Pick<Answer<'dryRun'>, 'findings' | 'actions'>)[];
  update: (Difference['update'][number] & { publishesMore: Widening[] })[];
  delete: string[];
  outdated: OutdatedColumn[];
}

export function previewView(
  { create, update, unchanged, unlisted, delete: doomed, outdated }: Preview,
  withSql = false,
): string[] {
  const counts = `${create.length} to create, ${update.length} to update, ${doomed.length} to delete, ${unchanged.length} unchanged.`;
  return [
    ...create.flatMap(({ spec, findings, actions }) => [
      style.green(`+ ${style.bold(spec.name)} will be ${spec.adopt ? 'adopted' : 'created'}`),
      ...indented([...specView(spec), ...findingsView(findings), '', ...dryRunView(actions, withSql)], 4),
    ]),
    ...update.flatMap(({ name, changes, publishesMore }) => [
      style.yellow(`~ ${style.bold(name)} will be updated`),
      ...indented([...changes.flatMap(changeView), ...wideningView(publishesMore)], 4),
      '',
    ]),
    ...doomed.flatMap((name) => [style.red(`- ${style.bold(name)} will be deleted. Its tables and rows stay.`), '']),
    ...outdated.map(outdatedView),
    ...(unlisted.length > 0 ? [`Not in the file, and kept without --prune: ${unlisted.join(', ')}.`] : []),
    `${style.bold('Difference:')} ${counts}`,
  ];
}

function outdatedView({ link, table, column, successor }: OutdatedColumn): string {
  const outcome =
    successor === null
      ? 'so it is left out. Remove or correct it'
      : `and the link goes on publishing ${successor} in its place. Correct it`;
  return hanging(`${style.yellow('!')} `, 2, `${link}: ${table} has no column ${column} on the source, ${outcome} in the file.`);
}

export function specView(spec: LinkRequest): string[] {
  const fields = Object.keys(linkSpecSchema.shape).filter((field) => field !== 'name') as (keyof LinkRequest)[];
  const given = fields.filter((field) => spec[field] !== undefined);
  const width = Math.max(...given.map((field) => field.length)) + 2;
  return given.flatMap((field) =>
    entriesOf(spec[field]).map((entry, index) => `${style.dim((index === 0 ? field : '').padEnd(width))}${entry}`),
  );
}

function changeView({ field, from, to, fixed }: FieldChange): string[] {
  const note = fixed ? style.red('  cannot be changed') : '';
  const [before, after] = [entriesOf(from), entriesOf(to)];
  if (!Array.isArray(from) && !Array.isArray(to)) return [`${field}: ${before[0] ?? 'none'} → ${after[0] ?? 'none'}${note}`];
  const [had, has] = [new Set(before), new Set(after)];
  return [
    `${field}:`,
    ...before.filter((entry) => !has.has(entry)).map((entry) => style.red(`  - ${entry}`)),
    ...after.filter((entry) => !had.has(entry)).map((entry) => style.green(`  + ${entry}`)),
  ];
}

function entriesOf(value: unknown): string[] {
  if (value === null) return [];
  if (Array.isArray(value)) return value.map(describeEntry);
  return [typeof value === 'object' ? JSON.stringify(value) : String(value)];
}
