import type { Context } from '../model/context.ts';
import type { DatabaseProperties } from '../model/cutover.ts';
import { critical, type Finding, warning } from '../model/finding.ts';
import type { Side } from '../model/snapshot.ts';
import { identifier, literal } from '../sql/quote.ts';
/** What belongs to the database as a whole. */
export function checkDatabase({ snapshot }: Context, { source, subscriber }: Record<Side, DatabaseProperties>): Finding[] {
  const alter = `ALTER DATABASE ${identifier(snapshot.subscriber?.database ?? '')}`;
  const settings = Object.entries(source.settings).filter(([name, value]) => subscriber.settings[name] !== value);
  const triggers = source.eventTriggers.filter((name) => !subscriber.eventTriggers.includes(name));
  const findings = [
    ...settings.map(([name]) => {
      // A setting's value can be a secret, so it is not shown.
      const remedy = `Set it there with ${alter} SET. To see its value, run on the source: SELECT current_setting(${literal(name)});`;
      return warning('schema-differs', `The source's database sets ${name}, and the subscriber's not in the same way.`, remedy);
    }),
    ...triggers.map((name) =>
      warning(
        'schema-differs',
        `The subscriber lacks the event trigger ${name}.`,
        `Create it there. To see it, run on the source: SELECT * FROM pg_event_trigger WHERE evtname = ${literal(name)};`,
      ),
    ),
  ];
  if (source.collation !== subscriber.collation) {
    const message = `Text sorts by ${source.collation} on the source, and by ${subscriber.collation} on the subscriber.`;
    const remedy = 'If that matters, move to a database with the same locale. To compare them: SELECT * FROM pg_database;';
    findings.push(warning('schema-differs', message, remedy));
  }
  if (subscriber.isReadOnly) {
    const remedy = `Run on the subscriber: ${alter} SET default_transaction_read_only = off;`;
    findings.push(
      critical('unsupported', "The subscriber's transactions are read-only by default, so it would take no write.", remedy),
    );
  }
  return findings;
}
