export const MINUTE_SECONDS = 60;

/**
 * The seconds after the start of a minute at which links are due. They are multiples of the interval since the epoch,
 * so an interval need not divide a minute, and may be longer than one.
 */
export function dueSeconds(epochMs: number, intervalSeconds: number): number[] {
  const start = Math.floor(epochMs / 1000 / MINUTE_SECONDS) * MINUTE_SECONDS;
  return Array.from({ length: MINUTE_SECONDS }, (_, second) => second).filter(
    (second) => (start + second) % intervalSeconds === 0,
  );
}
