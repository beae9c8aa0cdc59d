import { partsOf } from './advice.ts';
import { spelledOut } from './escapes.ts';
import { pastableSql, pastableSqlLine } from './pastable-sql.ts';

/** One line, in which nothing can steer the display. SQL that it ends in can still be pasted. */
export function printableLine(text: string): string {
  return printableAdvice(text, pastableSqlLine);
}

export function printableLines(text: string): string {
  return text.split('\n').map(spelledOut).join('\n');
}

function printableAdvice(text: string, rewrite: (sql: string) => string): string {
  return partsOf(text)
    .map((part) => (part.kind === 'sql' ? rewrite(part.text) : spelledOut(part.text)))
    .join('');
}

/** Only SQL keeps line breaks, and it is then always shown set apart. Any other field is a name or a value. */
const BY_FIELD = new Map<string, (text: string) => string>([
  ['sql', pastableSql],
  ['byHand', pastableSql],
  ['where', pastableSqlLine],
  ['remedy', (text) => printableAdvice(text, pastableSql)],
  ['safeWay', (text) => printableAdvice(text, pastableSql)],
  ['message', printableLine],
  ['error', printableLine],
]);

/** These can hold rows, whose fields are named after columns, and a column may be called sql. */
const HOLDS_ROWS = new Set(['key', 'keys', 'sampleKeys', 'rows']);

/** A copy of JSON data that is safe to show. */
export function printable<Data>(data: Data): Data {
  return copy(data, '', false) as Data;
}

function copy(value: unknown, field: string, isInRow: boolean): unknown {
  if (typeof value === 'string') return ((!isInRow && BY_FIELD.get(field)) || spelledOut)(value);
  const holdsRows = isInRow || HOLDS_ROWS.has(field);
  if (Array.isArray(value)) return value.map((item) => copy(item, '', holdsRows));
  if (typeof value !== 'object' || value === null) return value;
  return Object.fromEntries(Object.entries(value).map(([name, inner]) => [spelledOut(name), copy(inner, name, holdsRows)]));
}
