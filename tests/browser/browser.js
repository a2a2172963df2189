import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { chromium } from 'playwright-core';
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';
import { commandLine, until } from '../support/command.js';
import { taskOf } from '../support/runs.js';

let browser;

function findChromium() {
  const folders = process.env.PATH.split(delimiter);
  const found = process.env.WEIR_CHROMIUM ?? folders.map((folder) => join(folder, 'chromium')).find(existsSync);
  if (!found) throw new Error('These tests need Chromium: put "chromium" on PATH, or its path in WEIR_CHROMIUM.');
  return found;
}

/** Builds the page and starts a browser for one test file. */
export function withBrowser() {
  beforeAll(async () => {
    const env = { ...process.env, NODE_ENV: 'production' };
    execFileSync(process.execPath, ['node_modules/vite/bin/vite.js', 'build', 'ui', '--logLevel', 'warn'], { env });
    browser = await chromium.launch({ executablePath: findChromium() });
  });
  afterAll(() => browser?.close());
}

/** A tab whose test fails if it throws, breaks its content policy, opens a dialog or asks any other host for anything. */
export async function newTab(options = {}) {
  const context = await browser.newContext({ viewport: { width: 1440, height: 900 }, ...options });
  context.setDefaultTimeout(60_000);
  const page = await context.newPage();
  const faults = [];
  page.on('pageerror', (error) => faults.push(error.stack));
  page.on('dialog', (dialog) => faults.push(`dialog: ${dialog.message()}`));
  page.on('console', (message) => /Content.Security.Policy/i.test(message.text()) && faults.push(message.text()));
  page.on('request', (request) => {
    if (!/^(http:\/\/127\.0\.0\.1:|file:|blob:|data:)/.test(request.url())) faults.push(`request: ${request.url()}`);
  });
  onTestFinished(async () => {
    await context.close();
    expect(faults).toEqual([]);
  });
  return page;
}

/** Starts `weir ui` in a `commandLine`, and gives the process with its `url`. */
export async function serve(weir, ...flags) {
  const ui = weir.start(['ui', '--json', ...flags]);
  await until(() => ui.stdout.endsWith('\n'));
  return Object.assign(ui, JSON.parse(ui.stdout));
}

/** The real command, and its page open in a tab. `setting` is for `commandLine`. */
export async function openPage(setting, tab) {
  const weir = await commandLine(setting);
  const ui = await serve(weir);
  const page = await newTab(tab);
  await page.goto(ui.url);
  return {
    weir,
    ui,
    page,
    go: (place) => page.goto(`${new URL(ui.url).origin}/#/${place}`),
    ...finders(page),
  };
}

export function finders(page) {
  return {
    side: page.getByRole('complementary'),
    button: (name) => page.getByRole('button', { name, exact: true }),
    tab: (name) => page.getByRole('tab', { name }).click(),
    node: (id, status) => page.locator(`[data-task=${JSON.stringify(id)}]${status ? `[data-status=${status}]` : ''}`),
    status: (status) => page.locator('.run-title').getByText(status, { exact: true }).waitFor(),
  };
}

/** The text of all of a request's messages. */
export const promptOf = ({ messages }) => messages.map(({ content }) => content ?? '').join('\n\n');

export async function downloaded(page, button) {
  const [download] = await Promise.all([page.waitForEvent('download'), button.click()]);
  return { name: download.suggestedFilename(), path: await download.path() };
}

export const dag = (tasks, more) => ({ kind: 'dag', name: 'test', tasks, ...more });

/** The ID of the `do:ID` mandate that a request to the model server is for. */
export const askedFor = (body) => taskOf({ prompt: promptOf(body) });

export const never = () => new Promise(() => {});
