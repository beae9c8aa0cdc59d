import { access, constants, lstat, stat } from 'node:fs/promises';
import type { Command } from 'commander';
import { ReplorchClient } from '../../client/client.ts';
import { counted } from '../../client/wording/quantities.ts';
import { shellWord } from '../../core/model/remedy.ts';
import type { Token } from '../../core/model/token.ts';
import { diskCause } from '../../local/disk-error.ts';
import { replaceFile } from '../../local/durable-file.ts';
import { Failure } from '../../supervisor/failure.ts';
import { outputOf } from '../context.ts';
import { CommandError } from '../exit.ts';
import { withExamples } from '../help.ts';
import { findTarget, type GlobalOptions } from '../target.ts';

const DOWNLOAD_MS = 15 * 60_000;

export function addBackupCommands(program: Command): void {
  const backup = program
    .command('backup')
    .description('copy the registry of a running `serve` to a file, with no password in it')
    .argument('<file>', 'replaced only once the new backup is whole')
    .action((file: string) => runBackup(backup, file));
  withExamples(backup, 'backup /var/backups/replorch.gz');

  const restore = program
    .command('restore')
    .description('make the registry of a new data folder from a backup')
    .argument('<file>', 'as `replorch backup` wrote it')
    .option('--keep-tokens', 'restore the named tokens too, including any that were revoked after the backup')
    .action((file: string) => runRestore(restore, file));
  withExamples(restore, 'restore /var/backups/replorch.gz --data-dir /var/lib/replorch');
}

async function runBackup(command: Command, file: string): Promise<void> {
  // Renaming the new file into place would replace a device or a symbolic link itself.
  if ((await lstat(file).catch(() => undefined))?.isFile() === false)
    throw new CommandError('usage', `${file} is not a plain file. Give the name of the file to write.`);
  const { readBackup } = await import('../../local/registry/backup-file.ts');
  const client = new ReplorchClient({ ...(await findTarget(command.optsWithGlobals<GlobalOptions>())), timeoutMs: DOWNLOAD_MS });
  const backup = await client.backup();
  const contents = await readBackup(backup.stream());
  await replaceFile(file, backup.stream()).catch((error: unknown) => {
    throw new CommandError('failed', `Cannot write ${file}: ${diskCause(error)}. Choose another place.`);
  });
  outputOf(command).result({ file, bytes: backup.size, ...contents }, (taken) => [
    `Wrote ${counted(taken.links, 'link')} to ${taken.file}, as of ${taken.takenAt}. Credentials are not in it.`,
  ]);
}

async function runRestore(command: Command, file: string): Promise<void> {
  const { dataDir, keepTokens } = command.optsWithGlobals<GlobalOptions & { keepTokens?: boolean }>();
  try {
    await access(file, constants.R_OK);
    // It is read twice, which a pipe cannot be.
    if (!(await stat(file)).isFile()) throw new Error('it is not a plain file');
  } catch (error) {
    throw new CommandError('usage', `Cannot read ${file}: ${diskCause(error)}. Give a file that \`replorch backup\` wrote.`);
  }
  const { restoreBackup } = await import('../../local/registry/restore.ts');
  const restored = await restoreBackup(file, dataDir, { keepTokens }).catch((error: unknown) => {
    throw error instanceof Failure && error.kind === 'malformed' ? new CommandError('usage', `${file}: ${error.message}`) : error;
  });
  outputOf(command).result({ dataDir, ...restored }, (made) => {
    const kept = made.credentialIds.filter((id) => /^(local|memory):/.test(id));
    return [
      `Restored ${counted(made.links, 'link')} to ${made.dataDir}, as of ${made.takenAt}. Their tables will be verified.`,
      `Make sure that the service it came from is stopped, and run: replorch serve --data-dir ${shellWord(made.dataDir)}`,
      ...(kept.length > 0 ? ['Then store these credentials again, unless the data folder still has them:'] : []),
      ...kept.map((id) => `  ${id}`),
      ...tokensView(made.tokens, keepTokens),
    ];
  });
}

function tokensView(tokens: Token[], areKept = false): string[] {
  if (tokens.length === 0) return [];
  if (areKept)
    return [
      'These tokens work again. Revoke those that were revoked after the backup:',
      ...tokens.map(({ name }) => `  ${name}`),
    ];
  return [
    'Named tokens were left out, since some may have been revoked after the backup. Make those anew that are still wanted:',
    ...tokens.map(({ name, role }) => `  replorch tokens create ${shellWord(name)} --role ${role}`),
  ];
}
