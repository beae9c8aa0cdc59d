import { unescape as decodePercents } from 'node:querystring';
import { Webhook } from 'standardwebhooks';
import * as z from 'zod';
import { digest } from '../../core/model/digest.ts';
import { Failure } from '../../supervisor/failure.ts';

/** Standard Webhooks advises 15 to 30 s. */
const PATIENCE_MS = 15_000;
const GONE = 410;
/** The least that Standard Webhooks allows. */
const LEAST_KEY_BYTES = 24;

const causeSchema = z.object({ cause: z.object({ code: z.string() }) });

/** Why a message was not taken. */
export interface Refusal {
  cause: string;
  /** How long the receiver has asked to be left alone. */
  waitMs?: number;
}

/** Where notifications go. A URL's path, query and login may be secret, as Slack's path is, so none of them is ever told. */
export interface Receiver {
  /** Stands for the URL in the registry. */
  id: string;
  origin: string;
  /** Undefined if the message was taken. */
  post(id: string, body: string, signal: AbortSignal): Promise<Refusal | undefined>;
}

/** Without a secret, nothing is signed. */
export function receiversAt(urls: readonly string[], secret: string | undefined, patienceMs = PATIENCE_MS): Receiver[] {
  const signer = secret ? signerWith(secret) : undefined;
  return [...new Set(urls.map((url) => url.trim()))].map((url) => receiverAt(url, signer, patienceMs));
}

function signerWith(secret: string): Webhook {
  const key = secret.trim().replace(/^whsec_/, '');
  if (z.base64().safeParse(key).success && Buffer.from(key, 'base64').length >= LEAST_KEY_BYTES) return new Webhook(key);
  const message = `REPLORCH_WEBHOOK_SECRET must be whsec_ and at least ${LEAST_KEY_BYTES} bytes in base64. Make one with: echo "whsec_$(openssl rand -base64 32)"`;
  throw new Failure('malformed', 'malformed', message);
}

function receiverAt(address: string, signer: Webhook | undefined, patienceMs: number): Receiver {
  if (!/^https?:\/\/\S+$/i.test(address) || !URL.canParse(address))
    throw new Failure(
      'malformed',
      'malformed',
      '--webhook or REPLORCH_WEBHOOK must be a URL that starts with https:// or http://.',
    );
  const url = new URL(address);
  // fetch refuses a URL that holds a login.
  const login =
    (url.username || url.password) && Buffer.from(decodePercents(`${url.username}:${url.password}`)).toString('base64');
  Object.assign(url, { username: '', password: '' });

  let gone: Refusal | undefined;
  const post: Receiver['post'] = async (id, body, signal) => {
    if (gone) return gone;
    const now = new Date();
    const headers = {
      'content-type': 'application/json',
      'webhook-id': id,
      'webhook-timestamp': String(Math.floor(now.getTime() / 1000)),
      ...(signer && { 'webhook-signature': signer.sign(id, now, body) }),
      ...(login && { authorization: `Basic ${login}` }),
    };
    const late = AbortSignal.timeout(patienceMs);
    try {
      // A redirect would take the findings to a place that nobody named.
      const answer = await fetch(url, {
        method: 'POST',
        headers,
        body,
        redirect: 'manual',
        signal: AbortSignal.any([signal, late]),
      });
      await answer.body?.cancel();
      if (answer.ok) return undefined;
      if (answer.status === GONE)
        gone = { cause: 'it answered 410, so it is not called again until a restart', waitMs: Number.POSITIVE_INFINITY };
      return (
        gone ?? {
          cause: `it answered ${answer.status}`,
          waitMs: retryAfterMs(answer.headers.get('retry-after') ?? '', Date.now()),
        }
      );
    } catch (error) {
      if (late.aborted) return { cause: `no answer in ${patienceMs / 1000} s` };
      return { cause: causeSchema.safeParse(error).data?.cause.code ?? 'the request failed' };
    }
  };
  return { id: digest(url.href), origin: url.origin, post };
}

/** The header holds either seconds or a date. Anything else asks for no wait. */
export function retryAfterMs(header: string, now: number): number {
  const ms = /^\d+$/.test(header) ? Number(header) * 1000 : Date.parse(header) - now;
  return Number.isNaN(ms) ? 0 : Math.max(0, ms);
}
