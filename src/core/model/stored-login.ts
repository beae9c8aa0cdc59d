import * as z from 'zod';
import { secretFields } from './credential.ts';

/** The fields of a secret that are no secret. Parsing one drops its password and its private key. */
export const publicFieldsSchema = z.object(secretFields).omit({ password: true, sslkey: true, dbname: true });

/** What someone must know before they store a login under an id. */
export const storedLoginSchema = z.object({
  credentialId: z.string(),
  exists: z.boolean(),
  login: publicFieldsSchema.optional().describe('What is stored, without its password and its private key'),
  links: z.array(z.string()).describe('The links that use it'),
  version: z.string().describe('Changes with the secret and with those links. Give it as `replaces` to store a login'),
});
export type StoredLogin = z.infer<typeof storedLoginSchema>;
