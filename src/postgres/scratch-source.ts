import * as z from 'zod';
import { type Routine, routineSchema, type Trigger, triggerSchema } from '../core/model/rehearsal.ts';
import { qualifiedNameSchema } from '../core/model/structure.ts';
import type { TrialWrite } from '../core/rehearsal/trial-row.ts';
import { type QualifiedName, qualified } from '../core/sql/quote.ts';
import { catalogColumn } from '../core/sql/versioned.ts';
import { DatabaseFailure } from '../supervisor/failure.ts';
import { FIRST_USER_OID } from './catalog/structure.ts';
import { catalogVersionOf } from './catalog/version.ts';
import type { Session } from './session.ts';

const VERSION = `select ${catalogVersionOf(['pg_publication', 'pg_publication_rel'])}`;

// A body in the standard's own syntax is not kept as text.
const routines = (
  session: Session,
): string => `select proname as name, case prosrc when '' then pg_get_functiondef(p.oid) else prosrc end as body, lanpltrusted as "isTrusted"
  from pg_proc p join pg_language l on l.oid = prolang where p.oid >= ${FIRST_USER_OID} and ${catalogColumn(session, 'p', 'prokind')} in ('f', 'p')
  order by p.oid::regprocedure::text`;

const columns = (
  session: Session,
): string => `select attname as name, format_type(atttypid, atttypmod) as type, typcategory as category,
    format_type(coalesce(nullif(typbasetype, 0), atttypid), null) as "baseType",
    (select enumlabel from pg_enum where enumtypid in (atttypid, typbasetype) order by enumsortorder limit 1) as label,
    (attnotnull or typnotnull) and (not atthasdef or pg_get_serial_sequence(tgrelid::regclass::text, attname) is not null) as "isRequired",
    attidentity <> '' as "isIdentity"
  from pg_attribute a join pg_type t on t.oid = atttypid
  where attrelid = tgrelid and attnum > 0 and ${catalogColumn(session, 'a', 'attgenerated')} = '' order by attnum`;

// A partition's clone of a trigger is left out. Those on INSERT come first, to make what the others drop.
const triggers = (
  session: Session,
): string => `select tgname as name, json_build_object('schema', nspname, 'name', relname) as table, tgrelid as "tableOid",
    proname as routine, tgfoid::regprocedure::text as signature,
    tgenabled = 'A' as "firesAlways", (select coalesce(json_agg(each), '[]') from (${columns(session)}) each) as columns,
    array(select write from (values (4, 'insert'), (16, 'update'), (8, 'delete')) bits (mask, write) where tgtype & mask <> 0) as writes
  from pg_trigger g join pg_proc p on p.oid = tgfoid join pg_class c on c.oid = tgrelid join pg_namespace n on n.oid = relnamespace
  where tgenabled in ('O', 'A') and ${catalogColumn(session, 'g', 'tgparentid')} = 0 and not tgisinternal order by tgtype & 4 = 0, nspname, relname, tgname`;

/** The database that a rehearsal migrates, as the role that does so. Never a real one: this writes made-up rows. */
export class ScratchSource {
  readonly #session: Session;

  constructor(session: Session) {
    this.#session = session;
  }

  version(): Promise<string> {
    return this.#session.repeatedValue(z.string(), VERSION);
  }

  routines(): Promise<Routine[]> {
    return this.#session.rows(routineSchema, routines(this.#session));
  }

  triggers(): Promise<Trigger[]> {
    return this.#session.rows(triggerSchema, triggers(this.#session));
  }

  hasWrappers(): Promise<boolean> {
    return this.#session.value(z.boolean(), 'select exists (select from pg_foreign_data_wrapper)');
  }

  /** The first table or view of one of these names that has no rows. */
  async emptyOneOf(names: readonly string[]): Promise<QualifiedName | undefined> {
    const query = `select nspname as schema, relname as name from pg_class c join pg_namespace n on n.oid = relnamespace
      where relname = any($1) and relkind in ('r', 'p', 'v') and relpersistence <> 't' and c.oid >= ${FIRST_USER_OID} order by 1, 2`;
    for (const table of await this.#session.rows(qualifiedNameSchema, query, [names]))
      if ((await this.#session.query(`select from ${qualified(table)} limit 1`)).rowCount === 0) return table;
    return undefined;
  }

  /** Writes as the application would, and says whether that ran DDL, or else why it failed. */
  async write({ before, attempts, after }: TrialWrite): Promise<{ ranDdl: boolean; error?: string }> {
    let error = '';
    for (const attempt of attempts) {
      try {
        return await this.#session.transaction(async () => {
          for (const statement of [...before, 'set local search_path to default']) await this.#session.query(statement);
          const version = await this.version();
          await this.#session.query(attempt);
          const ranDdl = version !== (await this.version());
          for (const statement of after) await this.#session.query(statement);
          return { ranDdl };
        });
      } catch (failure) {
        if (!(failure instanceof DatabaseFailure && failure.sqlState)) throw failure;
        error = failure.message;
      }
    }
    return { ranDdl: false, error };
  }
}
