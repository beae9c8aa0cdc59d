import * as z from 'zod';
import { supports } from '../../core/model/versions.ts';
import { resolveEndpoint } from '../../supervisor/endpoints.ts';
import type { Detector, SickLink } from '../../supervisor/ports/detector.ts';
import type { Services } from '../../supervisor/services.ts';
import { withSession } from '../session.ts';

const COUNTERS = `
  select to_jsonb(stats) from pg_stat_subscription_stats stats join pg_subscription sub on sub.oid = stats.subid
  where sub.subname = $1 and sub.subdbid = (select oid from pg_database where datname = current_database())`;

/** What the subscriber counts about a subscription's errors. It needs no log, and so answers when nothing else can. */
export class SubscriptionState implements Detector {
  readonly name = 'subscription-state';
  readonly quotesNoRows = true;
  readonly #services: Pick<Services, 'credentials' | 'allowedHosts'>;

  constructor(services: Pick<Services, 'credentials' | 'allowedHosts'>) {
    this.#services = services;
  }

  async explain({ spec, findings }: SickLink): Promise<string | undefined> {
    // Any other stall has no counted error, or a finding that says more than a count can.
    if (!findings.some(({ code }) => code === 'apply-error' || code === 'copy-stuck')) return undefined;
    const { endpoint } = await resolveEndpoint(this.#services, spec, 'subscriber');
    const counters = await withSession(endpoint, { statementTimeoutMs: 2000 }, async (session) =>
      supports(session, 'subscriptionStatistics')
        ? session.value(z.record(z.string(), z.unknown()).optional(), COUNTERS, [spec.subscriptionName])
        : undefined,
    );
    // Each release adds kinds of conflict, so the columns are not listed here.
    const raised = Object.entries(counters ?? {}).filter(([name, count]) => /_count$|^confl_/.test(name) && Number(count) > 0);
    if (raised.length === 0) return undefined;
    return `pg_stat_subscription_stats counts ${raised.map(([name, count]) => `${name} = ${count}`).join(', ')}.`;
  }
}
