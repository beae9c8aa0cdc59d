import { randomBytes } from 'node:crypto';
import PQueue from 'p-queue';
import * as z from 'zod';
import type { Caller } from '../core/model/role.ts';
import { FIRST_TOKEN, type Token, tokenSchema } from '../core/model/token.ts';
import { Failure } from '../supervisor/failure.ts';
import type { RegistryTable } from '../supervisor/ports/registry-table.ts';
import type { TokenStore } from '../supervisor/ports/token-store.ts';
import { carriesToken, hashOf, offeredHash } from './bearer-token.ts';

export const TOKENS_PARTITION = 'tokens';
const storedSchema = tokenSchema.extend({ hash: z.string() });
type Stored = z.infer<typeof storedSchema>;

/** The registry holds each token's hash. One process owns the registry, so it is read once, and no call waits for it. */
export class Tokens implements TokenStore {
  readonly #table: RegistryTable;
  readonly #first: string;
  readonly #byName: Map<string, Stored>;
  readonly #changes = new PQueue({ concurrency: 1 });

  /** `first` is the admin's token that is not stored here, and cannot be revoked. */
  static async open(table: RegistryTable, first: string): Promise<Tokens> {
    return new Tokens(table, first, z.array(storedSchema).parse(await table.query(TOKENS_PARTITION)));
  }

  private constructor(table: RegistryTable, first: string, stored: Stored[]) {
    this.#table = table;
    this.#first = first;
    this.#byName = new Map(stored.map((token) => [token.name, token]));
  }

  /** Whose token an Authorization header carries. */
  callerOf(header: string | undefined): Caller | undefined {
    if (carriesToken(header, this.#first)) return { name: FIRST_TOKEN, role: 'admin' };
    const offered = offeredHash(header);
    const found = [...this.#byName.values()].find(({ hash }) => hash === offered);
    return found && { name: found.name, role: found.role };
  }

  list(): Token[] {
    return [...this.#byName.values()]
      .map(({ hash: _, ...token }) => token)
      .sort((one, other) => one.name.localeCompare(other.name));
  }

  async create(token: Token): Promise<string> {
    const { name } = token;
    // The prefix lets a secret scanner, or a person, tell what a leaked one is.
    const secret = `replorch_${randomBytes(32).toString('base64url')}`;
    const stored = { ...token, hash: hashOf(secret) };
    await this.#changes.add(async () => {
      if (this.#byName.has(name)) {
        const message = `There is a token named ${name} already. Choose another name, or revoke it: replorch tokens revoke ${name}`;
        throw new Failure('conflict', 'name-taken', message);
      }
      await this.#table.put({ pk: TOKENS_PARTITION, sk: name, ...stored });
      this.#byName.set(name, stored);
    });
    return secret;
  }

  async revoke(name: string): Promise<void> {
    await this.#changes.add(async () => {
      if (!this.#byName.has(name))
        throw new Failure('not-found', 'not-found', `There is no token named ${name}. List them with: replorch tokens list`);
      await this.#table.deleteAll([{ pk: TOKENS_PARTITION, sk: name }]);
      this.#byName.delete(name);
    });
  }
}
