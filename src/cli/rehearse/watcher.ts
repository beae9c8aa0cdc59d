import type { PlacedChange, RehearsedChange } from '../../core/model/rehearsal.ts';
import { formatTableName, splitTableName } from '../../core/model/table-name.ts';
import { runningStatements, tablesDrivingDdl } from '../../core/rehearsal/code.ts';
import { unseen } from '../../core/rehearsal/judge.ts';
import { trialWrites } from '../../core/rehearsal/trial-row.ts';
import { type DdlTrigger, ddlTriggers, judgeTrigger, type Trial } from '../../core/rehearsal/triggers.ts';
import type { ScratchSource } from '../../postgres/scratch-source.ts';
import type { ScratchLink } from '../../supervisor/rehearsal/scratch-link.ts';
import type { SqlFile } from './migrations.ts';
import { Mentions } from './places.ts';

const FOR_ROWS =
  'The migration runs DDL that may depend on the rows of this table, and the scratch server has none. To see what the link does, insert a typical row in a file that is rehearsed first.';

async function readDdlTriggers(source: ScratchSource): Promise<DdlTrigger[]> {
  const triggers = await source.triggers();
  return triggers.length > 0 ? ddlTriggers(triggers, await source.routines(), await source.hasWrappers()) : [];
}

/** Collects what a migration means for a scratch link, each change with its place in the files. */
export class Watcher {
  readonly changes: Omit<PlacedChange, 'link'>[] = [];
  readonly #source: ScratchSource;
  readonly #link: ScratchLink;
  readonly #oldTriggers: ReadonlySet<string>;
  readonly #files: SqlFile[] = [];
  /** The empty tables that the current file's DDL was found to depend on. */
  readonly #reportedEmpty = new Set<string>();
  #version: string;

  private constructor(source: ScratchSource, link: ScratchLink, oldTriggers: DdlTrigger[], version: string) {
    this.#source = source;
    this.#link = link;
    this.#oldTriggers = new Set(oldTriggers.map(({ digest }) => digest));
    this.#version = version;
  }

  static async start(source: ScratchSource, link: ScratchLink): Promise<Watcher> {
    return new Watcher(source, link, await readDdlTriggers(source), await source.version());
  }

  begin(file: SqlFile): void {
    this.#files.push(file);
    this.#reportedEmpty.clear();
  }

  /** After a transaction, with the SQL that it was sent as. */
  async look(sent: readonly string[]): Promise<void> {
    const file = this.#files.at(-1);
    const changes = [...(await this.#follow()), ...(await this.#ddlForRows(sent))];
    const tableOf = ({ table }: RehearsedChange): string | undefined => table && splitTableName(table).name;
    const names = changes.flatMap((change) => [tableOf(change), change.column]);
    const mentions = file && new Mentions(file.text, names);
    const placed = changes.map((change) => ({
      ...change,
      file: file?.path,
      line: mentions?.lineOf(tableOf(change), change.column),
    }));
    this.changes.push(...placed.toSorted((one, other) => (one.line ?? 0) - (other.line ?? 0)));
  }

  /** After the migration, does what the application will: it fires each trigger that can run DDL. Answers notes. */
  async fireTriggers(ignored: readonly string[], signal: AbortSignal): Promise<string[]> {
    const triggers = await readDdlTriggers(this.#source);
    for (const trigger of triggers) {
      signal.throwIfAborted();
      const isOld = this.#oldTriggers.has(trigger.digest);
      if (isOld && ignored.includes(trigger.name)) continue;
      const place = isOld ? {} : this.#placeOf(trigger);
      this.changes.push(...judgeTrigger(trigger, await this.#fire(trigger), isOld).map((change) => ({ ...change, ...place })));
    }
    return ignored
      .filter((name) => !triggers.some((trigger) => trigger.name === name))
      .map((name) => `No trigger named ${name} runs DDL. Check the name after --ignore-trigger, or leave it out.`);
  }

  async #follow(): Promise<RehearsedChange[]> {
    if ((await this.#source.version()) === this.#version) return [];
    const changes = await this.#link.follow();
    this.#version = await this.#source.version();
    return changes;
  }

  async #ddlForRows(sent: readonly string[]): Promise<RehearsedChange[]> {
    const statements = sent.flatMap(runningStatements);
    if (statements.length === 0) return [];
    const routines = await this.#source.routines();
    const names = tablesDrivingDdl(statements, routines);
    const table = names.length > 0 && (await this.#source.emptyOneOf(names));
    if (!table) return [];
    // A file that cannot be one transaction is sent twice.
    const name = formatTableName(table);
    if (this.#reportedEmpty.has(name)) return [];
    this.#reportedEmpty.add(name);
    return [unseen(name, FOR_ROWS)];
  }

  async #fire(trigger: DdlTrigger): Promise<Trial[]> {
    const trials: Trial[] = [];
    for (const each of trigger.reachesOut ? [] : trialWrites(trigger)) {
      const { ranDdl, ...failure } = await this.#source.write(each);
      trials.push({ write: each.write, ...failure, ...(ranDdl && { changes: await this.#follow() }) });
    }
    return trials;
  }

  /** The last file to name the trigger or one of its functions. */
  #placeOf({ name, routines }: DdlTrigger): Pick<PlacedChange, 'file' | 'line'> {
    for (const { path, text } of this.#files.toReversed()) {
      const mentions = new Mentions(text, [name, ...routines]);
      const line = [name, ...routines].map((each) => mentions.first(each)).find(Boolean);
      if (line) return { file: path, line };
    }
    return {};
  }
}
