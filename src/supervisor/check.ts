import { THE_SERVICE } from '../core/model/event.ts';
import type { Status } from '../core/model/status.ts';
import { superviseLink } from './cutover/advance.ts';
import { answerDryRun } from './cutover/dry-run.ts';
import { releasingOnError } from './lease.ts';
import { Outrun } from './ports/registry.ts';
import type { Services } from './services.ts';

/** A check of such a link is short and seldom acts. It writes once, with its result, which halves the registry's bill. */
const QUIET: Status[] = ['healthy', 'paused', 'cut-over'];

/** A scheduled or triggered tick. It does not wait for one that is running: it says `busy`. */
export async function checkLink(services: Services, name: string, deadline: number): Promise<'checked' | 'busy' | 'missing'> {
  const lease = await services.registry.acquire(name, deadline, { lazily: true });
  if (typeof lease === 'string') return lease;
  try {
    await releasingOnError(lease, async () => {
      if (!QUIET.includes(lease.link.report.status)) await lease.save();
      await answerDryRun(services, lease, deadline);
      await superviseLink(services, lease, { by: THE_SERVICE, deadline });
    });
    return 'checked';
  } catch (error) {
    if (error instanceof Outrun) return 'busy';
    throw error;
  }
}
