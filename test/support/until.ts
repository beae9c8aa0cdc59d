import { setTimeout as sleep } from 'node:timers/promises';

/** Polls until `probe` gives something truthy, and returns it. `what` may be a function, to describe the last state seen. */
export async function until(what, probe, patienceMs = 60_000) {
  const deadline = Date.now() + patienceMs;
  // A probe is often a whole check, so a long wait probes less often and leaves the cores to other tests.
  for (let pauseMs = 100; ; pauseMs = Math.min(pauseMs * 1.3, 600)) {
    const value = await probe();
    if (value) return value;
    if (Date.now() > deadline) throw new Error(`gave up waiting for ${typeof what === 'function' ? what() : what}`);
    await sleep(pauseMs);
  }
}
