import * as z from 'zod';
import { groupLinks } from '../src/aws/check-messages.ts';
import { publishFleetMetrics } from '../src/aws/metrics.ts';
import { dueSeconds, MINUTE_SECONDS } from '../src/supervisor/triggers/schedule.ts';
import { commonServices } from './wiring/common-services.ts';
import { readEnvironment, triggerEnvironment } from './wiring/environment.ts';

const scheduledSchema = z.object({ time: z.iso.datetime().transform(Date.parse) });

/** EventBridge fires once a minute at most, so a shorter interval is made of delayed messages. */
export function createHandler(): (event: unknown) => Promise<void> {
  const env = readEnvironment(triggerEnvironment);
  const { fleet, checks } = commonServices(env);
  return async (event) => {
    const links = await fleet.all();
    const now = Date.now();
    publishFleetMetrics(env.REPLORCH_NAME, links, now);
    // The event's own time, because a late start could fall into the next minute.
    const delays = dueSeconds(scheduledSchema.safeParse(event).data?.time ?? now, env.REPLORCH_INTERVAL_SECONDS);
    // A second apart, so that a few instances do all the work. Each further one would read every secret and table again.
    const spreadSeconds = Math.min(env.REPLORCH_INTERVAL_SECONDS, MINUTE_SECONDS);
    const groups = groupLinks(links);
    const messages = delays.flatMap((delay) =>
      groups.map((names, place) => ({
        links: names,
        reason: 'schedule' as const,
        dueAt: now + (delay + (place % spreadSeconds)) * 1000,
      })),
    );
    await checks.send(messages, ({ dueAt = now }) => (dueAt - now) / 1000);
  };
}
