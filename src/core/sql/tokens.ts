// Finds where quotes and comments begin and end, as PostgreSQL does. Their ends are searched for, since a pattern that
// matched a whole literal would overflow the stack on a long one, and start over at each one that is never closed.

export interface Token {
  /** `code` is all that stands between the others. `escaped` is a literal in the E'' form, and `name` one in double quotes. */
  kind: 'code' | ';' | 'comment' | 'string' | 'escaped' | 'dollar' | 'name';
  text: string;
  /** False for a quote or a comment that the text ends in the middle of. */
  isClosed: boolean;
}

const NEVER = -1;

export function* tokensOf(sql: string): Generator<Token> {
  // An E or a dollar sign inside a word is part of that word.
  const opening = /[;'"]|--|\/\*|(?<![\w$\u0080-\uffff])(?:[Ee]'|\$(?:[A-Za-z_\u0080-\uffff][\w\u0080-\uffff]*)?\$)/g;
  let position = 0;
  for (let found = opening.exec(sql); found; found = opening.exec(sql)) {
    if (found.index > position) yield { kind: 'code', text: sql.slice(position, found.index), isClosed: true };
    const [kind, end] = closingOf(sql, found[0], opening.lastIndex);
    position = end === NEVER ? sql.length : end;
    yield { kind, text: sql.slice(found.index, position), isClosed: end !== NEVER };
    opening.lastIndex = position;
  }
  if (position < sql.length) yield { kind: 'code', text: sql.slice(position), isClosed: true };
}

/** Without their comments. */
export function* statementsOf(text: string): Generator<string> {
  let [statement, from, position] = ['', 0, 0];
  for (const token of tokensOf(text)) {
    const start = position;
    position += token.text.length;
    if (token.kind !== ';' && token.kind !== 'comment') continue;
    statement += `${text.slice(from, start)} `;
    from = position;
    if (token.kind === 'comment') continue;
    if (statement.trim()) yield statement.trim();
    statement = '';
  }
  const last = (statement + text.slice(from)).trim();
  if (last) yield last;
}

function closingOf(sql: string, opener: string, from: number): [kind: Token['kind'], end: number] {
  if (opener === ';') return [';', from];
  if (opener === '--') return ['comment', endOfLine(sql, from)];
  if (opener === '/*') return ['comment', endOfComment(sql, from)];
  if (opener === '"') return ['name', endOfQuote(sql, from, '"')];
  if (opener === "'") return ['string', endOfQuote(sql, from, "'")];
  if (opener.endsWith("'")) return ['escaped', endOfEscaped(sql, from)];
  const closer = sql.indexOf(opener, from);
  return ['dollar', closer < 0 ? NEVER : closer + opener.length];
}

function endOfLine(sql: string, from: number): number {
  let at = from;
  while (at < sql.length && sql[at] !== '\n' && sql[at] !== '\r') at++;
  return at;
}

/** These comments nest. */
function endOfComment(sql: string, from: number): number {
  const marks = /\/\*|\*\//g;
  marks.lastIndex = from;
  for (let depth = 1; depth > 0; ) {
    const mark = marks.exec(sql)?.[0];
    if (!mark) return NEVER;
    depth += mark === '/*' ? 1 : -1;
  }
  return marks.lastIndex;
}

function endOfQuote(sql: string, from: number, quote: string): number {
  let at = sql.indexOf(quote, from);
  while (at >= 0 && sql[at + 1] === quote) at = sql.indexOf(quote, at + 2);
  return at < 0 ? NEVER : at + 1;
}

function endOfEscaped(sql: string, from: number): number {
  for (let at = from; at < sql.length; at++) {
    const character = sql[at];
    if (character === '\\' || (character === "'" && sql[at + 1] === "'")) at++;
    else if (character === "'") return at + 1;
  }
  return NEVER;
}
