import type { JSX } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { INCOMPLETE_PLAN } from '../../../client/wording/plan.ts';
import { counted, formatNumber } from '../../../client/wording/quantities.ts';
import type { Action } from '../../../core/model/action.ts';
import type { Status } from '../../../core/model/status.ts';
import { Actions } from '../parts/action.tsx';
import { ControlButton } from '../parts/advice.tsx';
import { Tick } from '../parts/fields.tsx';
import { Fold, Loaded, Panel } from '../parts/panel.tsx';
import type { Subject } from '../session.ts';
import { usePolled } from '../use-polled.ts';
import { approval, refusal } from './approval.tsx';

const POLL_MS = 10_000;

export function Plan(props: Subject & { status: Status }): JSX.Element {
  const { client, name, epoch, status } = props;
  const plan = usePolled(() => client.plan(name), POLL_MS, [client, epoch]);
  const isOffer = ({ optional, level, approvedBy }: Action): boolean => Boolean(optional) && level !== 'routine' && !approvedBy;
  return (
    <Panel title="Plan">
      <Loaded from={plan}>
        {({ planId, actions, incomplete }) => {
          const [offers, needed] = [actions.filter(isOffer), actions.filter((action) => !isOffer(action))];
          return (
            <>
              {incomplete && <p class="muted">{INCOMPLETE_PLAN}</p>}
              {needed.length === 0 && !incomplete && (
                <p class="muted">{status === 'healthy' ? 'There is nothing to heal.' : 'The service has nothing to run.'}</p>
              )}
              {needed.length > 0 && <Choice {...props} planId={planId} actions={needed} />}
              {offers.length > 0 && (
                <Fold title={`${counted(offers.length, 'offer')}, which the link does not need`}>
                  {() => <Choice {...props} planId={planId} actions={offers} areOffers />}
                </Fold>
              )}
            </>
          );
        }}
      </Loaded>
    </Panel>
  );
}

interface ChoiceProps extends Subject {
  status: Status;
  planId: string;
  actions: Action[];
  areOffers?: boolean;
}

function Choice({ status, planId, actions, areOffers = false, ...subject }: ChoiceProps): JSX.Element {
  const { client, name, request, isOperator } = subject;
  const [ticks, setTicks] = useState(new Map<string, boolean>());
  // An action that comes back has the id that it had, and must not find its old tick.
  useEffect(() => {
    const planned = new Set(actions.map(({ id }) => id));
    setTicks((before) => new Map([...before].filter(([id]) => planned.has(id))));
  }, [planId]);

  const isOpen = ({ level, approvedBy }: Action): boolean => isOperator && level !== 'routine' && !approvedBy;
  const open = actions.filter(isOpen);
  const hasTicks = open.length > 1;
  // A manual action can lose data, so it does not ride along with another unless someone ticks it.
  const isChosen = ({ id, level }: Action): boolean => !hasTicks || (ticks.get(id) ?? (level !== 'manual' && !areOffers));
  const chosen = open.filter(isChosen);
  const tick = (some: Action[], isTicked: boolean): void =>
    setTicks(new Map([...ticks, ...some.map(({ id }) => [id, isTicked] as const)]));

  const tickAll = (found: Action[]): JSX.Element => {
    const some = found.filter(isOpen);
    const isTicked = some.length > 0 && some.every(isChosen);
    return <Tick label={`All ${formatNumber(some.length)}`} value={isTicked} set={(value) => tick(some, value)} />;
  };
  const tickOf = (action: Action): JSX.Element | false =>
    isOpen(action) && (
      <input
        type="checkbox"
        aria-label={`Include ${action.kind} ${action.table ?? ''}`}
        checked={isChosen(action)}
        onChange={(event) => tick([action], event.currentTarget.checked)}
      />
    );
  const withdrawalOf = ({ id, kind, level, approvedBy }: Action): JSX.Element | false => {
    const run = (): Promise<string> => client.withdraw(name, id).then(() => `Withdrew the approval of ${kind}.`);
    return (
      isOperator &&
      approvedBy !== undefined &&
      level !== 'routine' && <ControlButton label="Withdraw" press={() => request({ run })} />
    );
  };

  const isPaused = status === 'paused';
  const count = counted(chosen.length, areOffers ? 'offer' : 'action');
  const buttons = open.length > 0 && (
    <div class="buttons">
      <button
        type="button"
        class={areOffers || status === 'healthy' ? undefined : 'primary'}
        disabled={isPaused || chosen.length === 0}
        onClick={() => request(approval(subject, planId, chosen))}
      >
        {chosen.length === 0 ? 'Tick what to approve' : `Approve ${count}`}
      </button>
      {areOffers && chosen.length > 0 && (
        <ControlButton label={`Decline ${count}`} press={() => request(refusal(subject, chosen))} />
      )}
    </div>
  );
  return (
    <>
      {/* Before a list, which may be long, and after a single action, which is read first. */}
      {hasTicks && buttons}
      <Actions
        actions={actions}
        noun={areOffers ? 'offers' : 'actions'}
        shownAtFirst={3}
        detailsOf={withdrawalOf}
        {...(hasTicks && { tools: tickAll, tickOf })}
      />
      {isPaused && <p class="muted">Nothing runs until the link is resumed.</p>}
      {!isPaused && actions.every(({ level }) => level === 'routine') && (
        <p class="muted">Routine actions run without approval.</p>
      )}
      {!hasTicks && buttons}
    </>
  );
}
