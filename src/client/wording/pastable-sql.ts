// SQL that is safe to show and still means the same when it is pasted. A character that could steer the display, or that a
// copy would lose, is written as one of SQL's own escapes.
import { STEERING } from '../../core/model/remedy.ts';
import { type Token, tokensOf } from '../../core/sql/tokens.ts';
import { hexOf, spelledOut } from './escapes.ts';

/** A browser copies a no-break space as a plain one, and a terminal drops what has no width. */
const FRAGILE = new RegExp(String.raw`${STEERING.source}|[\u00a0\u00ad\u200b\u2060\ufeff]`, 'gu');
const SHORT_ESCAPES: Record<string, string> = { '\n': '\\n', '\r': '\\r', '\t': '\\t' };
/** A line that begins with one of our marks or labels, or as a workflow command of GitHub's does. */
const LIKE_OUR_LINES = /^ *(?:[✓✗·!~] |\+ [a-z]+-|[A-Z][a-z ]{1,20}: |replorch:|::[a-z-]+(?: .*)?::)/m;
/** How an event's SQL ends if it was too long to be stored whole. */
const CUT_SHORT = ' -- cut short';

const isFragile = (text: string): boolean => text.search(FRAGILE) >= 0;

/** Line breaks stay between words and in dollar quotes, where function bodies stand. */
export function pastableSql(sql: string): string {
  // Half a statement can do more than the whole, as a DELETE without its WHERE does.
  if (sql.endsWith(CUT_SHORT)) return commentedOut(sql);
  return rewritten(sql, (token) => (token.kind === 'dollar' ? body(token) : inline(token)));
}

/** The same on one line, for a message. */
export function pastableSqlLine(sql: string): string {
  if (!isFragile(sql)) return sql;
  return rewritten(sql, (token) => {
    // It would swallow the lines that are joined to it.
    if (token.kind === 'comment' && (token.text.startsWith('--') || isFragile(token.text))) return ' ';
    return token.kind === 'code' ? spelledOut(token.text.replace(/\s+/g, ' ')) : inline(token);
  });
}

/** The lines that may be indented. One that runs on inside a dollar quote comes with its line breaks, and may not be. */
export function sqlLines(sql: string): string[] {
  const lines = [''];
  for (const { kind, text, isClosed } of tokensOf(sql)) {
    const [first = '', ...others] = kind === 'dollar' && isClosed ? [text] : text.split('\n');
    lines[lines.length - 1] += first;
    for (const line of others) lines.push(line);
  }
  return lines;
}

/** The statements of a cutover's emergency SQL are for different servers, so each is shown apart, with its comments. */
export function stepsByHand(sql: string): string[] {
  return sql.split(/(?<=;)\n/);
}

function commentedOut(sql: string): string {
  const lines = sql.split(/\r?\n/).map((line) => `-- ${spelledOut(line.replaceAll('\t', ' '))}`);
  return ['-- Only the beginning of this SQL was kept, so it is not to be run.', ...lines].join('\n');
}

function rewritten(sql: string, rewrite: (token: Token) => string): string {
  let [shown, last] = ['', ''];
  for (const token of tokensOf(sql)) {
    const text = token.isClosed ? rewrite(token) : spelledOut(token.text);
    // An E or a U& that is put before a quote must not join the word before it.
    const joins = token.kind !== 'code' && text[0] !== token.text[0] && /[\w$\u0080-\uffff]/.test(last);
    shown += joins ? ` ${text}` : text;
    last = text.at(-1) ?? last;
  }
  return shown;
}

function inline({ kind, text }: Token): string {
  if (!isFragile(text)) return text;
  if (kind === 'name') return `U&${text.replaceAll('\\', '\\\\').replace(FRAGILE, (character) => `\\${hexOf(character)}`)}`;
  if (kind === 'string') return `E${withEscapes(text.replaceAll('\\', '\\\\'))}`;
  // A backslash before such a character stands for the character itself.
  if (kind === 'escaped') return withEscapes(text.replace(/\\(.)/gsu, (pair, next: string) => (isFragile(next) ? next : pair)));
  if (kind === 'dollar') return `E${quoted(contentOf(text))}`;
  return text
    .replaceAll('\t', ' ')
    .split(/\r\n?|\n/)
    .map(spelledOut)
    .join('\n');
}

/**
 * A body is shown as it is, unless a copy would change it or one of its lines could pass for ours. A terminal drops the spaces
 * that end a line, and psql takes a tab for a request to complete a word. It is then one literal in several parts, a line each,
 * which SQL joins.
 */
function body({ text }: Token): string {
  if (!isFragile(text.replaceAll('\n', '')) && !text.includes(' \n') && !LIKE_OUR_LINES.test(text)) return text;
  const lines = contentOf(text).split(/(?<=\n)/);
  return `E${lines.map(quoted).join('\n ')}`;
}

function contentOf(dollarQuoted: string): string {
  const tagLength = dollarQuoted.indexOf('$', 1) + 1;
  return dollarQuoted.slice(tagLength, -tagLength);
}

function quoted(content: string): string {
  return `'${withEscapes(content.replace(/['\\]/g, '$&$&'))}'`;
}

function withEscapes(text: string): string {
  return text.replace(FRAGILE, (character) => SHORT_ESCAPES[character] ?? `\\u${hexOf(character)}`);
}
