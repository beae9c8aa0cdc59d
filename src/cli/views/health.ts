import type { Answer } from '../../client/shapes.ts';
import { meaningOf } from '../../client/wording/condition.ts';
import { counted, formatAge, formatBytes, formatSeconds } from '../../client/wording/quantities.ts';
import type { Finding } from '../../core/model/finding.ts';
import type { Report } from '../../core/model/status.ts';
import { coloured, hanging, indented, style } from '../terminal/style.ts';
import { table } from '../terminal/table.ts';

const MOST_TABLES = 20;
const SEVERITY_MARK = { critical: style.red('✗ critical'), warning: style.yellow('! warning'), info: style.cyan('· info') };

export function statusSentence(name: string, report: Pick<Report, 'status' | 'findings'>): string {
  return `${style.bold(name)} is ${style.bold(coloured(report.status))}: ${meaningOf(report)}.`;
}

export function findingsView(findings: readonly Finding[]): string[] {
  return findings.flatMap(({ severity, code, table: tableName, column, lsn, message, remedy }) => {
    const subject = [tableName, column && `column ${column}`, lsn && `lsn ${lsn}`].filter(Boolean).join(', ');
    return [
      '',
      `${SEVERITY_MARK[severity]}  ${style.bold(code)}  ${subject}`.trimEnd(),
      hanging('  ', 2, message),
      hanging(`  ${style.dim('Remedy:')} `, 10, remedy),
    ];
  });
}

export function reportView(name: string, report: Report): string[] {
  const { lagBytes, slotRetainedBytes, walGrowthBytesPerSecond: growth, secondsUntilSlotLimit: left } = report;
  const figures = [
    `Lag ${formatBytes(lagBytes)}`,
    `WAL retained ${formatBytes(slotRetainedBytes)}`,
    growth !== null && growth > 0 && `growing ${formatBytes(growth)}/s`,
    left !== null && `${formatSeconds(left)} until the slot's limit`,
  ];
  return [statusSentence(name, report), style.dim(figures.filter(Boolean).join(' · ')), ...findingsView(report.findings)];
}

export type Health = Omit<Answer<'health'>, 'sourceLsn' | 'appliedLsn'>;

type TableHealth = Health['tables'][number];

function isUnwell({ state, data }: TableHealth): boolean {
  return state !== 'ready' || data !== 'trusted';
}

/** With the tables that need attention. */
export function healthView(health: Health): string[] {
  return withTables(health, health.tables.filter(isUnwell));
}

/** With every table: those that need attention first, and then those that were proved longest ago. */
export function fullHealthView(health: Health): string[] {
  const rank = (each: TableHealth): number => (isUnwell(each) ? -1 : each.verifiedAt ? Date.parse(each.verifiedAt) : 0);
  return withTables(
    health,
    health.tables.toSorted((one, other) => rank(one) - rank(other)),
  );
}

function withTables(health: Health, tables: TableHealth[]): string[] {
  const turned =
    health.direction === 'reversed' ? ['', "A cutover has turned it round: the spec's subscriber is the source now."] : [];
  const report = [...reportView(health.replication, health), ...turned];
  if (tables.length === 0) return report;
  const rows = tables
    .slice(0, MOST_TABLES)
    .map(({ table: name, state, data, verifiedAt }) => [
      name,
      state,
      data,
      verifiedAt ? formatAge(verifiedAt, Date.now()) : 'never',
    ]);
  const more = tables.length > MOST_TABLES ? [`and ${counted(tables.length - MOST_TABLES, 'more table')}: see --json`] : [];
  return [...report, '', ...indented([...table(['TABLE', 'STATE', 'DATA', '>VERIFIED'], rows), ...more])];
}
