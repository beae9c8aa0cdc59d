import { parseOptions } from '../../infra/options.ts';
import { MOST_LINKS } from '../../src/aws/check-messages.ts';

// List prices of us-east-1 in dollars, with no free tier, and the assumptions that docs/costs.md states.
const PRICE = {
  writeUnit: 0.625e-6,
  readUnit: 0.125e-6,
  queueRequest: 0.4e-6,
  secretRead: 5e-6,
  invocation: 0.2e-6,
  gigabyteSecond: 0.0000133334,
  logByte: 0.5e-9,
  metric: 0.3,
  alarm: 0.1,
  dashboard: 3,
};

const MINUTES = 43_800;
const MESSAGES_IN_A_REQUEST = 10;
/** Lambda gives a whole processor at 1,769 MB, and a share of it with less. */
const gigabyteSecondsOf = (cpuSeconds, waits, megabytes) =>
  (((cpuSeconds * SLOWDOWN) / (megabytes / 1769) + waits * WAITING_SECONDS) * megabytes) / 1024;
const DISPATCH_MEGABYTES = 512;
const { memoryMegabytes } = parseOptions({}, 'bench');
/** The measured processor time is doubled for TLS, which loopback does without, and for a slower core. */
const SLOWDOWN = 2;
const WAITING_SECONDS = 0.15;
/** Lambda's own START, END and REPORT lines. */
const LOG_BYTES_OF_A_CALL = 400;
/** Five pollers on each of two queues, each asking again after 20 s. */
const IDLE_POLLS = 2 * 5 * 3;
/** The instances of the check function that share the work, each with a cache of its own. Lambda starts with five. */
const INSTANCES = 5;
/** How often each of them lists all links. */
const FLEET_READ_MINUTES = 10;

/** The dollars of a month by service, for a check of each link once a minute. `tick` is what one check was measured to use. */
export function monthlyCost(links, tick, { metrics, alarms, secretCacheSeconds }) {
  const batches = Math.ceil(links / MOST_LINKS);
  const gigabyteSeconds =
    gigabyteSecondsOf(links * tick.cpuSeconds, batches, memoryMegabytes) +
    gigabyteSecondsOf(links * tick.dispatchCpuSeconds, 1, DISPATCH_MEGABYTES);
  // An instance meets a link every INSTANCES minutes, and reads its secrets again at the first meeting after they expire.
  const missed = INSTANCES / (INSTANCES + secretCacheSeconds / 60);
  // The dispatcher reads every link's item, and the other instances read each document that one has written.
  const readUnits =
    (1 + INSTANCES / FLEET_READ_MINUTES) * Math.ceil((links * tick.itemBytes) / 4096) +
    links * (tick.readUnits + missed * tick.coldReadUnits + (INSTANCES - 1) * tick.documentsWritten);
  const eachMinute = {
    DynamoDB: links * tick.writeUnits * PRICE.writeUnit + readUnits * PRICE.readUnit,
    Lambda: (batches + 1) * PRICE.invocation + gigabyteSeconds * PRICE.gigabyteSecond,
    'Secrets Manager': links * missed * tick.coldSecretReads * PRICE.secretRead,
    SQS: (Math.ceil(batches / MESSAGES_IN_A_REQUEST) + 2 * batches + IDLE_POLLS) * PRICE.queueRequest,
    Logs: ((batches + 1) * LOG_BYTES_OF_A_CALL + links * tick.logBytes + tick.dispatchLogBytes) * PRICE.logByte,
  };
  return {
    ...Object.fromEntries(Object.entries(eachMinute).map(([service, dollars]) => [service, dollars * MINUTES])),
    CloudWatch: metrics * PRICE.metric + alarms * PRICE.alarm + PRICE.dashboard,
  };
}

/** The dollars of a month for one link's routine verify in the job function, from what that used for each minute of the link. */
export function monthlyJobCost({ runs, writeUnits, readUnits, cpuSeconds }) {
  const gigabyteSeconds = gigabyteSecondsOf(cpuSeconds, runs, memoryMegabytes);
  const calls = runs * (PRICE.invocation + 3 * PRICE.queueRequest + LOG_BYTES_OF_A_CALL * PRICE.logByte);
  return MINUTES * (calls + gigabyteSeconds * PRICE.gigabyteSecond + writeUnits * PRICE.writeUnit + readUnits * PRICE.readUnit);
}
