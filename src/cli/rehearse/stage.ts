import type { Endpoint } from '../../core/model/credential.ts';
import type { LinkSpec } from '../../core/model/spec.ts';
import { readContents } from '../../postgres/move/contents.ts';
import { ScratchLink } from '../../supervisor/rehearsal/scratch-link.ts';
import type { Services } from '../../supervisor/services.ts';
import { CommandError } from '../exit.ts';
import { type ScratchServer, SUBSCRIBER_DATABASE } from './scratch-server.ts';
import type { Subject } from './subjects.ts';

/** Nothing in a schema file says who owns the tables, so its grants and owners do not count. */
const OF_A_ROLE =
  /^role ".*" does not exist|^schema "public" already exists|^unrecognized configuration parameter|^invalid command \\(un)?restrict/;

export interface Stage {
  /** Where the migration runs. */
  migrator: Endpoint;
  notes: string[];
}

const databaseOf = (subject: Subject): string => ('dump' in subject ? subject.dump.database : 'scratch');

/** Loads the source's schema. Without the link, its publications are left out. */
export async function loadSource(server: ScratchServer, subject: Subject, withLink: boolean): Promise<Stage> {
  const database = databaseOf(subject);
  await Promise.all([server.createDatabase(database), 'dump' in subject && server.createRoles(subject.dump)]);
  const notes = 'dump' in subject ? await server.load(database, subject.dump.source) : [];
  if ('schema' in subject) {
    const failures = await server.psql(server.endpoint(database), subject.schema, []);
    const [failure] = failures.filter(({ message }) => !OF_A_ROLE.test(message));
    if (failure) {
      server.assertInstalled(failure.message);
      throw new CommandError(
        'usage',
        `${subject.schema.path}:${failure.line}: ${failure.message}. The schema file must load into an empty database.`,
      );
    }
  }
  const dropAll = `do $$ declare each name; begin
    for each in select pubname from pg_publication loop execute format('drop publication %I', each); end loop; end $$`;
  if (!withLink) await server.use(database, (session) => session.script(dropAll));
  const migrator = server.endpoint(database, 'dump' in subject ? subject.dump.owner : undefined);
  return { migrator, notes: notes.map((note) => `The scratch source lacks ${note}`) };
}

/** Loads the subscriber beside the source, and links the two. */
export async function startLink(
  services: Services,
  server: ScratchServer,
  subject: Subject,
): Promise<{ link: ScratchLink; notes: string[] }> {
  const database = databaseOf(subject);
  const isReal = 'dump' in subject;
  await server.createDatabase(SUBSCRIBER_DATABASE, isReal ? undefined : database);
  const notes = isReal ? await server.load(SUBSCRIBER_DATABASE, subject.dump.subscriber) : [];
  const ids = {
    sourceCredentialId: 'memory:source',
    sourceAdminCredentialId: 'memory:admin',
    subscriberCredentialId: 'memory:subscriber',
  };
  // pglogical's own grants are no part of a dump.
  const replicator = isReal && subject.spec.engine === 'native' ? subject.dump.replicator : undefined;
  await services.credentials.put(ids.sourceCredentialId, server.endpoint(database, replicator));
  await services.credentials.put(ids.sourceAdminCredentialId, server.endpoint(database));
  await services.credentials.put(ids.subscriberCredentialId, server.endpoint(SUBSCRIBER_DATABASE));
  const spec: LinkSpec = {
    ...subject.spec,
    ...ids,
    ...{ source: undefined, subscriber: undefined, direction: undefined, verifyEverySeconds: 0, verifyMaxLoad: 1 },
    // With origins forwarded, pglogical crashes a server that holds both ends.
    pglogical: undefined,
    ...(!isReal && subject.hasEverySchema && { schemas: (await readContents(server.endpoint(database))).schemas }),
  };
  return {
    link: await ScratchLink.start({ ...services, showsValues: true }, spec, isReal ? subject.dump : undefined),
    notes: notes.map((note) => `The scratch subscriber lacks ${note}`),
  };
}
