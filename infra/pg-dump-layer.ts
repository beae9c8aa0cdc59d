import { copyFileSync, existsSync, mkdirSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { Annotations, Stack, Stage } from 'aws-cdk-lib';
import { Architecture, Code, type FunctionOptions, LayerVersion } from 'aws-cdk-lib/aws-lambda';
import type { Construct } from 'constructs';
import { describeError } from '../src/core/model/redact.ts';
import { DEFAULT_MAJOR } from '../src/local/postgres/binaries.ts';
import { cacheFolder, downloadFromConda } from '../src/local/postgres/downloads.ts';

const PLATFORM = 'linux-aarch64';

/** What pg_dump loads besides the C library. It looks for them in the folder `lib` beside its own. */
const LIBRARIES =
  /^lib(pq|z|zstd|lz4|ssl|crypto|gssapi_krb5|krb5|krb5support|k5crypto|com_err|keyutils|ldap|lber|sasl2)\.so\.\d+$/;

/** Lambda unpacks a layer under /opt. Its folder `lib` would be on every program's library path, so this has a folder of its own. */
const FOLDER = 'pg_dump';

/**
 * What gives a function the pg_dump that judges a cutover. A link that is never cut over does without, so a machine that cannot
 * download it gets a warning. The cutover's readiness then names it too.
 */
export function withPgDump(scope: Construct): Pick<FunctionOptions, 'layers' | 'environment'> {
  if (!Stack.of(scope).bundlingRequired) return {};
  const layer = join(Stage.of(scope)?.outdir ?? 'cdk.out', 'bundles', scope.node.addr, 'layer');
  try {
    copyPgDump(downloaded(), join(layer, FOLDER));
  } catch (error) {
    const message = `The functions get no pg_dump, without which a cutover is refused, and a mirror leaves out aggregates, operators and the like: ${describeError(error)}. Install micromamba (https://mamba.readthedocs.io), and deploy again.`;
    Annotations.of(scope).addWarningV2('repl-orchestrator:noPgDump', message);
    return {};
  }
  const props = { code: Code.fromAsset(layer), compatibleArchitectures: [Architecture.ARM_64], description: 'pg_dump' };
  return { layers: [new LayerVersion(scope, 'PgDump', props)], environment: { REPLORCH_PG_BIN: `/opt/${FOLDER}/bin` } };
}

function downloaded(): string {
  const folder = `postgresql-${DEFAULT_MAJOR}-${PLATFORM}`;
  if (!existsSync(join(cacheFolder(), folder, 'bin', 'pg_dump')))
    downloadFromConda(folder, [`postgresql=${DEFAULT_MAJOR}`], console.error, PLATFORM);
  return join(cacheFolder(), folder);
}

function copyPgDump(prefix: string, target: string): void {
  const libraries = readdirSync(join(prefix, 'lib')).filter((name) => LIBRARIES.test(name));
  for (const folder of ['bin', 'lib']) mkdirSync(join(target, folder), { recursive: true });
  for (const file of ['bin/pg_dump', ...libraries.map((name) => `lib/${name}`)])
    copyFileSync(join(prefix, file), join(target, file));
}
