import type { DumpEntry } from '../../core/dump/entry.ts';
import type { Role } from '../../core/model/snapshot.ts';
/** pg_dump, and running what it prints. */
export interface Dumps {
  /** It changes whenever the database's dump may. */
  version(role: Role): Promise<string>;
  /** The database's schema, as a pg_dump of `major` or later prints it. It throws a Failure with pg_dump's own error. */
  read(role: Role, major: number): Promise<DumpEntry[]>;
  /** Runs the scripts on the subscriber, and commits each or rolls all back. One that fails is undone by itself, and its place has the error. */
  run(scripts: readonly string[], ending: 'commit' | 'rollback'): Promise<(string | undefined)[]>;
}
