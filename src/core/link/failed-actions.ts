import type { Context } from '../model/context.ts';
import { critical, type Finding, info, warning } from '../model/finding.ts';
import type { Step } from '../model/proposal.ts';
import { OLDEST_TRANSACTIONS } from '../model/remedy.ts';
import { identifier } from '../sql/quote.ts';
import { sentence } from './reachability.ts';

/** Has something that the plan still calls for been tried in vain? */
export function checkFailedActions(context: Context, steps: readonly Step[]): Finding[] {
  const { spec, state } = context;
  return state.failures.flatMap(({ id, count, message, transient }) => {
    const step = steps.find(({ action }) => action.id === id);
    if (!step) return [];
    if (step.testsConnection) {
      const remedy = `The subscription keeps the credential that it has, for as long as that works. Correct the secret or the role, and run: replorch refresh-connection ${spec.name}`;
      return [critical('credential-rejected', `The new source credential was not applied: ${sentence(message)}`, remedy)];
    }
    const remedy = transient
      ? `It is tried again by itself. If it goes on failing, look for a long transaction on the ${step.action.side}: ${OLDEST_TRANSACTIONS}`
      : `${schemaGrant(context, step, message) ?? 'Remove what the server names.'} Then try again: replorch heal ${spec.name}`;
    const text = `${step.kind} has failed ${count === 1 ? 'once' : `${count} times`}: ${sentence(message)}`;
    if (!step.optional) return [warning('action-failed', text, remedy, { table: step.table })];
    return [
      info(
        'action-failed',
        `${step.reason} ${text}`,
        `The link does not need it. To be rid of it: replorch decline ${spec.name} ${id}`,
        {
          table: step.table,
        },
      ),
    ];
  });
}

/** Owning a table is not enough to give it a key or an index. That takes CREATE on its schema, as a new table does. */
function schemaGrant({ snapshot }: Context, { action }: Step, message: string): string | undefined {
  const [, schema] = /^permission denied for schema (.+)$/.exec(message) ?? [];
  const role = action.side === 'subscriber' ? snapshot.subscriber?.login.name : undefined;
  if (!schema || !role) return undefined;
  return `On the subscriber, run: GRANT USAGE, CREATE ON SCHEMA ${identifier(schema)} TO ${identifier(role)};`;
}
