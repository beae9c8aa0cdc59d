import { type DumpEntry, isAttributeEntry, isPublicSchema, labelOf, mayHoldSecrets, objectOf } from '../dump/entry.ts';
import type { Restoration } from '../dump/remainder.ts';
import type { DumpScope } from '../dump/scope.ts';
import { sentence } from '../link/reachability.ts';
import type { Context } from '../model/context.ts';
import { critical, type Finding, info, warning } from '../model/finding.ts';
import { hidePasswords } from '../model/redact.ts';
import { NO_REMEDY, withFlag } from '../model/remedy.ts';
import type { Side } from '../model/snapshot.ts';
import { findingOf } from '../schema/difference.ts';
import { type ExplainedDifference, runOrMirror } from './schema-differences.ts';

/** These belong to a database as a whole. Unless a cutover is asked to bring that, another database may be meant to differ in them. */
const OF_DATABASE = /^(DATABASE|EVENT TRIGGER|PUBLICATION|SERVER|USER MAPPING|FOREIGN DATA WRAPPER)/;
/** An application runs the same without these. */
const MINOR = ['SCHEMA', 'COMMENT', 'STATISTICS', 'DATABASE PROPERTIES'];
const OF_ROLES = ['ACL', 'DEFAULT ACL'];
const MOST_NAMED = 5;
const LONGEST_EXCERPT = 300;

/** What pg_dump has shown of the two sides, and what came of trying to remove each difference. */
export interface DumpComparison {
  scope: DumpScope;
  restorations: Restoration[];
  /** The server's error for each script that it refused. */
  errors: ReadonlyMap<Restoration, string>;
  /** Whether the cutover has already made what it makes beforehand, so that whatever of that still differs will stay so. */
  isRestored: boolean;
}

function isComing({ errors, isRestored }: DumpComparison, restoration: Restoration): boolean {
  return !errors.has(restoration) && (restoration.when === 'switch' || (restoration.when === 'beforehand' && !isRestored));
}

export function dueAtSwitch(comparison: DumpComparison): Restoration[] {
  return comparison.restorations.filter((each) => each.when === 'switch' && isComing(comparison, each));
}

/**
 * What an application would find missing or changed on the subscriber. pg_dump is the judge. Where the catalogs show the same
 * difference, they give the finding, since they know the ALTER that removes it.
 */
export function checkDumps(
  context: Context,
  comparison: DumpComparison,
  explained: readonly ExplainedDifference[],
  wholeDatabase: boolean,
): Finding[] {
  const { scope, restorations, errors } = comparison;
  const ofObjects = restorations.filter((each) => each.kind !== 'owner' && !isAttributeEntry(each.wanted));
  const settled = new Set(
    ofObjects.filter((each) => isComing(comparison, each) || errors.has(each)).map(({ wanted }) => wanted.oid),
  );
  const kept = explained.filter(({ oid }) => oid === undefined || !settled.has(oid));
  const told = new Set(kept.flatMap(({ oid, rootOid }) => [oid, rootOid]));
  const lacking = new Set(
    ofObjects.filter((each) => each.kind === 'missing' && !isComing(comparison, each)).map(({ wanted }) => wanted),
  );

  const [findings, ofRoles]: [Finding[], Restoration[]] = [[], []];
  for (const restoration of restorations.filter((each) => !isComing(comparison, each))) {
    const { kind, wanted } = restoration;
    const subject = scope.subjectOf(wanted);
    const error = errors.get(restoration);
    // Of an object that the subscriber lacks, only the object itself is named.
    if (subject !== wanted && lacking.has(subject)) continue;
    const isOfRoles = kind === 'owner' || OF_ROLES.includes(wanted.type);
    if (isOfRoles && !(wholeDatabase && takesRightsAway(restoration, error))) ofRoles.push(restoration);
    else if (isOfRoles || error || !told.has(wanted.oid)) {
      const isCritical = error
        ? wholeDatabase || !OF_DATABASE.test(subject.type)
        : matters(context, restoration, subject, wholeDatabase);
      const remedy = runOrMirror(context, mayHoldSecrets(wanted) ? '' : restoration.script, wholeDatabase);
      const where = { table: scope.tableOf(wanted), object: objectOf(wanted) };
      findings.push(
        (isCritical ? critical : warning)(
          isOfRoles ? 'grants-differ' : 'schema-differs',
          describe(restoration, error),
          remedy,
          where,
        ),
      );
    }
  }
  return [
    ...kept.flatMap((each) => findingOf(context, each)),
    ...findings,
    ...summarizeRights(context, ofRoles, wholeDatabase),
    ...announce(comparison),
  ];
}

/** Whether a role could do less on the subscriber. A GRANT that the login may not give is no error, but only has no effect. */
function takesRightsAway({ kind, wanted, existing }: Restoration, error: string | undefined): boolean {
  if (kind === 'owner') return !isPublicSchema(wanted);
  const given = new Set(existing?.create.split('\n'));
  const isLacking = (line: string): boolean => /^(ALTER DEFAULT PRIVILEGES .* )?GRANT /.test(line) && !given.has(line);
  return error !== undefined || wanted.create.split('\n').some(isLacking);
}

function matters({ spec }: Context, { kind, wanted }: Restoration, subject: DumpEntry, wholeDatabase: boolean): boolean {
  if (kind === 'tablespace' || MINOR.includes(wanted.type)) return false;
  if (OF_DATABASE.test(subject.type)) return wholeDatabase;
  // Without a mirror of everything, the subscriber may have an index or a constraint under another name.
  return spec.mirror === 'all' || wanted.type === 'TABLE';
}

function describe({ kind, wanted, existing }: Restoration, error: string | undefined): string {
  const label = labelOf(wanted);
  const refusal = error ? ` The server refuses to make it so: ${sentence(error)}` : '';
  if (!existing) return `The subscriber lacks ${label}.${refusal}`;
  if (kind === 'owner') return `On the subscriber, ${label} belongs to ${existing.owner} and not to ${wanted.owner}.${refusal}`;
  if (kind === 'tablespace') return `On the subscriber, ${label} is in another tablespace.`;
  return `The subscriber has another form of ${label}.${mayHoldSecrets(wanted) ? '' : excerpt(wanted, existing)}${refusal}`;
}

/** The first line in which the two dumps part. */
function excerpt(wanted: DumpEntry, existing: DumpEntry): string {
  const linesOf = ({ create }: DumpEntry): string[] =>
    hidePasswords(create)
      .split('\n')
      .map((line) => line.trim().replace(/,$/, ''));
  const [theirs, ours] = [linesOf(wanted), linesOf(existing)];
  const place = theirs.findIndex((line, index) => line !== ours[index]);
  if (place < 0) return '';
  const quote = (line = ''): string => `\`${line.slice(0, LONGEST_EXCERPT)}\``;
  return ` Where pg_dump prints ${quote(theirs[place])} for the source, it prints ${quote(ours[place])} there.`;
}

/** A role that is missing makes the rights of every table differ, so these share one finding. */
function summarizeRights(context: Context, differing: readonly Restoration[], wholeDatabase: boolean): Finding[] {
  if (differing.length === 0) return [];
  const labels = differing
    .slice(0, MOST_NAMED)
    .map(({ kind, wanted }) => `${kind === 'owner' ? 'the owner of ' : ''}${labelOf(wanted)}`);
  const more = differing.length > MOST_NAMED ? `, and ${differing.length - MOST_NAMED} more` : '';
  const remedy = runOrMirror(context, differing.map(({ script }) => script).join('\n'), wholeDatabase);
  return [warning('grants-differ', `These differ on the subscriber: ${labels.join(', ')}${more}.`, remedy)];
}

function announce(comparison: DumpComparison): Finding[] {
  const coming = comparison.restorations.filter((each) => isComing(comparison, each));
  const labels = coming.slice(0, MOST_NAMED).map(({ wanted }) => labelOf(wanted));
  const more = coming.length > MOST_NAMED ? `, and ${coming.length - MOST_NAMED} more` : '';
  const message = `The cutover makes these as pg_dump prints them: ${labels.join(', ')}${more}.`;
  return coming.length > 0 ? [info('schema-differs', message, NO_REMEDY)] : [];
}

/** Without pg_dump's word, nothing says that the schemas are equal. */
export function undumpable(side: Side, error: string): Finding {
  const message = `pg_dump could not read the ${side}, so the two schemas are not known to be equal: ${sentence(error)}`;
  const remedy = withFlag('Remove the cause. Or compare the two yourself, and accept that', '--ignore schema-differs:pg_dump');
  return critical('schema-differs', message, remedy, { object: 'pg_dump' });
}

/** A seeded target has what the source had at the time of its backup, and may have dropped since. */
export function leftFromSeed(entry: DumpEntry): Finding {
  const remedy =
    entry.drop && !mayHoldSecrets(entry)
      ? `Run on the subscriber: ${entry.drop.trim()}`
      : 'Take it back there. To see it: pg_dump --schema-only --create';
  return critical('schema-differs', `Only the subscriber has ${labelOf(entry)}.`, remedy, { object: objectOf(entry) });
}
