import { type Context, isEstablished } from '../model/context.ts';
import { type Finding, info, warning } from '../model/finding.ts';
import { PROVIDER_FACTS } from '../model/provider.ts';
import { NO_REMEDY } from '../model/remedy.ts';
import { untestedVersion } from '../model/versions.ts';
import { identifier, literal, qualified } from '../sql/quote.ts';
import { isMigrationHistory } from '../tables/membership.ts';

const TOASTED = /^(text|varchar|bpchar|bytea|json|jsonb|xml|tsvector)$/;

/** What PostgreSQL does, or fails to do, with no warning of its own. Preflight says it aloud, and a running link quietly. */
export function checkCautions(context: Context): Finding[] {
  const { spec, state, snapshot, dialect } = context;
  const { source, subscriber } = snapshot;
  const advise = state.phase === 'provisioning' && !isEstablished(context) ? warning : info;
  const findings = context.pairs.flatMap((pair) => {
    const { name: table, published, selection } = pair;
    const publication = `ALTER PUBLICATION ${identifier(spec.publicationName)} DROP TABLE ${qualified(pair.source)};`;
    const found: Finding[] = [];
    if ((pair.columnList || published?.hasColumnList) && !dialect.traits.needsKey) {
      const message = `While ${table} has a column list, the source refuses a migration that drops a listed column or changes its type.`;
      found.push(advise('caution', message, `Begin such a migration with: ${publication}`, { table }));
    }
    const large = pair.columns.find(({ source: column }) => column.isArray || TOASTED.test(column.builtIn ?? ''))?.source.name;
    if ((selection?.where || published?.rowFilter) && pair.source.identity !== 'full' && large) {
      const message = `A row that an UPDATE moves into the filter of ${table} arrives without its large unchanged values, such as those of ${large}.`;
      const remedy = `If rows can move into the filter, verify on a schedule: replorch update ${spec.name} --verify-every 1d`;
      found.push(advise('caution', message, remedy, { table }));
    }
    if (published && !selection && !state.owns.publication && isMigrationHistory(pair.source)) {
      const message = `${table} is a migration tool's ledger. Replicated, it makes the subscriber's own tool skip DDL that it never ran.`;
      const remedy = source?.publication?.listsTables
        ? `Run on the source: ${publication}`
        : 'None, unless a tool migrates the subscriber: give that a ledger of another name.';
      found.push(info('caution', message, remedy, { table }));
    }
    return found;
  });
  if (source && subscriber && source.encoding !== subscriber.encoding) {
    const isLossless = subscriber.encoding === 'UTF8' && source.encoding !== 'SQL_ASCII';
    const effect = isLossless
      ? 'Text is converted on its way.'
      : 'Text that the subscriber cannot store stops the stream, or is stored as other characters.';
    const remedy = `CREATE DATABASE ${identifier(`${subscriber.database}_2`)} ENCODING ${literal(source.encoding)} TEMPLATE template0;`;
    const message = `The source's encoding is ${source.encoding} and the subscriber's ${subscriber.encoding}. ${effect}`;
    findings.push(advise('caution', message, isLossless ? NO_REMEDY : `To rule that out, link to another database: ${remedy}`));
  }
  for (const side of ['source', 'subscriber'] as const) {
    const untested = snapshot[side] && untestedVersion(snapshot[side]);
    const remedy = `Use a newer release of replorch if there is one. Until then, prove the rows often: replorch update ${spec.name} --verify-every 1d`;
    if (untested) findings.push(advise('caution', `The ${side}'s ${untested}`, remedy));
  }
  return [...checkPause(context), ...checkSynchronous(context), ...findings];
}

/** A pause is stored first, and takes effect once a check has disabled the subscription. */
function checkPause({ spec, state, snapshot: { subscriber } }: Context): Finding[] {
  const isEnabled = subscriber ? subscriber.subscription?.enabled : state.stream.progress?.enabled;
  if (!state.paused || !isEnabled) return [];
  const message =
    'The link is paused, but its subscription has not been disabled yet. The subscriber applies rows whenever it runs.';
  return [
    warning(
      'pause-pending',
      message,
      `The next check that reaches the subscriber disables it. To try now: replorch pause ${spec.name}`,
    ),
  ];
}

/** A subscription's name is its application_name, which `*` matches like any standby's. */
function checkSynchronous({ spec, snapshot: { source } }: Context): Finding[] {
  const names = source?.synchronousStandbys.toLowerCase().split(/[\s,()"]+/) ?? [];
  const isNamed = names.includes(spec.subscriptionName.toLowerCase());
  if (!isNamed && !names.includes('*')) return [];
  const message = `The source's synchronous_standby_names is '${source?.synchronousStandbys}', so the link counts as a synchronous standby. Commits on the source may wait for it, and hang while it is stalled or paused.`;
  const remedy = source?.hosting
    ? `Unless you mean that, name only the real standbys ${PROVIDER_FACTS[source.hosting].settingsPlace('source')}. To list them: SELECT application_name FROM pg_stat_replication;`
    : 'Unless you mean that, name the real standbys there, or run on the source: ALTER SYSTEM RESET synchronous_standby_names; SELECT pg_reload_conf();';
  return [(isNamed ? info : warning)('caution', message, remedy)];
}
