import { describe, expect, it } from 'vitest';
import { htmlReport } from '../../src/server/report.ts';
import { call, setUp, task, taskOf } from '../support/runs.js';
import { PAGE } from './page-server.js';

const reader = (id) => task(id, { tools: ['file_read', 'file_grep'] });

describe('a report', () => {
  it('carries the label of what its tasks read, and no transcript', async () => {
    const { run, runner } = setUp([call('file_read', { path: 'notes' }), 'A summary.'], {
      files: { notes: 'the whole file' },
    });
    await run([reader('a')], { runId: 'r', keepTranscripts: true });
    const { html, label } = await htmlReport(runner.runs, 'r', PAGE);
    expect(label).toMatchObject({ confidentiality: 'sensitive', integrity: 'untrusted' });
    expect(html).toContain('The contents of this report are sensitive and untrusted.');
    expect(html).toContain('A summary.');
    expect(html).not.toContain('the whole file');
  });

  it('is secret when the mandate of a task that never ran holds a secret parameter', async () => {
    const { run, runner } = setUp([]);
    const tasks = [task('a', { approval_required: true }), task('b', { depends_on: ['a'], mandate: 'Use {{ pin }}' })];
    const result = await run(
      { tasks, parameters: { pin: { label: 'secret', type: 'string' } } },
      { runId: 'r', params: { pin: '9f8e7d' } },
    );
    expect(result.taint.confidentiality).toBe('public');
    expect((await htmlReport(runner.runs, 'r', PAGE)).label.confidentiality).toBe('secret');
  });

  it('leaves out what an unfinished task has said, which has no label yet', async () => {
    const controller = new AbortController();
    const script = ({ results }) =>
      [call('file_read', { path: 'notes' }), call('file_grep', { pattern: 'Zanzibar' })][results.length] ??
      new Promise(() => controller.abort());
    const { run, runner } = setUp(script, { files: { notes: 'Zanzibar' } });
    await run([reader('a')], { runId: 'r', signal: controller.signal });
    expect(JSON.stringify(await (await runner.runs.journal()).events('r'))).toContain('Zanzibar');
    expect((await htmlReport(runner.runs, 'r', PAGE)).html).not.toContain('Zanzibar');
  });

  it('lets no text close its script or add an element', async () => {
    const hostile = '</script></pre></noscript></title><img src=x><!--';
    const { run, runner } = setUp((request) => hostile + taskOf(request));
    await run({ name: hostile, tasks: [task('a')] }, { runId: 'r' });
    const { html } = await htmlReport(runner.runs, 'r', PAGE);
    expect(html.match(/<\/script>/g)).toHaveLength(2);
    expect(html).not.toMatch(/<img|<!--/);
  });
});
