import { type Context, isEstablished, isOwnDatabase, slotOf } from '../model/context.ts';
import { OWN_CHANGE, onLink, TRY_AGAIN } from '../model/effect.ts';
import { sideEffect } from '../model/hazard.ts';
import type { Proposal } from '../model/proposal.ts';
import { leadsToStandby } from './failover.ts';

/** The server accepts any connection string untested, and a wrong one breaks a working link with no error counted. So it is tested first. */
export function refreshConnection(context: Context): Proposal[] {
  const { state, snapshot, dialect } = context;
  const { connection, ownConnection } = snapshot;
  const leadsToTheSlot =
    isOwnDatabase(context, 'source') && slotOf(context) !== undefined && !leadsToStandby(context) && state.gap !== 'timeline';
  if (!isEstablished(context) || !snapshot.subscriber?.subscription || !leadsToTheSlot || hasCurrentCredentials(context))
    return [];
  return [
    {
      kind: 'refresh-connection',
      cause: 'requested',
      reason: `The ${connection === state.connection ? 'subscriber' : 'source'} credential has changed.`,
      hazards: [
        sideEffect(
          'The subscription reconnects. Its whole connection string is replaced, with any options that were set by hand.',
        ),
      ],
      work: { ...dialect.changeConnection(context), approvalKey: [connection, ownConnection] },
      testsConnection: true,
      before: [OWN_CHANGE],
      after: [onLink({ connection, ownConnection }), TRY_AGAIN],
    },
  ];
}

export function hasCurrentCredentials({ snapshot, state }: Context): boolean {
  return snapshot.connection === state.connection && snapshot.ownConnection === state.ownConnection;
}
