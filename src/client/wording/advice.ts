// A remedy or an error is a sentence with something to paste in it. This finds that part, so that it can be kept whole.
import { tokensOf } from '../../core/sql/tokens.ts';

export interface Part {
  kind: 'prose' | 'sql' | 'shell';
  text: string;
}

const VERB =
  'ALTER|ANALYZE|CALL|COMMENT|CREATE|DELETE|DO|DROP|GRANT|INSERT|REFRESH|REINDEX|RESET|REVOKE|SECURITY|SELECT|SET|SHOW|TABLE|TRUNCATE|UPDATE';
const PROGRAM = '(?:replorch|psql|pg_isready|pg_dump|sudo|export) |--[a-z]';
/** A quoted name in the sentence is passed over, so that no command can begin inside it. */
const START = new RegExp(
  `"[^"]*"|(?<=^|: |run |with )(?<sql>${VERB}) |(?<=: )(?:(?<lowerSql>${VERB.toLowerCase()}) |(?<shell>${PROGRAM}))`,
  'g',
);
/** Outside its quotes, our SQL has neither. */
const SENTENCE_GOES_ON = /[.:] /;
/** Each try reads to the end of the text, and a server's message can be made to offer thousands. */
const MOST_TRIES = 20;

/** The parts, which joined are the text again. */
export function partsOf(text: string): Part[] {
  const parts: Part[] = [];
  let [position, tries] = [0, 0];
  for (const { index, groups = {} } of text.matchAll(START)) {
    const { sql, lowerSql, shell } = groups;
    if (index < position || !(sql ?? lowerSql ?? shell)) continue;
    if (++tries > MOST_TRIES) break;
    const rest = text.slice(index);
    const length = shell ? rest.length : lengthOfSql(rest);
    // In lower case a verb may be plain English, so it counts only if all the rest is SQL.
    if (length === 0 || (lowerSql && length < rest.length)) continue;
    parts.push(
      { kind: 'prose', text: text.slice(position, index) },
      { kind: shell ? 'shell' : 'sql', text: rest.slice(0, length) },
    );
    position = index + length;
  }
  parts.push({ kind: 'prose', text: text.slice(position) });
  return parts.filter((part) => part.text !== '');
}

/** Prose that leads up to a command, less the sentence that does so. */
export function withoutLead(prose: string): string {
  return prose.slice(0, Math.max(prose.lastIndexOf('. '), prose.lastIndexOf('; ')) + 1);
}

/** Without each sentence that ends in such a command, or has one in backticks. */
export function withoutCommands(text: string, isUnusable: (command: string) => boolean): string {
  const isKept = (sentence: string): boolean =>
    ![...sentence.matchAll(/`([^`]+)`/g)].some(([, command = '']) => isUnusable(command));
  const parts = partsOf(text);
  const last = parts.at(-1);
  const endsInOne = last?.kind === 'shell' && isUnusable(last.text);
  const kept = (endsInOne ? parts.slice(0, -1) : parts).map((part, place, all) => {
    if (part.kind !== 'prose') return part.text;
    const prose = endsInOne && place === all.length - 1 ? withoutLead(part.text) : part.text;
    return prose
      .split(/(?<=\. )/)
      .filter(isKept)
      .join('');
  });
  return kept.join('').trimEnd();
}

/** Up to the last semicolon before the sentence goes on. */
function lengthOfSql(text: string): number {
  let [position, length] = [0, 0];
  for (const token of tokensOf(text)) {
    if (token.kind === 'code' && SENTENCE_GOES_ON.test(token.text)) break;
    position += token.text.length;
    if (token.kind === ';') length = position;
  }
  return length;
}
