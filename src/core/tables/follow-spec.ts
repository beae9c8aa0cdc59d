import type { Observation } from '../model/context.ts';
import { type LinkSpec, listsSchema, selectionOf, type TableSelection } from '../model/spec.ts';
import type { Structure } from '../model/structure.ts';
import { splitTableName } from '../model/table-name.ts';
import { selectionDigest } from '../model/table-pair.ts';
import type { TableState } from '../model/table-state.ts';

/** Puts a table's new name into the spec, once the subscriber's table has it too. */
export function followTableRename(draft: Observation, stored: TableState): void {
  const { spec, state, snapshot } = draft;
  const [from, to] = [stored.listedAs, stored.name];
  stored.listedAs = to;
  // Where a new table has taken the old name, the spec keeps that name as well.
  const isReused = Object.values(state.tables).some(({ listedAs }) => listedAs === from);
  const renamed = (names: string[]): string[] =>
    names.flatMap((name) => (name === from ? [...(isReused ? [from] : []), to] : [name]));
  state.joining = renamed(state.joining);
  state.leaving = renamed(state.leaving);

  const entries = spec.tables ?? [];
  const entry = entries.find((each) => selectionOf(each).table === from);
  const [oldSchema, newSchema] = [splitTableName(from).schema, splitTableName(to).schema];
  const isListed = entries.some((each) => selectionOf(each).table === to);
  if (entry) {
    const successor = isListed ? [] : [typeof entry === 'string' ? to : { ...entry, table: to }];
    draft.spec = {
      ...spec,
      tables: entries.flatMap((each) => (each === entry ? [...(isReused ? [each] : []), ...successor] : [each])),
    };
  } else if (spec.schemas?.includes(oldSchema) && !listsSchema(spec, newSchema) && !isListed) {
    const schemaWasRenamed = !snapshot.source?.structure?.schemas.includes(oldSchema);
    draft.spec = schemaWasRenamed ? { ...spec, schemas: [...spec.schemas, newSchema] } : { ...spec, tables: [...entries, to] };
  }
  draft.spec = withoutDeadSchema(draft, oldSchema);
}

/** Follows a renamed schema by its OID, which tells even if none of the link's tables in it has survived. */
export function followSchemaRenames(draft: Observation, { schemas, schemaOids = {} }: Structure): void {
  const { state } = draft;
  const listed = draft.spec.schemas ?? [];
  const oids = new Map(Object.entries(schemaOids).map(([oid, name]) => [name, Number(oid)]));
  const seen = listed.flatMap((name) => {
    const oid = oids.get(name) ?? state.schemaOids?.[name];
    return oid === undefined ? [] : [[name, oid] as const];
  });
  state.schemaOids = Object.fromEntries(seen);
  for (const [name, oid] of seen) {
    const successor = schemaOids[oid];
    if (schemas.includes(name) || successor === undefined) continue;
    // Noted at once, since it may be renamed again before the next observation.
    state.schemaOids = { ...state.schemaOids, [successor]: oid };
    // The old name stays for this observation, which has not seen the tables under the new one.
    draft.spec = listed.includes(successor)
      ? withoutDeadSchema(draft, name)
      : { ...draft.spec, schemas: [...new Set([...(draft.spec.schemas ?? []), successor])] };
  }
}

/** A renamed schema stays in the spec until the last of its tables has followed. */
function withoutDeadSchema({ spec, state, snapshot }: Observation, schema: string): LinkSpec {
  const isInUse =
    snapshot.source?.structure?.schemas.includes(schema) ||
    Object.values(state.tables).some(({ listedAs }) => splitTableName(listedAs).schema === schema);
  return isInUse || !spec.schemas ? spec : { ...spec, schemas: spec.schemas.filter((name) => name !== schema) };
}

/** Makes the spec's column list and filter follow columns that were renamed or, with no new name, dropped. */
export function followColumnChanges(
  draft: Observation,
  stored: TableState,
  renames: Map<string, string | undefined>,
  filter: string | null,
): void {
  const follow = (selection: TableSelection): TableSelection => {
    const isCurrent = stored.published?.selection === selectionDigest(selection);
    const columns = selection.columns?.flatMap((name) => (renames.has(name) ? (renames.get(name) ?? []) : name));
    const followed = { ...selection, columns: columns?.length ? columns : selection.columns };
    if (selection.where && filter && isCurrent && filter !== stored.published?.where) followed.where = filter;
    if (stored.published && isCurrent) stored.published = { ...stored.published, selection: selectionDigest(followed) };
    return followed;
  };
  const tables = draft.spec.tables?.map((entry) =>
    typeof entry !== 'string' && entry.table === stored.listedAs ? follow(entry) : entry,
  );
  draft.spec = { ...draft.spec, tables };
}
