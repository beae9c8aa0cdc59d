import { expect, it } from 'vitest';
import { action, health } from '../../cli/support/scripted-api.ts';
import { button, expectPresentable, press, region, told, useBrowser } from '../support/browser.ts';
import { openScriptedLink } from '../support/scripted-console.ts';

const open = useBrowser();
const openLink = (...given) => openScriptedLink(open, ...given);

it('approves only the ticked actions of the plan that was read, and says when that has changed', async () => {
  const retype = {
    kind: 'change-type',
    sql: 'ALTER TABLE "public"."orders" ALTER "total" TYPE integer;',
    hazards: ['It rewrites the table under a lock.'],
  };
  const { page, answers, changes } = await openLink({
    health: health('stalled'),
    plan: { planId: 'read', actions: [action('a1', 'additive'), action('m2', 'manual', retype)] },
    heal: [409, { error: 'The plan is no longer the one that was approved.', code: 'plan-changed' }],
  });
  await button(page, 'Approve 1 action').waitFor();
  await page.getByRole('checkbox', { name: /change-type/ }).check();
  await button(page, 'Approve 2 actions').click();
  await page.getByRole('dialog').getByText('It rewrites the table').waitFor();
  await expectPresentable(page, 'approval');
  await page.keyboard.press('Escape');
  await page.getByRole('checkbox', { name: /add-column/ }).uncheck();
  await button(page, 'Approve 1 action').click();
  await page.getByRole('dialog').waitFor();
  answers.plan = { planId: 'newer', actions: [action('n3', 'manual')] };
  await button(page, 'Apply').click();
  await page.getByText('The plan is no longer the one').waitFor();
  await region(page, 'Plan').getByText("SELECT 'n3';").waitFor();
  expect(changes).toEqual(['POST heal {"planId":"read","actions":["m2"],"from":"forward"}']);
});

it('does not show a plan that is incomplete as one with nothing to heal', async () => {
  const { page } = await openLink({ health: health('healthy'), plan: { planId: 'none', actions: [], incomplete: true } });
  await region(page, 'Plan').getByText('could not be read').waitFor();
  expect(await region(page, 'Plan').innerText()).not.toContain('nothing to heal');
  await expectPresentable(page, 'incomplete-plan');
});

it('opens a long approval at its top on a phone, counts what was approved, keeps the focus and forgets the ticks', async () => {
  const actions = ['a', 'b', 'c', 'd', 'e'].map((id) => action(id, 'additive'));
  const offers = [action('repair', 'manual', { kind: 'repair-table' }), action('drop', 'manual')];
  const plan = { planId: 'one', actions: [...actions, ...offers] };
  const heal = {
    actions: [...plan.actions.slice(0, 6), action('resume', 'routine')].map((each) => ({ ...each, applied: true })),
  };
  const { page, answers } = await openLink({ plan, heal, verify: {} }, 'phone');
  const tick = page.getByRole('checkbox', { name: /repair-table/ });
  await tick.check();
  await press(page, button(page, 'Approve 6 actions'));
  const position = (dialog) => ({ top: dialog.scrollTop, scrolls: dialog.scrollHeight > dialog.clientHeight });
  expect(await page.getByRole('dialog').evaluate(position)).toEqual({ top: 0, scrolls: true });
  answers.plan = { planId: 'two', actions: [offers[1]] };
  await press(page, button(page, 'Apply'));
  await told(page, 'Applied 6 actions.');
  await tick.waitFor({ state: 'detached' });
  expect(await region(page, 'Plan').evaluate((panel) => panel.contains(document.activeElement))).toBe(true);

  answers.plan = plan;
  await button(page, 'Verify').click();
  await told(page, 'Started a verify job.');
  expect(await tick.isChecked()).toBe(false);
});
