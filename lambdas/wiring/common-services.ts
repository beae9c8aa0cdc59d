import { Logger as PowertoolsLogger } from '@aws-lambda-powertools/logger';
import { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { type CheckMessage, groupLinks } from '../../src/aws/check-messages.ts';
import { CLIENT_SETTINGS } from '../../src/aws/client-settings.ts';
import { DeclaredLinks } from '../../src/aws/declared-links.ts';
import { Queue } from '../../src/aws/queue.ts';
import { openRegistry } from '../../src/aws/registry/open.ts';
import { DynamoTable } from '../../src/aws/registry/table.ts';
import type { Home } from '../../src/aws/secret-names.ts';
import type { LinkSummary } from '../../src/core/model/link.ts';
import type { Services } from '../../src/supervisor/services.ts';
import type { CheckRequest } from '../../src/supervisor/triggers/check-request.ts';
import type { CommonEnvironment } from './environment.ts';

export interface CommonServices extends Pick<Services, 'registry' | 'jobs' | 'fleet' | 'log'> {
  checks: Queue<CheckMessage>;
  declared: DeclaredLinks;
  home: Home;
}

/** What every function has. */
export function commonServices(env: CommonEnvironment): CommonServices {
  const logger = new PowertoolsLogger({ serviceName: env.REPLORCH_NAME });
  const client = new DynamoDBClient(CLIENT_SETTINGS);
  return {
    ...openRegistry(client, env.REPLORCH_TABLE),
    declared: new DeclaredLinks(new DynamoTable(client, env.REPLORCH_TABLE)),
    log: {
      info: (message, fields = {}) => logger.info(message, fields),
      error: (message, fields = {}) => logger.error(message, fields),
    },
    checks: new Queue(env.REPLORCH_CHECK_QUEUE_URL),
    home: { region: process.env.AWS_REGION, account: env.REPLORCH_ACCOUNT },
  };
}

/** Queues a check of each link now, and says why in the log. */
export async function lookNow(
  { checks, log }: CommonServices,
  links: readonly LinkSummary[],
  reason: CheckRequest['reason'],
  cause: string,
): Promise<void> {
  if (links.length === 0) return;
  log.info(`Asking for a check after ${cause}.`, { links: links.map(({ name }) => name) });
  await checks.send(groupLinks(links).map((names) => ({ links: names, reason, dueAt: Date.now() })));
}
