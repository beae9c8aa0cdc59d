import type { JSX } from 'preact';
import type { Answer } from '../../../client/shapes.ts';
import { copyProgress, formatLocation, meaningOf } from '../../../client/wording/condition.ts';
import { counted } from '../../../client/wording/quantities.ts';
import { linkAddress } from '../address.ts';
import { STATUS_TONE } from '../parts/badge.tsx';
import { useIsStale } from '../parts/panel.tsx';
import type { Subject } from '../session.ts';

interface SummaryProps extends Subject {
  health: Answer<'health'>;
  link: Answer<'link'> | undefined;
}

export function Summary({ client, name, request, isOperator, isAdmin, health, link }: SummaryProps): JSX.Element {
  const { status, findings, tables } = health;
  const isStale = useIsStale();
  const stopped = status === 'paused' || findings.some(({ code }) => code === 'disabled-externally');
  const copy = copyProgress(health);
  const resume = (): void => request({ run: async () => `Resumed. ${name} is ${(await client.resume(name)).status}.` });
  const pause = (): void =>
    request({
      run: async () => `${name} is ${(await client.pause(name)).status}.`,
      question: {
        title: `Pause ${name}?`,
        verb: 'Pause',
        details: <p>Rows stop reaching the subscriber and nothing is healed. The source keeps WAL until you resume.</p>,
      },
    });
  return (
    <div class={`panel summary ${STATUS_TONE[status]}`}>
      <div>
        <h1 aria-live="polite">
          {name} {isStale ? 'was' : 'is'} <span class="toned">{status}</span>
          <span class="meaning">{isStale ? ' when it was last seen.' : `: ${meaningOf(health)}.`}</span>
        </h1>
        <ul class="facts muted">
          {link && <li>{`${formatLocation(link.locations.source)} → ${formatLocation(link.locations.subscriber)}`}</li>}
          {health.direction === 'reversed' && <li>reversed by a cutover</li>}
          <li>{counted(tables.length, 'table')}</li>
          {link && <li>{link.autoHeal ? `heals itself (${link.healPolicy})` : 'heals only when asked'}</li>}
          <li>checked at {new Date(health.checkedAt).toLocaleTimeString()}</li>
        </ul>
        {status === 'copying' && (
          <label class="progress">
            <progress value={copy.fraction} /> {copy.label}
          </label>
        )}
      </div>
      <p class="buttons">
        {isOperator && status !== 'deleting' && status !== 'cut-over' && (
          <button type="button" onClick={stopped ? resume : pause}>
            {stopped ? 'Resume' : 'Pause'}
          </button>
        )}
        {isAdmin && (
          <a class="button" href={`${linkAddress(name)}/settings`}>
            Settings
          </a>
        )}
      </p>
    </div>
  );
}
