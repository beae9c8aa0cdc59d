import type { Secret } from '../../core/model/credential.ts';

export interface StoredSecret {
  /** The secret's fields. They are validated after reading, so a store passes on whatever it holds. */
  value: unknown;
  /** Changes whenever the secret does: this is how a rotation is noticed. It is stored, so never derive it from the password. */
  version: string;
}

/** Keeps the secrets whose ids start with `scheme:`. A store that is down throws; it never answers "not found". */
export interface CredentialStore {
  readonly scheme: string;
  /** How long a secret may be used without reading it again. By default it is read every time. */
  readonly cacheSeconds?: number;
  /** Undefined if there is no such secret. */
  get(path: string): Promise<StoredSecret | undefined>;
  /** Left out by a read-only store. A secret has no password where a certificate or IAM takes its place. */
  put?(path: string, secret: Secret): Promise<void>;
  delete?(path: string): Promise<void>;
  /** For a store in which one secret has several paths. */
  isSame?(one: string, other: string): boolean;
}
