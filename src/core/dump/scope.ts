import type { Context } from '../model/context.ts';
import { listsSchema } from '../model/spec.ts';
import { FENCE_TRIGGER } from '../sql/fence.ts';
import { type DumpEntry, isAttributeEntry } from './entry.ts';
/** Whether the service has made it. `publications` are its own. */
export function isOurs({ type, name }: DumpEntry, publications: readonly string[]): boolean {
  return (type === 'PUBLICATION' && publications.includes(name)) || (type === 'TRIGGER' && name.endsWith(` ${FENCE_TRIGGER}`));
}

/** The source's dump, less what the service itself has made there and what the link leaves behind. */
export class DumpScope {
  readonly entries: DumpEntry[];
  readonly #byId: Map<number | undefined, DumpEntry>;
  readonly #tables = new Map<number, string>();
  readonly #schemas: Set<string>;
  readonly #context: Context;

  /** `publications` are the service's own. With `wholeDatabase`, the schemas that the spec leaves out are left by choice. */
  constructor(context: Context, all: readonly DumpEntry[], publications: readonly string[], wholeDatabase: boolean) {
    const { pairs, catalogs } = context;
    this.#context = context;
    this.#byId = new Map(all.map((entry) => [entry.id, entry]));
    for (const { name, source } of pairs)
      for (const { oid } of catalogs.source.withPartitions(source)) this.#tables.set(oid, name);
    this.#schemas = new Set([...this.#tables.keys()].flatMap((oid) => catalogs.source.table(oid)?.schema ?? []));

    // A table that is left behind has a finding of its own, which covers what is built on it.
    const isLeftBehind = (entry: DumpEntry): boolean =>
      entry.type === 'TABLE' && !this.#tables.has(entry.oid) && !catalogs.subscriber.named(entry);
    const isLeftByChoice = (entry: DumpEntry): boolean => {
      const schema = this.schemaOf(entry);
      return wholeDatabase && schema !== '' && schema !== 'pg_catalog' && !this.hasSchema(schema);
    };
    const left = new Set<number>();
    this.entries = all.filter((entry) => {
      const goesAlong = entry.needs.some((id) => left.has(id)) && (!this.tableOf(entry) || entry.type.startsWith('PUBLICATION'));
      const isLeft = isOurs(entry, publications) || isLeftBehind(entry) || isLeftByChoice(entry) || goesAlong;
      if (isLeft) left.add(entry.id);
      return !isLeft;
    });
  }

  /** What grants or a comment are about, and otherwise the entry itself. */
  subjectOf(entry: DumpEntry): DumpEntry {
    return (isAttributeEntry(entry) && this.#byId.get(entry.needs[0])) || entry;
  }

  /** Empty for what is in no schema. */
  schemaOf(entry: DumpEntry): string {
    const subject = this.subjectOf(entry);
    return subject.type === 'SCHEMA' ? subject.name : subject.schema;
  }

  hasSchema(schema: string): boolean {
    return this.#schemas.has(schema) || listsSchema(this.#context.spec, schema);
  }

  /** The name of the link's table that the entry is, or is a part of. */
  tableOf(entry: DumpEntry): string | undefined {
    const subject = this.subjectOf(entry);
    if (subject.type === 'TABLE') return this.#tables.get(subject.oid);
    // The name of a constraint, a trigger and the like begins with its table's. An index needs only its own table.
    const isOn = (table: DumpEntry): boolean =>
      subject.type === 'INDEX' || subject.name.startsWith(`${table.name} `) || subject.name === table.name;
    const table = subject.needs
      .map((id) => this.#byId.get(id))
      .find((need) => need?.type === 'TABLE' && need.schema === subject.schema && isOn(need));
    return table && this.#tables.get(table.oid);
  }
}
