import { afterAll, beforeAll, expect, it } from 'vitest';
import { startInstallation } from '../cli/support/installation.ts';
import { AWKWARD_OBJECTS, DEFINITIONS, paste } from '../cli/support/pasting.ts';
import { button, copied, expectPresentable, region, useBrowser } from './support/browser.ts';

const open = useBrowser();
let installation;
beforeAll(async () => {
  installation = await startInstallation();
});
afterAll(() => installation?.destroy());

it("a cutover's remedies, copied from a narrow page, make the subscriber's objects the source's", async () => {
  const { source, subscriber } = await installation.link('remedies');
  await source.sql(...AWKWARD_OBJECTS);
  const page = await open(`${installation.url}/#token=${installation.token}`, 'phone');
  await region(page, 'Links').getByRole('link', { name: 'remedies' }).click();
  await button(page, 'Check readiness').click();
  const boxes = region(page, 'Cutover').locator('pre', { hasText: /^create/i });
  await boxes.nth(AWKWARD_OBJECTS.length - 1).waitFor();
  for (const box of await boxes.all()) paste(subscriber, await copied(page, box));
  expect(await subscriber.sql(DEFINITIONS)).toEqual(await source.sql(DEFINITIONS));
  await expectPresentable(page, 'remedies');
});
