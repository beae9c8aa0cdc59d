import { Failure } from '../supervisor/failure.ts';

export const cursorAt = (position: string): string => Buffer.from(position).toString('base64url');

/** The position that a cursor stands for. Every position in its list starts with `prefix`. */
export function positionOf(cursor: string | undefined, prefix = ''): string | undefined {
  if (cursor === undefined) return undefined;
  const position = Buffer.from(cursor, 'base64url').toString();
  if (/^[\w#:. -]{1,250}$/.test(position) && position.startsWith(prefix)) return position;
  throw new Failure('malformed', 'bad-cursor', 'cursor: pass the nextCursor of the previous page unchanged.');
}
