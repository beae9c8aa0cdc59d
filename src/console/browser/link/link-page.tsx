import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import type { Answer } from '../../../client/shapes.ts';
import { Controls } from '../parts/advice.tsx';
import { Findings } from '../parts/findings.tsx';
import { Loaded, Panel } from '../parts/panel.tsx';
import type { Session, Subject } from '../session.ts';
import { usePolled } from '../use-polled.ts';
import { Charts } from './charts.tsx';
import { Conflict } from './conflict.tsx';
import { Cutover } from './cutover.tsx';
import { Jobs } from './jobs.tsx';
import { LoadedLink } from './loaded-link.tsx';
import { Plan } from './plan.tsx';
import { remedyControls } from './remedy-controls.ts';
import { Structure } from './structure.tsx';
import { subjectOf } from './subject.tsx';
import { Summary } from './summary.tsx';
import { Tables } from './tables.tsx';
import { Timeline } from './timeline.tsx';

/** Each reading of the health queries both databases. */
const HEALTH_POLL_MS = 4000;
const STORED_POLL_MS = 2000;

export function LinkPage({ name, ...session }: Session & { name: string }): JSX.Element {
  const { client, epoch } = session;
  const [values, setValues] = useState(false);
  const link = usePolled(() => client.get(name), STORED_POLL_MS, [client, epoch]);
  const { direction, cutoverStep, autoHeal, healPolicy } = link.data ?? {};
  const health = usePolled(() => client.health(name, { values }), HEALTH_POLL_MS, [
    client,
    epoch,
    values,
    direction,
    cutoverStep,
  ]);
  // When any of this changes, the other parts are out of date too.
  const findings = health.data?.findings.map(({ code, table, column, lsn }) => [code, table, column, lsn]);
  const situation = JSON.stringify([epoch, health.data?.status, findings, direction, autoHeal, healPolicy]);
  return (
    <LoadedLink name={name} from={health}>
      {(report) => (
        <Loaded from={link}>
          {(stored) => {
            const subject = subjectOf({ ...session, epoch: situation }, name, stored);
            return (
              <Controls.Provider value={remedyControls(subject, () => setValues(true))}>
                <Summary {...subject} health={report} />
                <Parts {...subject} health={report} raw={health.raw ?? report} />
              </Controls.Provider>
            );
          }}
        </Loaded>
      )}
    </LoadedLink>
  );
}

function Parts({ health, raw, ...subject }: Subject & Record<'health' | 'raw', Answer<'health'>>): JSX.Element {
  const { client, name, epoch, isOperator } = subject;
  const summary = usePolled(() => client.jobSummary(name), STORED_POLL_MS, [client, epoch]);
  const lsn = isOperator ? health.findings.find(({ code }) => code === 'row-conflict')?.lsn : undefined;
  const hasStream = health.status !== 'cut-over';
  const findings = (
    <Panel title="Findings">
      <Findings findings={health.findings} shownAtFirst={3} />
    </Panel>
  );
  return (
    <>
      {hasStream && (
        <>
          <div class="pair">
            {findings}
            <Plan {...subject} status={health.status} />
          </div>
          {lsn && <Conflict {...subject} lsn={lsn} />}
          <Charts {...subject} health={health} />
          <div class="pair">
            <Jobs {...subject} health={health} summary={summary} />
            {health.tables.length > 0 && <Tables tables={health.tables} />}
          </div>
        </>
      )}
      {!hasStream && health.findings.length > 0 && findings}
      <div class="pair">
        <div class="stack">
          <Cutover {...subject} job={summary.data?.jobs.find(({ cutover }) => cutover)} />
          {hasStream && <Structure {...subject} health={raw} />}
        </div>
        <Timeline {...subject} />
      </div>
    </>
  );
}
