// Finds the line of a migration that a change is told on.

/** As in PostgreSQL, anything beyond ASCII can be part of a word. */
const WORD = /[\w$\u0080-\uffff]+/;
const COMMENT_OR_WORD = new RegExp(`--.*|${WORD.source}`, 'g');

type Name = string | undefined;

const firstWordOf = (name: Name): string => WORD.exec(name ?? '')?.[0].toLowerCase() ?? '';

/** The lines on which the first words of some names stand outside comments. The text is read once for all of them. */
export class Mentions {
  readonly #lines = new Map<string, number[]>();

  constructor(text: string, names: readonly Name[]) {
    for (const word of names.map(firstWordOf)) if (word) this.#lines.set(word, []);
    if (this.#lines.size === 0) return;
    const lower = text.toLowerCase();
    let [line, counted] = [1, 0];
    for (const { 0: word, index } of lower.matchAll(COMMENT_OR_WORD)) {
      const lines = this.#lines.get(word);
      if (!lines) continue;
      for (; counted < index; counted++) if (lower[counted] === '\n') line++;
      if (lines.at(-1) !== line) lines.push(line);
    }
  }

  first(name: Name, from = 1): number | undefined {
    return this.#lines.get(firstWordOf(name))?.find((line) => line >= from);
  }

  /** The line that is likeliest to have made a change: the first to name the column, from the table's first mention on. */
  lineOf(table: Name, column: Name): number {
    const ofTable = this.first(table) ?? 1;
    return this.first(column, ofTable) ?? ofTable;
  }
}
