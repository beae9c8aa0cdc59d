import { chmod, mkdtemp, readdir, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, it } from 'vitest';
import { cleanEnvironment, launch, start } from './support/program.ts';

/** Starts the demo with a temporary folder of its own, to see what it leaves there. */
async function startDemo({ onTestFinished }, args, env = {}) {
  const folder = await mkdtemp(join(tmpdir(), 'replorch-demo-test-'));
  await chmod(folder, 0o755);
  const demo = start(['demo', ...args], { TMPDIR: folder, ...env });
  onTestFinished(async () => {
    await demo.stop();
    await rm(folder, { recursive: true, force: true });
  });
  return { ...demo, leftBehind: () => readdir(folder) };
}

// The demo runs local binaries only, and where the tests use Docker there may be none.
describe.skipIf(process.env.REPLORCH_TEST_DOCKER === 'true').concurrent('the demo', { timeout: 300_000 }, () => {
  it('tells the story, stays with commands that work, and cleans up on Ctrl-C', async (context) => {
    const { expect } = context;
    const demo = await startDemo(context, ['--stay']);
    const [, address, commands] = await demo.printed(/The console: (\S+)\s+In another terminal:([\s\S]*)Press Ctrl-C/);
    expect(demo.seen.stdout).toMatch(
      /shop is stalled[\s\S]*column-missing[\s\S]*\n +alter table[\s\S]*✓ applied[\s\S]*The rows are equal[\s\S]*stood still for [\d,]+ ms[\s\S]*Nothing was lost/,
    );
    expect((await fetch(address)).status).toBe(200);

    // A person answers the questions, and does not type faster than a link stalls.
    const script = commands
      .replace('replorch heal shop', 'until replorch health shop | grep -q stalled; do :; done; $& --yes; replorch wait shop')
      .replace('replorch repair shop', '$& --yes');
    const { text } = await launch('sh', ['-c', script], { env: cleanEnvironment() }).ended;
    expect(text).toMatch(/rename column[\s\S]*✓ applied[\s\S]*3 differences[\s\S]*3 repaired/);

    const [, port] = /source +127.0.0.1:(\d+)/.exec(demo.seen.stdout);
    expect((await demo.stop('SIGINT')).code).toBe(0);
    expect(await demo.leftBehind()).toEqual([]);
    await expect(fetch(`http://127.0.0.1:${port}`)).rejects.toMatchObject({ cause: { code: 'ECONNREFUSED' } });
  });

  it('cleans up when it is interrupted in the middle', async (context) => {
    const demo = await startDemo(context, []);
    await demo.printed(/2\. Create a link/);
    context.expect([(await demo.stop('SIGINT')).code, await demo.leftBehind()]).toEqual([130, []]);
  });

  it('says what to do when it has no PostgreSQL', async (context) => {
    const { code, stderr } = await (await startDemo(context, [], { REPLORCH_PG_BIN: '/nonexistent' })).ended;
    context.expect([code, stderr]).toEqual([1, context.expect.stringContaining('the folder that holds initdb')]);
  });
});
