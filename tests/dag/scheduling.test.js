import fc from 'fast-check';
import { expect, test } from 'vitest';
import { latch, setUp, task, taskOf } from '../support/runs.js';

const echo = (request) => `out:${taskOf(request)}`;
const statuses = (result) => Object.fromEntries(Object.entries(result.tasks).map(([id, { status }]) => [id, status]));

test("a task gets its dependencies' outputs, and the last task's output is the run's", async () => {
  const { run, model } = setUp(echo);
  const result = await run([task('a'), task('b'), task('c', { depends_on: ['a'] })]);
  expect(result).toMatchObject({ status: 'completed', output: 'out:c', usage: { model_calls: 3 } });
  expect(result.tasks.a).toMatchObject({ status: 'completed', output: 'out:a', error: null, attempts: 1 });
  expect(model.requests[2].prompt).toContain('out:a');
  expect(model.requests[2].prompt).not.toContain('out:b');
});

test('a slow sibling does not hold up an unrelated branch', async () => {
  const nextRan = latch();
  const { run } = setUp(async (request) => {
    if (taskOf(request) === 'slow') await nextRan;
    if (taskOf(request) === 'next') nextRan.open();
    return 'done';
  });
  expect((await run([task('slow'), task('fast'), task('next', { depends_on: 'fast' })])).status).toBe('completed');
});

test('under a cap, the task with the longest path ahead goes first', async () => {
  const { run, asked } = setUp(echo, { concurrency: 1 });
  await run([task('x'), task('y'), task('a'), task('b', { depends_on: 'a' }), task('c', { depends_on: 'b' })]);
  expect(asked().slice(0, 2)).toEqual(['a', 'b']);
});

test('dependants of a failed task are skipped, naming it, and other branches finish', async () => {
  const { run } = setUp((request) => (taskOf(request) === 'bad' ? '' : 'fine'));
  const result = await run([task('bad'), task('after', { depends_on: 'bad' }), task('other')]);
  expect(statuses(result)).toEqual({ bad: 'failed', after: 'skipped', other: 'completed' });
  expect(result.tasks.after.error).toContain('"bad"');
  expect(result).toMatchObject({ status: 'failed', error: expect.stringContaining('empty') });
});

test('a tolerant task runs on the inputs that it has, and its result says what is missing', async () => {
  const { run } = setUp((request) => (taskOf(request) === 'bad' ? '' : 'fine'));
  const report = task('report', { depends_on: ['bad', 'good'], on_dependency_failure: 'continue' });
  const result = await run([task('bad'), task('good'), report]);
  expect(result.status).toBe('failed');
  expect(result.output).toMatch(/^fine[\s\S]*Missing.*bad \(failed\)/);
});

test('max_hops bounds the longest chain, not the number of tasks', async () => {
  const { run } = setUp(echo);
  const wide = ['a', 'b', 'c', 'd'].map((id) => task(id));
  const result = await run({
    max_hops: 1,
    tasks: [...wide, task('e', { depends_on: 'a' }), task('f', { depends_on: 'e' })],
  });
  expect(statuses(result)).toMatchObject({ d: 'completed', e: 'completed', f: 'failed' });
  expect(result.tasks.f.error).toContain('max_hops');
});

test('ids that are names on every object are just ids', async () => {
  const { run } = setUp(echo);
  const result = await run([task('toString'), task('constructor', { depends_on: 'toString' })]);
  expect(Object.keys(JSON.parse(JSON.stringify(result)).tasks)).toEqual(['toString', 'constructor']);
});

test('in any DAG, each task runs once, and as soon as its own dependencies have ended', async () => {
  const dags = fc.array(fc.array(fc.nat(), { maxLength: 3 }), { minLength: 1, maxLength: 12 });
  const property = fc.asyncProperty(dags, fc.infiniteStream(fc.nat()), async (picks, choices) => {
    const needs = picks.map((some, index) => (index ? [...new Set(some.map((pick) => `t${pick % index}`))] : []));
    const open = new Map();
    const { run, asked } = setUp((request) => new Promise((resolve) => open.set(taskOf(request), resolve)));
    const finished = run(needs.map((depends_on, index) => task(`t${index}`, { depends_on })));
    const ended = new Set();
    while (ended.size < needs.length) {
      const ready = needs.flatMap((some, index) =>
        !ended.has(`t${index}`) && some.every((id) => ended.has(id)) ? `t${index}` : [],
      );
      await expect.poll(() => [...open.keys()].sort(), { interval: 1, timeout: 20_000 }).toEqual(ready.sort());
      const id = ready[choices.next().value % ready.length];
      open.get(id)('done');
      open.delete(id);
      ended.add(id);
    }
    expect((await finished).status).toBe('completed');
    expect(asked()).toHaveLength(needs.length);
  });
  await fc.assert(property, { seed: 7, numRuns: 25 });
});
