import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import { withoutByHand } from '../../../client/wording/cutover.ts';
import { stepsByHand } from '../../../client/wording/pastable-sql.ts';
import { printable } from '../../../client/wording/printable.ts';
import type { LinkEvent } from '../../../core/model/event.ts';
import { Controls, Sentences } from '../parts/advice.tsx';
import { STATUS_TONE, type Tone } from '../parts/badge.tsx';
import { Loaded, Panel, Sql } from '../parts/panel.tsx';
import type { Subject } from '../session.ts';
import { usePolled } from '../use-polled.ts';

const POLL_MS = 5000;
const SHOWN_AT_FIRST = 8;
const MOST_IN_A_PAGE = 1000;

export function Timeline({ client, name, epoch }: Subject): JSX.Element {
  const [limit, setLimit] = useState(SHOWN_AT_FIRST);
  const page = usePolled(() => client.events(name, { limit }), POLL_MS, [client, epoch, limit]);
  return (
    <Panel title="Timeline">
      <Loaded from={page}>
        {({ events, nextCursor }) => (
          <>
            {events.length === 0 && <p class="muted">Nothing has happened yet.</p>}
            <ol class="timeline">
              {/* The commands in an event were for that time, and the findings offer those for now. */}
              <Controls.Provider value={() => undefined}>
                {page.raw?.events.map((event) => (
                  <Entry key={`${event.at} ${event.action?.id} ${event.message}`} {...event} />
                ))}
              </Controls.Provider>
            </ol>
            {nextCursor && limit < MOST_IN_A_PAGE && (
              <button type="button" onClick={() => setLimit(Math.min(limit * 4, MOST_IN_A_PAGE))}>
                Show older
              </button>
            )}
          </>
        )}
      </Loaded>
    </Panel>
  );
}

/** `event` is as it came. */
function Entry(event: LinkEvent): JSX.Element {
  const [sentence, sql] = withoutByHand(event.message);
  const { at, by, message, to, action, byHand } = printable({ ...event, message: sentence, byHand: sql });
  const statements = byHand ? stepsByHand(byHand) : action && [action.sql];
  const tone: Tone = to ? STATUS_TONE[to] : action?.error ? 'critical' : 'neutral';
  return (
    <li class={tone}>
      <small>
        <time dateTime={at} title={at}>
          {new Date(at).toLocaleString(undefined, { dateStyle: 'medium', timeStyle: 'medium' })}
        </time>
        , by {by}
      </small>
      <p>
        <Sentences text={message} />
      </p>
      {statements && (
        <details>
          <summary>SQL</summary>
          {statements.map((text) => (
            <Sql key={text} text={text} />
          ))}
        </details>
      )}
    </li>
  );
}
