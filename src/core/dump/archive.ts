import type { DumpEntry } from './entry.ts';

// Reads the table of contents of an archive in pg_dump's custom format. Unlike the plain format, it keeps each object's SQL
// apart from the next, whatever a function's body or a comment holds, and it has their dependencies.

const MAGIC = 'PGDMP';
/** The archive's minor versions: PostgreSQL 12 to 15 write 1.14, 16 writes 1.15, and 17 on write 1.16. */
const [OLDEST, WITH_ALGORITHM, WITH_RELKIND, NEWEST] = [14, 15, 16, 16];
const DATE_FIELDS = 7;

/** They only set up the session that restores. */
const SETTINGS = ['ENCODING', 'STDSTRINGS', 'SEARCHPATH'];

class Reader {
  intSize = 0;
  #place = 0;
  readonly #bytes: Buffer;

  constructor(bytes: Buffer) {
    this.#bytes = bytes;
  }

  take(count: number): Buffer {
    if (this.#place + count > this.#bytes.length) throw new RangeError("pg_dump's archive ends too soon");
    this.#place += count;
    return this.#bytes.subarray(this.#place - count, this.#place);
  }

  byte(): number {
    return this.take(1).readUInt8();
  }

  /** A sign byte, and then the magnitude. */
  int(): number {
    const sign = this.byte() ? -1 : 1;
    return sign * this.take(this.intSize).readUIntLE(0, this.intSize);
  }

  text(): string | undefined {
    const length = this.int();
    return length < 0 ? undefined : this.take(length).toString();
  }
}

/** The entries in the order in which they restore. It throws a RangeError for what is no such archive. */
export function readArchive(bytes: Buffer): DumpEntry[] {
  const reader = new Reader(bytes);
  const [magic, major, minor] = [reader.take(MAGIC.length).toString(), reader.byte(), reader.byte()];
  if (magic !== MAGIC || major !== 1 || minor < OLDEST || minor > NEWEST)
    throw new RangeError(`pg_dump has written an archive of version ${major}.${minor}, which this release cannot read`);
  const [_revision, intSize = 0, offsetSize = 0, _format] = reader.take(4);
  reader.intSize = intSize;
  if (minor >= WITH_ALGORITHM) reader.byte();
  else reader.int();
  for (let field = 0; field < DATE_FIELDS; field++) reader.int();
  // The database's name, and the versions of the server and of pg_dump.
  for (let field = 0; field < 3; field++) reader.text();

  const entries: DumpEntry[] = [];
  for (let left = reader.int(); left > 0; left--) {
    entries.push(readEntry(reader, minor));
    // Where its data lie, after a byte that says whether it has any.
    reader.take(1 + offsetSize);
  }
  return entries.filter(({ type }) => !SETTINGS.includes(type));
}

function readEntry(reader: Reader, minor: number): DumpEntry {
  const text = (): string => reader.text() ?? '';
  const [id, _hasData, _catalog, oid, name, type] = [reader.int(), reader.int(), text(), Number(text()), text(), text()];
  const [_section, create, drop, _copy, schema, tablespace, accessMethod] = [
    reader.int(),
    text(),
    text(),
    text(),
    text(),
    text(),
    text(),
  ];
  if (minor >= WITH_RELKIND) reader.int();
  const [owner, _withOids] = [text(), text()];
  const needs: number[] = [];
  for (let need = reader.text(); need !== undefined; need = reader.text()) needs.push(Number(need));
  return { id, needs, oid, type, schema, name, owner, tablespace, accessMethod, create, drop };
}
