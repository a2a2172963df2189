import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { SqliteJournal } from '../../src/journal/sqlite.ts';
import { until } from '../support/command.js';
import { latch, task } from '../support/runs.js';
import { askedFor, dag, never, openPage, serve, withBrowser } from './browser.js';
import { showcase } from './showcase.js';

withBrowser();

const chain = { 'f.json': dag([task('a'), task('b', { depends_on: ['a'] }), task('c', { depends_on: ['b'] })]) };
const RUN = ['flow', 'run', 'f.json', '--run-id', 'r'];

describe('watching a run', () => {
  // UPDATE_SCREENSHOT=1 writes the picture in the docs afresh.
  it('shows one from another terminal as it grows, loops and ends, and explains each task', async () => {
    const rest = latch();
    const setting = showcase((mandate) => /^Scan module-([89]\d|1\d\d)/.test(mandate) && rest);
    const { weir, page, node, side, tab, status } = await openPage(setting, { deviceScaleFactor: 1.5 });
    await page.getByText('No runs yet').waitFor();
    weir.start(['flow', 'run', 'release-review.yaml', '--concurrency', '8']);
    await page.getByRole('table').getByRole('link', { name: 'release-review' }).click();
    await node('security', 'completed').click();
    await page.getByText('8 running · 32 queued · 80 completed').waitFor();
    await side.getByRole('cell', { name: 'SQL injection' }).waitFor();
    await side.getByText('Audit the sign-in code.').waitFor();
    if (process.env.UPDATE_SCREENSHOT) await page.screenshot({ path: 'docs/images/run.png', animations: 'disabled' });

    await tab('Transcript');
    await side.getByText('export function findUser').waitFor();
    rest.open();
    await status('completed');
    await page.locator('.line text', { hasText: 'loop ×1' }).waitFor();
    await node('sign-off').click();
    await tab('Label');
    await side.getByText('src/auth.js').waitFor();
    expect(await side.getByRole('listitem').allTextContents()).toEqual(['security', 'report', 'sign-off']);
    await tab('Activity');
    await side.getByText('An earlier result').waitFor();

    const views = page.getByRole('region', { name: 'Run', exact: true });
    await tab('Audit');
    await views.getByText(/secret data from credentials \(\.env\) may not go/).waitFor();
    await tab('Blackboard');
    await views.getByText('SQL injection in src/auth.js').waitFor();
    await tab('Usage');
    await views.getByRole('row', { name: /scan\[…\] 120 tasks.* 120 .*\$0\.\d+/ }).waitFor();
    await tab('Timeline');
    await page.getByLabel(/Only the critical path/).check();
    const path = await views.locator('[role=option] .clip').allTextContents();
    expect(path.join(' ')).toMatch(/^inventory scan scan\[\d+\] report sign-off report sign-off$/);
  });

  it('draws 1,000 tasks as one box and a screenful of rows, and finds the one that failed', async () => {
    const tasks = Array.from({ length: 1000 }, (_, index) => task(`t${index}`));
    const model = (body) => (askedFor(body) === 't777' ? { status: 400, error: 'No such luck' } : 'ok');
    const { weir, page, go, side } = await openPage({ files: { 'f.json': dag(tasks) }, model });
    await weir.run([...RUN, '--concurrency', '32']);
    await go('run?id=r');
    await page.getByText('1 failed · 999 completed').click();
    const rows = side.getByRole('listbox').getByRole('option');
    await side.getByRole('listbox').press('End');
    await rows.filter({ hasText: 't999' }).waitFor();
    expect(await page.locator('.node').count()).toBe(1);
    expect(await rows.count()).toBeLessThan(50);
    await side.getByLabel('Status').selectOption('failed');
    expect(await rows.count()).toBe(1);
    await rows.filter({ hasText: 't777' }).click();
    await side.getByText(/No such luck/).waitFor();
  });

  it('pages a long list of runs', async () => {
    const { weir, page, button } = await openPage();
    const journal = new SqliteJournal(join(weir.home, 'weir.db'));
    for (let n = 0; n < 53; n++) {
      const run = await journal.create(`r${n}`, { name: `run ${n}`, kind: 'dag' }, {});
      await run.release({ status: n === 1 ? 'failed' : 'completed' });
    }
    await journal.close();
    const names = page.getByRole('table').getByRole('link');
    await names.getByText('run 52').waitFor();
    await button('Older').click();
    await page.getByText('51 to 53').waitFor();
    expect(await names.allTextContents()).toEqual(['run 2', 'run 1', 'run 0']);
    await button('Unfinished').click();
    await names.getByText('run 2').waitFor({ state: 'detached' });
    expect(await names.textContent()).toBe('run 1');
  });

  it('says that transcripts were deleted, and how to keep them', async () => {
    const { weir, go, side, tab } = await openPage({ files: chain, model: () => 'ok' });
    await weir.run(RUN);
    await go('run?id=r&task=a');
    await tab('Transcript');
    expect(await side.getByRole('tabpanel').textContent()).toMatch(/were deleted.*--keep-transcripts/);
  });

  it('misses no event and counts none twice when the connection drops', async () => {
    const held = latch();
    const model = (body) => (askedFor(body) === 'b' ? held : 'ok');
    const { weir, ui, page, node, status } = await openPage({ files: chain, model });
    const url = new URL(ui.url);
    const target = Number(url.port);
    const sockets = new Set();
    let down = false;
    const relay = createServer((socket) => {
      if (down) return socket.destroy();
      const onward = connect(target, '127.0.0.1');
      for (const end of [socket, onward]) sockets.add(end.on('error', () => {}));
      socket.pipe(onward).pipe(socket);
    });
    await once(relay.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => relay.close());
    const run = weir.start(RUN);
    await until(() => weir.server.requests.length === 2);
    await page.goto(Object.assign(url, { port: relay.address().port, hash: '#/run?id=r' }).href);
    await node('a', 'completed').waitFor();

    down = true;
    for (const socket of sockets) socket.destroy();
    await page.getByText('Reconnecting').waitFor();
    held.open('ok');
    await run.ended;
    down = false;
    await status('completed');
    await page.getByText('Reconnecting').waitFor({ state: 'hidden' });
    expect(await page.locator('.figures').textContent()).toMatch(/Tasks3 \/ 3.*Calls3Tokens/);
  });

  it('shows a run as interrupted once its process is killed, and resumes it without repeating a call', async () => {
    let stuck = true;
    const model = (body) => (stuck && askedFor(body) === 'b' ? never() : 'ok');
    const { weir, go, node, status, button } = await openPage({ files: chain, model });
    const run = weir.start(RUN);
    await until(() => weir.server.requests.length === 2);
    await go('run?id=r');
    await status('running');
    run.child.kill('SIGKILL');
    await node('b', 'interrupted').waitFor();
    stuck = false;
    await button('Resume').click();
    await button('Resume run').click();
    await status('completed');
    expect(weir.server.requests.map(askedFor)).toEqual(['a', 'b', 'b', 'c']);
  });

  it('leaves its own run resumable when it is stopped, and asks for the new link after a restart', async () => {
    const { weir, ui, page, go, button, status } = await openPage({ files: chain, model: never });
    await go('flow?ref=f.json');
    await button('Start run').click();
    await status('running');
    ui.child.kill('SIGINT');
    expect((await ui.ended).status).toBe(0);
    const again = await serve(weir, '--port', new URL(ui.url).port);
    await page.getByText('This page needs its link').waitFor();
    const other = await page.context().newPage();
    await other.goto(again.url);
    expect(other.url()).not.toContain('token');
    await page.bringToFront();
    await status('interrupted');
  });
});
