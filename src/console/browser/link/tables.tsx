import type { JSX } from 'preact';
import { formatAge, formatNumber } from '../../../client/wording/quantities.ts';
import type { TableStatus } from '../../../core/model/status.ts';
import { Badge, type Tone } from '../parts/badge.tsx';
import { List } from '../parts/list.tsx';
import { Panel } from '../parts/panel.tsx';

const DATA_TONE: Record<TableStatus['data'], Tone> = { differs: 'critical', suspect: 'warning', trusted: 'good' };

/** Those in doubt come first. The rest go by name, so that they stay in their places while a job proves them. */
export function Tables({ tables }: { tables: TableStatus[] }): JSX.Element {
  const rank = ({ data }: TableStatus): number => Object.keys(DATA_TONE).indexOf(data);
  const sorted = tables.toSorted((one, other) => rank(one) - rank(other) || one.table.localeCompare(other.table));
  return (
    <Panel title="Tables" tools={<small>{describeProofs(tables)}</small>}>
      <List
        of={sorted}
        noun="tables"
        wordsOf={({ table, state, data, verifiedAt }) => `${table} ${state} ${data} ${verifiedAt ? '' : 'never'}`}
      >
        {(shown) => (
          <table class="tables">
            <thead>
              <tr>
                <th>Table</th>
                <th>Rows</th>
                <th>Last proved</th>
              </tr>
            </thead>
            <tbody>
              {shown.map(({ table, state, data, verifiedAt }) => (
                <tr key={table}>
                  <td>
                    <code>{table}</code>
                  </td>
                  <td>
                    {state !== 'ready' && data === 'trusted' ? (
                      <Badge tone="neutral">{state}</Badge>
                    ) : (
                      <Badge tone={DATA_TONE[data]}>{data}</Badge>
                    )}
                  </td>
                  <td title={verifiedAt}>{verifiedAt ? formatAge(verifiedAt, Date.now()) : 'never'}</td>
                </tr>
              ))}
            </tbody>
          </table>
        )}
      </List>
    </Panel>
  );
}

function describeProofs(tables: TableStatus[]): string {
  const times = tables.flatMap(({ verifiedAt }) => verifiedAt ?? []).sort();
  const [oldest] = times;
  if (!oldest || times.length < tables.length) return `${formatNumber(tables.length - times.length)} never proved`;
  return `the oldest proof is from ${formatAge(oldest, Date.now())}`;
}
