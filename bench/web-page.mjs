// What the web page costs on large runs and a long history: npm run build && node bench/web-page.mjs [CHROMIUM]
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import Database from 'better-sqlite3';
import { chromium } from 'playwright-core';
import { startModelServer } from '../tests/support/model-server.js';

const folder = mkdtempSync(join(tmpdir(), 'weir-bench-'));
const model = await startModelServer(() => sleep(100, 'A short answer.'));
const weir = (...args) =>
  spawn(process.execPath, [join(import.meta.dirname, '../dist/weir.js'), ...args], {
    cwd: folder,
    env: { PATH: process.env.PATH, HOME: folder, WEIR_HOME: folder },
    stdio: ['ignore', 'pipe', 'ignore'],
  });
const ui = weir('ui', '--json');
const browser = await chromium.launch({ executablePath: process.argv[2] ?? '/usr/bin/chromium' });
try {
  const url = new URL(JSON.parse(await once(ui.stdout, 'data')).url);
  const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
  page.setDefaultTimeout(600_000);
  await page.goto(url.href);
  const session = await page.context().newCDPSession(page);
  await session.send('Performance.enable', { timeDomain: 'threadTicks' });
  const busyMs = async () =>
    (await session.send('Performance.getMetrics')).metrics.find(({ name }) => name === 'TaskDuration').value * 1000;
  /** Processor time on the page's main thread, which other work on the machine does not add to. */
  const cost = async (work) => {
    const before = await busyMs();
    await work();
    return Math.round((await busyMs()) - before);
  };
  const show = async (place, selector) => {
    await page.evaluate((hash) => location.replace(hash), `#/${place}`);
    await page.waitForSelector(selector);
  };

  for (const size of [1000, 10_000]) {
    const tasks = Array.from({ length: size }, (_, n) => ({
      id: `t${n}`,
      specialist: 'analyst',
      mandate: 'Go.',
      tools: [],
    }));
    writeFileSync(join(folder, 'swarm.json'), JSON.stringify({ kind: 'dag', name: 'swarm', tasks }));
    const flags = ['--run-id', `r${size}`, '--concurrency', '32', '--base-url', model.url, '--model', 'test-model'];
    const ended = once(weir('flow', 'run', 'swarm.json', ...flags), 'exit');
    await show(`run?id=r${size}`, `.node:has-text("${size.toLocaleString('en')} tasks")`);
    const started = performance.now();
    const live = await cost(() => ended);
    const seconds = ((performance.now() - started) / 1000).toFixed(1);
    await show('flows', '.flow-card');
    const open = await cost(() => show(`run?id=r${size}`, '.node[data-status=completed]'));
    const timeline = await cost(() => show(`run?id=r${size}&view=Timeline`, '[role=option]'));
    const list = await cost(() => show(`run?id=r${size}&view=Tasks`, '.task-row[role=option]'));
    console.log(
      `${size} tasks: ${live} ms over a run of ${seconds} s; open ${open} ms, timeline ${timeline} ms, task list ${list} ms`,
    );
  }

  const db = new Database(join(folder, 'weir.db'));
  db.exec(`WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 10000)
    INSERT INTO runs (id, name, kind, status, created_at, updated_at, settings)
    SELECT 'old' || i, 'old', 'dag', 'completed', 0, 0, '{}' FROM n`);
  db.close();
  const headers = { authorization: `Bearer ${url.searchParams.get('token')}` };
  for (const query of ['offset=0', 'offset=9950', 'incomplete=true']) {
    const times = [];
    for (let n = 0; n < 21; n++) {
      const started = performance.now();
      await (await fetch(`${url.origin}/api/runs?${query}`, { headers })).json();
      times.push(performance.now() - started);
    }
    console.log(`10,000 runs, ${query}: median ${times.sort((a, b) => a - b)[10].toFixed(1)} ms`);
  }
} finally {
  ui.kill();
  await Promise.all([browser.close(), model.close(), once(ui, 'exit')]);
  rmSync(folder, { recursive: true });
}
