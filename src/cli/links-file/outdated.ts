import { selectionsOf, sourceColumns, type Tables } from '../../client/widening.ts';
import type { LinkRequest, LinkSpec, TableSelection } from '../../core/model/spec.ts';
import type { SideBySide } from '../../core/schema/side-by-side.ts';
import { renamesInFilter } from './filter-renames.ts';

/** A column that the file names and the source does not have. */
export interface OutdatedColumn {
  link: string;
  table: string;
  column: string;
  /** The column that the link has in its place. */
  successor: string | null;
}

/** The new name for each old one, or null for a column that is gone. */
type Successors = Map<string, string | null>;

/**
 * A stored spec follows a column that is dropped or renamed on the source, and the file does not. Taken at its word, the
 * file would then ask for a column that does not exist, and stop publishing the renamed one.
 */
export async function upToDate(
  link: LinkRequest,
  stored: LinkSpec,
  tables: Tables,
): Promise<{ link: LinkRequest; outdated: OutdatedColumn[] }> {
  const storedSelections = selectionsOf(stored);
  const outdated: OutdatedColumn[] = [];
  const follow = async (entry: TableSelection): Promise<TableSelection> => {
    const [current, seen] = [storedSelections.get(entry.table), tables?.get(entry.table)];
    if (!current || !seen) return entry;
    const inFilter = await renamesInFilter(entry.where, current.where, new Set(sourceColumns(seen)));
    const inList = goneFromList(entry, current, seen);
    const columns = entry.columns?.flatMap((name) => (inList.has(name) ? (inList.get(name) ?? []) : name));
    if (columns?.length === 0) return entry;
    for (const [column, successor] of new Map([...inList, ...inFilter]))
      outdated.push({ link: link.name, table: entry.table, column, successor });
    return { ...entry, columns, where: inFilter.size > 0 ? current.where : entry.where };
  };
  const entries: LinkRequest['tables'] = [];
  for (const entry of link.tables ?? []) entries.push(typeof entry === 'string' ? entry : await follow(entry));
  return { link: outdated.length > 0 ? { ...link, tables: entries } : link, outdated };
}

function goneFromList({ columns: written }: TableSelection, { columns: stored }: TableSelection, seen: SideBySide): Successors {
  const successors: Successors = new Map();
  if (!written || !stored) return successors;
  const known = new Set([...stored, ...sourceColumns(seen)]);
  const isFree = (name: string | undefined): name is string =>
    name !== undefined && stored.includes(name) && !written.includes(name) && ![...successors.values()].includes(name);
  let place = 0;
  for (const name of written) {
    if (!known.has(name)) {
      // The subscriber tells, while it has the old name. After that, a rename shows by having kept its place in the list.
      const paired = seen.columns.find(({ subscriber }) => subscriber?.name === name);
      const candidate = paired ? paired.source?.name : stored[place];
      successors.set(name, isFree(candidate) ? candidate : null);
    }
    place = stored.indexOf(successors.get(name) ?? name) + 1 || place;
  }
  return successors;
}
