import type { Role } from '../core/model/role.ts';
import type {
  Answer,
  Approval,
  CredentialInput,
  CutoverOptions,
  LinkChanges,
  LinkInput,
  PageOptions,
  SeenDirection,
} from './shapes.ts';
import { type ClientOptions, read, send } from './transport.ts';

interface EventOptions extends PageOptions {
  /** Older events are left out. It is a time such as `2026-03-01T03:00:00Z`. */
  since?: string | undefined;
}

/** One method for each route of the API. A refusal is thrown as an ApiError. It runs in Node and in browsers. */
export class ReplorchClient {
  readonly #options: ClientOptions;

  constructor(options: ClientOptions) {
    this.#options = options;
  }

  /** The caller's name and role. */
  me(): Promise<Answer<'caller'>> {
    return this.#call('GET', '/me');
  }

  /** The answer is the only one that holds the token. On AWS, IAM grants take the place of tokens. */
  createToken(name: string, role: Role): Promise<Answer<'tokenCreated'>> {
    return this.#call('POST', '/tokens', { name, role });
  }

  tokens(): Promise<Answer<'tokens'>> {
    return this.#call('GET', '/tokens');
  }

  revokeToken(name: string): Promise<Answer<'tokenRevoked'>> {
    return this.#call('DELETE', `/tokens/${segment(name)}`);
  }

  credentialStores(): Promise<Answer<'stores'>> {
    return this.#call('GET', '/credentials/stores');
  }

  /**
   * Overwriting a credential is a rotation. With `test`, that is refused unless the login works for the links that use it.
   * `replaces` is the version that `describeCredential` gave.
   */
  putCredential(credential: CredentialInput, options: { test?: boolean; replaces?: string } = {}): Promise<Answer<'credential'>> {
    return this.#call('POST', `/credentials${query(options)}`, credential);
  }

  /** What is stored under an id, without its password and key, and the links that use it. */
  describeCredential(id: string): Promise<Answer<'storedLogin'>> {
    return this.#call('POST', '/credentials/describe', { id });
  }

  credentialExists(id: string): Promise<Answer<'credentialExists'>> {
    return this.#call('GET', credentialPath(id));
  }

  deleteCredential(id: string): Promise<Answer<'credential'>> {
    return this.#call('DELETE', credentialPath(id));
  }

  /** Given a dry run's `preflightId`, it is refused if a credential has changed since. */
  create(spec: LinkInput, options: { preflightId?: string } = {}): Promise<Answer<'created'>> {
    return this.#call('POST', `/replications${query(options)}`, spec);
  }

  /** What `create` would find and do. */
  dryRun(spec: LinkInput): Promise<Answer<'dryRun'>> {
    return this.#call('POST', '/replications?dryRun=true', spec);
  }

  list(page: PageOptions = {}): Promise<Answer<'list'>> {
    return this.#call('GET', `/replications${query(page)}`);
  }

  /** Every page of `list`. */
  async listAll(): Promise<Answer<'list'>['replications']> {
    const links: Answer<'list'>['replications'] = [];
    let cursor: string | undefined;
    do {
      const page = await this.list({ cursor });
      links.push(...page.replications);
      cursor = page.nextCursor;
    } while (cursor);
    return links;
  }

  get(name: string): Promise<Answer<'link'>> {
    return this.#call('GET', linkPath(name));
  }

  update(name: string, changes: LinkChanges): Promise<Answer<'link'>> {
    return this.#call('PATCH', linkPath(name), changes);
  }

  delete(
    name: string,
    { force = false, from }: SeenDirection & { force?: boolean | undefined } = {},
  ): Promise<Answer<'deleted'>> {
    return this.#call('DELETE', `${linkPath(name)}${query({ force, from })}`);
  }

  /** `values` takes the role operator, and has findings quote errors that can hold a row's values. */
  health(name: string, { values = false }: { values?: boolean } = {}): Promise<Answer<'health'>> {
    return this.#call(values ? 'POST' : 'GET', `${linkPath(name)}/health`);
  }

  plan(name: string): Promise<Answer<'plan'>> {
    return this.#call('GET', `${linkPath(name)}/plan`);
  }

  structure(name: string, table?: string): Promise<Answer<'structure'>> {
    return this.#call('GET', `${linkPath(name)}/structure${query({ table })}`);
  }

  /** What `replorch rehearse` sets its scratch server up from. */
  dump(name: string): Promise<Answer<'dump'>> {
    return this.#call('GET', `${linkPath(name)}/dump`);
  }

  samples(name: string): Promise<Answer<'samples'>> {
    return this.#call('GET', `${linkPath(name)}/samples`);
  }

  events(name: string, page: EventOptions = {}): Promise<Answer<'events'>> {
    return this.#call('GET', `${linkPath(name)}/events${query(page)}`);
  }

  /** The events of every link together. */
  fleetEvents(page: EventOptions = {}): Promise<Answer<'fleetEvents'>> {
    return this.#call('GET', `/events${query(page)}`);
  }

  /** Applies what the link's policy allows or, given an approval, that plan at any level. */
  heal(name: string, approval?: Approval): Promise<Answer<'actions'>> {
    return this.#call('POST', `${linkPath(name)}/heal`, approval);
  }

  /** Takes back the approval of an action that has yet to run. */
  withdraw(name: string, actionId: string): Promise<Answer<'withdrawn'>> {
    return this.#call('DELETE', `${linkPath(name)}/approvals/${segment(actionId)}`);
  }

  /** The rows that the link is stalled on, with their values. */
  conflicts(name: string): Promise<Answer<'conflicts'>> {
    return this.#call('POST', `${linkPath(name)}/conflicts`);
  }

  /** Takes these actions, by their ids, out of the plan for good. */
  decline(name: string, actionIds: string[]): Promise<Answer<'actions'>> {
    return this.#call('POST', `${linkPath(name)}/declined`, { actions: actionIds });
  }

  /** Lets the plan offer again all that was declined. */
  undecline(name: string): Promise<Answer<'undeclined'>> {
    return this.#call('DELETE', `${linkPath(name)}/declined`);
  }

  skip(name: string, lsn: string): Promise<Answer<'actions'>> {
    return this.#call('POST', `${linkPath(name)}/skip`, { lsn });
  }

  refreshConnection(name: string): Promise<Answer<'refreshed'>> {
    return this.#call('POST', `${linkPath(name)}/refresh-connection`);
  }

  pause(name: string): Promise<Answer<'status'>> {
    return this.#call('POST', `${linkPath(name)}/pause`);
  }

  resume(name: string): Promise<Answer<'status'>> {
    return this.#call('POST', `${linkPath(name)}/resume`);
  }

  verify(name: string, tables?: string[], { incremental }: { incremental?: boolean } = {}): Promise<Answer<'jobStarted'>> {
    return this.#call('POST', `${linkPath(name)}/verify`, { tables, incremental });
  }

  repair(name: string, tables?: string[], { from }: SeenDirection = {}): Promise<Answer<'jobStarted'>> {
    return this.#call('POST', `${linkPath(name)}/repair`, { tables, from });
  }

  /** Drops the link's slot and subscription until `resync`. An adopted link needs `adopted`. */
  release(name: string, options: SeenDirection & { adopted?: boolean | undefined } = {}): Promise<Answer<'created'>> {
    return this.#call('POST', `${linkPath(name)}/release`, options);
  }

  resync(name: string, { from }: SeenDirection = {}): Promise<Answer<'jobStarted'>> {
    return this.#call('POST', `${linkPath(name)}/resync`, { from });
  }

  jobs(name: string): Promise<Answer<'jobs'>> {
    return this.#call('GET', `${linkPath(name)}/jobs`);
  }

  /** The same jobs without their tables, and the differences that they have left. */
  jobSummary(name: string): Promise<Answer<'jobSummary'>> {
    return this.#call('GET', `${linkPath(name)}/job-summary`);
  }

  /** Compares a table now, and gives a page of the keys that differ. */
  differingKeys(name: string, table: string, cursor?: string): Promise<Answer<'differingKeys'>> {
    return this.#call('POST', `${linkPath(name)}/differences`, { table, cursor });
  }

  job(name: string, jobId: string): Promise<Answer<'job'>> {
    return this.#call('GET', `${linkPath(name)}/jobs/${segment(jobId)}`);
  }

  cancelJob(name: string, jobId: string): Promise<Answer<'job'>> {
    return this.#call('DELETE', `${linkPath(name)}/jobs/${segment(jobId)}`);
  }

  /** What `cutover` would find and do. */
  async readiness(name: string, options: CutoverOptions = {}): Promise<Answer<'readiness'>> {
    for (let dryRunId: string | undefined; ; ) {
      const path = `${linkPath(name)}/cutover${query({ dryRun: true, dryRunId })}`;
      const answer: Answer<'readiness' | 'dryRunPending'> = await this.#call('POST', path, options);
      if (!('dryRunId' in answer)) return answer;
      dryRunId = answer.dryRunId;
    }
  }

  cutover(name: string, options: CutoverOptions = {}): Promise<Answer<'jobStarted'>> {
    return this.#call('POST', `${linkPath(name)}/cutover`, options);
  }

  /** Runs the pause of a cutover that was started with `hold`, and answers once it is over. */
  async proceed(name: string, jobId: string): Promise<Answer<'job'>> {
    for (;;) {
      const response = await send(this.#options, 'POST', `${linkPath(name)}/jobs/${segment(jobId)}/proceed`);
      if (response.status !== 202) return this.#read(response);
    }
  }

  dropFence(name: string): Promise<Answer<'status'>> {
    return this.#call('DELETE', `${linkPath(name)}/fence`);
  }

  syncSequences(name: string): Promise<Answer<'sequences'>> {
    return this.#call('POST', `${linkPath(name)}/sync-sequences`);
  }

  openApi(): Promise<Record<string, unknown>> {
    return this.#call('GET', '/openapi.json');
  }

  /** The file that `replorch restore` takes. */
  async backup(): Promise<Blob> {
    const response = await send(this.#options, 'GET', '/backup');
    if (!response.ok) await read(response, this.#options.url);
    return response.blob();
  }

  async #call<Result>(method: string, path: string, body?: object): Promise<Result> {
    return this.#read(await send(this.#options, method, path, body && JSON.stringify(body)));
  }

  async #read<Result>(response: Response): Promise<Result> {
    // The types come from the very schemas that the service's answers are checked against when it is compiled.
    return (await read(response, this.#options.url)) as Result;
  }
}

function linkPath(name: string): string {
  return `/replications/${segment(name)}`;
}

function credentialPath(id: string): string {
  const [scheme = '', ...rest] = id.split(':');
  const folders = rest.join(':').split('/');
  return `/credentials/${segment(scheme)}/${folders.map((folder) => folder && segment(folder)).join('/')}`;
}

/** A URL swallows an empty or dotted segment, which would turn "cancel the job .." into "delete the link". */
function segment(text: string): string {
  if (/^\.{0,2}$/.test(text)) throw new RangeError(`"${text}" is not a name or an id.`);
  return encodeURIComponent(text);
}

/** A space is written as %20, as a signature has it, and never as +. */
function query(values: object): string {
  const given = Object.entries(values).filter(([, value]) => value !== undefined);
  return given.length === 0 ? '' : `?${given.map(([name, value]) => `${name}=${encodeURIComponent(value)}`).join('&')}`;
}
