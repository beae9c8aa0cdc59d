import { ApiError, Unreachable } from './api-error.ts';

/** API Gateway gives up after 30 s, and the service itself sooner. */
const DEFAULT_TIMEOUT_MS = 45_000;

/** Sends one request. `signedFetch` makes one that signs for AWS. */
export type Send = (request: Request) => Promise<Response>;

export interface ClientOptions {
  /** Where the service is, with or without /api/v1. */
  url: string;
  /** The bearer token of `replorch serve`. */
  token?: string | undefined;
  fetch?: Send | undefined;
  timeoutMs?: number | undefined;
  /** Ends every call that is under way. */
  signal?: AbortSignal | undefined;
}

/** The answer to a request for `path` under /api/v1, whatever its status. */
export async function send(options: ClientOptions, method: string, path: string, body?: string): Promise<Response> {
  const { url, token, fetch: deliver = (request) => fetch(request), timeoutMs = DEFAULT_TIMEOUT_MS, signal } = options;
  const request = new Request(`${url.replace(/(\/api\/v1)?\/*$/, '')}/api/v1${path}`, {
    method,
    body,
    headers: { ...(token && { authorization: `Bearer ${token}` }), ...(body && { 'content-type': 'application/json' }) },
    // A redirect would take a body that may hold a password to a place that the user did not name.
    redirect: 'manual',
  });
  const giveUp = new AbortController();
  const abort = (): void => giveUp.abort();
  const timer = setTimeout(abort, timeoutMs);
  signal?.throwIfAborted();
  signal?.addEventListener('abort', abort);
  try {
    const response = await deliver(new Request(request, { signal: giveUp.signal }));
    // Read here, so that the time limit also covers a body that never ends.
    const content = await response.blob();
    return new Response(content.size > 0 ? content : null, { status: response.status || 502 });
  } catch (error) {
    signal?.throwIfAborted();
    if (error instanceof ApiError) throw error;
    const { origin } = new URL(url);
    throw giveUp.signal.aborted ? new Unreachable(origin, `no answer in ${timeoutMs / 1000} s`) : unreachable(origin, error);
  } finally {
    clearTimeout(timer);
    signal?.removeEventListener('abort', abort);
  }
}

/** The JSON that the API answered with. Anything else is thrown as an ApiError. */
export async function read(response: Response, url: string): Promise<object> {
  const body: unknown = await response.json().catch(() => undefined);
  const { status } = response;
  if (typeof body === 'object' && body !== null) {
    if (response.ok) return body;
    if ('error' in body && 'code' in body) {
      const findings = 'findings' in body && Array.isArray(body.findings) ? body.findings : [];
      throw new ApiError(status, String(body.code), String(body.error), findings);
    }
    // API Gateway's own refusals hold only a message.
    if ('message' in body && status === 403) {
      const remedy = 'Check that the AWS credentials are current, and may call execute-api:Invoke on this API.';
      throw new ApiError(status, 'forbidden', `AWS refused the call (${String(body.message).split('\n')[0]}). ${remedy}`);
    }
  }
  const remedy = status === 429 || status >= 500 ? 'Try again in a moment.' : 'Check the address.';
  throw new ApiError(status, 'not-the-api', `${new URL(url).origin} answered ${status}, but not as the API does. ${remedy}`);
}

function unreachable(origin: string, error: unknown): Unreachable {
  const cause = error instanceof Error && error.cause instanceof Error ? error.cause : error;
  if (!(cause instanceof Error)) return new Unreachable(origin, String(cause));
  const code = 'code' in cause ? String(cause.code) : undefined;
  return new Unreachable(origin, code ?? cause.message, code);
}
