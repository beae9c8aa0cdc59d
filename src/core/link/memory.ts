import { type Finding, warning } from '../model/finding.ts';

/** A cutover of 10,000 tables takes about 1,000 MB, and a check half of that. This leaves room for wider tables. */
const TABLES_PER_MEGABYTE = 6;

/** Lambda ends a function that outgrows its memory, and the link would then go unchecked. */
export function adviseOnMemory(tables: number, megabytes: number | undefined): Finding[] {
  if (megabytes === undefined || tables <= megabytes * TABLES_PER_MEGABYTE) return [];
  const message = `The link has ${tables} tables, and its checks may need more than the ${megabytes} MB that the functions have.`;
  const remedy = `Split the link, or raise memoryMegabytes and deploy again. With the ready-made stack, that is: --context memoryMegabytes=${Math.ceil(tables / TABLES_PER_MEGABYTE)}`;
  return [warning('caution', message, remedy)];
}
