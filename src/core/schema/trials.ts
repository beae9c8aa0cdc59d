import type { Context } from '../model/context.ts';
import type { Definition } from '../model/definition.ts';
import { type DefinitionGraph, type Graphs, graphsOf } from '../model/definition-graph.ts';
import { digest } from '../model/digest.ts';
import type { Effect } from '../model/effect.ts';
import type { Trial } from '../model/proposal.ts';

// Apply runs with an empty search_path. So a check, an index or a generated column whose function names something without its
// schema stops the stream. No catalog says what a function's body names, so each is tried before it is made.

/** `setUp` makes or changes what the definition needs, where the same action is to do that. */
export function trialOf(definition: Definition | undefined, setUp: string[] = []): Trial[] {
  return definition?.trials ? [{ key: definition.key, label: definition.label, setUp, queries: definition.trials }] : [];
}

export function functionsBehind(graph: DefinitionGraph, definition: Definition): Definition[] {
  return graph.withNeeds([definition], ({ kind }) => kind !== 'table').filter(({ kind }) => kind === 'function');
}

/** It is tried again when it or its functions change, or when the subscriber gets an extension or an object that the error names. */
function versionOf({ source, subscriber }: Graphs, wanted: Definition, error: string): string {
  const helps = ({ kind, name, parent }: Definition): boolean =>
    kind === 'extension' || (parent === undefined && kind !== 'function' && name !== undefined && error.includes(name));
  const functions = functionsBehind(source, wanted);
  return digest([
    [wanted, ...functions].map(({ version }) => version).toSorted(),
    subscriber.all.flatMap((each) => (helps(each) ? each.key : [])).toSorted(),
  ]);
}

/** Notes that apply could not evaluate the source's definition of this key. */
export function leaveOut(context: Context, { key }: Pick<Definition, 'key'>, error: string): Effect[] {
  const graphs = graphsOf(context);
  const wanted = graphs?.source.namesake({ key });
  return graphs && wanted ? [{ on: 'refusal', key, version: versionOf(graphs, wanted, error), error }] : [];
}

/** Why apply could not evaluate it, unless there is reason to try again. */
export function refusalOf(context: Context, { key }: Pick<Definition, 'key'>): string | undefined {
  const refused = context.state.mirror?.refused?.[key];
  const graphs = refused && graphsOf(context);
  const wanted = graphs?.source.namesake({ key });
  return refused && graphs && wanted && refused.version === versionOf(graphs, wanted, refused.error) ? refused.error : undefined;
}
