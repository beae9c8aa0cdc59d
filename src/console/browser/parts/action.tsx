import type { ComponentChildren, JSX } from 'preact';
import type { Action, Level } from '../../../core/model/action.ts';
import { Badge, type Tone } from './badge.tsx';
import { eachKindFirst, List, Tally } from './list.tsx';
import { Sql } from './panel.tsx';

/** A short plan is shown in the order in which it runs. */
const MOST_IN_ORDER = 3;
const LEVEL_TONE: Record<Level, Tone> = { routine: 'neutral', additive: 'good', follow: 'info', manual: 'critical' };

interface ActionsProps {
  actions: Action[];
  noun?: string;
  shownAtFirst?: number;
  /** Controls for all that a search has found. */
  tools?(found: Action[]): ComponentChildren;
  tickOf?(action: Action): ComponentChildren;
  detailsOf?(action: Action): ComponentChildren;
}

export function Actions({ actions, noun = 'actions', tickOf, detailsOf, ...list }: ActionsProps): JSX.Element {
  const kindOf = ({ level, kind }: Action): string => `${level} ${kind}`;
  return (
    <>
      <Tally kinds={actions.map(kindOf)} />
      <List
        {...list}
        of={actions.length > MOST_IN_ORDER ? eachKindFirst(actions, kindOf) : actions}
        noun={noun}
        wordsOf={(action) => `${kindOf(action)} ${action.table} ${action.sql}`}
      >
        {(shown) => (
          <ul class="entries">
            {shown.map((action) => (
              <ActionEntry key={action.id} action={action} tick={tickOf?.(action)}>
                {detailsOf?.(action)}
              </ActionEntry>
            ))}
          </ul>
        )}
      </List>
    </>
  );
}

interface ActionProps {
  action: Action;
  /** Shown before the title. */
  tick?: ComponentChildren;
  children?: ComponentChildren;
}

function ActionEntry({ action, tick, children }: ActionProps): JSX.Element {
  const { level, kind, table, side, reason, sql, hazards, waitingFor, approvedBy } = action;
  return (
    <li>
      <h3>
        {tick}
        <Badge tone={LEVEL_TONE[level]}>{level}</Badge>
        {kind}
        <code>{table}</code>
        <small>on the {side}</small>
      </h3>
      <p>{reason}</p>
      <Sql text={sql} />
      {hazards.map((hazard) => (
        <p key={hazard} class="hazard warning">
          <strong class="toned">Hazard:</strong> {hazard}
        </p>
      ))}
      {waitingFor && <p class={approvedBy ? 'toned warning' : 'muted'}>Waiting for {waitingFor}.</p>}
      {approvedBy && <p>Approved by {approvedBy}. It runs as soon as it can.</p>}
      {children}
    </li>
  );
}
