import type { Command } from 'commander';
import { printableLine } from '../../client/wording/printable.ts';
import { needsPerson, worstOf } from '../../core/model/rehearsal.ts';
import { postgresBinaries } from '../../local/postgres/binaries.ts';
import { linkName } from '../arguments.ts';
import { outputOf } from '../context.ts';
import { CommandError, EXIT } from '../exit.ts';
import { stopSignal } from '../stop-signal.ts';
import { annotation, annotationsView, type RehearsalReport, rehearsalView } from '../views/rehearsal.ts';
import type { Migration } from './migrate.ts';
import { readMigrations } from './migrations.ts';
import type { RehearseOptions } from './options.ts';
import { rehearse } from './rehearse.ts';
import { subjectsOf, versionOf } from './subjects.ts';

export async function runRehearsal(program: Command, words: string[], command: string[]): Promise<void> {
  const [options, output] = [program.optsWithGlobals<RehearseOptions>(), outputOf(program)];
  const namesLink = options.schemaFile === undefined && options.file === undefined;
  const paths = words.slice(namesLink ? 1 : 0);
  if ((namesLink && words.length === 0) || paths.length > 0 === command.length > 0)
    throw new CommandError(
      'usage',
      'Give a link, --schema-file or --file, and then either SQL files or -- and a command. See `replorch rehearse --help`.',
    );
  const migration: Migration =
    command.length > 0 ? { command } : { files: await readMigrations(paths), transaction: options.transaction };
  const subjects = await subjectsOf(program, namesLink ? checkedName(words[0] ?? '') : undefined);

  const interruption = new AbortController();
  void stopSignal().then(() => interruption.abort(new CommandError('interrupted', 'The rehearsal was interrupted.')));
  const [{ signal }, ignoredTriggers] = [interruption, options.ignoreTrigger ?? []];
  const report: RehearsalReport = { verdict: 'unaffected', changes: [], notes: [] };
  for (const subject of subjects) {
    const binaries = postgresBinaries(versionOf(subject, options), (line) => process.stderr.write(`${line}\n`));
    const { changes, notes, failure } = await rehearse(binaries, subject, { migration, ignoredTriggers, signal }).finally(() =>
      signal.throwIfAborted(),
    );
    if (failure) {
      const { file, line, message } = failure;
      if (options.format === 'github') output.say(annotation('error', failure, 'The migration fails', printableLine(message)));
      throw new CommandError(
        'failed',
        `${file ? `${file}:${line}: ` : ''}${message}. The migration fails with no link too.`,
        notes,
      );
    }
    report.changes.push(...changes);
    report.notes.push(...notes);
  }
  report.verdict = worstOf(report.changes.map(({ verdict }) => verdict));
  output.result(report, (safe) => [
    ...rehearsalView(safe, subjects.length > 1),
    ...(options.format === 'github' ? annotationsView(safe) : []),
  ]);
  if (needsPerson(report.verdict)) process.exitCode = EXIT.attention;
}

function checkedName(text: string): string {
  try {
    return linkName(text);
  } catch {
    throw new CommandError(
      'usage',
      `${text} is no link's name. Give the link first, or rehearse on a schema with --schema-file.`,
    );
  }
}
