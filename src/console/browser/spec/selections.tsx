import type { JSX } from 'preact';
import { printableLine } from '../../../client/wording/printable.ts';
import type { TableSelection } from '../../../core/model/spec.ts';
import { Choice, Lines } from '../parts/fields.tsx';
import { List } from '../parts/list.tsx';
import { type Form, tableNamesOf } from './draft.ts';

/** The column lists and row filters of the tables that the form lists. */
export function Selections({ draft, edit }: Form): JSX.Element {
  const listed = new Set(tableNamesOf(draft));
  const limited = new Set(draft.selections.map(({ table }) => table));
  const others = [...listed].filter((table) => !limited.has(table)).map((table) => [table, printableLine(table)]);
  const change = (changed: TableSelection): void =>
    edit({ selections: draft.selections.map((each) => (each.table === changed.table ? changed : each)) });
  return (
    <>
      <Choice<string>
        label="Limit a table"
        help="One of those under Tables."
        options={{ '': 'choose a table', ...Object.fromEntries(others) }}
        value=""
        set={(table) => table && edit({ selections: [{ table }, ...draft.selections] })}
      />
      <List of={draft.selections.filter(({ table }) => listed.has(table))} noun="limited tables" wordsOf={({ table }) => table}>
        {(shown) =>
          shown.map((selection) => (
            <div key={selection.table} class="fields">
              <Lines
                label={`Columns of ${printableLine(selection.table)}`}
                help="One on each line. Empty for all."
                value={selection.columns?.join('\n') ?? ''}
                set={(text) => change({ ...selection, columns: text.split('\n') })}
              />
              <Lines
                label={`Row filter of ${printableLine(selection.table)}`}
                help="A condition in SQL. Empty for all rows."
                value={selection.where ?? ''}
                set={(where) => change({ ...selection, where })}
              />
            </div>
          ))
        }
      </List>
    </>
  );
}
