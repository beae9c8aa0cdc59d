import type { JSX } from 'preact';
import type { Answer } from '../../../client/shapes.ts';
import { copyProgress, meaningOf } from '../../../client/wording/condition.ts';
import { STEP_MEANING } from '../../../client/wording/cutover.ts';
import { counted } from '../../../client/wording/quantities.ts';
import { settingsAddress } from '../address.ts';
import { ControlButton } from '../parts/advice.tsx';
import { STATUS_TONE } from '../parts/badge.tsx';
import { useIsStale } from '../parts/panel.tsx';
import { Servers } from '../parts/servers.tsx';
import type { Subject } from '../session.ts';
import { pause, removeFence, resume } from './changes.tsx';

export function Summary({ health, ...subject }: Subject & { health: Answer<'health'> }): JSX.Element {
  const { name, link, from, request, isOperator, isAdmin } = subject;
  const { status, findings, tables } = health;
  const isStale = useIsStale();
  const codes = new Set(findings.map(({ code }) => code));
  const isStopped = status === 'paused' || codes.has('disabled-externally');
  const hasStream = status !== 'deleting' && status !== 'cut-over' && !codes.has('released');
  const copy = copyProgress(health);
  return (
    <div class={`panel summary ${STATUS_TONE[status]}`}>
      <div>
        <h1 aria-live="polite">
          {name} {isStale ? 'was' : 'is'} <span class="toned">{status}</span>
          <span class="meaning">{isStale ? ' when it was last seen.' : `: ${meaningOf(health)}.`}</span>
        </h1>
        <ul class="facts muted">
          {link.cutoverStep && <li>in a cutover: {STEP_MEANING[link.cutoverStep]}</li>}
          {from === 'reversed' && <li>turned round by a cutover</li>}
          {status !== 'cut-over' && (
            <>
              <li>{counted(tables.length, 'table')}</li>
              <li>{link.autoHeal ? `heals itself (${link.healPolicy})` : 'heals only when asked'}</li>
            </>
          )}
          <li>checked at {new Date(health.checkedAt).toLocaleTimeString()}</li>
        </ul>
      </div>
      <p class="buttons">
        {isOperator && hasStream && (
          <ControlButton label={isStopped ? 'Resume' : 'Pause'} press={() => request((isStopped ? resume : pause)(subject))} />
        )}
        {isAdmin && status === 'cut-over' && link.fenced && (
          <ControlButton label="Remove the fence" press={() => request(removeFence(subject))} />
        )}
        {isAdmin && (
          <a class="button" href={settingsAddress(name)}>
            Settings
          </a>
        )}
      </p>
      <Servers link={link} />
      {(status === 'copying' || health.firstCopy) && (
        <label class="progress">
          <progress value={copy.fraction} /> {copy.label}
        </label>
      )}
    </div>
  );
}
