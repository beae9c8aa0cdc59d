import * as z from 'zod';
import { isRds } from '../../core/model/provider.ts';
import type { Side } from '../../core/model/snapshot.ts';
import { resolveEndpoint } from '../../supervisor/endpoints.ts';
import { DatabaseFailure } from '../../supervisor/failure.ts';
import type { LogChunk, LogQuery, LogSource, SickLink } from '../../supervisor/ports/detector.ts';
import type { Services } from '../../supervisor/services.ts';
import { withSession } from '../session.ts';

const TAIL_BYTES = 2 ** 20;
const TIME = /^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d/;

// pg_read_file refuses a tail that starts within a character, so its binary form reads it.
const TAIL = `
  select pg_read_binary_file(file, greatest((pg_stat_file(file)).size - $1::bigint, 0), $1::bigint) as tail,
         to_char(to_timestamp($2::float8 / 1000) at time zone current_setting('log_timezone'), 'YYYY-MM-DD HH24:MI:SS') as from,
         to_char(to_timestamp($3::float8 / 1000) at time zone current_setting('log_timezone'), 'YYYY-MM-DD HH24:MI:SS') as to
  from pg_current_logfile('stderr') as file`;
const tailSchema = z.object({ tail: z.instanceof(Buffer).nullable(), from: z.string(), to: z.string() });

/** The end of the log file that a server is writing now. */
export class ServerLog implements LogSource {
  readonly name = 'server-log';
  readonly #services: Pick<Services, 'credentials' | 'allowedHosts'>;

  constructor(services: Pick<Services, 'credentials' | 'allowedHosts'>) {
    this.#services = services;
  }

  async read({ spec }: SickLink, side: Side, query: LogQuery): Promise<LogChunk[]> {
    const { endpoint } = await resolveEndpoint(this.#services, spec, side);
    const [found] = await withSession(endpoint, { statementTimeoutMs: 2000 }, async (session) => {
      if (!isRds(session.capabilities.hosting)) return session.rows(tailSchema, TAIL, [TAIL_BYTES, query.from, query.to]);
      if (side === 'source') return [];
      throw new Error(
        "RDS lets no role read its log file. Export the log to CloudWatch, and name it as the link's subscriber.logGroup.",
      );
    }).catch((error: unknown) => {
      if (!(error instanceof DatabaseFailure) || !error.lacksPrivilege) throw error;
      // The source's role is meant to have next to no rights.
      if (side === 'source') return [];
      throw new Error(
        `${error.message}. Let ${endpoint.username} execute pg_current_logfile(text), pg_stat_file(text) and pg_read_binary_file(text, bigint, bigint) on the subscriber.`,
      );
    });
    if (found?.tail) return [{ stream: side, text: linesBetween(found.tail.toString(), found.from, found.to) }];
    if (side === 'source') return [];
    throw new Error('The subscriber writes no log file. Turn logging_collector on, with stderr in log_destination.');
  }
}

/** A line that does not start with a time goes with the one before it. */
function linesBetween(text: string, from: string, to: string): string {
  let isWithin = true;
  const lines = text.split('\n').filter((line) => {
    const time = TIME.exec(line)?.[0];
    if (time) isWithin = from <= time && time <= to;
    return isWithin;
  });
  return lines.join('\n');
}
