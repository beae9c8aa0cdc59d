// Enforces the layering that docs/architecture.md describes.
import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join, relative, sep } from 'node:path';
import { fileURLToPath } from 'node:url';

const ADAPTERS = ['postgres', 'aws', 'plugins', 'api', 'local', 'console', 'registry'];
const PURE_PACKAGES = ['zod', 'fastest-levenshtein', 'node:crypto'];
const IMPURE =
  /\bDate\.now\b|\bnew Date\(\)|\bMath\.random\b|\brandom(UUID|Bytes)\b|\bprocess\.|\bconsole\.|\bset(Timeout|Interval)\b|\bfetch\(/;
const ENGINE_NAME = /['"`](native|pglogical)['"`]|\.pglogical\b/;
const KNOWS_ENGINES = /^src\/(postgres\/(native\/|pglogical\/|engines\.ts)|core\/model\/spec\.ts)/;
const IMPORT = /^(?:import|export)\b([^;'"]*?)\bfrom '([^']+)'|\bimport\(\s*'([^']+)'|^import '([^']+)'/gm;

const layerOf = (path) => (path.startsWith('src/') ? path.split('/')[1] : path.split('/')[0]);

/** Each may import only those before it. The files beside them may import all. */
const CORE_FOLDERS = ['sql', 'model', 'schema', 'data', 'tables', 'link', 'suspicion', 'mirror', 'dump', 'cutover', 'rehearsal'];

function rankInCore(path) {
  const rank = CORE_FOLDERS.indexOf(path.split('/')[2]);
  return rank < 0 ? CORE_FOLDERS.length : rank;
}

function mayImport(layer, target, typeOnly) {
  if (layer === target) return true;
  if (layer === 'core') return false;
  if (layer === 'supervisor') return target === 'core';
  // What calls the API over HTTP shares its schemas, and nothing else of it.
  if (['console', 'client'].includes(layer) && ['api', 'client'].includes(target)) return typeOnly || target === 'client';
  // These two hold the tables that the registry is kept in.
  if (['aws', 'local'].includes(layer) && target === 'registry') return true;
  // One credential store keeps its files in the data folder.
  if (layer === 'plugins' && target === 'local') return true;
  // pg_dump is found, or downloaded, as a rehearsal's server is.
  if (layer === 'postgres' && target === 'local') return true;
  if ([...ADAPTERS, 'client'].includes(layer)) return ['core', 'supervisor'].includes(target);
  return !['test', 'tools'].includes(target);
}

/** It imports nothing, and the SQL below the model goes by it too. */
const VERSIONS = 'core/model/versions.ts';

/** What is wrong with one source file, as sentences. */
export function violations(path, text) {
  const layer = layerOf(path);
  const code = text.replace(/\/\*[\s\S]*?\*\/|^\s*\/\/.*$/gm, '');
  const found = [];
  for (const [, clause = '', ...specifiers] of code.matchAll(IMPORT)) {
    const specifier = specifiers.find(Boolean);
    if (specifier.startsWith('.')) {
      const imported = join(dirname(path), specifier).split(sep).join('/');
      const target = layerOf(imported);
      if (!mayImport(layer, target, clause.trim().startsWith('type ')))
        found.push(`${layer} may not import ${target} (${specifier})`);
      else if (layer === 'core' && !imported.endsWith(VERSIONS) && rankInCore(imported) > rankInCore(path))
        found.push(`core's folders import one way only (${specifier})`);
    } else if (layer === 'core' && !PURE_PACKAGES.includes(specifier)) found.push(`core may not import ${specifier}`);
    else if (specifier === 'pg' && layer !== 'postgres') found.push('only src/postgres may import pg');
    else if (layer === 'supervisor' && !/^(node:|zod$|p-queue$|lru-cache$)/.test(specifier))
      found.push(`supervisor may not import ${specifier}`);
  }
  if (layer === 'core' && IMPURE.test(code)) found.push(`core may not use ${IMPURE.exec(code)[0]}`);
  if (/^src\/(core|supervisor|postgres)\//.test(path) && !KNOWS_ENGINES.test(path) && ENGINE_NAME.test(code)) {
    found.push("only an engine's own folder may know its name");
  }
  return found.map((problem) => `${path}: ${problem}`);
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const paths = readdirSync('.')
    .filter((folder) => ['src', 'lambdas', 'infra'].includes(folder))
    .flatMap((folder) =>
      readdirSync(folder, { recursive: true }).map((name) => relative('.', join(folder, name)).split(sep).join('/')),
    )
    .filter((path) => /\.tsx?$/.test(path));
  const problems = paths.flatMap((path) => violations(path, readFileSync(path, 'utf8')));
  console.log(problems.length > 0 ? problems.join('\n') : `The imports of ${paths.length} files follow the layering.`);
  process.exitCode = problems.length > 0 ? 1 : 0;
}
