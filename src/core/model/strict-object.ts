import { closest } from 'fastest-levenshtein';
import * as z from 'zod';

/** An object that refuses an unknown field by naming it and the nearest known one. */
export function strictObject<Shape extends z.core.$ZodLooseShape>(
  shape: Shape,
): z.ZodObject<z.core.util.Writeable<Shape>, z.core.$strict> {
  const known = Object.keys(shape);
  const describe = (field: string): string => `unknown field "${field}"; did you mean "${closest(field, known)}"?`;
  return z.strictObject(shape, {
    error: (issue) =>
      issue.code === 'unrecognized_keys'
        ? issue.keys
            .slice(0, 10)
            .map((field) => describe(field.slice(0, 100)))
            .join(' ')
        : undefined,
  });
}

export interface FieldProblem {
  path: string;
  message: string;
}

export function fieldProblems(issues: readonly z.core.$ZodIssue[]): FieldProblem[] {
  return flatIssues(issues).map(({ path, message }) => ({ path: path.map(String).join('.'), message }));
}

/** One issue per mistake, with its whole path. For a union, the complaints of the branch that has the input's own type. */
export function flatIssues(issues: readonly z.core.$ZodIssue[], prefix: readonly PropertyKey[] = []): z.core.$ZodIssue[] {
  return issues.flatMap((issue) => {
    const path = [...prefix, ...issue.path];
    const branch =
      issue.code === 'invalid_union' &&
      issue.errors.find((found) => !found.some((inner) => inner.code === 'invalid_type' && inner.path.length === 0));
    return branch ? flatIssues(branch, path) : [{ ...issue, path }];
  });
}

export function describeProblems(problems: readonly FieldProblem[]): string {
  return problems.map(({ path, message }) => (path ? `${path}: ${message}` : message)).join('; ');
}
