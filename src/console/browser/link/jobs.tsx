import type { JSX } from 'preact';
import type { Answer } from '../../../client/shapes.ts';
import { isUnderWay, jobTotals, verifyMethods } from '../../../client/wording/comparison.ts';
import { counted, formatAge, formatNumber, formatSeconds } from '../../../client/wording/quantities.ts';
import type { FindingCode } from '../../../core/model/finding.ts';
import type { JobView } from '../../../core/model/job.ts';
import { Badge, type Tone } from '../parts/badge.tsx';
import { Loaded, Panel } from '../parts/panel.tsx';
import type { Subject } from '../session.ts';
import type { Polled } from '../use-polled.ts';
import { Differences, differing, unrepaired } from './differences.tsx';

const MOST_ENDED_SHOWN = 5;
const STATE_TONE: Record<JobView['state'], Tone> = {
  queued: 'neutral',
  running: 'info',
  succeeded: 'good',
  failed: 'critical',
  cancelled: 'neutral',
};
const GAPS: FindingCode[] = ['slot-lost', 'publication-lost', 'subscription-lost'];
const VERBS = { repair: 'Repair', resync: 'Resync' };

interface JobsProps extends Subject {
  health: Answer<'health'>;
  list: Polled<Answer<'jobs'>>;
}

export function Jobs({ client, name, request, isOperator, health, list }: JobsProps): JSX.Element {
  const start = (kind: 'verify' | 'repair' | 'resync') => (): Promise<string> =>
    client[kind](name).then(() => `Started a ${kind} job.`);
  const verifyIncrementally = (): Promise<string> =>
    client.verify(name, undefined, { incremental: true }).then(() => 'Started an incremental verify job.');
  const cancel = (jobId: string): void =>
    request({ run: async () => `The job is ${(await client.cancelJob(name, jobId)).state}.` });

  // No repair lasts while the stream has a gap.
  const remedy = health.findings.some(({ code }) => GAPS.includes(code)) ? 'resync' : 'repair';
  const verb = VERBS[remedy];
  const isPaused = health.status === 'paused';
  const known = unrepaired(list.data?.jobs ?? []);
  const details = (
    <>
      <p>Every table is made equal to the source's. Rows that the source lacks are deleted from the subscriber.</p>
      <p>
        {known.length > 0
          ? 'The last jobs found these differences:'
          : 'No difference is known. To see any first, cancel and verify.'}
      </p>
      <Differences tables={known} withKeys />
    </>
  );
  const tools = isOperator && (
    <div class="buttons">
      <button type="button" onClick={() => request({ run: start('verify') })}>
        Verify
      </button>
      {health.tables.some(({ verifiedAt }) => verifiedAt) && (
        <button type="button" onClick={() => request({ run: verifyIncrementally })}>
          Verify incrementally
        </button>
      )}
      <button
        type="button"
        onClick={() => request({ run: start(remedy), question: { title: `${verb} ${name}?`, verb, risky: true, details } })}
      >
        {verb}
      </button>
    </div>
  );
  return (
    <Panel title="Jobs" tools={tools}>
      {isPaused && list.data?.jobs.some(isUnderWay) && (
        <p class="muted">The link is paused, so a job waits for the stream wherever the source has newer rows.</p>
      )}
      <Loaded from={list}>
        {({ jobs }) =>
          jobs.length === 0 ? (
            <p class="muted">No job has run. Verify compares the rows of both sides, and changes nothing.</p>
          ) : (
            <ul class="entries">
              {jobs
                .filter((job, index) => isUnderWay(job) || index < MOST_ENDED_SHOWN)
                .map((job, index) => (
                  <Job
                    key={job.jobId}
                    job={job}
                    isNewest={index === 0}
                    isOperator={isOperator}
                    onCancel={() => cancel(job.jobId)}
                  />
                ))}
            </ul>
          )
        }
      </Loaded>
    </Panel>
  );
}

interface JobProps {
  job: JobView;
  isNewest: boolean;
  isOperator: boolean;
  onCancel(): void;
}

function Job({ job, isNewest, isOperator, onCancel }: JobProps): JSX.Element {
  const { rows, differing: differences, repaired } = jobTotals(job);
  const left = job.estimatedSecondsLeft === null ? '' : `, about ${formatSeconds(job.estimatedSecondsLeft)} left`;
  const foundDifferences = job.kind === 'verify' && job.state === 'succeeded' && differences > 0;
  return (
    <li>
      <h3>
        {foundDifferences ? <Badge tone="warning">rows differ</Badge> : <Badge tone={STATE_TONE[job.state]}>{job.state}</Badge>}
        {job.kind === 'verify' ? `${job.incremental ? 'incremental' : 'full'} verify` : job.kind}
        <small>{`${formatAge(job.createdAt, Date.now())}, by ${job.by}`}</small>
      </h3>
      {isUnderWay(job) && (
        <div class="progress">
          <progress value={job.progress} aria-label={`Progress of the ${job.kind} job`} />
          <span>{`${Math.floor(job.progress * 100)}%${left}`}</span>
          {isOperator && (
            <button type="button" onClick={onCancel}>
              Cancel
            </button>
          )}
        </div>
      )}
      <p>
        {`${counted(rows, 'row')} compared, ${counted(differences, 'difference')}`}
        {job.kind === 'verify' || job.cutover ? '.' : `, ${formatNumber(repaired)} repaired.`}
      </p>
      {job.tables.some(({ fullBecause }) => fullBecause) && <small>{verifyMethods(job).join(' ')}</small>}
      {job.waitingFor && <p class="toned warning">Waiting for {job.waitingFor}.</p>}
      {differences > 0 && (
        <details open={isNewest && foundDifferences}>
          <summary>What differed</summary>
          <Differences tables={job.tables.filter((table) => differing(table) > 0)} withKeys={isOperator} />
        </details>
      )}
      {job.error && <p class="toned critical">{job.error}</p>}
    </li>
  );
}
