import type { JSX } from 'preact';
import { printable } from '../../../client/wording/printable.ts';
import { counted, formatNumber } from '../../../client/wording/quantities.ts';
import type { Collision, ConflictView } from '../../../core/model/collision.ts';
import { List } from '../parts/list.tsx';

/** `conflicts` are as they came. */
export function CollidingRows({
  conflicts,
  shownAtFirst = 10,
}: {
  conflicts: ConflictView[];
  shownAtFirst?: number;
}): JSX.Element {
  return (
    <>
      {printable(conflicts).map(({ table, constraint, actionId, count, columns, withheld, rows }) => (
        <div key={actionId} class="stack">
          <List of={rows} noun="rows" wordsOf={(row) => JSON.stringify(row)} shownAtFirst={shownAtFirst}>
            {(shown) =>
              shown.map((row) => (
                <table key={rows.indexOf(row)} class="columns">
                  <caption>
                    <code>{table}</code>{' '}
                    <small>{`collision ${rows.indexOf(row) + 1} of ${formatNumber(count)}, on ${constraint}`}</small>
                  </caption>
                  <Versions columns={columns} {...row} />
                </table>
              ))
            }
          </List>
          {count > rows.length && (
            <p class="toned warning">{`The action's SQL names the keys of ${counted(count - rows.length, 'further row')}.`}</p>
          )}
          {withheld.length > 0 && <small>Not shown: {withheld.join(', ')}.</small>}
        </div>
      ))}
    </>
  );
}

function Versions({ columns, source, subscriber }: Collision & { columns: string[] }): JSX.Element {
  return (
    <>
      <thead>
        <tr>
          <th>Column</th>
          <th>Subscriber's row</th>
          <th>Source's row</th>
        </tr>
      </thead>
      <tbody>
        {columns.map((column) => (
          <tr
            key={column}
            class={Object.hasOwn(source, column) && source[column] !== subscriber[column] ? 'differs warning' : undefined}
          >
            <th scope="row">{column}</th>
            <Value row={subscriber} column={column} />
            <Value row={source} column={column} />
          </tr>
        ))}
      </tbody>
    </>
  );
}

function Value({ row, column }: { row: Collision['source']; column: string }): JSX.Element {
  if (!Object.hasOwn(row, column)) return <td class="muted">not known</td>;
  return row[column] === null ? (
    <td class="muted">NULL</td>
  ) : (
    <td>
      <code>{row[column]}</code>
    </td>
  );
}
