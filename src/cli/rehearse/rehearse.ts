import type { PlacedChange } from '../../core/model/rehearsal.ts';
import { blockedMigration } from '../../core/rehearsal/judge.ts';
import { openGate } from '../../local/postgres/transaction-gate.ts';
import { MemoryStore } from '../../plugins/memory-store.ts';
import { ScratchSource } from '../../postgres/scratch-source.ts';
import { type Migration, type MigrationFailure, migrate } from './migrate.ts';
import type { SqlFile } from './migrations.ts';
import { ScratchServer } from './scratch-server.ts';
import { loadSource, startLink } from './stage.ts';
import type { Subject } from './subjects.ts';
import { Watcher } from './watcher.ts';

interface Request {
  migration: Migration;
  ignoredTriggers: readonly string[];
  signal: AbortSignal;
}

export interface Outcome {
  changes: PlacedChange[];
  notes: string[];
  /** Set if the migration fails whether there is a link or not. */
  failure?: MigrationFailure;
}

async function withServer<Result>(
  binaries: string,
  { spec }: Subject,
  signal: AbortSignal,
  work: (server: ScratchServer) => Promise<Result>,
): Promise<Result> {
  const server = await ScratchServer.start(binaries, spec.engine === 'pglogical', signal);
  try {
    return await work(server);
  } finally {
    await server.destroy();
  }
}

export async function rehearse(
  binaries: string,
  subject: Subject,
  { migration, ignoredTriggers, signal }: Request,
): Promise<Outcome> {
  const link = subject.spec.name;
  const makesRoles = 'schema' in subject;
  // The service takes as long to load as the server to start.
  const quiet = async (): Promise<void> => undefined;
  const opening = import('../wiring.ts').then(({ openLocalServices }) =>
    openLocalServices({
      stores: [new MemoryStore()],
      queue: { check: quiet, work: quiet },
      log: { info: quiet, error: quiet },
      allowedHosts: [],
    }),
  );
  const { failure, changes, notes, context } = await withServer(binaries, subject, signal, async (server) => {
    const { migrator, notes: ofSource } = await loadSource(server, subject, true);
    const scratch = await startLink((await opening).services, server, subject);
    return server.use(migrator, async (session) => {
      const watcher = await Watcher.start(new ScratchSource(session), scratch.link);
      let mishap: unknown;
      const gate = await openGate(migrator.port, async (sent) => {
        if (mishap) return;
        await watcher.look(sent).catch((error: unknown) => {
          mishap = error;
        });
      });
      const onFile = (file: SqlFile): void => watcher.begin(file);
      const ended = await migrate(migration, { server, migrator, gate, makesRoles, isQuiet: false, signal, onFile }).finally(
        gate.close,
      );
      if (mishap) throw mishap;
      await watcher.look([]);
      const ofTriggers = ended ? [] : await watcher.fireTriggers(ignoredTriggers, signal);
      return {
        failure: ended,
        changes: watcher.changes.map((change) => ({ ...change, link })),
        notes: [...ofSource, ...scratch.notes, ...ofTriggers],
        context: scratch.link.context,
      };
    });
  }).finally(async () => (await opening).close());
  if (!failure) return { changes, notes };

  // Whose fault it is shows when the migration is run again with no link.
  const alone = await withServer(binaries, subject, signal, async (server) => {
    const { migrator } = await loadSource(server, subject, false);
    const gate = await openGate(migrator.port, quiet);
    return migrate(migration, { server, migrator, gate, makesRoles, isQuiet: true, signal }).finally(gate.close);
  });
  if (alone) return { changes, notes, failure: alone };
  const { file, line, message, after } = failure;
  const rest = 'files' in migration && after + 1 < migration.files.length ? [`The files after ${file} were not rehearsed.`] : [];
  return { changes: [...changes, { ...blockedMigration(context, message), link, file, line }], notes: [...notes, ...rest] };
}
