import { spawn } from 'node:child_process';
import { once } from 'node:events';
import type { Endpoint } from '../../core/model/credential.ts';
import { beginsTransactions, neverClosed } from '../../core/rehearsal/code.ts';
import { identifier } from '../../core/sql/quote.ts';
import type { Gate } from '../../local/postgres/transaction-gate.ts';
import { CommandError } from '../exit.ts';
import { lineAt } from '../saved-text.ts';
import type { SqlFile } from './migrations.ts';
import { type ScratchServer, variablesOf } from './scratch-server.ts';

/** It cannot run in a transaction, or uses an enum label in the one that made it. */
const NEEDS_OWN_TRANSACTION = ['25001', '55P04'];
const MOST_ROLES_MADE = 50;
const LONGEST_MESSAGE = 1000;

export type Migration = { files: SqlFile[]; transaction: boolean } | { command: string[] };

export interface MigrationFailure {
  /** How many files had run. */
  after: number;
  file?: string;
  line?: number;
  message: string;
}

export interface Performance {
  server: ScratchServer;
  migrator: Endpoint;
  gate: Gate;
  /** A schema file names no roles, so one that a migration needs is made for it. */
  makesRoles: boolean;
  isQuiet: boolean;
  signal: AbortSignal;
  onFile?(file: SqlFile): void;
}

/** Runs the migration through the gate, up to its first failure. */
export async function migrate(migration: Migration, performance: Performance): Promise<MigrationFailure | undefined> {
  if ('command' in migration) return runCommand(migration.command, performance);
  for (const [after, file] of migration.files.entries()) {
    performance.onFile?.(file);
    const failure =
      openQuoteIn(file) ?? (await runFile(file, migration.transaction && !beginsTransactions(file.text), performance));
    if (failure) return { after, file: file.path, line: failure.line, message: shortened(failure.message) };
  }
  return undefined;
}

/** psql would name the file's last line, and only after the server has sent all the rest of it back in its error. */
function openQuoteIn({ text }: SqlFile): { line: number; message: string } | undefined {
  const open = neverClosed(text);
  return (
    open && {
      line: lineAt(text, open.offset),
      message: `a ${open.isComment ? 'comment' : 'quote'} opens here and is never closed`,
    }
  );
}

async function runFile(
  file: SqlFile,
  asOne: boolean,
  performance: Performance,
  rolesMade = 0,
): Promise<{ line: number; message: string } | undefined> {
  const { server, migrator, gate, makesRoles } = performance;
  const [failure] = await server.psql({ ...migrator, port: gate.port }, file, [
    '-v',
    'ON_ERROR_STOP=1',
    ...(asOne ? ['-1'] : []),
  ]);
  if (!failure) return undefined;
  server.assertInstalled(failure.message);
  // Only a transaction that was rolled back whole can be run again.
  if (!asOne) return failure;
  if (NEEDS_OWN_TRANSACTION.includes(gate.lastError?.sqlState ?? '')) return runFile(file, false, performance);
  const role = makesRoles && rolesMade < MOST_ROLES_MADE ? /^role "(.*)" does not exist/.exec(failure.message)?.[1] : undefined;
  if (role === undefined) return failure;
  await server.use(migrator.database, (session) => session.query(`create role ${identifier(role)}`));
  return runFile(file, true, performance, rolesMade + 1);
}

async function runCommand(
  [program = '', ...words]: string[],
  { server, migrator, gate, isQuiet, signal }: Performance,
): Promise<MigrationFailure | undefined> {
  // None of the user's own PG* settings may lead the tool to another server.
  const inherited = Object.entries(process.env).filter(([name]) => !/^(PG[A-Z]|REPLORCH_TOKEN$)/.test(name));
  const env = { ...Object.fromEntries(inherited), ...variablesOf({ ...migrator, port: gate.port }) };
  const child = spawn(program, words, { env, signal, stdio: isQuiet ? 'ignore' : ['ignore', 2, 2] });
  const [code] = await once(child, 'exit').catch((error: NodeJS.ErrnoException) => {
    signal.throwIfAborted();
    throw new CommandError('usage', `Cannot run ${program} (${error.code}). Give the command as you would type it, after --.`);
  });
  if (gate.connections === 0) {
    const remedy = 'Have it read DATABASE_URL or the PG* variables, and check which database it has just used.';
    throw new CommandError('failed', `${program} never connected to the scratch server. ${remedy}`);
  }
  if (code === 0) return undefined;
  server.assertInstalled(gate.lastError?.message ?? '');
  return { after: 0, message: shortened(gate.lastError?.message ?? `${program} exited with ${code}`) };
}

/** The server quotes the whole of a literal that is wrong or never closed. */
function shortened(message: string): string {
  return message.length > LONGEST_MESSAGE ? `${message.slice(0, LONGEST_MESSAGE)}…` : message;
}
