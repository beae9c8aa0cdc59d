import type { JSX } from 'preact';
import type { Answer } from '../../../client/shapes.ts';
import { isUnderWay, verifyMethods } from '../../../client/wording/comparison.ts';
import { copyProgress } from '../../../client/wording/condition.ts';
import { counted, formatAge, formatNumber, formatSeconds } from '../../../client/wording/quantities.ts';
import type { BriefJob } from '../../../core/model/job-summary.ts';
import { ControlButton } from '../parts/advice.tsx';
import { Badge, type Tone } from '../parts/badge.tsx';
import { Fold, Loaded, Panel } from '../parts/panel.tsx';
import type { Subject } from '../session.ts';
import { type Polled, usePolled } from '../use-polled.ts';
import { needsResync, repair, resync, verify } from './changes.tsx';
import { Differences, differing } from './differences.tsx';

const DETAILS_POLL_MS = 30_000;
const STATE_TONE: Record<BriefJob['state'], Tone> = {
  queued: 'neutral',
  running: 'info',
  succeeded: 'good',
  failed: 'critical',
  cancelled: 'neutral',
};

interface JobsProps extends Subject {
  health: Answer<'health'>;
  summary: Polled<Answer<'jobSummary'>>;
}

export function Jobs({ health, summary, ...subject }: JobsProps): JSX.Element {
  const { request, isOperator } = subject;
  const isReleased = health.findings.some(({ code }) => code === 'released');
  const hasGap = needsResync(health);
  const tools = isOperator && (
    <div class="buttons">
      {!isReleased && <ControlButton label="Verify" press={() => request(verify(subject))} />}
      {!hasGap && (
        <>
          <ControlButton label="Verify incrementally" press={() => request(verify(subject, undefined, true))} />
          <ControlButton label="Repair" press={() => request(repair(subject))} />
        </>
      )}
      {hasGap && <ControlButton label="Resync" press={() => request(resync(subject))} />}
    </div>
  );
  const entries = (jobs: BriefJob[]): JSX.Element => (
    <ul class="entries">
      {jobs.map((job) => (
        <Job key={job.jobId} {...subject} job={job} />
      ))}
    </ul>
  );
  const differences = summary.raw?.differences ?? [];
  return (
    <Panel title="Jobs" tools={tools}>
      <Loaded from={summary}>
        {({ jobs }) => {
          if (jobs.length === 0)
            return <p class="muted">No job has run. Verify compares the rows of both sides, and changes nothing.</p>;
          const earlier = jobs.slice(1).filter((job) => !isUnderWay(job));
          return (
            <>
              {entries(jobs.filter((job) => !earlier.includes(job)))}
              {health.status === 'paused' && jobs.some(isUnderWay) && (
                <p class="muted">The link is paused, so a job waits for the stream wherever the source has newer rows.</p>
              )}
              {differences.length > 0 && <h3>Rows that differ</h3>}
              <Differences {...subject} tables={differences} />
              {earlier.length > 0 && <Fold title={counted(earlier.length, 'earlier job')}>{() => entries(earlier)}</Fold>}
            </>
          );
        }}
      </Loaded>
    </Panel>
  );
}

function Job({ job, ...subject }: Subject & { job: BriefJob }): JSX.Element {
  const { client, name, request, isOperator } = subject;
  const { rows, differing: differences, repaired } = job.totals;
  const left = job.estimatedSecondsLeft === null ? '' : `, about ${formatSeconds(job.estimatedSecondsLeft)} left`;
  const foundDifferences = job.kind === 'verify' && job.state === 'succeeded' && differences > 0;
  const outcome = `${counted(rows, 'row')} compared, ${counted(differences, 'difference')}`;
  const cancel = (): void => request({ run: async () => `The job is ${(await client.cancelJob(name, job.jobId)).state}.` });
  return (
    <li>
      <h3>
        {foundDifferences ? <Badge tone="warning">rows differ</Badge> : <Badge tone={STATE_TONE[job.state]}>{job.state}</Badge>}
        {titleOf(job)}
        <small>{`${formatAge(job.createdAt, Date.now())}, by ${job.by}`}</small>
      </h3>
      {/* It stays when the job ends, so that what is below it does not move. */}
      <div class="progress">
        <progress value={job.progress} aria-label={`Progress of the ${titleOf(job)}`} />
        <span>{`${Math.floor(job.progress * 100)}%${left}`}</span>
        {isOperator && isUnderWay(job) && <ControlButton label="Cancel" press={cancel} small />}
      </div>
      {job.firstCopy && <p>{copyProgress({ tables: [], firstCopy: job.firstCopy }).label}.</p>}
      {!job.firstCopy && (
        <p>{job.kind === 'verify' || job.cutover ? `${outcome}.` : `${outcome}, ${formatNumber(repaired)} repaired.`}</p>
      )}
      {job.waitingFor && <p class="toned warning">Waiting for {job.waitingFor}.</p>}
      {job.error && <p class="toned critical">{job.error}</p>}
      <Fold title="Details">{() => <Details {...subject} job={job} />}</Fold>
    </li>
  );
}

function titleOf({ kind, routine, incremental, firstCopy }: BriefJob): string {
  if (firstCopy) return 'first copy';
  if (kind !== 'verify') return kind;
  if (routine) return 'routine verify';
  return incremental ? 'incremental verify' : 'full verify';
}

function Details({ job: { jobId, state }, ...subject }: Subject & { job: BriefJob }): JSX.Element {
  const { client, name } = subject;
  const job = usePolled(() => client.job(name, jobId), DETAILS_POLL_MS, [client, state]);
  return (
    <Loaded from={job}>
      {(safe) => (
        <>
          <p>{[`It covers ${counted(safe.tables.length, 'table')}.`, ...verifyMethods(safe)].join(' ')}</p>
          <Differences {...subject} tables={job.raw?.tables.filter((table) => differing(table) > 0) ?? []} />
        </>
      )}
    </Loaded>
  );
}
