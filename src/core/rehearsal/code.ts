// Reads SQL for the DDL that it runs only when there are rows. It goes by words, and errs towards finding some.
import type { Routine } from '../model/rehearsal.ts';
import { unquote } from '../model/table-name.ts';
import { statementsOf, tokensOf } from '../sql/tokens.ts';

/** No name is longer than 63. Without that bound, a long word in a literal would overflow the pattern's stack. */
const SHORT_NAME = String.raw`(?:[\p{L}_][\p{L}\p{M}\p{N}_$]{0,62}|"(?:[^"]|""){1,63}")`;
const CALL = new RegExp(String.raw`(?<![\p{L}\p{M}\p{N}_$"])(${SHORT_NAME})\s*\(`, 'gu');
const READ = new RegExp(String.raw`\b(?:from|join)\s+(?:only\s+)?(?:${SHORT_NAME}\s*\.\s*)?(${SHORT_NAME})`, 'giu');

const RUNS_CODE = /^(do|select|call|with)\b/i;
const IS_DYNAMIC = /\b(execute|loop|format)\b/i;
export const SHAPES_TABLES = /\b(?:(?:create|alter)\s+(?:unlogged\s+)?table|alter\s+type)\b/i;
/** A command of psql, which has no semicolon, may stand on the lines before it. */
const BEGINS = /(?:^|\n)[ \t]*(?:begin(?!\s+atomic)|start\s+transaction)\b[\w\s,]{0,80}$/i;
/** After a command of psql, a COPY's rows or this setting, a quote may not be what it seems. */
const OTHER_QUOTING = /\\|\bstdin\b|\bstandard_conforming_strings\b/i;

function namesIn(text: string, pattern: RegExp): string[] {
  const names = new Set<string>();
  for (const [, name = ''] of text.matchAll(pattern)) names.add(name.startsWith('"') ? unquote(name) : name.toLowerCase());
  return [...names];
}

/** The BEGIN of a function's body starts no transaction. */
export function beginsTransactions(text: string): boolean {
  if (!/\b(begin|start)\b/i.test(text)) return false;
  for (const statement of statementsOf(text)) if (BEGINS.test(statement)) return true;
  return false;
}

/** Where a quote or a comment opens that the text never closes, if that is certain. */
export function neverClosed(text: string): { offset: number; isComment: boolean } | undefined {
  let offset = 0;
  for (const token of tokensOf(text)) {
    if (!token.isClosed) return { offset, isComment: token.kind === 'comment' };
    if (token.kind === 'code' && OTHER_QUOTING.test(token.text)) return undefined;
    offset += token.text.length;
  }
  return undefined;
}

function byName(routines: readonly Routine[]): Map<string, Routine[]> {
  const named = new Map<string, Routine[]>(routines.map(({ name }) => [name, []]));
  for (const routine of routines) named.get(routine.name)?.push(routine);
  return named;
}

function reachedFrom(names: readonly string[], named: ReadonlyMap<string, Routine[]>): Routine[] {
  const reached = new Set(names);
  const found: Routine[] = [];
  for (const name of reached)
    for (const routine of named.get(name) ?? []) {
      found.push(routine);
      for (const called of namesIn(routine.body, CALL)) reached.add(called);
    }
  return found;
}

/** The routines of these names in any schema, with those that they call. */
export function routinesFrom(names: readonly string[], routines: readonly Routine[]): Routine[] {
  return reachedFrom(names, byName(routines));
}

/** Those that can run code which is made up as they go. */
export function runningStatements(text: string): string[] {
  const running: string[] = [];
  for (const statement of statementsOf(text)) if (RUNS_CODE.test(statement)) running.push(statement);
  return running;
}

/** The tables whose rows may decide what DDL these statements run, as in a loop over tenants. */
export function tablesDrivingDdl(statements: readonly string[], routines: readonly Routine[]): string[] {
  const named = byName(routines);
  // Thousands of statements may call one long function, which is read only once.
  const readings = new Map<string, Reading>();
  const readingOfCall = (name: string): Reading => {
    const bodies = (): string[] => reachedFrom([name], named).map(({ body }) => body);
    const reading = readings.get(name) ?? readingOf(bodies().join(';'));
    readings.set(name, reading);
    return reading;
  };
  const driving = new Set<Reading>();
  for (const statement of statements) {
    const calls = namesIn(statement, CALL).filter((name) => named.has(name));
    const parts = [readingOf(statement), ...calls.map(readingOfCall)];
    if (parts.some(({ shapesTables }) => shapesTables) && parts.some(({ isDynamic }) => isDynamic))
      for (const part of parts) driving.add(part);
  }
  return [...new Set([...driving].flatMap(({ code }) => namesIn(code, READ)))];
}

interface Reading {
  code: string;
  shapesTables: boolean;
  isDynamic: boolean;
}

function readingOf(code: string): Reading {
  return { code, shapesTables: SHAPES_TABLES.test(code), isDynamic: IS_DYNAMIC.test(code) };
}
