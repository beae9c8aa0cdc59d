import { afterAll, vi } from 'vitest';

// Test files share their process, so none may leave its stubs to the next.
afterAll(() => {
  vi.unstubAllEnvs();
  vi.unstubAllGlobals();
  vi.restoreAllMocks();
  vi.useRealTimers();
});
