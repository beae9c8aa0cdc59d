import { CommandError } from './exit.ts';

/** Text as editors and shells save it: UTF-8 or UTF-16, with or without a byte-order mark, with any line ending. */
export function decodeText(bytes: Uint8Array, what: string): string {
  const encoding = encodingOf(bytes);
  try {
    return unify(new TextDecoder(encoding, { fatal: true }).decode(bytes));
  } catch {
    const text = unify(new TextDecoder(encoding).decode(bytes));
    throw new CommandError('usage', `${what}:${lineAt(text, text.indexOf('\ufffd'))}: this is not UTF-8 text. Save it as UTF-8.`);
  }
}

/** A file that was converted twice has several carriage returns before each line feed. */
function unify(text: string): string {
  return text.replace(/(?<!\r)\r+\n/g, '\n').replaceAll('\r', '\n');
}

/** The number of the line that an offset is on. */
export function lineAt(text: string, offset: number): number {
  let line = 1;
  for (let at = text.indexOf('\n'); at >= 0 && at < offset; at = text.indexOf('\n', at + 1)) line++;
  return line;
}

function encodingOf([first, second]: Uint8Array): string {
  // Without a mark, UTF-16 shows by the zero half of its first character.
  if ((first === 0xff && second === 0xfe) || (first !== 0 && second === 0)) return 'utf-16le';
  return (first === 0xfe && second === 0xff) || first === 0 ? 'utf-16be' : 'utf-8';
}

/** Reads a file, a pipe or a device, but never more than `mostMiB`. */
export async function readText(stream: AsyncIterable<Buffer>, what: string, mostMiB = 1): Promise<string> {
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of stream) {
      size += chunk.length;
      if (size > mostMiB * 2 ** 20) break;
      chunks.push(chunk);
    }
  } catch (error) {
    const { code = '' } = error as NodeJS.ErrnoException;
    const cause = { ENOENT: 'there is no such file', EISDIR: 'it is a folder', EACCES: 'permission is denied' }[code] ?? code;
    throw new CommandError('usage', `Cannot read ${what}: ${cause}. Check the path.`);
  }
  if (size > mostMiB * 2 ** 20)
    throw new CommandError('usage', `${what} is over the limit of ${mostMiB} MiB. Is it the right file?`);
  return decodeText(Buffer.concat(chunks), what);
}
