import { existsSync, mkdirSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { delimiter, join } from 'node:path';
import { chromium } from 'playwright-core';
import { afterAll, beforeAll, beforeEach, expect, onTestFinished } from 'vitest';

const NAMES = ['chromium', 'chromium-browser', 'google-chrome'];
const ON_MACOS = '/Applications/Google Chrome.app/Contents/MacOS/Google Chrome';
const MISSING = 'No Chromium was found. Install it (apt-get install chromium), or set REPLORCH_CHROMIUM to its path.';
const AXE = readFileSync(createRequire(import.meta.url).resolve('axe-core/axe.min.js'), 'utf8');

const SCREENS = {
  light: { colorScheme: 'light', viewport: { width: 1280, height: 800 } },
  dark: { colorScheme: 'dark', viewport: { width: 1280, height: 800 } },
  phone: { colorScheme: 'light', viewport: { width: 375, height: 740 } },
};

function findChromium() {
  const onPath = process.env.PATH.split(delimiter).flatMap((folder) => NAMES.map((name) => join(folder, name)));
  return process.env.REPLORCH_CHROMIUM || [...onPath, ON_MACOS].find((path) => existsSync(path));
}

/** Gives a test file one browser, and returns what opens a page. Without Chromium the tests are skipped; in CI they fail. */
export function useBrowser() {
  let browser;
  beforeAll(async () => {
    const executablePath = findChromium();
    if (executablePath) browser = await chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] });
    else if (process.env.CI === 'true') throw new Error(MISSING);
    else process.stderr.write(`\nTHE CONSOLE IS NOT BEING TESTED. ${MISSING}\n\n`);
  }, 600_000);
  beforeEach(({ skip }) => skip(!browser, MISSING));
  afterAll(() => browser?.close());

  return async (url, screen = 'light') => {
    const context = await browser.newContext({ ...SCREENS[screen], locale: 'en-GB', reducedMotion: 'reduce' });
    context.setDefaultTimeout(60_000);
    const page = await context.newPage();
    const problems = [];
    page.on('pageerror', (error) => problems.push(error.message));
    page.on('console', (message) => /Content Security Policy|TrustedHTML/.test(message.text()) && problems.push(message.text()));
    page.on('request', (request) => request.url().startsWith(new URL(url).origin) || problems.push(`fetched ${request.url()}`));
    onTestFinished(async () => {
      await context.close();
      expect(problems).toEqual([]);
    });
    await page.goto(url);
    return page;
  };
}

/**
 * Checks what is on the page in light, in dark and on a phone: axe finds no fault, contrast included, and nothing runs off
 * the side. With REPLORCH_SCREENSHOTS set to a folder, it also saves a picture of each.
 */
export async function expectPresentable(page, name) {
  await page.evaluate(`window.axe || (() => {${AXE}})()`);
  const size = page.viewportSize();
  for (const screen of ['dark', 'phone', 'light']) {
    await page.emulateMedia({ colorScheme: SCREENS[screen].colorScheme });
    await page.setViewportSize(SCREENS[screen].viewport);
    const folder = process.env.REPLORCH_SCREENSHOTS;
    if (folder) {
      mkdirSync(folder, { recursive: true });
      await page.screenshot({
        path: join(folder, `${name}-${screen}.png`),
        fullPage: (await page.locator('dialog').count()) === 0,
        caret: 'initial',
      });
    }
    const faults = await page.evaluate(async (colourOnly) => {
      const { violations } = await window.axe.run({
        preload: false,
        resultTypes: ['violations'],
        ...(colourOnly && { runOnly: ['color-contrast'] }),
      });
      const overflow = document.documentElement.scrollWidth > innerWidth ? ['wider than the screen'] : [];
      return [...overflow, ...violations.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id}: ${html}`))];
    }, screen === 'dark');
    expect(faults, `${name}, ${screen}`).toEqual([]);
  }
  await page.setViewportSize(size);
}

export const region = (page, name) => page.getByRole('region', { name, exact: true });
export const button = (within, name) => within.getByRole('button', { name, exact: true });

/** The page runs one change at a time, so the next must wait until this one has said how it went. */
export const told = (page, text) => page.locator('.toast').getByText(text).first().waitFor();

/** Presses Tab until the focus is on the element. */
export async function tabTo(page, locator) {
  await locator.waitFor();
  for (let presses = 0; presses < 60; presses++) {
    if (await locator.evaluate((element) => element === document.activeElement)) return;
    await page.keyboard.press('Tab');
  }
  throw new Error(`Tab does not reach ${locator}`);
}

/** Uses a link or a button by keyboard. */
export async function press(page, locator) {
  await tabTo(page, locator);
  await page.keyboard.press('Enter');
}

/** Replaces what each field holds, by keyboard. Fields go by their labels, in the order of the page. */
export async function type(page, fields) {
  for (const [label, text] of Object.entries(fields)) {
    await tabTo(page, page.getByLabel(label, { exact: true }));
    await page.keyboard.press('ControlOrMeta+a');
    await page.keyboard.insertText(String(text));
  }
}

/** Selects a box and copies it, as a person would. */
export async function copied(page, box) {
  await page.context().grantPermissions(['clipboard-read']);
  await box.selectText();
  await page.keyboard.press('ControlOrMeta+C');
  return page.evaluate(() => navigator.clipboard.readText());
}

/** Answers the question that the page asks. */
export const confirm = (page, verb) => button(page.getByRole('dialog'), verb).click();

/** Fills the fields that have these labels, and chooses in those that are lists. */
export async function fill(within, fields) {
  for (const [label, text] of Object.entries(fields)) {
    const field = within.getByLabel(label, { exact: true });
    const isList = await field.evaluate((element) => element.tagName === 'SELECT');
    await (isList ? field.selectOption(text) : field.fill(String(text)));
  }
}

/** Opens the dialog that stores a login, fills it in, and returns it. */
export async function typeLogin(page, role, fields) {
  await button(page, `Store a login as the ${role} credential`).click();
  const dialog = page.getByRole('dialog');
  if (fields.Authentication || fields['Client certificate'])
    await dialog.locator('details').evaluate((details) => details.setAttribute('open', ''));
  await fill(dialog, fields);
  return dialog;
}

export const loginFields = ({ host, port, database, username, password }) => ({
  Host: host,
  Port: port,
  Database: database,
  User: username,
  Password: password,
});
