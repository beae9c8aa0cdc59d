import { type Secret, splitCredentialId } from '../core/model/credential.ts';
import { describeError } from '../core/model/redact.ts';
import { describeProblems, fieldProblems } from '../core/model/strict-object.ts';
import { storedSecretSchema } from './check-secret.ts';
import { Failure } from './failure.ts';
import { within } from './patience.ts';
import type { CredentialStore, StoredSecret } from './ports/credential-store.ts';

const STORE_TIMEOUT_MS = 8000;

export interface VersionedSecret {
  secret: Secret;
  version: string;
}

/** All credential stores behind one face, with the cache that their `cacheSeconds` allow. */
export class Credentials {
  readonly #stores: Map<string, CredentialStore>;
  readonly #cache = new Map<string, VersionedSecret & { until: number }>();
  #candidate: { id: string; secret: Secret } | undefined;

  /** Of two stores with one scheme, the later wins. */
  constructor(stores: readonly CredentialStore[]) {
    this.#stores = new Map(stores.map((store) => [store.scheme, store]));
  }

  schemes(): string[] {
    return [...this.#stores.keys()].sort();
  }

  async read(id: string): Promise<VersionedSecret> {
    if (this.#candidate && this.isSame(id, this.#candidate.id)) return { secret: this.#candidate.secret, version: 'candidate' };
    const cached = this.#cache.get(id);
    if (cached && cached.until > Date.now()) return cached;
    const stored = await this.#get(id);
    if (!stored) {
      const remedy = this.isReadOnly(id) ? 'Check the id, and the place where it is kept.' : 'Store it first.';
      throw new Failure('refused', 'credential-missing', `There is no credential ${id}. ${remedy}`);
    }
    const parsed = storedSecretSchema.safeParse(stored.value);
    if (!parsed.success) {
      const problems = describeProblems(fieldProblems(parsed.error.issues));
      const remedy = this.isReadOnly(id) ? 'Correct it where it is kept.' : 'Store it again.';
      throw new Failure('refused', 'credential-malformed', `The credential ${id} is malformed (${problems}). ${remedy}`);
    }
    const read = { secret: parsed.data, version: String(stored.version) };
    const { cacheSeconds } = this.#storeOf(id);
    if (cacheSeconds) this.#cache.set(id, { ...read, until: Date.now() + cacheSeconds * 1000 });
    return read;
  }

  /** Past the cache, for someone who is about to replace it. One that is malformed has a version and no secret. */
  async readStored(id: string): Promise<{ secret: Secret | undefined; version: string } | undefined> {
    const stored = await this.#get(id);
    return stored && { secret: storedSecretSchema.safeParse(stored.value).data, version: String(stored.version) };
  }

  /** The same stores as if `secret` were stored under `id`, to try it out. */
  with(id: string, secret: Secret): Credentials {
    const trial = new Credentials([...this.#stores.values()]);
    trial.#candidate = { id, secret };
    return trial;
  }

  /** Drops a cached secret, after a rotation event or a failed login. */
  forget(id: string): void {
    this.#cache.delete(id);
  }

  /** Whether two ids name one secret, as a name and an ARN can. */
  isSame(one: string, other: string): boolean {
    const [first, second] = [splitCredentialId(one), splitCredentialId(other)];
    return (
      one === other ||
      (first.scheme === second.scheme && (this.#stores.get(first.scheme)?.isSame?.(first.path, second.path) ?? false))
    );
  }

  isReadOnly(id: string): boolean {
    return !this.#storeOf(id).put;
  }

  async exists(id: string): Promise<boolean> {
    return (await this.#get(id)) !== undefined;
  }

  async put(id: string, secret: Secret): Promise<void> {
    const passwords = secret.password ? [secret.password] : [];
    await this.#ask(id, (store, path) => (store.put ? store.put(path, secret) : readOnly(store)), passwords);
    this.forget(id);
  }

  async delete(id: string): Promise<void> {
    await this.#ask(id, (store, path) => (store.delete ? store.delete(path) : readOnly(store)));
    this.forget(id);
  }

  #get(id: string): Promise<StoredSecret | undefined> {
    return this.#ask(id, (store, path) => store.get(path));
  }

  #storeOf(id: string): CredentialStore {
    const { scheme } = splitCredentialId(id);
    const store = this.#stores.get(scheme);
    if (store) return store;
    throw new Failure(
      'malformed',
      'unknown-scheme',
      `No store has the scheme "${scheme}". Use one of: ${this.schemes().join(', ')}.`,
    );
  }

  async #ask<Result>(
    id: string,
    question: (store: CredentialStore, path: string) => Promise<Result>,
    passwords: string[] = [],
  ): Promise<Result> {
    const store = this.#storeOf(id);
    try {
      // A plugin's method may answer without a promise.
      const answer = Promise.resolve(question(store, splitCredentialId(id).path));
      return await within(STORE_TIMEOUT_MS, answer, () => new Error('it did not answer'));
    } catch (error) {
      if (error instanceof Failure) throw error;
      // The message of a JSON syntax error quotes the text around it, which here is a secret.
      const cause = error instanceof SyntaxError ? 'what it holds is not JSON' : describeError(error, passwords);
      throw new Failure(
        'upstream',
        'store-failed',
        `The ${store.scheme} store failed for ${id}: ${cause}. Check it and try again.`,
      );
    }
  }
}

function readOnly(store: CredentialStore): never {
  throw new Failure('refused', 'store-read-only', `The ${store.scheme} store is read-only. Change the secret where it is kept.`);
}
