import { createReadStream } from 'node:fs';
import { readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { CommandError } from '../exit.ts';
import { readText } from '../saved-text.ts';

export interface SqlFile {
  path: string;
  text: string;
}

const MOST_MIB = 200;
/** As golang-migrate, sqlx, Diesel and Flyway name the files that undo a migration. */
const UNDOES = /(^|[/\\._])down\.sql$|(^|[/\\])U[\d._]+__[^/\\]*$/i;
/** As goose, sql-migrate, dbmate and node-pg-migrate begin the part of a file that does. */
const DOWN_PART = /^--\s*(\+goose down|\+migrate down|migrate:down|down migration)\b/im;

export async function readSqlFile(path: string): Promise<SqlFile> {
  return { path, text: await readText(createReadStream(path), path, MOST_MIB) };
}

export function upPart(text: string): string {
  return text.slice(0, DOWN_PART.exec(text)?.index);
}

/** A folder stands for its SQL files, with 2 before 10. */
export async function readMigrations(paths: readonly string[]): Promise<SqlFile[]> {
  const files: SqlFile[] = [];
  for (const path of paths) {
    const isFolder = (await stat(path).catch(() => undefined))?.isDirectory();
    const names = isFolder
      ? (await readdir(path, { recursive: true })).filter((name) => /\.sql$/i.test(name) && !UNDOES.test(name))
      : [''];
    if (names.length === 0)
      throw new CommandError('usage', `${path} holds no .sql file. For other migrations, give your tool's command after --.`);
    for (const name of names.toSorted((one, other) => one.localeCompare(other, 'en', { numeric: true }))) {
      const file = await readSqlFile(name ? join(path, name) : path);
      files.push({ ...file, text: upPart(file.text) });
    }
  }
  return files;
}

/** The index of the first line to have a name's first word outside a comment, or -1. */
export function findName(text: string, name: string | undefined, from = 0): number {
  const word = name?.toLowerCase().match(/[\p{L}\p{N}_$]+/u)?.[0];
  const wordsOf = (line: string): string[] => line.replace(/--.*/, '').split(/[^\p{L}\p{N}_$]+/u);
  const lines = text.toLowerCase().split('\n');
  return lines.findIndex((line, index) => index >= from && word !== undefined && wordsOf(line).includes(word));
}

/** The line that is likeliest to have made a change: the first to name the column, from the table's first mention on. */
export function lineOf(text: string, table: string | undefined, column: string | undefined): number {
  const ofTable = Math.max(0, findName(text, table));
  return Math.max(ofTable, findName(text, column, ofTable)) + 1;
}
