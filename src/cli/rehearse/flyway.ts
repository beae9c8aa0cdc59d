// Flyway goes by a file's name alone, whichever folder it is in.
import { basename } from 'node:path';

const VERSIONED = /^V(\d+(?:[._]\d+)*)(?:__.*)?\.sql$/;
const REPEATABLE = /^R__(.*)\.sql$/;
/** An undo migration, or a baseline, which Flyway runs only on an empty database. */
const NOT_FOR_MIGRATE = /^[UB]\d+(?:[._]\d+)*(?:__.*)?\.sql$/;
const CALLBACK =
  /^((?:before|after)(?:Each)?(?:Migrate|Undo|Clean|Info|Validate|Baseline|Repair|Connect|CreateSchema|Repeatables|Versioned)[A-Za-z]*|createSchema)(?:__(.*))?\.sql$/;

const partOf = (path: string, pattern: RegExp, group = 1): string | undefined => pattern.exec(basename(path))?.[group];

/**
 * The files that `flyway migrate` runs, in its order. Files that are not named in its way keep their places among the
 * versioned ones. Without a versioned or a repeatable file the list is another tool's, and stays as it is.
 */
export function inFlywayOrder(paths: readonly string[]): string[] {
  const named = (pattern: RegExp): string[] => paths.filter((path) => pattern.test(basename(path)));
  const versioned = named(VERSIONED).toSorted(byVersion);
  const repeatable = named(REPEATABLE).toSorted(byDescription(REPEATABLE, 1));
  if (versioned.length + repeatable.length === 0) return [...paths];

  const callbacks = named(CALLBACK).toSorted(byDescription(CALLBACK, 2));
  const on = (...events: string[]): string[] =>
    events.flatMap((event) => callbacks.filter((path) => partOf(path, CALLBACK) === event));
  const [beforeEach, afterEach] = [on('beforeEachMigrate'), on('afterEachMigrate')];
  const withCallbacks = (path: string): string[] => [...beforeEach, path, ...afterEach];

  let taken = 0;
  const once = paths.flatMap((path) => {
    const name = basename(path);
    if (VERSIONED.test(name)) return withCallbacks(versioned[taken++] ?? path);
    return [REPEATABLE, NOT_FOR_MIGRATE, CALLBACK].some((pattern) => pattern.test(name)) ? [] : path;
  });
  return [
    ...on('afterConnect', 'beforeValidate', 'afterValidate', 'beforeMigrate'),
    ...once,
    ...(versioned.length > 0 ? on('afterVersioned') : []),
    ...(repeatable.length > 0 ? on('beforeRepeatables') : []),
    ...repeatable.flatMap(withCallbacks),
    ...on('afterMigrateApplied', 'afterMigrate'),
  ];
}

/** Dots and underscores both divide a version into numbers of any length. One that is missing counts as 0. */
function byVersion(one: string, other: string): number {
  const numbersOf = (path: string): bigint[] => (partOf(path, VERSIONED) ?? '').split(/[._]/).map(BigInt);
  const [left, right] = [numbersOf(one), numbersOf(other)];
  for (let place = 0; place < Math.max(left.length, right.length); place++) {
    const difference = (left[place] ?? 0n) - (right[place] ?? 0n);
    if (difference !== 0n) return Number(difference);
  }
  return 0;
}

/** Flyway reads an underscore as a space and compares character codes, so 10 comes before 2, and Z before a. */
function byDescription(pattern: RegExp, group: number): (one: string, other: string) => number {
  const descriptionOf = (path: string): string => (partOf(path, pattern, group) ?? '').replaceAll('_', ' ');
  return (one, other) => {
    const [left, right] = [descriptionOf(one), descriptionOf(other)];
    return Number(left > right) - Number(left < right);
  };
}
