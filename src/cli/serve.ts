import { type Command, Option } from 'commander';
import { tokenFileOf } from '../local/data-folder.ts';
import { keepHeapSmall } from '../local/heap.ts';
import { jsonLogger } from '../local/json-logger.ts';
import { Failure } from '../supervisor/failure.ts';
import { numberFrom } from './arguments.ts';
import { CommandError } from './exit.ts';
import { addExtensionOptions } from './extensions.ts';
import { withExamples } from './help.ts';
import type { LocalOptions } from './local-service.ts';
import { stopSignal } from './stop-signal.ts';

/** Anything cut off after this is finished by the next start. */
const STOP_PATIENCE_MS = 20_000;

export function addServeCommand(program: Command): void {
  const serve = program
    .command('serve')
    .description('run the service and its console in this process, with the registry on disk')
    .option('--port <number>', 'the port to listen on', numberFrom(0, 65535, true), 8080)
    .option('--host <address>', 'the address to listen on', '127.0.0.1')
    .option('--interval <seconds>', 'how often each link is checked', numberFrom(0.1, 86_400), 5)
    .option('--allow-host <pattern...>', 'hosts that a spec may name besides loopback, such as "*.db.example.com"', [])
    .option('--public-host <name...>', 'DNS names by which callers reach this service, as through a proxy', [])
    .option('--tls-cert <file>', 'speak HTTPS with this certificate and its chain, in PEM; a renewed file is picked up')
    .option('--tls-key <file>', "the certificate's private key, in PEM")
    .addOption(
      new Option('--webhook <url...>', 'post changes of status here, signed with REPLORCH_WEBHOOK_SECRET').env(
        'REPLORCH_WEBHOOK',
      ),
    );
  addExtensionOptions(serve).action(() => run(serve.optsWithGlobals<LocalOptions>()));
  withExamples(
    serve,
    'serve',
    'serve --port 9000 --data-dir /var/lib/replorch',
    'serve --webhook https://alerts.example.com/replorch',
  );
}

async function run(options: LocalOptions): Promise<void> {
  keepHeapSmall();
  const log = jsonLogger((line) => process.stdout.write(line));
  const stopped = stopSignal();
  const { startLocalService } = await import('./local-service.ts');
  const service = await startLocalService(options, log).catch((error: unknown) => {
    throw error instanceof Failure && error.kind === 'malformed' ? new CommandError('usage', error.message) : error;
  });
  const token = process.env.REPLORCH_TOKEN ? 'REPLORCH_TOKEN' : tokenFileOf(options.dataDir);
  log.info(`Listening on ${service.url}.`, { console: `${service.url}/`, dataDir: options.dataDir, token });
  log.info('Stopping.', { signal: await stopped });
  setTimeout(() => process.exit(0), STOP_PATIENCE_MS).unref();
  await service.stop();
}
