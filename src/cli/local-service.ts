import { join } from 'node:path';
import { createApp } from '../api/app.ts';
import { createConsole } from '../console/site.ts';
import { LOOPBACK_HOSTS } from '../core/model/allowed-hosts.ts';
import type { Secret } from '../core/model/credential.ts';
import { type CertificateFiles, followRenewals, readCertificate } from '../local/certificate.ts';
import { findOrCreateToken, lockDataFolder, registryFolderOf } from '../local/data-folder.ts';
import { metricsOf } from '../local/metrics.ts';
import { Scheduler } from '../local/scheduler.ts';
import { Tokens } from '../local/tokens.ts';
import { startWebhooks, type WebhookOptions } from '../local/webhooks/start.ts';
import { LocalStore } from '../plugins/local-store.ts';
import { MemoryStore } from '../plugins/memory-store.ts';
import type { Logger } from '../supervisor/ports/monitor.ts';
import { type ExtensionOptions, loadExtensions } from './extensions.ts';
import { listen } from './listen.ts';
import { openLocalServices } from './wiring.ts';

export interface LocalOptions extends ExtensionOptions, CertificateFiles, WebhookOptions {
  host: string;
  port: number;
  dataDir: string;
  /** Seconds between checks of a link. */
  interval: number;
  /** Hosts that specs may name, besides loopback. */
  allowHost: string[];
  /** Further names by which callers reach the service. */
  publicHost?: string[];
  /** How many tables, or ranges of one, a link's jobs work on at once. */
  jobLanes?: number;
  /** By credential id. They are stored before the first check. A service that is given them loads no other store, such as AWS's. */
  secrets?: Record<string, Secret>;
}

export interface LocalService {
  url: string;
  token: string;
  /** Stores a secret, such as that of a link which is yet to be made. */
  store(id: string, secret: Secret): Promise<unknown>;
  /** Lets running calls and checks end, then closes the registry. */
  stop(): Promise<void>;
}

/** The whole service in this process. */
export async function startLocalService(options: LocalOptions, log: Logger): Promise<LocalService> {
  const certificate = readCertificate(options);
  const undo = [await lockDataFolder(options.dataDir)];
  const stop = async (): Promise<void> => {
    for (const step of undo.splice(0).reverse()) await step();
  };
  try {
    const token = await findOrCreateToken(options.dataDir);
    const extensions = options.secrets ? undefined : await loadExtensions(options, log);
    const scheduler = new Scheduler();
    const { services, table, localRegistry, close } = await openLocalServices({
      registryFolder: registryFolderOf(options.dataDir),
      stores: [new LocalStore(join(options.dataDir, 'credentials')), new MemoryStore(), ...(extensions?.stores ?? [])],
      queue: scheduler,
      log,
      allowedHosts: [...LOOPBACK_HOSTS, ...options.allowHost],
    });
    undo.push(close);
    services.jobLanes = options.jobLanes ?? services.jobLanes;
    for (const [id, secret] of Object.entries(options.secrets ?? {})) await services.credentials.put(id, secret);
    services.detectors = extensions?.detectorsFor(services) ?? [];
    const webhooks = await startWebhooks(options, services, table);
    if (webhooks) {
      services.monitor = webhooks.monitor;
      undo.push(() => webhooks.outbox.stop());
    }

    const tokens = await Tokens.open(table, token);
    const metrics = async (): Promise<Response> =>
      metricsOf({
        links: await services.fleet.all(),
        intervalSeconds: options.interval,
        webhooksWaiting: webhooks?.outbox.size ?? 0,
      });
    const app = createApp(services, (c) => tokens.callerOf(c.req.header('authorization')), { tokens, metrics, localRegistry });
    const site = createConsole({ ...options, api: (request) => app.fetch(request) });
    const server = await listen(site.fetch, options, certificate);
    if (certificate) undo.push(followRenewals(options, certificate, server.renew, log));
    scheduler.start(services, options.interval);
    undo.push(() => scheduler.stop(), server.close);
    return { url: server.url, token, store: (id, secret) => services.credentials.put(id, secret), stop };
  } catch (error) {
    await stop();
    throw error;
  }
}
