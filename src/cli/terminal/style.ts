import picocolors from 'picocolors';
import stringWidth from 'string-width';
import { partsOf } from '../../client/wording/advice.ts';
import { sqlLines } from '../../client/wording/pastable-sql.ts';
import type { Status } from '../../core/model/status.ts';

const WIDEST_PROSE = 110;
/** A command in backticks and a quoted name count as one word. */
const WORD = / *(?:`[^`]{1,300}`|"[^"]{1,300}"|[^ ]){1,1000} */g;
/** Stands for a line break after which nothing may be indented, until the text is written. No printable text holds one. */
const BREAK_AT_MARGIN = '\u2028';

/** Whether a person is watching, on a screen that can be redrawn. */
export const onTerminal = Boolean(process.stdout.isTTY && process.stderr.isTTY) && process.env.TERM !== 'dumb';

export const style = picocolors.createColors(onTerminal && !process.env.NO_COLOR);

const STATUS_COLOUR: Record<Status, (text: string) => string> = {
  healthy: style.green,
  degraded: style.yellow,
  stalled: style.red,
  paused: style.magenta,
  provisioning: style.cyan,
  copying: style.cyan,
  deleting: style.cyan,
  'cut-over': style.magenta,
};

export function coloured(status: Status): string {
  return STATUS_COLOUR[status](status);
}

/**
 * Prose under a label, wrapped on a terminal. In a pipe it stays on one line, where grep can find it. A command in it is never
 * broken, so that it can be pasted, and SQL of several lines is set apart.
 */
export function hanging(label: string, labelWidth: number, text: string): string {
  const room = Math.max(30, Math.min(process.stdout.columns || WIDEST_PROSE, WIDEST_PROSE) - labelWidth - 1);
  const lines: string[] = [];
  let line = '';
  const endLine = (): void => {
    if (line.trim()) lines.push(line.trim());
    line = '';
  };
  for (const part of partsOf(text)) {
    if (part.kind === 'sql' && part.text.includes('\n')) {
      endLine();
      for (const each of sqlBlock(part.text)) lines.push(each);
      continue;
    }
    for (const word of part.kind === 'prose' && onTerminal ? (part.text.match(WORD) ?? []) : [part.text]) {
      if (onTerminal && stringWidth(line + word.trimEnd()) > room) endLine();
      line += word;
    }
  }
  endLine();
  return label + lines.join('\n').replaceAll('\n', `\n${' '.repeat(labelWidth)}`);
}

/** The lines of printable SQL. However they are indented later, those inside a function's body stay as they are. */
export function sqlBlock(sql: string): string[] {
  return sqlLines(sql).map((line) => style.cyan(line.replaceAll('\n', BREAK_AT_MARGIN)));
}

/** Lines as the text that is written. */
export function joined(lines: readonly string[]): string {
  return `${lines.join('\n').replaceAll(BREAK_AT_MARGIN, '\n')}\n`;
}

export function indented(lines: readonly string[], spaces = 2): string[] {
  return lines.flatMap((line) => line.split('\n')).map((line) => line && ' '.repeat(spaces) + line);
}
