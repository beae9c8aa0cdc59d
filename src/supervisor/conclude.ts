import { THE_SERVICE } from '../core/model/event.ts';
import { describeError } from '../core/model/redact.ts';
import { describeStatus, isReleasedAtLimit, type Report } from '../core/model/status.ts';
import { explainFindings } from './detect.ts';
import type { Lease } from './ports/registry.ts';
import type { Services } from './services.ts';

const MOST_FINDINGS_STORED = 100;

/** Stores a tick's report, ends its lease, and tells of a change of status. */
export async function conclude(services: Services, lease: Lease, report: Report): Promise<void> {
  const { link } = lease;
  const { name } = link.spec;
  const from = link.report.status;
  // A link that was paused before has the same status once it is released.
  const isJustReleased = isReleasedAtLimit(report) && !isReleasedAtLimit(link.report);
  const changed = from !== report.status || isJustReleased;
  // Only the lease's holder may tell of a change, and a quiet check has not taken the lease yet.
  if (changed) await lease.save();
  link.report = {
    ...report,
    findings: (await explainFindings(services, link, report, services.showsValues ?? false)).slice(0, MOST_FINDINGS_STORED),
  };
  const tell = (telling: Promise<void>): Promise<void> =>
    telling.catch((error) => services.log.error('the monitor failed', { link: name, error: describeError(error) }));

  if (changed) {
    const message = describeStatus(name, link.report);
    services.log.info(message, { link: name, from, to: report.status });
    await services.registry.record(link, {
      at: report.checkedAt,
      type: 'status',
      by: THE_SERVICE,
      message,
      from,
      to: report.status,
    });
    // Told before it is stored: after a crash in between, a person hears twice rather than never.
    const told = link.state.announced ?? from;
    // A verify that is only a precaution pages nobody, neither when it starts nor when it ends well.
    const isPrecaution =
      told === 'healthy' && report.status === 'copying' && report.findings.some(({ code }) => code === 'data-suspect');
    link.state.announced = isPrecaution ? told : undefined;
    if (isJustReleased || (!isPrecaution && told !== report.status)) await tell(services.monitor.statusChanged(link, told));
  }
  await lease.saveAndRelease();
  await tell(services.monitor.checked(link));
}
