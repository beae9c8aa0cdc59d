import * as z from 'zod';

export const credentialIdSchema = z
  .string()
  .max(2048)
  .regex(/^[a-z][a-z0-9-]*:[^\s\p{Cc}]+$/u, 'must be scheme:path, such as local:orders-source');

export function splitCredentialId(id: string): { scheme: string; path: string } {
  const colon = id.indexOf(':');
  return { scheme: id.slice(0, colon), path: id.slice(colon + 1) };
}

// No comma or slash: libpq reads those as a list of hosts and as a socket's folder.
export const hostSchema = z
  .string()
  .trim()
  .max(253)
  .regex(/^[\w.:-]+$/, 'must be one host name or IP address');

const PORT_RANGE = 'must be a port number from 1 to 65535';
const portNumber = z.int(PORT_RANGE).min(1, PORT_RANGE).max(65535, PORT_RANGE);
export const portSchema = z.union([portNumber, z.string().trim().regex(/^\d+$/, PORT_RANGE).transform(Number).pipe(portNumber)], {
  error: PORT_RANGE,
});

export const sslModeSchema = z.enum(['disable', 'allow', 'prefer', 'require', 'verify-ca', 'verify-full']);
export type SslMode = z.infer<typeof sslModeSchema>;

export const plainText = z
  .string()
  .min(1)
  .max(1024)
  .refine((text) => !text.includes('\0'), 'must not hold a NUL character');

/** RDS's bundle for all regions is the largest that people use. */
const MOST_PEM_CHARACTERS = 200_000;

function pemText(label: RegExp, what: string): z.ZodString {
  return z.string().max(MOST_PEM_CHARACTERS).regex(label, `must be the PEM text of ${what}, not a path`);
}

export const secretFields = {
  host: hostSchema.optional(),
  port: portSchema.optional(),
  database: plainText.optional(),
  dbname: plainText.optional(),
  username: plainText,
  password: plainText.optional(),
  /** With `iam`, a token that the service signs takes the password's place. */
  authentication: z.literal('iam', 'must be "iam", or be left out').optional(),
  sslmode: sslModeSchema.optional(),
  /** The login must be by SCRAM, bound to the server's certificate. */
  channel_binding: z.literal('require', 'must be "require", or be left out').optional(),
  /** libpq's `options`, which go to the server as a session starts. */
  pgoptions: plainText.optional(),
  sslrootcert: pemText(/-----BEGIN CERTIFICATE-----/, 'the certificates to trust').optional(),
  sslcert: pemText(/-----BEGIN CERTIFICATE-----/, 'the client certificate').optional(),
  sslkey: pemText(/-----BEGIN [A-Z ]*PRIVATE KEY-----/, "the client certificate's private key").optional(),
};
export type Secret = z.infer<z.ZodObject<typeof secretFields>>;

/** What to store over `before`. Other programs keep fields of their own in a secret, as AWS's rotation functions do. */
export function withOtherFields(secret: Secret, before: unknown): Record<string, unknown> {
  const fields = Object.entries(z.record(z.string(), z.unknown()).safeParse(before).data ?? {});
  const others = fields.filter(([field]) => !Object.hasOwn(secretFields, field));
  return Object.fromEntries([...others, ...Object.entries(secret).filter(([, value]) => value !== undefined)]);
}

/** Everything needed to log in to one database. Never stored. */
export interface Endpoint
  extends Pick<Secret, 'password' | 'authentication' | 'channel_binding' | 'pgoptions' | 'sslrootcert' | 'sslcert' | 'sslkey'> {
  host: string;
  port: number;
  database: string;
  username: string;
  sslmode: SslMode;
}
