import { printable, printableLines } from '../../client/wording/printable.ts';
import { joined } from './style.ts';

/** Where a command's words go. With --json, standard output holds only the result, and all else goes to standard error. */
export class Output {
  readonly json: boolean;

  constructor(json = false) {
    this.json = json;
  }

  /** The command's result. The view gets a copy in which no text can steer the terminal. */
  result<Data>(data: Data, view: (data: Data) => string[]): void {
    if (this.json) process.stdout.write(`${printableLines(JSON.stringify(data, null, 2))}\n`);
    else this.show(data, view);
  }

  /** Something for the reader on the way to the result. */
  show<Data>(data: Data, view: (data: Data) => string[]): void {
    this.say(...view(printable(data)));
  }

  /** For lines that hold nothing from a server or a file. */
  say(...lines: string[]): void {
    if (lines.length > 0) (this.json ? process.stderr : process.stdout).write(joined(lines));
  }
}
