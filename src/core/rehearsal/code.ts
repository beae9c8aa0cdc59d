// Reads SQL for the DDL that it runs only when there are rows. It goes by words, and errs towards finding some.
import type { Routine } from '../model/rehearsal.ts';
import { NAME, unquote } from '../model/table-name.ts';

const CALL = new RegExp(String.raw`(?<![\p{L}\p{N}_$])(${NAME})\s*\(`, 'gu');
const READ = new RegExp(String.raw`\b(?:from|join)\s+(?:only\s+)?(?:${NAME}\s*\.\s*)?(${NAME})`, 'giu');
/** A comment, something in quotes of any kind, or a statement's end. */
const TOKEN = /--.*|\/\*[\s\S]*?\*\/|\be'[^'\\]*(?:(?:\\[\s\S]|'')[^'\\]*)*'|'[^']*'|"[^"]*"|(?<![\w$])(\$\w*\$)[\s\S]*?\1|;/gi;

const RUNS_CODE = /^(do|select|call|with)\b/i;
const IS_DYNAMIC = /\b(execute|loop|format)\b/i;
export const SHAPES_TABLES = /\b(?:(?:create|alter)\s+(?:unlogged\s+)?table|alter\s+type)\b/i;

function namesIn(text: string, pattern: RegExp): string[] {
  return [
    ...new Set([...text.matchAll(pattern)].map(([, name = '']) => (name.startsWith('"') ? unquote(name) : name.toLowerCase()))),
  ];
}

/** Without their comments. */
export function statementsOf(text: string): string[] {
  // No SQL holds a NUL.
  const marked = text.replace(TOKEN, (token) => (token === ';' ? '\0' : /^(--|\/\*)/.test(token) ? ' ' : token));
  return marked.split('\0').flatMap((statement) => statement.trim() || []);
}

/** The routines of these names in any schema, with those that they call. */
export function routinesFrom(names: readonly string[], routines: readonly Routine[]): Routine[] {
  const reached = new Set(names);
  const found: Routine[] = [];
  for (const name of reached)
    for (const routine of routines.filter((each) => each.name === name)) {
      found.push(routine);
      for (const called of namesIn(routine.body, CALL)) reached.add(called);
    }
  return found;
}

/** Those that can run code which is made up as they go. */
export function runningStatements(text: string): string[] {
  return statementsOf(text).filter((statement) => RUNS_CODE.test(statement));
}

/** The tables whose rows may decide what DDL a statement runs, as in a loop over tenants. */
export function tablesDrivingDdl(statement: string, routines: readonly Routine[]): string[] {
  const code = [statement, ...routinesFrom(namesIn(statement, CALL), routines).map(({ body }) => body)].join(';');
  return SHAPES_TABLES.test(code) && IS_DYNAMIC.test(code) ? namesIn(code, READ) : [];
}
