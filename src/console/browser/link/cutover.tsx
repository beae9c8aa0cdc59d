import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import type { Answer } from '../../../client/shapes.ts';
import { isUnderWay } from '../../../client/wording/comparison.ts';
import { cutoverOutcome, STEP_MEANING } from '../../../client/wording/cutover.ts';
import { stepsByHand } from '../../../client/wording/pastable-sql.ts';
import { printable } from '../../../client/wording/printable.ts';
import type { JobView } from '../../../core/model/job.ts';
import { Badge } from '../parts/badge.tsx';
import { Tick } from '../parts/fields.tsx';
import { Findings, isPassed } from '../parts/findings.tsx';
import { Panel, Sql } from '../parts/panel.tsx';
import type { Subject } from '../session.ts';

interface CutoverProps extends Subject {
  health: Answer<'health'>;
  /** The last cutover's. */
  job: JobView | undefined;
}

export function Cutover({ client, name, request, isAdmin, health, job }: CutoverProps): JSX.Element | null {
  const [reverse, setReverse] = useState(true);
  const [readiness, setReadiness] = useState<Answer<'readiness'>>();
  if (!isAdmin && !job) return null;
  const canStart = isAdmin && health.status !== 'cut-over' && !(job && isUnderWay(job));
  const isReady = readiness && isPassed(readiness);

  // Readiness reads both whole schemas, so it is asked for and never polled.
  const check = async (): Promise<string> => {
    setReadiness(printable(await client.readiness(name, { reverse })));
    return 'Checked. Nothing was changed.';
  };
  const start = async (): Promise<string> => {
    await client.cutover(name, { reverse });
    setReadiness(undefined);
    return 'Started the cutover.';
  };
  const choose = (value: boolean): void => {
    setReverse(value);
    setReadiness(undefined);
  };
  const details = (
    <>
      <p>The rows are compared. Then writes stand still for up to 10 s, and from then on only the subscriber takes them.</p>
      {stepsByHand(readiness?.byHand ?? '').map((step) => (
        <Sql key={step} text={step} />
      ))}
    </>
  );
  const tools = canStart && (
    <div class="buttons">
      <button type="button" onClick={() => request({ run: check })}>
        Check readiness
      </button>
      {isReady && (
        <button
          type="button"
          onClick={() =>
            request({ run: start, question: { title: `Cut ${name} over?`, verb: 'Cut over', risky: true, details } })
          }
        >
          Cut over
        </button>
      )}
    </div>
  );
  return (
    <Panel title="Cutover" tools={tools}>
      {job && <Steps job={job} />}
      {canStart && <Tick label="Keep the old primary as a replica to go back to" value={reverse} set={choose} />}
      {canStart && readiness && (
        <>
          <p>
            <Badge tone={isReady ? 'good' : 'critical'}>{isReady ? 'ready' : 'not ready'}</Badge>
          </p>
          <Findings findings={readiness.findings} />
        </>
      )}
    </Panel>
  );
}

function Steps({ job }: { job: JobView }): JSX.Element {
  const { steps = [], findings = [] } = job.cutover ?? {};
  return (
    <>
      <ol class="steps" aria-label="Steps of the last cutover">
        {steps.map(({ step, at }, index) => (
          <li key={step} aria-current={isUnderWay(job) && index === steps.length - 1 ? 'step' : undefined}>
            <time class="muted">{new Date(at).toLocaleTimeString()}</time> {STEP_MEANING[step]}
          </li>
        ))}
      </ol>
      <p aria-live="polite">{cutoverOutcome(job) ?? (job.waitingFor && `Waiting for ${job.waitingFor}.`)}</p>
      {job.error && <p class="toned critical">{job.error}</p>}
      {findings.length > 0 && <Findings findings={findings} />}
    </>
  );
}
