import { createPrivateKey, X509Certificate } from 'node:crypto';
import * as z from 'zod';
import { type Secret, secretFields } from '../core/model/credential.ts';

const PEM = '-----BEGIN ';

/** What a secret's fields must be together. No message quotes a value. */
export function checkSecret(secret: Secret, context: z.RefinementCtx): void {
  const { password, authentication, sslmode, sslcert, sslkey } = secret;
  const refuse = (field: keyof Secret, message: string): void => context.addIssue({ code: 'custom', path: [field], message });
  const usesIam = authentication === 'iam';
  if (usesIam && password) refuse('password', 'must be left out, since authentication is "iam"');
  if (!usesIam && !password && !sslcert) refuse('password', 'is required, unless there is an sslcert or authentication is "iam"');
  if ((usesIam || sslcert) && sslmode === 'disable')
    refuse('sslmode', `must not be disable, since ${usesIam ? 'IAM authentication' : 'a client certificate'} needs TLS`);
  if (secret.channel_binding && sslmode === 'disable') refuse('sslmode', 'must not be disable, since channel binding needs TLS');
  if (secret.channel_binding && !password) refuse('channel_binding', 'must be left out, since it needs a password');
  if (sslcert && !sslkey) refuse('sslkey', 'is required with sslcert');
  if (sslkey && !sslcert) refuse('sslcert', 'is required with sslkey');
  if (!sslcert?.includes(PEM) || !sslkey?.includes(PEM)) return;

  const certificate = unlessUnreadable(() => new X509Certificate(sslcert));
  // With no passphrase at all, OpenSSL may ask for one on the terminal.
  const key = unlessUnreadable(() => createPrivateKey({ key: sslkey, passphrase: '' }));
  if (!certificate) refuse('sslcert', 'is damaged or cut short');
  if (!key)
    refuse('sslkey', sslkey.includes('ENCRYPTED') ? 'is encrypted; decrypt it with openssl pkey' : 'is damaged or cut short');
  if (certificate && key && !certificate.checkPrivateKey(key))
    refuse('sslkey', 'is not the key of the first certificate in sslcert');
}

function unlessUnreadable<Value>(read: () => Value): Value | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

/** Other keys are ignored: secrets made for AWS's rotation functions also hold `engine`, `masterarn` and the like. */
export const secretSchema = z.object(secretFields).superRefine(checkSecret);

export const storedSecretSchema = z.preprocess(withoutOthersFields, secretSchema);

/** A secret with a password may be shared with a program that keeps paths or words of its own under our names. */
function withoutOthersFields(value: unknown): unknown {
  const shared = z.looseObject({ password: z.string() }).safeParse(value).data;
  if (!shared) return value;
  // Secrets that have no password were once stored with an empty one, and are still in users' stores.
  if (shared.password === '') return { ...shared, password: undefined };
  const { sslcert, sslkey, authentication, channel_binding, ...rest } = shared;
  return {
    ...rest,
    ...(String(sslkey).includes(PEM) && { sslcert, sslkey }),
    ...(channel_binding === 'require' && { channel_binding }),
    ...(authentication === 'iam' && { authentication }),
  };
}
