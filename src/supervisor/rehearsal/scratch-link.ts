import { setTimeout as sleep } from 'node:timers/promises';
import { provisionWithoutCopy } from '../../core/link/provision.ts';
import type { Context } from '../../core/model/context.ts';
import { makesOwnSlot } from '../../core/model/dialect.ts';
import type { Finding } from '../../core/model/finding.ts';
import { isPermitted } from '../../core/model/policy.ts';
import { isJobOrder, type Step } from '../../core/model/proposal.ts';
import type { LinkDump, RehearsedChange } from '../../core/model/rehearsal.ts';
import type { LinkSpec } from '../../core/model/spec.ts';
import { newState } from '../../core/model/state.ts';
import { endsByItself } from '../../core/model/waits.ts';
import type { Reconciliation } from '../../core/reconcile.ts';
import { type Background, judge, type Trace } from '../../core/rehearsal/judge.ts';
import { tableObstacles } from '../../core/tables/readiness.ts';
import { withConnections } from '../connections.ts';
import { assertObserved } from '../inspect.ts';
import { workLane } from '../jobs/lane.ts';
import { withLease } from '../lease.ts';
import { observe } from '../observe.ts';
import { newLink } from '../register.ts';
import type { Call, Services } from '../services.ts';
import { tick } from '../tick.ts';

const CALL_MS = 600_000;
/** How long the link may wait for its stream, or for a worker, with nothing happening. */
const PATIENCE_MS = 8000;
const POLL_MS = 15;

const newCall = (): Call => ({ by: 'rehearsal', deadline: Date.now() + CALL_MS });
const keyOf = ({ code, table, column }: Finding): string => `${code} ${table} ${column}`;
const isFault = ({ severity }: Finding): boolean => severity !== 'info';

type Start = Pick<LinkDump, 'tables' | 'ownsPublication' | 'subscribersOwn'>;

/** A real link between two scratch databases. What the service does to it is what it would do to the link that it stands for. */
export class ScratchLink {
  readonly #services: Services;
  readonly #name: string;
  #background: Background = { rows: new Map(), subscribersOwn: [] };
  #context: Context;
  /** The findings and offers that earlier transactions have left. */
  #known = new Set<string>();

  private constructor(services: Services, context: Context) {
    this.#services = services;
    this.#name = context.spec.name;
    this.#context = context;
  }

  get context(): Context {
    return this.#context;
  }

  /** There is no preflight and no first copy: the link that it stands for has had both. Without one, the spec says what to publish. */
  static async start(services: Services, spec: LinkSpec, real: Start | undefined): Promise<ScratchLink> {
    const { tables = [], ownsPublication = true, subscribersOwn = [] } = real ?? {};
    const published = real && { tables: tables.map(({ rows: _, ...selection }) => selection), schemas: undefined };
    const link = newLink({ ...spec, adopt: false, copyData: false, ...published }, services.clock());
    const scratch = await withConnections(services, link, newCall().deadline, async (connections) => {
      const { databases } = connections;
      const context = await observe(connections);
      assertObserved(context);
      const existing = subscribersOwn.length > 0 ? await databases.readDefinitions('subscriber', true) : undefined;
      // A table that could not be published is given what it lacks by the first check, as the real link's once was.
      const fit = context.pairs.filter((pair) => tableObstacles(context, pair).every(({ severity }) => severity !== 'critical'));
      for (const { work } of provisionWithoutCopy({ ...context, pairs: fit }))
        if (!isJobOrder(work)) await databases.execute(work, CALL_MS);
      const made = new ScratchLink(services, context);
      const [rows, labels] = [new Map(tables.map((each) => [each.table, each.rows])), new Set(subscribersOwn)];
      made.#background = {
        rows: new Map(
          context.pairs.flatMap(({ name, source }) => (rows.get(name) === undefined ? [] : [[source.oid, rows.get(name) ?? 0]])),
        ),
        subscribersOwn: existing?.all.filter(({ label }) => labels.has(label)) ?? [],
      };
      return made;
    });
    const now = services.clock();
    // A subscription that names its own slot cannot be adopted under the real one's name.
    link.spec = { ...spec, copyData: false, adopt: spec.adopt && real !== undefined && !makesOwnSlot(scratch.context) };
    link.state = {
      ...newState(now),
      owns: { publication: ownsPublication, slot: true, subscription: true },
      stream: { stop: { by: 'us', at: now } },
      connection: scratch.context.snapshot.connection,
      ownConnection: scratch.context.snapshot.ownConnection,
      awaitsSlot: makesOwnSlot(scratch.context) || undefined,
    };
    await services.registry.create(link);
    await scratch.#settle();
    return scratch;
  }

  /** Lets the link follow what has been committed since the last call, approving what it needs, and says what that took. */
  async follow(): Promise<RehearsedChange[]> {
    return judge(await this.#settle(), this.#background);
  }

  async #settle(): Promise<Trace> {
    const trace: Trace = { before: this.#context, after: this.#context, findings: [], lasting: [], steps: [] };
    const [planned, approved] = [new Map<string, Step>(), new Set<string>()];
    let [isFirst, toApprove, progressAt] = [true, [] as string[], Date.now()];
    for (;;) {
      let steps: Step[] = [];
      const approve = ({ steps: all, context, report }: Reconciliation): Step[] => {
        steps = all;
        for (const step of all) planned.set(step.action.id, step);
        if (isFirst) Object.assign(trace, { after: context, findings: this.#news(report.findings) });
        isFirst = false;
        return all.filter(({ action }) => toApprove.includes(action.id));
      };
      const call = newCall();
      const { context, attempted, report } = await withLease(this.#services, this.#name, call, async (lease) => ({
        ...(await tick(this.#services, lease, call, { approve })),
        report: lease.link.report,
      }));
      const done = attempted.flatMap(({ id, applied }) => (applied ? (planned.get(id) ?? []) : []));
      for (const step of done) trace.steps.push({ step, outcome: approved.has(step.action.id) ? 'approved' : 'ran' });
      if (done.length > 0 || toApprove.length > 0) progressAt = Date.now();
      const isPatient = Date.now() - progressAt < PATIENCE_MS;
      toApprove = [];

      if (context.state.jobs.length > 0 && isPatient) {
        await Promise.all(
          Array.from({ length: this.#services.jobLanes }, (_, lane) => workLane(this.#services, this.#name, lane, call.deadline)),
        );
        continue;
      }
      if (isPatient && isBusy(context, steps)) {
        await sleep(POLL_MS);
        continue;
      }
      const faults = this.#news(report.findings.filter(isFault));
      const needed = steps.filter(
        (step) => !step.optional && !step.waitingFor && !isPermitted(context, step) && !approved.has(step.action.id),
      );
      if (faults.length > 0 && needed.length > 0) {
        toApprove = needed.map(({ action }) => action.id);
        for (const id of toApprove) approved.add(id);
        continue;
      }
      const offers = steps.filter(({ action, waitingFor }) => !waitingFor && !this.#known.has(action.id));
      trace.steps.push(...offers.map((step) => ({ step, outcome: 'offered' as const })));
      this.#known = new Set([...report.findings.filter(isFault).map(keyOf), ...steps.map(({ action }) => action.id)]);
      this.#context = context;
      return { ...trace, lasting: faults };
    }
  }

  #news(findings: readonly Finding[]): Finding[] {
    return findings.filter((finding) => !this.#known.has(keyOf(finding)));
  }
}

/** Whether the link will get further with nobody's help. */
function isBusy(context: Context, steps: readonly Step[]): boolean {
  const { state, pairs } = context;
  const isComing = (step: Step): boolean =>
    step.waitingFor
      ? endsByItself(step.waitingFor) && !state.stream.stop && (!step.optional || isPermitted(context, step))
      : isPermitted(context, step) && !state.failures.some(({ id }) => id === step.action.id);
  const isStarting = state.phase === 'provisioning' || (state.stream.troubleSince !== undefined && !state.stream.stop);
  return isStarting || pairs.some(({ syncState }) => syncState === 'waiting' || syncState === 'copying') || steps.some(isComing);
}
