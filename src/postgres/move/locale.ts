import * as z from 'zod';
import { literal } from '../../core/sql/quote.ts';
import type { Session } from '../session.ts';

/** The columns that came with later versions are read as JSON, in which an older server just lacks them. */
const LOCALE = `
  select pg_encoding_to_char(encoding) as encoding, datcollate as collate, datctype as ctype,
    coalesce(fields ->> 'datlocprovider', 'c') as provider, coalesce(fields ->> 'datlocale', fields ->> 'daticulocale') as locale,
    fields ->> 'daticurules' as rules
  from pg_database d, to_jsonb(d) fields where datname = current_database()`;

const localeSchema = z.object({
  encoding: z.string(),
  collate: z.string(),
  ctype: z.string(),
  provider: z.string(),
  locale: z.string().nullable(),
  rules: z.string().nullable(),
});

/** The database's encoding and locale, as CREATE DATABASE takes them. */
export async function readLocale(session: Session): Promise<string> {
  const { encoding, collate, ctype, provider, locale, rules } = localeSchema.parse((await session.query(LOCALE)).rows[0]);
  const clauses = [`ENCODING ${literal(encoding)}`, `LC_COLLATE ${literal(collate)}`, `LC_CTYPE ${literal(ctype)}`];
  if (provider === 'i') clauses.push(`LOCALE_PROVIDER icu ICU_LOCALE ${literal(locale ?? '')}`);
  if (provider === 'b') clauses.push(`LOCALE_PROVIDER builtin BUILTIN_LOCALE ${literal(locale ?? '')}`);
  if (rules !== null) clauses.push(`ICU_RULES ${literal(rules)}`);
  return clauses.join(' ');
}
