import type { LinkRequest } from '../../core/model/spec.ts';
import { CommandError } from '../exit.ts';
import { lineAt } from '../saved-text.ts';
import { checkFrame, checkLink } from './check.ts';
import { type Mistake, type Node, NotYaml, readTree } from './tree.ts';

const MOST_MISTAKES = 20;
const LONGEST_MESSAGE = 1500;

/** Reads YAML, and so JSON too. Every mistake is reported as `file:line: what`. */
export function parseLinksFile(written: string, file: string): LinkRequest[] {
  const text = indentClosingBrackets(written);
  const { links, mistakes, isAll } = readLinks(text);
  if (mistakes.length === 0) return links;
  // Links that share an anchor share its mistakes.
  const distinct = [...new Map(mistakes.map((mistake) => [`${mistake.offset} ${mistake.message}`, mistake])).values()];
  const lines = distinct
    .toSorted((one, other) => one.offset - other.offset)
    .slice(0, MOST_MISTAKES)
    .map(({ offset, message }) => `${file}:${lineAt(text, offset)}: ${message.slice(0, LONGEST_MESSAGE)}`);
  throw new CommandError('usage', `${file} is not a valid links file. Nothing was changed.`, [
    ...lines,
    ...(distinct.length > MOST_MISTAKES ? [`and ${distinct.length - MOST_MISTAKES} more`] : []),
    ...(isAll ? [] : ['The rest of the file was not checked.']),
  ]);
}

/**
 * People close a list of several lines right under its field's name. Most parsers take that, but the standard and this parser
 * want the bracket further in. Only a line with nothing else on it is moved, and no line changes its number.
 */
function indentClosingBrackets(text: string): string {
  return text.replace(/^(?= *[\]}][\]}, ]*(?:#.*)?$)/gm, ' ');
}

interface Reading {
  links: LinkRequest[];
  mistakes: Mistake[];
  /** False if there were enough mistakes to stop at. */
  isAll: boolean;
}

function readLinks(text: string): Reading {
  let root: Node | undefined;
  try {
    root = readTree(text);
  } catch (error) {
    if (!(error instanceof NotYaml)) throw error;
    return { links: [], mistakes: [explainSyntax(error, text)], isAll: true };
  }
  const listed = root?.kind === 'fields' ? root.fields.get('links')?.node : undefined;
  if (root?.kind !== 'fields' || !listed) {
    const missing = { offset: 0, message: 'the file must have a `links` field that holds the list of links' };
    return { links: [], mistakes: [missing], isAll: true };
  }
  const links = new Map<string, LinkRequest>();
  let mistakes = checkFrame(root);
  for (const node of listed.kind === 'list' ? listed.items : []) {
    if (mistakes.length >= MOST_MISTAKES) return { links: [], mistakes, isAll: false };
    const link = checkLink(node, links);
    if (Array.isArray(link)) mistakes = mistakes.concat(link);
    else links.set(link.name, link);
  }
  return { links: [...links.values()], mistakes, isAll: true };
}

/** The parser's own words, unless the text shows a usual slip that they would not bring to mind. */
function explainSyntax({ offset, message }: Mistake, text: string): Mistake {
  // The parser takes such a slip for the start of a value, and so may stop only two lines further on.
  const breakBefore = (at: number): number => text.lastIndexOf('\n', at - 1);
  const start = breakBefore(breakBefore(breakBefore(offset))) + 1;
  const end = text.indexOf('\n', offset);
  const lines = text.slice(start, end < 0 ? undefined : end);
  const comment = lines.search(/^[ \t]*\/[/*]/m);
  if (comment >= 0) return { offset: start + comment, message: 'a comment starts with #, not with // or /*' };
  const fence = lines.search(/^```/m);
  if (fence >= 0) return { offset: start + fence, message: 'this line is Markdown; keep only what stands between the ``` lines' };
  const space = lines.indexOf('\u00a0');
  if (space < 0) return { offset, message };
  return { offset: start + space, message: 'this line has a no-break space, as text copied from a page can; type a plain one' };
}
