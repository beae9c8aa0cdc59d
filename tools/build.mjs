// Compiles the Node code with tsc, and bundles the console for browsers and the program for a quick start. Run it with `npm run build`.
import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { chmodSync, existsSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { build } from 'esbuild';

const BROWSER = 'src/console/browser';
const INPUTS = ['src', 'lambdas', 'infra', 'tools/build.mjs', 'tsconfig.json', 'package.json', 'package-lock.json'];
/** Its extension keeps it out of the package. */
const STAMP = 'dist/inputs.tsbuildinfo';

function filesIn(path) {
  const found = statSync(path, { throwIfNoEntry: false });
  if (!found?.isDirectory()) return found ? [path] : [];
  return readdirSync(path).flatMap((name) => filesIn(join(path, name)));
}

/** A package that has no file of its licence names it in its manifest. */
function licenceOf(folder) {
  const { name, version, license } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));
  const file = readdirSync(folder).find((each) => /^licen[cs]e/i.test(each));
  return `${name} ${version} (${license})\n${file ? readFileSync(join(folder, file), 'utf8') : ''}`;
}

function digestOfInputs() {
  const hash = createHash('sha256');
  for (const file of INPUTS.flatMap(filesIn).toSorted()) hash.update(`\0${file}\0`).update(readFileSync(file));
  return hash.digest('hex');
}

// Every script builds first, and one that starts must not rewrite dist under another that is running from it.
const digest = digestOfInputs();
if (existsSync(STAMP) && readFileSync(STAMP, 'utf8') === digest) process.exit(0);
rmSync(STAMP, { force: true });

await build({
  entryPoints: [
    { in: `${BROWSER}/main.tsx`, out: 'console' },
    { in: `${BROWSER}/styles/console.css`, out: 'console' },
    `${BROWSER}/index.html`,
    `${BROWSER}/icon.svg`,
  ],
  loader: { '.html': 'copy', '.svg': 'copy' },
  outdir: 'dist/console',
  bundle: true,
  minify: true,
  format: 'esm',
  target: 'es2023',
  // The bundle holds a copy of Preact, whose licence must go with it.
  footer: { js: `/*! Preact\n${readFileSync('node_modules/preact/LICENSE', 'utf8')}*/` },
});

const { status } = spawnSync('tsc', ['--incremental'], { stdio: 'inherit', shell: process.platform === 'win32' });
if (status !== 0) process.exit(status ?? 1);

// Node takes longer to find and open a thousand modules than most commands take to run.
const program = JSON.parse(readFileSync('package.json', 'utf8')).bin.replorch;
const chunks = join(dirname(program), 'chunks');
rmSync(chunks, { recursive: true, force: true });
const { metafile } = await build({
  entryPoints: ['src/cli/main.ts'],
  outdir: dirname(program),
  chunkNames: 'chunks/[name]-[hash]',
  bundle: true,
  splitting: true,
  metafile: true,
  platform: 'node',
  format: 'esm',
  // These have native code or WebAssembly beside them, or are loaded only for AWS.
  external: ['classic-level', 'libpg-query', 'pg-native', '@aws-*', '@smithy/*'],
  // The CommonJS packages among the rest ask for Node's own modules with `require`.
  banner: { js: "import { createRequire as requireFor } from 'node:module'; const require = requireFor(import.meta.url);" },
});
const packages = Object.keys(metafile.inputs).flatMap((path) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? []);
writeFileSync(join(chunks, 'LICENSES.txt'), [...new Set(packages)].toSorted().map(licenceOf).join('\n\n'));

// A program installed with `npm link` runs from this very file.
chmodSync(program, 0o755);
writeFileSync(STAMP, digest);
