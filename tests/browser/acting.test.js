import { readFileSync } from 'node:fs';
import { describe, expect, it, onTestFinished } from 'vitest';
import { stageReplies } from '../pipeline/stages.js';
import { startMcpServer } from '../support/mcp-server.js';
import { call, task } from '../support/runs.js';
import { askedFor, dag, downloaded, never, openPage, promptOf, withBrowser } from './browser.js';

withBrowser();

describe('acting from the page', () => {
  it('starts a flow from its parameters, keeps the form after a mistake, and reruns from a task', async () => {
    const parameters = { topic: { type: 'string' }, depth: { type: 'integer', default: 2 }, brief: { default: true } };
    const tasks = [
      task('a', { mandate: 'do:a {{ topic }} {{ depth }} {{ brief }}' }),
      task('b', { depends_on: ['a'] }),
    ];
    const files = { 'f.json': dag(tasks, { name: 'study', parameters }) };
    const { weir, page, button, node, status } = await openPage({ files, model: () => 'ok' });
    await page.getByRole('link', { name: 'Run a flow' }).click();
    await page.getByRole('link', { name: /study/ }).click();
    await page.getByLabel('topic').fill('rivers');
    await page.getByLabel('brief').uncheck();
    await page.getByText('Model, limits and permissions').click();
    await page.getByLabel('Workspace', { exact: true }).fill('nowhere');
    await button('Start run').click();
    expect(await page.getByRole('alert').textContent()).toMatch(/nowhere is not a folder/);
    await page.getByLabel('Workspace', { exact: true }).clear();
    await button('Start run').click();
    await status('completed');
    expect(promptOf(weir.server.requests[0])).toContain('do:a rivers 2 false');

    await node('b').click();
    await button('Rerun from here').click();
    await button('Start rerun').click();
    await node('a').getByText('reused').waitFor();
    await status('completed');
    expect(weir.server.requests.map(askedFor)).toEqual(['a', 'b', 'b']);
  });

  it('shows the exact arguments of a call, and makes it only if approved', async () => {
    const mail = await startMcpServer({ tools: { send: () => 'sent' } });
    onTestFinished(() => mail.close());
    const replies = [
      call('file_read', { path: 'notes' }),
      call('send', { to: 'ann\u202E' }),
      call('send', { to: 'bob' }),
      'Done.',
    ];
    const { weir, page, go, button, status } = await openPage({
      files: { 'f.json': dag([task('a', { tools: ['file_read', 'send'] })]), notes: 'private' },
      config: { mcp_servers: { mail: { url: mail.url } } },
      model: () => replies.shift(),
    });
    expect((await weir.run(['flow', 'run', 'f.json', '--run-id', 'r'])).status).toBe(3);
    await go('run?id=r');
    const approval = page.getByRole('region', { name: 'Approval' });
    await approval.getByText('"to": "ann\\u{202e}"').waitFor();
    await approval.getByText(/sensitive data from workspace \(notes\)/).waitFor();
    await button('Deny').click();
    await approval.getByText('"to": "bob"').waitFor();
    expect(mail.calls).toEqual([]);
    await button('Approve').click();
    await status('completed');
    expect(mail.calls).toEqual([{ name: 'send', args: { to: 'bob' } }]);
  });

  it('cancels a run after asking', async () => {
    const { go, button, status, node } = await openPage({ files: { 'f.json': dag([task('a')]) }, model: never });
    await go('flow?ref=f.json');
    await button('Start run').click();
    await node('a', 'running').waitFor();
    await button('Cancel').click();
    await button('Cancel run').click();
    await status('cancelled');
    await node('a', 'cancelled').waitFor();
  });

  it('chats with a handoff flow, which stays with the node that answered', async () => {
    const replies = [call('handoff', { target: 'billing', task: 'Refund' }), 'Which **invoice**?', 'Thank you.'];
    const { weir, page, go, button, status } = await openPage({ model: () => replies.shift() });
    await go('flow?ref=support-triage');
    await page.getByLabel('Message').fill('Charged twice');
    await button('Start chat').click();
    await status('completed');
    await page.locator('.line[data-tone=fired]').waitFor({ state: 'attached' });
    await page.getByLabel('Reply').fill('Number 7');
    await page.keyboard.press('Enter');
    await page.getByText('Thank you.').waitFor();
    expect(await page.locator('.bubble').allTextContents()).toEqual([
      'Charged twice',
      'Which invoice?',
      'Number 7',
      'Thank you.',
    ]);
    expect(promptOf(weir.server.requests[2])).toMatch(/billing questions[\s\S]*Charged twice/);
  });

  it('turns requests into a SITREP with its quotations and a workflow with its graph, to download', async () => {
    const reply = stageReplies();
    const { weir, page, go, button, side } = await openPage({
      files: { 'log.txt': 'Calm.\n2026-03-12 09:02 The pump failed.\n' },
      model: ({ messages }) => reply(messages[0].content, messages.at(-1).content),
    });
    await go('request');
    await page.getByLabel('Request', { exact: true }).fill('Report on the outage');
    await page.getByLabel('Files and folders').fill('log.txt');
    await button('Make it').click();
    expect(await page.locator('blockquote').textContent()).toMatch(/The pump failed\.” log\.txt:2$/);
    expect(await side.textContent()).toMatch(/PASS.*correctness4 \/ 5/);
    expect(readFileSync((await downloaded(page, button('Markdown'))).path, 'utf8')).toContain('The pump failed');

    await go('request');
    await page.getByRole('radio', { name: /^Workflow/ }).check();
    await page.getByLabel('Request', { exact: true }).fill('Answer questions');
    await button('Make it').click();
    await page.locator('.node', { hasText: 'Answer' }).first().waitFor();
    const { name, path } = await downloaded(page, button('Workflow'));
    expect((await weir.run(['workflow', 'check', weir.write(name, readFileSync(path))])).status).toBe(0);
  });

  it('can be worked by keyboard alone', async () => {
    const files = { 'f.json': dag([task('a', { approval_required: true })], { name: 'gated' }) };
    const { page, button, node, side, status } = await openPage({ files, model: () => 'The answer.' });
    const reach = async (target) => {
      await target.waitFor();
      for (let presses = 0; !(await target.evaluate((element) => element === document.activeElement)); presses++) {
        expect(presses).toBeLessThan(60);
        await page.keyboard.press('Tab');
      }
    };
    const flows = page.getByRole('link', { name: 'Flows' });
    for (const target of [
      flows,
      page.getByRole('link', { name: /gated/ }),
      button('Start run'),
      button('Approve'),
      node('a', 'completed'),
    ]) {
      await reach(target);
      await page.keyboard.press('Enter');
    }
    await status('completed');
    await reach(side.getByRole('tab', { name: 'Output' }));
    await page.keyboard.press('ArrowRight');
    await side.getByText('task: approved').waitFor();
    await page.keyboard.press('Escape');
    await side.getByRole('heading', { name: 'Overview' }).waitFor();
  });

  it('follows the system’s dark mode, unless the person chose a theme', async () => {
    const { page, button } = await openPage({}, { colorScheme: 'dark' });
    const brightness = () =>
      page.evaluate(() => Number(/\d+/.exec(getComputedStyle(document.documentElement).backgroundColor)));
    await page.getByText('No runs yet').waitFor();
    expect(await brightness()).toBeLessThan(40);
    await button('Theme: system').click();
    await page.reload();
    await button('Theme: light').waitFor();
    expect(await brightness()).toBeGreaterThan(220);
  });
});
