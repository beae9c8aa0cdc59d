export interface QualifiedName {
  schema: string;
  name: string;
}

export function identifier(name: string): string {
  return `"${name.replaceAll('"', '""')}"`;
}

export function identifiers(names: readonly string[]): string {
  return names.map(identifier).join(', ');
}

export function qualified({ schema, name }: QualifiedName): string {
  return `${identifier(schema)}.${identifier(name)}`;
}

/** A table without its inheritance children. A partitioned one has no rows but those of its partitions. */
export function ownRows(table: QualifiedName & { partitioning: unknown }): string {
  return table.partitioning ? qualified(table) : `only ${qualified(table)}`;
}

/** The E'' form means the same whatever standard_conforming_strings is. */
export function literal(text: string): string {
  const quoted = `'${text.replaceAll("'", "''")}'`;
  return text.includes('\\') ? `E${quoted.replaceAll('\\', '\\\\')}` : quoted;
}

const MAX_IDENTIFIER_BYTES = 63;

/** A name made of `base` and `suffix` that is not taken and that PostgreSQL will not cut short. */
export function freeName(base: string, suffix: string, isTaken: (name: string) => boolean): string {
  for (let serial = 1; ; serial++) {
    const ending = serial === 1 ? suffix : `${suffix}${serial}`;
    const characters = [...base];
    while (byteLength(characters.join('') + ending) > MAX_IDENTIFIER_BYTES) characters.pop();
    const name = characters.join('') + ending;
    if (!isTaken(name)) return name;
  }
}

export function isIdentifier(name: string): boolean {
  // No code unit takes more than three bytes, which spares most names the encoding.
  const fits = name.length * 3 <= MAX_IDENTIFIER_BYTES || byteLength(name) <= MAX_IDENTIFIER_BYTES;
  return name.length > 0 && !name.includes('\0') && fits;
}

function byteLength(text: string): number {
  return new TextEncoder().encode(text).length;
}

/** Under it, no schema but pg_catalog supplies a function or an operator. */
export const PINNED_SEARCH_PATH = 'pg_catalog, pg_temp';
