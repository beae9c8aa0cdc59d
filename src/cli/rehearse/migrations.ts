import { createReadStream } from 'node:fs';
import { readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { CommandError } from '../exit.ts';
import { readText } from '../saved-text.ts';
import { inFlywayOrder } from './flyway.ts';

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

/** Files and folders, as the migrations that they stand for, in the order in which those run. */
export async function readMigrations(paths: readonly string[]): Promise<SqlFile[]> {
  const listed: string[][] = [];
  for (const path of paths) listed.push(await filesAt(path));
  const files: SqlFile[] = [];
  for (const path of inFlywayOrder(listed.flat())) {
    const { text } = await readSqlFile(path);
    files.push({ path, text: upPart(text) });
  }
  return files;
}

/** A folder stands for its SQL files, with 2 before 10. */
async function filesAt(path: string): Promise<string[]> {
  if (!(await stat(path).catch(() => undefined))?.isDirectory()) return [path];
  const names = (await readdir(path, { recursive: true })).filter((name) => /\.sql$/i.test(name) && !UNDOES.test(name));
  if (names.length === 0)
    throw new CommandError('usage', `${path} holds no .sql file. For other migrations, give your tool's command after --.`);
  return names.toSorted(new Intl.Collator('en', { numeric: true }).compare).map((name) => join(path, name));
}
