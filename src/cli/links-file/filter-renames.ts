import { type Node, parse, SqlError } from 'libpg-query';

/** The fields of a parse tree that say where in the text something stands. */
const POSITION = /location$|list_(start|end)$|^stmt_len$/;

/** A filter's parse tree, without its columns' names, and those names in order. */
interface ParsedFilter {
  shape: string;
  columns: string[];
}

/**
 * The new name of each column that `written` reads and the source no longer has. It is empty unless such names are all that the
 * two filters differ in. `stored` is as the server prints it.
 */
export async function renamesInFilter(
  written: string | undefined,
  stored: string | undefined,
  onSource: ReadonlySet<string>,
): Promise<Map<string, string>> {
  if (!written || !stored || written === stored) return new Map();
  const [before, after] = await Promise.all([parseFilter(written), parseFilter(stored)]);
  if (!before || before.shape !== after?.shape) return new Map();
  const changed = before.columns
    .map((name, index) => [name, after.columns[index] ?? name] as const)
    .filter(([old, now]) => old !== now);
  return new Map(changed.every(([old, now]) => !onSource.has(old) && onSource.has(now)) ? changed : []);
}

/** Undefined for text that is no SQL. The service refuses such a filter, and says why. */
async function parseFilter(filter: string): Promise<ParsedFilter | undefined> {
  const tree = await parse(`select where ${filter}`).catch((error: unknown) => {
    if (!(error instanceof SqlError)) throw error;
  });
  if (!tree) return undefined;
  const columns: string[] = [];
  const shape = JSON.stringify(tree, (field, value: unknown) => {
    if (POSITION.test(field)) return undefined;
    if (typeof value !== 'object' || value === null) return value;
    const node = inOneSpelling(value as Node);
    if (!('ColumnRef' in node)) return node;
    const name = node.ColumnRef.fields?.at(-1);
    columns.push((name && 'String' in name && name.String.sval) || '*');
    return 'column';
  });
  return { shape, columns };
}

/** The server prints a filter with casts of its own, some numbers in quotes, LIKE as an operator, and IN as ANY or ALL. */
function inOneSpelling(node: Node): Node {
  if ('TypeCast' in node && node.TypeCast.arg) return inOneSpelling(node.TypeCast.arg);
  if ('A_Const' in node && node.A_Const.ival) return { A_Const: { sval: { sval: String(node.A_Const.ival.ival ?? 0) } } };
  if ('A_Const' in node && node.A_Const.fval) return { A_Const: { sval: { sval: node.A_Const.fval.fval } } };
  if (!('A_Expr' in node)) return node;
  const { kind, name, rexpr } = node.A_Expr;
  if (kind === 'AEXPR_LIKE' || kind === 'AEXPR_ILIKE') return { A_Expr: { ...node.A_Expr, kind: 'AEXPR_OP' } };
  if (kind !== 'AEXPR_IN' || !rexpr || !('List' in rexpr)) return node;
  const isNotIn = name?.some((part) => 'String' in part && part.String.sval === '<>');
  const array = { A_ArrayExpr: { elements: rexpr.List.items } };
  return { A_Expr: { ...node.A_Expr, kind: isNotIn ? 'AEXPR_OP_ALL' : 'AEXPR_OP_ANY', rexpr: array } };
}
