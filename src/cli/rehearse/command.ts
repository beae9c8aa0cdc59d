import { type Command, Option } from 'commander';
import { linkSpecSchema } from '../../core/model/spec.ts';
import { choiceOption, credentialId, numberFrom, repeated } from '../arguments.ts';
import { withExamples } from '../help.ts';

export function addRehearseCommand(program: Command): void {
  const rehearse = program
    .command('rehearse')
    .description('run a migration on a throwaway server, and say what it would do to a link')
    .usage('[options] [link] [files or folders...] [-- command...]')
    .argument('[words...]', "the link's name, unless an option says what to rehearse on; then SQL files, or -- and a command")
    .option('--schema-file <path>', "the source's schema as SQL; no service or database is then needed")
    .addOption(
      choiceOption(
        '--heal-policy <policy>',
        'with --schema-file; by default, additive',
        linkSpecSchema.shape.healPolicy.options,
      ).conflicts('file'),
    )
    .option('-f, --file <path>', 'a links file: rehearse each of its links')
    .addOption(new Option('--source <credential>', 'with --file: only the links of this source').argParser(credentialId))
    .option('--pg-version <major>', 'with --schema-file; by default, the one that the dump names', numberFrom(13, 99, true))
    .option('--ignore-trigger <name>', 'accept a trigger that runs DDL, unless the migration changes it; repeatable', repeated())
    .option('--no-transaction', 'commit each statement by itself; by default, a file is one transaction where it can be')
    .addOption(
      choiceOption('--format <format>', 'github adds annotations on the lines of the migration', ['text', 'github']).default(
        'text',
      ),
    )
    .action(async (words: string[]) => {
      // Commander does not tell the words after -- from those before it.
      const dashes = process.argv.indexOf('--');
      const command = dashes < 0 ? [] : process.argv.slice(dashes + 1);
      const { runRehearsal } = await import('./run.ts');
      await runRehearsal(rehearse, words.slice(0, words.length - command.length), command);
    });
  withExamples(
    rehearse,
    'rehearse orders migrations/0042_add_note.sql',
    'rehearse --schema-file schema.sql --heal-policy follow migrations/new',
    'rehearse -f links.yaml -- npx knex migrate:latest',
  );
}
