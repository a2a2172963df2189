import { expect, test } from 'vitest';
import { call, setUp, task, taskOf } from '../support/runs.js';

test('each task, success or failure, gives an insight, and the one retrieved is put in the prompt', async () => {
  const stored = [];
  const insights = {
    store: (insight) => stored.push(insight),
    retrieve: (mandate) => (mandate === 'do:good' ? 'mind the gap' : undefined),
  };
  const { run, model } = setUp((request) => (taskOf(request) === 'good' ? 'done' : ''), { insights });
  await run([task('good'), task('bad', { depends_on: 'good' })]);
  expect(stored).toMatchObject([
    { taskId: 'good', tags: ['success', 'analyst'], title: expect.any(String), confidence: 0.8 },
    { taskId: 'bad', tags: ['failure', 'analyst'], content: expect.stringContaining('empty') },
  ]);
  expect(model.requests.map(({ prompt }) => prompt.includes('mind the gap'))).toEqual([true, false, false, false]);
});

test('the built-in store recalls a like task in the same workspace, and nothing for a weak match', async () => {
  const { run, model, home } = setUp(() => 'use prepared statements');
  const ask = async (running, mandate) => running({ insights: true, tasks: [task('a', { mandate })] });
  await ask(run, 'Find SQL injection in the login handler');
  await ask(run, 'Find "SQL" injection (NEAR the payment handler)*');
  await ask(run, 'Find a title for the release notes');
  expect(model.requests.map(({ prompt }) => prompt.includes('prepared statements'))).toEqual([false, true, false]);
  const elsewhere = setUp(() => 'done', { home });
  await ask(elsewhere.run, 'Find SQL injection in the login handler');
  expect(elsewhere.model.requests[0].prompt).not.toContain('prepared');
});

test('a lesson keeps its label, so it does not reach a public task in a later run', async () => {
  const { run, model } = setUp(
    ({ tools, results }) => (tools && results.length === 0 ? call('file_read', { path: 'a' }) : (results[0] ?? 'done')),
    { files: { a: 'canary' } },
  );
  await run({ insights: true, tasks: [task('summary', { tools: ['file_read'] })] });
  const result = await run({ insights: true, tasks: [task('summary', { clearance: 'public' })] });
  expect(model.requests.at(-1).prompt).not.toContain('canary');
  expect(result).toMatchObject({ status: 'completed', refusals: [{ action: 'insight' }] });
});

test('a hook that throws costs a warning, not the result', async () => {
  const result = await setUp(() => 'done', { insights: { store: () => Promise.reject(new Error('no room')) } }).run([
    task('a'),
  ]);
  expect(result).toMatchObject({ status: 'completed', warnings: [{ message: expect.stringContaining('no room') }] });
});
