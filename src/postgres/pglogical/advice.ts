import type { Context } from '../../core/model/context.ts';
import { type Finding, info, warning } from '../../core/model/finding.ts';
import { NO_REMEDY, withFlag } from '../../core/model/remedy.ts';
import { type Constraint, lookupKey, sameNames, type Table } from '../../core/model/structure.ts';
import { isMapped, isShared } from '../../core/model/table-pair.ts';
import { supports } from '../../core/model/versions.ts';
import { identifier, literal, qualified } from '../../core/sql/quote.ts';
import { checkCascade } from './check-link.ts';
import { DEFAULT_MODE, factsOf, returnFeeds } from './facts.ts';
import { describeLockOut } from './rules.ts';

/** Longer than a job waits for the stream to pass a row that it has read. */
const LONGEST_PROVABLE_DELAY_SECONDS = 30;

export function advise(context: Context): Finding[] {
  const { spec } = context;
  const findings = [...checkCascade(context), ...adviseOnTables(context)];
  for (const side of ['source', 'subscriber'] as const) {
    const facts = factsOf(context, side);
    if (facts?.node && facts.lockedOut.length > 0) findings.push(warning('missing-privilege', ...describeLockOut(facts, side)));
  }
  const mode = spec.pglogical?.conflictResolution ?? factsOf(context, 'subscriber')?.mode;
  if (returnFeeds(context).length > 0 && mode === DEFAULT_MODE) {
    const message = `Under ${mode}, a row that both databases change at once ends up swapped, and stays different.`;
    findings.push(
      warning(
        'row-conflict',
        message,
        withFlag(
          'Write each row on one side only, or let the last update win in both directions',
          '--conflict-resolution last_update_wins',
        ),
      ),
    );
  }
  if ((spec.pglogical?.applyDelaySeconds ?? 0) > LONGEST_PROVABLE_DELAY_SECONDS) {
    const message = 'With so long a delay, a table can be verified or repaired only while nothing writes to it.';
    findings.push(
      warning('data-suspect', message, `Make the first copy at a quiet time, and follow it: replorch wait ${context.spec.name}`),
    );
  }
  for (const side of ['source', 'subscriber'] as const) {
    const isAffected =
      supports(context.snapshot[side], 'dropDatabaseBarrier') &&
      /^2\.(3|4\.[0-3]$)/.test(factsOf(context, side)?.extensionVersion ?? '');
    const message = `With pglogical 2.4.3 or earlier on PostgreSQL 15, DROP DATABASE can hang on the ${side}'s server, for any database.`;
    if (isAffected)
      findings.push(
        warning('caution', message, `Install 2.4.4 or later on the ${side}, and run there: ALTER EXTENSION pglogical UPDATE;`),
      );
  }
  if (context.pairs.length > 0 && !spec.adopt) {
    findings.push(
      info('unsupported', 'On the source, a table that is in a replication set can be dropped only with CASCADE.', NO_REMEDY),
    );
  }
  return findings;
}

function adviseOnTables(context: Context): Finding[] {
  const { spec, pairs } = context;
  return pairs.filter(isMapped).flatMap((pair) => {
    const { name: table, subscriber } = pair;
    const findings: Finding[] = [];
    const extra = subscriber.constraints.filter(
      ({ kind, columns }) => ['primary', 'unique', 'unique-index'].includes(kind) && !sameNames(columns, lookupKey(subscriber)),
    );
    if (extra.length > 0) {
      const message = `${table} has unique constraints beyond its key: ${extra.map(({ name }) => name).join(', ')}. pglogical can settle a conflict on only one, and may merge two rows or stop.`;
      findings.push(
        warning(
          'constraint-stricter',
          message,
          `Let nothing but this link write to the table, or run on the subscriber: ${extra.map((each) => dropping(subscriber, each)).join(' ')}`,
          { table },
        ),
      );
    }
    if (isShared(context, pair) && !spec.merge) {
      const remedy = `Run on each source: SELECT pglogical.alter_replication_set(${literal(spec.publicationName)}, replicate_truncate := false);`;
      findings.push(
        warning(
          'data-suspect',
          `Another subscription writes to ${table} too, and a TRUNCATE on one source empties it of every source's rows.`,
          remedy,
          { table },
        ),
      );
    }
    return findings;
  });
}

function dropping(table: Table, { kind, name }: Constraint): string {
  return kind === 'unique-index'
    ? `DROP INDEX ${qualified({ schema: table.schema, name })};`
    : `ALTER TABLE ${qualified(table)} DROP CONSTRAINT ${identifier(name)};`;
}
