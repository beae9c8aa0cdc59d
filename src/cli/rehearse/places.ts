// Finds the line of a migration that a change is told on.

/** As in PostgreSQL, anything beyond ASCII can be part of a word. */
const WORD = /[\w$\u0080-\uffff]+/;
const COMMENT_BREAK_OR_WORD = new RegExp(String.raw`--.*|\n|${WORD.source}`, 'g');

type Name = string | undefined;

const firstWordOf = (name: Name): string => WORD.exec(name ?? '')?.[0].toLowerCase() ?? '';

/** The lines on which the first words of some names stand outside comments. The text is read once for all of them. */
export class Mentions {
  readonly #lines = new Map<string, number[]>();

  constructor(text: string, names: readonly Name[]) {
    for (const word of names.map(firstWordOf)) if (word) this.#lines.set(word, []);
    if (this.#lines.size === 0) return;
    let line = 1;
    for (const [found] of text.toLowerCase().matchAll(COMMENT_BREAK_OR_WORD)) {
      if (found === '\n') line++;
      const lines = this.#lines.get(found);
      if (lines && lines.at(-1) !== line) lines.push(line);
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
