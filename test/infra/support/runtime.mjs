// Stands in for Lambda's runtime: loads a handler once, and calls it for each message from the parent.
import { randomUUID } from 'node:crypto';
import { pathToFileURL } from 'node:url';

const [file, name, timeoutSeconds] = process.argv.slice(2);
const handler = (await import(pathToFileURL(file).href))[name];

process.on('message', async (event) => {
  const endsAt = Date.now() + Number(timeoutSeconds) * 1000;
  const context = { awsRequestId: randomUUID(), logGroupName: 'logs', getRemainingTimeInMillis: () => endsAt - Date.now() };
  const before = process.cpuUsage();
  const answer = await handler(event, context).then(
    (result) => ({ result }),
    (error) => ({ error: error.stack || error.message }),
  );
  const { user, system } = process.cpuUsage(before);
  const usage = { cpuMs: (user + system) / 1000, peakMegabytes: process.resourceUsage().maxRSS / 1024 };
  // What the call printed must have reached the parent before its answer does.
  process.stdout.write('END\n', () => process.send({ ...answer, usage }));
});
process.on('disconnect', () => process.exit());
process.send({ result: process.version });
