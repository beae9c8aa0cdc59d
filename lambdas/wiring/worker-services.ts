import type * as z from 'zod';
import { CloudWatchLogs } from '../../src/aws/cloudwatch-logs.ts';
import { AwsMonitor } from '../../src/aws/monitor.ts';
import { type laneMessageSchema, Queue } from '../../src/aws/queue.ts';
import { SecretsManagerStore } from '../../src/aws/secrets-manager-store.ts';
import { keepHeapSmall } from '../../src/local/heap.ts';
import { loadPlugins, type PluginModule } from '../../src/plugins/load.ts';
import { vaultFromEnvironment } from '../../src/plugins/vault/from-environment.ts';
import { parseVaultLogin } from '../../src/plugins/vault/login.ts';
import { builtInDetectors } from '../../src/postgres/detectors/built-in.ts';
import { engines } from '../../src/postgres/engines.ts';
import { openRowWorker } from '../../src/postgres/rows/worker.ts';
import { Credentials } from '../../src/supervisor/credentials.ts';
import type { Services } from '../../src/supervisor/services.ts';
import { commonServices } from './common-services.ts';
import { readEnvironment, workerEnvironment } from './environment.ts';

export interface Worker {
  services: Services;
  /** Reads what the stack's links add to the options. Each invocation starts with it. */
  refresh: () => Promise<void>;
}

/** The services of a function that reaches the databases. They last as long as its execution environment. */
export async function workerServices(modules: readonly PluginModule[]): Promise<Worker> {
  keepHeapSmall();
  const env = readEnvironment(workerEnvironment);
  const { checks, declared, home, ...common } = commonServices(env);
  const plugins = await loadPlugins(modules, { log: common.log });

  const secretsManager = new SecretsManagerStore(env.REPLORCH_SECRET_CACHE_SECONDS, home);
  const loginId = env.REPLORCH_VAULT_LOGIN_SECRET;
  const vault = vaultFromEnvironment(process.env, async () => {
    const stored = loginId ? await secretsManager.get(loginId) : undefined;
    return parseVaultLogin(stored?.value, `Store {"token"} or {"roleId", "secretId"} in ${loginId ?? 'vaultLoginSecretArn'}`);
  });
  const allowedHosts: string[] = [];
  const logGroups: string[] = [];
  let measured: string[] = [];
  const refresh = async (): Promise<void> => {
    const links = await declared.all();
    allowedHosts.splice(0, Infinity, ...new Set([...env.REPLORCH_ALLOWED_HOSTS, ...links.flatMap(({ hosts }) => hosts)]));
    logGroups.splice(0, Infinity, ...env.REPLORCH_LOG_GROUPS, ...links.flatMap((link) => link.logGroups));
    measured = links.filter(({ hasMetrics }) => hasMetrics).map(({ name }) => name);
  };

  const access = {
    credentials: new Credentials([secretsManager, ...vault, ...plugins.credentialStores]),
    allowedHosts,
  };
  const lanes = new Queue<z.infer<typeof laneMessageSchema>>(env.REPLORCH_JOB_QUEUE_URL);
  const exportedLogs = new CloudWatchLogs(logGroups);
  const services: Services = {
    ...common,
    ...access,
    engines,
    openRowWorker,
    clock: Date.now,
    memoryMegabytes: env.REPLORCH_MEGABYTES,
    jobLanes: env.REPLORCH_JOB_LANES,
    queue: {
      check: (link) => checks.send([{ link, reason: 'job', dueAt: Date.now() }]),
      work: (link, lane) => lanes.send([{ link, lane }]),
    },
    monitor: new AwsMonitor({
      installation: env.REPLORCH_NAME,
      topicArn: env.REPLORCH_TOPIC_ARN,
      hasOwnMetrics: (link) => env.REPLORCH_PER_LINK_METRICS || measured.includes(link),
    }),
    detectors: [...plugins.detectors, ...builtInDetectors(access, exportedLogs, env.REPLORCH_READ_SERVER_LOG)],
  };
  return { services, refresh };
}
