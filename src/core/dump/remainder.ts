import { awaitingOwner, awaitsForcedOwner } from '../mirror/obstacles.ts';
import type { Context } from '../model/context.ts';
import { is, oidOf } from '../model/definition.ts';
import type { Graphs } from '../model/definition-graph.ts';
import { mirrorsUnasked } from '../model/policy.ts';
import { identifier, qualified } from '../sql/quote.ts';
import type { DumpDifference } from './compare.ts';
import { creationScript, isAttributeEntry, isRepeatable, ownerStatement } from './entry.ts';
import type { DumpScope } from './scope.ts';
// What the mirror has no rule for is made from pg_dump's own statements, once a cutover has begun.

/** A difference, with the script that would remove it. */
export interface Restoration extends DumpDifference {
  script: string;
  /** What would act a second time for each replicated change waits for the `switch`. With `never`, the script is only tried. */
  when: 'beforehand' | 'switch' | 'never';
}

/** The link or the mirror makes these where that is safe, since apply depends on them. */
const MET_BY_APPLY = [
  ...['TABLE', 'TABLE ATTACH', 'INDEX', 'INDEX ATTACH', 'CONSTRAINT', 'CHECK CONSTRAINT', 'FK CONSTRAINT'],
  ...['TRIGGER', 'RULE', 'ROW SECURITY'],
];

/** A repair would fire these, so the mirror withholds them where the login cannot turn them off. */
const FIRING = ['FK CONSTRAINT', 'TRIGGER', 'RULE'];
const FIRES_FOR_APPLY = /^ALTER TABLE .* ENABLE (ALWAYS|REPLICA) (TRIGGER|RULE) /m;
const FORCE_ROW_SECURITY = /^ALTER TABLE ONLY .* FORCE ROW LEVEL SECURITY;$/s;

export function planRestorations(
  context: Context,
  graphs: Graphs,
  scope: DumpScope,
  differences: readonly DumpDifference[],
  wholeDatabase: boolean,
): Restoration[] {
  const { spec } = context;
  // Apply could no longer write to these, and a sequence has the owner of its table.
  const forced = new Set<string | undefined>(awaitingOwner(context).map(({ name }) => name));
  const isDeferredOwner = ({ kind, wanted }: DumpDifference): boolean =>
    kind === 'owner' && (forced.has(scope.tableOf(wanted)) || (forced.size > 0 && wanted.type === 'SEQUENCE'));
  const timeIfWithheld = withheldFrom(context, graphs, scope);
  const isMirror = spec.mirror === 'all' && mirrorsUnasked(spec);
  const planned = new Map<number, Restoration>();
  for (const difference of differences) {
    const { wanted } = difference;
    const schema = scope.schemaOf(wanted);
    const isAskedFor = isMirror && (wholeDatabase || (schema !== '' && scope.hasSchema(schema)));
    const needs = wanted.needs
      .flatMap((id) => planned.get(id) ?? [])
      .filter(({ kind }) => kind === 'missing' || kind === 'changed');
    const script = scriptFor(difference);
    const when = isDeferredOwner(difference) ? 'switch' : (timeIfWithheld(difference) ?? timeFor(difference, needs));
    planned.set(wanted.id, { ...difference, script, when: isAskedFor ? when : 'never' });
  }
  return [...planned.values(), ...(isMirror ? deferredRefreshes(context, graphs, scope) : [])];
}

/**
 * When to make what the mirror has withheld from a login that is no superuser. Apply fires no trigger, and no repair follows a
 * cutover's verify. But an unlogged table is still written in the pause, and apply refuses a table whose policies hold for it.
 */
function withheldFrom(
  { snapshot }: Context,
  { source }: Graphs,
  { entries }: DumpScope,
): (difference: DumpDifference) => Restoration['when'] | undefined {
  const oids = new Set(source.all.filter((each) => each.kind === 'table' && is(each, 'unlogged')).map(oidOf));
  const unlogged = new Set(entries.filter(({ type, oid }) => type === 'TABLE' && oids.has(oid)).map(({ id }) => id));
  return (difference) => {
    const { kind, wanted } = difference;
    if (wanted.type === 'TABLE') return FORCE_ROW_SECURITY.test(furtherStatements(difference) ?? '') ? 'switch' : undefined;
    if (snapshot.subscriber?.bypassesTriggers || kind !== 'missing' || !FIRING.includes(wanted.type)) return undefined;
    if (wanted.needs.some((id) => unlogged.has(id)) || FIRES_FOR_APPLY.test(wanted.create)) return 'switch';
    return 'beforehand';
  };
}

/** A dump of the schema leaves these out. They are what a whole dump calls MATERIALIZED VIEW DATA. */
function deferredRefreshes(context: Context, { source }: Graphs, { entries }: DumpScope): Restoration[] {
  const oids = new Set(source.all.filter((each) => awaitsForcedOwner(context, source, each)).map(oidOf));
  return entries
    .filter(({ type, oid }) => type === 'MATERIALIZED VIEW' && oids.has(oid))
    .map((view) => ({
      kind: 'missing',
      wanted: { ...view, type: 'MATERIALIZED VIEW DATA' },
      script: `REFRESH MATERIALIZED VIEW ${qualified(view)};`,
      when: 'switch',
    }));
}

/** What pg_dump prints after all that the subscriber has, such as the ENABLE ALWAYS that follows a CREATE TRIGGER. */
function furtherStatements({ wanted, existing }: DumpDifference): string | undefined {
  return existing && wanted.create.startsWith(existing.create) ? wanted.create.slice(existing.create.length).trim() : undefined;
}

function scriptFor(difference: DumpDifference): string {
  const { kind, wanted, existing } = difference;
  if (kind === 'owner') return ownerStatement(wanted) ?? '';
  if (kind === 'tablespace' || wanted.type === 'DATABASE') return '';
  // A switch that was cut off is done again.
  if (wanted.type === 'EVENT TRIGGER')
    return `DROP EVENT TRIGGER IF EXISTS ${identifier(wanted.name)};\n${creationScript(wanted)}`;
  if (!existing || isRepeatable(wanted)) return creationScript(wanted);
  const further = furtherStatements(difference);
  if (further) return wanted.owner === existing.owner ? further : `${further}\n${ownerStatement(wanted) ?? ''}`;
  // A table holds rows, so it is never made anew.
  return wanted.type === 'TABLE' ? '' : `${existing.drop}${creationScript(wanted)}`;
}

/** `needs` are the differences of the entries that this one needs. */
function timeFor(difference: DumpDifference, needs: readonly Restoration[]): Restoration['when'] {
  const { kind, wanted } = difference;
  if (kind === 'tablespace') return 'never';
  if (kind === 'owner') return 'beforehand';
  // An object that differs may be the subscriber's own, and then its grants and its comment are too.
  if (isAttributeEntry(wanted) && needs.some(({ when }) => when === 'never')) return 'never';
  if (needs.some(({ when }) => when === 'switch')) return 'switch';
  if (kind === 'changed') {
    if (isRepeatable(wanted)) return 'beforehand';
    return ['TRIGGER', 'RULE'].includes(wanted.type) && furtherStatements(difference) ? 'switch' : 'never';
  }
  if (wanted.type === 'EVENT TRIGGER') return 'switch';
  if (!MET_BY_APPLY.includes(wanted.type)) return 'beforehand';
  // The mirror could not make an index, say, for want of its operator class.
  const awaitedRemainder = needs.some(({ when, kind: itsKind }) => when === 'beforehand' && itsKind === 'missing');
  return awaitedRemainder && ['INDEX', 'CONSTRAINT', 'TABLE ATTACH'].includes(wanted.type) ? 'beforehand' : 'never';
}
