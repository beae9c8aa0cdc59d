import type { Definition } from '../model/definition.ts';
import type { DefinitionGraph, Graphs } from '../model/definition-graph.ts';

/**
 * What the subscriber lacks of the extensions, types, functions and sequences that these of the source's definitions need,
 * as statements. Most can be repeated, so several actions may each bring the same one.
 */
export function prerequisites(graphs: Graphs, definitions: readonly Definition[]): string[] {
  const { source, subscriber } = graphs;
  const isMissing = (each: Definition): boolean => each.kind !== 'table' && !each.parent && !subscriber.namesake(each);
  return source
    .withNeeds(definitions, (each) => definitions.includes(each) || isMissing(each))
    .filter((each) => isMissing(each) && !definitions.includes(each))
    .flatMap((each) => creation(source, each));
}

/** A domain's CHECK cannot be added once an array or a composite type uses it. Nobody may call a function before its REVOKE. */
export function creation(graph: DefinitionGraph, definition: Definition): string[] {
  const isAtOnce = (part: Definition): boolean =>
    (part.kind === 'revocation' && part.roles.length === 0) ||
    (definition.kind === 'type' && part.kind === 'constraint' && part.needs.length === 1);
  return [definition, ...graph.parts(definition).filter(isAtOnce)].flatMap(({ create }) => create);
}
