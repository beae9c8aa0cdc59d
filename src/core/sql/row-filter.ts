import { type Token, tokensOf } from './tokens.ts';

/** Before 15, the server also takes the end of 1e'' for an E'' string. */
const ENDS_IN_LONE_E = /(?:^|[^a-z_])e$/i;

/** A filter needs none of these, and each could hide a parenthesis or end the statement. */
const REFUSED: Partial<Record<Token['kind'], string>> = {
  ';': 'it holds a semicolon',
  comment: 'it holds a comment',
  escaped: "it uses an E'' string",
  dollar: 'it holds a $ outside quotes',
};

/**
 * Why a row filter could reach outside the parentheses that it is put in, or undefined if it cannot. The server cannot be
 * asked this: a filter such as `true), other WHERE (true` makes a statement that is valid, and that publishes another table.
 */
export function rowFilterProblem(filter: string): string | undefined {
  if (filter.includes('\0')) return 'it holds a NUL character';
  let [depth, previous] = [0, ''];
  for (const { kind, text, isClosed } of tokensOf(filter)) {
    if (REFUSED[kind]) return REFUSED[kind];
    if (!isClosed) return `a ${text[0]} is never closed`;
    if (kind === 'string' && ENDS_IN_LONE_E.test(previous)) return REFUSED.escaped;
    previous = text;
    if (kind !== 'code') continue;
    if (text.includes('$')) return REFUSED.dollar;
    for (const character of text) {
      if (character === '(') depth++;
      if (character === ')' && --depth < 0) return 'it closes a parenthesis that it did not open';
    }
  }
  return depth > 0 ? 'a parenthesis is never closed' : undefined;
}
