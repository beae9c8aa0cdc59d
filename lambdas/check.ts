import { checkMessageSchema, requestsIn } from '../src/aws/check-messages.ts';
import { parseMessage } from '../src/aws/queue.ts';
import { describeError } from '../src/core/model/redact.ts';
import type { PluginModule } from '../src/plugins/load.ts';
import type { Services } from '../src/supervisor/services.ts';
import { answerRequest } from '../src/supervisor/triggers/answer-request.ts';
import type { CheckRequest } from '../src/supervisor/triggers/check-request.ts';
import { type QueueHandler, queueHandler } from './wiring/queue-handler.ts';
import { workerServices } from './wiring/worker-services.ts';

export async function createHandler(plugins: readonly PluginModule[]): Promise<QueueHandler> {
  const { services, refresh } = await workerServices(plugins);
  // Checks and lanes ask for each other. This ends the chain: a check that a lane asked for leaves lanes to the next scheduled one.
  const afterLane: Services = { ...services, queue: { ...services.queue, work: async () => undefined } };
  return queueHandler(services.log, refresh, async ({ body, attributes }, deadline) => {
    // A message that failed before must be tried in earnest, or a fault that comes and goes would leave no dead letter.
    const isFirstTry = attributes.ApproximateReceiveCount === '1';
    const answer = async (request: CheckRequest): Promise<void> => {
      const dueAt = isFirstTry ? request.dueAt : undefined;
      const outcome = await answerRequest(request.reason === 'job' ? afterLane : services, { ...request, dueAt }, deadline);
      if (request.reason !== 'schedule') services.log.info('Answered a request for a check.', { ...request, outcome });
    };
    const requests = requestsIn(parseMessage(checkMessageSchema, body));
    // Lambda freezes what is still running when the handler ends, so one link's failure must wait for the others.
    const outcomes = await Promise.allSettled(requests.map(answer));
    const failures = outcomes.flatMap((outcome, place) =>
      outcome.status === 'rejected' ? `${requests[place]?.link}: ${describeError(outcome.reason?.stack ?? outcome.reason)}` : [],
    );
    if (failures.length > 0) throw new Error(failures.join('\n'));
  });
}
