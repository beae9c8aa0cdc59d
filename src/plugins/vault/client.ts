import { request as httpRequest, type IncomingMessage } from 'node:http';
import { request as httpsRequest } from 'node:https';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import * as z from 'zod';
import { redact } from '../../core/model/redact.ts';
import { within } from '../../supervisor/patience.ts';
import type { VaultLogin } from './login.ts';

const TIMEOUT_MS = 5000;
const FORBIDDEN = 403;
const STANDBY_REDIRECT = 307;
/** A performance standby answers this until it has heard of a token that the active server has just made. */
const NOT_CAUGHT_UP = 412;
const CATCH_UP_PAUSES_MS = [100, 400, 1500];

export interface VaultSettings {
  address: string;
  namespace?: string | undefined;
  /** Asked again whenever Vault refuses the token, so a replaced login needs no restart. */
  login(): Promise<VaultLogin>;
}

const bodySchema = z.object({
  errors: z.array(z.string()).optional(),
  data: z.unknown().optional(),
  auth: z.object({ client_token: z.string() }).nullish(),
});

export type VaultAnswer = z.infer<typeof bodySchema> & { status: number };

interface Reply {
  status: number;
  location: string | undefined;
  content: string;
}

interface Identity {
  token?: string;
  caCert: string | undefined;
}

/** Vault's HTTP API, with a token that it gets and replaces by itself. It uses node:https because fetch takes no CA. */
export class VaultClient {
  readonly #settings: VaultSettings;
  #identity: Promise<Identity> | undefined;

  constructor(settings: VaultSettings) {
    if (!URL.canParse(settings.address) || !/^https?:/.test(settings.address)) {
      throw new Error("Vault's address is not a URL. Set VAULT_ADDR to one such as https://vault.example.com:8200.");
    }
    this.#settings = settings;
  }

  async send(method: string, path: string, body?: unknown): Promise<VaultAnswer> {
    const kept = this.#identity;
    const answer = await this.#request(await this.#logIn(), method, path, body);
    // An expired token and a missing right look the same, so a token that is not new gets one replacement.
    if (answer.status !== FORBIDDEN || !kept) return answer;
    if (this.#identity === kept) this.#identity = undefined;
    return this.#request(await this.#logIn(), method, path, body);
  }

  #logIn(): Promise<Identity> {
    this.#identity ??= this.#newIdentity().catch((error: unknown) => {
      this.#identity = undefined;
      throw error;
    });
    return this.#identity;
  }

  async #newIdentity(): Promise<Identity> {
    const login = await this.#settings.login();
    const { caCert } = login;
    if ('token' in login) return { token: login.token, caCert };
    const body = { role_id: login.roleId, secret_id: login.secretId };
    const answer = await this.#request({ caCert }, 'POST', `auth/${login.approleMount}/login`, body);
    if (answer.auth) return { token: answer.auth.client_token, caCert };
    throw new Error(`the AppRole login failed: ${redact(describeAnswer(answer), [login.secretId ?? ''])}`);
  }

  async #request(identity: Identity, method: string, path: string, body?: unknown): Promise<VaultAnswer> {
    const { address } = this.#settings;
    const url = new URL(`${address.replace(/\/+$/, '')}/v1/${path.split('/').map(encodeURIComponent).join('/')}`);
    const send = (to: URL): Promise<Reply> => this.#exchange(identity, method, to, body);
    let reply = await send(url);
    for (const pauseMs of CATCH_UP_PAUSES_MS) {
      if (reply.status !== NOT_CAUGHT_UP) break;
      await sleep(pauseMs);
      reply = await send(url);
    }
    const { status, content } = reply.status === STANDBY_REDIRECT ? await send(activeServer(url, reply.location)) : reply;
    try {
      return { ...bodySchema.parse(status === 204 ? {} : JSON.parse(content)), status };
    } catch {
      throw new Error(`${url.origin} answered ${status}, and not as an active Vault server does`);
    }
  }

  #exchange({ token, caCert }: Identity, method: string, url: URL, body: unknown): Promise<Reply> {
    const { namespace } = this.#settings;
    const headers = {
      'content-type': 'application/json',
      'x-vault-request': 'true',
      ...(token && { 'x-vault-token': token }),
      ...(namespace && { 'x-vault-namespace': namespace }),
    };
    // A frozen Lambda's kept connections are dead when it thaws, so none is kept.
    const request = (url.protocol === 'https:' ? httpsRequest : httpRequest)(url, { method, headers, ca: caCert, agent: false });
    const answered = new Promise<IncomingMessage>((resolve, reject) => {
      request.on('response', resolve).on('error', reject).end(JSON.stringify(body));
    }).then(async (response) => ({
      status: response.statusCode ?? 0,
      location: response.headers.location,
      content: await text(response),
    }));
    return within(TIMEOUT_MS, answered, () => {
      request.destroy();
      return new Error(`${url.origin} did not answer`);
    });
  }
}

/** Where a standby has sent us. The token goes along, so it must be the same request, and as well protected. */
function activeServer(standby: URL, location = ''): URL {
  const active = URL.canParse(location) ? new URL(location) : undefined;
  if (active?.pathname === standby.pathname && ['https:', standby.protocol].includes(active.protocol)) return active;
  throw new Error(`${standby.origin} redirects to another path, or away from TLS. Check the active server's api_addr`);
}

export function describeAnswer({ status, errors = [] }: VaultAnswer): string {
  return `Vault answered ${status} ${errors.join(' ').replace(/\s+/g, ' ')}`.trim();
}
