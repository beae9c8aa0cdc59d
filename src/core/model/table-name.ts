import { identifier, isIdentifier, type QualifiedName } from '../sql/quote.ts';

const BARE = String.raw`[\p{L}_][\p{L}\p{M}\p{N}_$]*`;
/** The pattern of an identifier, bare or quoted. */
const NAME = `(?:${BARE}|"(?:[^"]|"")+")`;
const TWO_PARTS = new RegExp(String.raw`^(${NAME})\.(${NAME})$`, 'u');
const NEEDS_NO_QUOTES = new RegExp(`^${BARE}$`, 'u');

/** Reads `schema.table`. Unlike SQL, a bare name keeps its case. */
export function parseTableName(text: string): QualifiedName | undefined {
  const [schema, name] = (TWO_PARTS.exec(text.trim()) ?? []).slice(1).map(unquote);
  return schema && name && isIdentifier(schema) && isIdentifier(name) ? { schema, name } : undefined;
}

/** The one spelling of a table's name, used in specs, findings and as a key. */
export function formatTableName({ schema, name }: QualifiedName): string {
  return [schema, name].map((part) => (NEEDS_NO_QUOTES.test(part) ? part : identifier(part))).join('.');
}

/** For names that were validated or that `formatTableName` made. */
export function splitTableName(text: string): QualifiedName {
  const parsed = parseTableName(text);
  if (!parsed) throw new Error(`not a table name: ${text}`);
  return parsed;
}

export function unquote(part: string): string {
  return part.startsWith('"') ? part.slice(1, -1).replaceAll('""', '"') : part;
}
