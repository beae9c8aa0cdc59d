/** Plain text, 'quoted text', $'bytes' or an escaped character: the pieces that `shellWord` makes a word of. */
const PIECE = /\$'(?<bytes>[^']*)'|'(?<quoted>[^']*)'|\\(?<escaped>.)|(?<space> +)|[^ ]/gsu;

/** The words of a command that a remedy ends in. */
export function shellWords(command: string): string[] {
  const words = [''];
  for (const { 0: piece, groups = {} } of command.trim().matchAll(PIECE)) {
    const { bytes, quoted, escaped, space } = groups;
    if (space) words.push('');
    else words[words.length - 1] += bytes === undefined ? (quoted ?? escaped ?? piece) : decoded(bytes);
  }
  return words;
}

function decoded(bytes: string): string {
  const codes = [...bytes.matchAll(/\\x([0-9a-f]{2})/gi)].map(([, hex = '']) => Number.parseInt(hex, 16));
  return new TextDecoder().decode(new Uint8Array(codes));
}
