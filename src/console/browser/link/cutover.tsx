import type { JSX } from 'preact';
import { useContext, useState } from 'preact/hooks';
import type { Answer, CutoverOptions } from '../../../client/shapes.ts';
import { isUnderWay } from '../../../client/wording/comparison.ts';
import { formatLocation } from '../../../client/wording/condition.ts';
import { acceptanceOf, cutoverOutcome, STEP_MEANING } from '../../../client/wording/cutover.ts';
import { stepsByHand } from '../../../client/wording/pastable-sql.ts';
import { printable, printableLine } from '../../../client/wording/printable.ts';
import { counted, formatAge, formatNumber } from '../../../client/wording/quantities.ts';
import type { Finding } from '../../../core/model/finding.ts';
import type { BriefJob } from '../../../core/model/job-summary.ts';
import { ControlButton, type ControlFor, Controls } from '../parts/advice.tsx';
import { Badge } from '../parts/badge.tsx';
import type { Change } from '../parts/change.tsx';
import { Text, Tick } from '../parts/fields.tsx';
import { Findings, isPassed } from '../parts/findings.tsx';
import { List } from '../parts/list.tsx';
import { Fold, Panel, Sql } from '../parts/panel.tsx';
import type { Subject } from '../session.ts';

type Options = CutoverOptions & { reverse: boolean; ignore: string[]; maxPauseSeconds: number };

/** `job` is the last cutover's. */
export function Cutover({ job, ...subject }: Subject & { job: BriefJob | undefined }): JSX.Element | null {
  const { link, from, isAdmin } = subject;
  const canStart = isAdmin && link.status !== 'cut-over' && !(job && isUnderWay(job));
  if (!canStart && !job) return null;
  return (
    <Panel title="Cutover">
      {job && <Steps job={job} />}
      {/* What was checked and accepted for one direction says nothing about the other. */}
      {canStart && <Preparation key={from} {...subject} />}
    </Panel>
  );
}

function Preparation(subject: Subject): JSX.Element {
  const { client, name, link, from, request } = subject;
  const [reverse, setReverse] = useState(true);
  const [pause, setPause] = useState('10');
  const [checked, setChecked] = useState<{ options: Options; raw: Answer<'readiness'>; safe: Answer<'readiness'> }>();
  const accepted = checked?.options.ignore ?? [];
  const isCurrent = checked?.options.reverse === reverse && checked.options.maxPauseSeconds === Number(pause);

  // Readiness reads both whole schemas, so it is asked for and never polled.
  const check = (ignore: string[]): void => {
    const options = { from, reverse, ignore, maxPauseSeconds: Number(pause) };
    const run = async (): Promise<string> => {
      const raw = await client.readiness(name, options);
      setChecked({ options, raw, safe: printable(raw) });
      return 'Checked. Nothing was changed.';
    };
    request({ run });
  };
  const submit = (event: Event): void => {
    event.preventDefault();
    check(accepted);
  };
  const acceptButton = (some: Finding[], isWhole: boolean): JSX.Element | false => {
    const entries = some.flatMap((finding) => {
      const raw = checked?.raw.findings[checked.safe.findings.indexOf(finding)];
      return (raw?.severity === 'critical' && acceptanceOf(raw)) || [];
    });
    const label = isWhole ? `Accept all ${formatNumber(entries.length)}` : 'Accept';
    return (
      entries.length > (isWhole ? 1 : 0) && <ControlButton label={label} press={() => check([...accepted, ...entries])} small />
    );
  };
  const otherControls = useContext(Controls);
  const controlFor: ControlFor = (words) => (words[0] === '--ignore' ? null : otherControls(words));

  const isReady = checked && isPassed(checked.raw);
  return (
    <form class="stack" onSubmit={submit}>
      <p>
        A cutover moves the writes {from === 'reversed' && 'back '}to <strong>{formatLocation(link.locations.subscriber)}</strong>
        .
      </p>
      <Tick label="Keep the old primary as a replica to go back to" value={reverse} set={setReverse} />
      <Text label="Longest pause, in seconds" type="number" min={0.1} max={300} step="any" required value={pause} set={setPause}>
        <button type="submit">Check readiness</button>
      </Text>
      {checked && isCurrent && (
        <>
          <div class="buttons">
            <Badge tone={isReady ? 'good' : 'critical'}>{isReady ? 'ready' : 'not ready'}</Badge>
            {isReady && (
              <ControlButton label="Cut over" press={() => request(cutOver(subject, checked.options, checked.safe.byHand))} />
            )}
            {accepted.length > 0 && (
              <ControlButton label={`Take back ${counted(accepted.length, 'acceptance')}`} press={() => check([])} />
            )}
          </div>
          <Controls.Provider value={controlFor}>
            <Findings findings={checked.safe.findings} controlsOf={acceptButton} />
          </Controls.Provider>
        </>
      )}
    </form>
  );
}

function cutOver({ client, name, link, from }: Subject, options: Options, byHand: string): Change {
  const [source, subscriber] = [formatLocation(link.locations.source), formatLocation(link.locations.subscriber)];
  const { reverse, ignore, maxPauseSeconds } = options;
  const details = (
    <>
      <p>
        The rows are compared, and writes stand still for up to {maxPauseSeconds} s. From then on <strong>{subscriber}</strong>{' '}
        takes them, and <strong>{source}</strong> refuses them.
      </p>
      {reverse && <p>The link then turns round: {source} becomes its subscriber, and another cutover goes back.</p>}
      {!reverse && <p class="notice critical">There is no way back. {source} gets none of the later writes.</p>}
      {ignore.length > 0 && <h3>You have accepted</h3>}
      <List of={ignore} noun="accepted findings" wordsOf={String}>
        {(shown) => (
          <ul class="hazard critical">
            {shown.map((entry) => (
              <li key={entry}>{printableLine(entry)}</li>
            ))}
          </ul>
        )}
      </List>
      <h3>Copy this now, in case the service dies in the pause</h3>
      {stepsByHand(byHand).map((step) => (
        <Sql key={step} text={step} />
      ))}
    </>
  );
  const isBack = from === 'reversed';
  const verb = isBack ? 'Go back' : 'Cut over';
  return {
    run: () => client.cutover(name, options).then(() => 'Started the cutover.'),
    question: {
      title: `Move the writes ${isBack ? 'back ' : ''}to ${subscriber}${reverse ? '' : ', for good'}?`,
      verb: reverse ? verb : `${verb} for good`,
      risky: true,
      details,
    },
  };
}

function Steps({ job }: { job: BriefJob }): JSX.Element {
  const { steps = [], findings = [] } = job.cutover ?? {};
  const list = (): JSX.Element => (
    <ol class="steps" aria-label="Steps of the last cutover">
      {steps.map(({ step, at }, index) => (
        <li key={step} aria-current={isUnderWay(job) && index === steps.length - 1 ? 'step' : undefined}>
          <time class="muted">{new Date(at).toLocaleTimeString()}</time> {STEP_MEANING[step]}
        </li>
      ))}
    </ol>
  );
  return (
    <>
      {isUnderWay(job) ? list() : <small>The last cutover, {formatAge(job.createdAt, Date.now())}</small>}
      <p aria-live="polite">{cutoverOutcome(job) ?? (job.waitingFor && `Waiting for ${job.waitingFor}.`)}</p>
      {job.error && <p class="toned critical">{job.error}</p>}
      {findings.length > 0 && <Findings findings={findings} />}
      {!isUnderWay(job) && <Fold title="Its steps">{list}</Fold>}
    </>
  );
}
