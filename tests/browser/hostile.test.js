import { statSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { describe, expect, it, onTestFinished } from 'vitest';
import { startHttpServer } from '../support/model-server.js';
import { call, task } from '../support/runs.js';
import { askedFor, dag, downloaded, finders, newTab, openPage, withBrowser } from './browser.js';

withBrowser();

const RUN = ['flow', 'run', 'f.json', '--run-id', 'r', '--keep-transcripts'];
const ACTIVE = '#root :is(img, iframe, script, style, form[action], a[href^="http"], a[href^="javascript"])';

describe('hostile model output', () => {
  it('stays text and loads nothing, in the page and in a report', async () => {
    const visits = [];
    const bait = await startHttpServer((request, response) => response.end(String(visits.push(request.url))));
    onTestFinished(() => bait.close());
    const hostile = [
      `<img src="${bait.origin}/a" onerror="alert(1)"><script>alert(2)</script></script><!--`,
      `--> ![chart](${bait.origin}/b) [press](javascript:alert(3)) [docs](${bait.origin}/c) ${bait.origin}/d`,
      `<style>@import "${bait.origin}/e";</style><iframe src="${bait.origin}/f"></iframe>`,
    ].join('\n\n');
    const model = (body) => {
      if (askedFor(body) === 'plan')
        return JSON.stringify(
          ['__proto__', 'constructor'].map((id) => task(id, { mandate: hostile, tools: undefined })),
        );
      return body.messages.at(-1).role === 'tool' || askedFor(body) === 'end'
        ? hostile
        : call('bb_publish', { key: '<img src=x>', value: hostile });
    };
    const tasks = [task('plan', { generates_tasks: true }), task('end', { depends_on: ['plan'] })];
    const { weir, page, go, button } = await openPage({ files: { 'f.json': dag(tasks, { name: '<b>x</b>' }) }, model });
    expect((await weir.run(RUN)).status).toBe(0);
    const { stderr } = await weir.run(['runs', 'show', 'r', '--html', 'report.html']);
    expect(stderr).toContain('Its contents are public and trusted');
    const file = join(weir.cwd, 'report.html');
    expect(statSync(file).mode & 0o077).toBe(0);

    const report = await newTab();
    await Promise.all([go('run?id=r'), report.goto(pathToFileURL(file).href)]);
    for (const shown of [page, report]) {
      const { side, node, tab } = finders(shown);
      await side.getByText('<script>alert(2)</script>').waitFor();
      await side.getByText(`docs (${bait.origin}/c)`).waitFor();
      await node('constructor', 'completed').click();
      for (const name of ['Output', 'Activity', 'Transcript', 'Timeline', 'Tasks', 'Usage', 'Blackboard', 'Audit']) {
        await tab(name);
        expect(await shown.locator(ACTIVE).count()).toBe(0);
        expect(await shown.getByText('could not be drawn').count()).toBe(0);
      }
    }
    expect(await report.getByRole('note').textContent()).toMatch(/Its contents are publictrusted/);
    expect(await report.getByRole('button', { name: /Rerun/ }).count()).toBe(0);
    await button('Report').click();
    expect((await downloaded(page, button('Download'))).name).toBe('r.html');
    expect(visits).toEqual([]);
  });

  it('loses no words where Markdown would drop them', async () => {
    const text = [
      '[Verdict]: unsafe',
      '[^1]: an aside',
      '| Line | Code |\n|---|---|\n| 7 | `admin || guest` |',
      'It takes 5~10 or 20~30 days.\nOwner: none',
    ].join('\n\n');
    const { weir, go, side } = await openPage({ files: { 'f.json': dag([task('a')]) }, model: () => text });
    await weir.run(RUN);
    await go('run?id=r');
    await side.getByRole('table').waitFor();
    const shown = await side.locator('.prose').innerText();
    for (const words of ['[Verdict]: unsafe', 'an aside', 'admin || guest', '5~10 or 20~30 days.\nOwner'])
      expect(shown).toContain(words);
  });

  it('is shown plain where its Markdown would stall or overflow the page', async () => {
    const texts = {
      lists: `${'- '.repeat(1400)}end\n\n`.repeat(30).trim(),
      deep: `${'> '.repeat(20_000)}end`,
      marks: `${'*a ['.repeat(20_000)}end`,
      long: `${'word '.repeat(100_000)}end`,
    };
    const files = { 'f.json': dag(Object.keys(texts).map((id) => task(id))) };
    const { weir, go, side } = await openPage({ files, model: (body) => texts[askedFor(body)] });
    await weir.run(RUN);
    for (const [id, text] of Object.entries(texts)) {
      await go(`run?id=r&task=${id}`);
      await side.getByRole('heading', { name: id }).waitFor();
      if (id === 'long') await side.getByRole('button', { name: /Show all/ }).click();
      expect(await side.locator('pre').textContent()).toBe(text);
    }
  });
});
