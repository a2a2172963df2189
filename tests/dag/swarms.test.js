import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, onTestFinished, test, vi } from 'vitest';
import { localHost } from '../../src/runtime/local-host.ts';
import { scriptedModel } from '../../src/testing.ts';
import { latch, setUp, task, taskOf } from '../support/runs.js';

const SIZE = 400;
const swarm = (fields) => Array.from({ length: SIZE }, (_, index) => task(`s${index}`, fields));
const plan = (tasks) => JSON.stringify({ tasks });

/** A model with one slot, whose calls wait for the test, but for the planner's. `started` lists the jobs begun. */
function jammed({ planned = [], ...options } = {}) {
  const jam = latch();
  const started = [];
  const host = (sitting) => {
    const counted = (job) => {
      started.push(job.task);
      return sitting.kinds.jobs.task(job);
    };
    return localHost({ ...sitting, kinds: { ...sitting.kinds, jobs: { ...sitting.kinds.jobs, task: counted } } });
  };
  const script = async (request) => (taskOf(request) === 'plan' ? plan(planned) : jam.then(() => request.prompt));
  return { ...setUp(script, { modelSettings: { concurrency: 1 }, host, ...options }), jam, started };
}

const KINDS = {
  written: [swarm()],
  planned: [[task('plan', { generates_tasks: true })], swarm()],
  listed: [[task('each', { for_each: swarm().map(({ id }) => id) })]],
};

test.each(Object.keys(KINDS))('a %s swarm starts as its model takes it, and holds up no other model', async (kind) => {
  const [tasks, planned] = KINDS[kind];
  const free = scriptedModel(() => 'done');
  const { run, jam, started, model } = jammed({ planned, named: { free } });
  const chain = Array.from({ length: 30 }, (_, index) => task(`c${index}`, { model: 'free' }));
  for (const [index, link] of chain.slice(1).entries()) link.depends_on = `c${index}`;
  const running = run([...tasks, ...chain, task('last', { model: 'free' })]);
  await expect.poll(() => free.requests.length, { timeout: 60_000 }).toBe(31);
  expect(started.length).toBeLessThan(SIZE / 2);
  jam.open();
  expect((await running).status).toBe('completed');
  expect(model.requests.length).toBe(SIZE + (planned ? 1 : 0));
});

test('a task behind a jammed swarm is skipped, or put to a person, at once', async () => {
  const { run, jam } = jammed();
  const [skipped, asked] = [latch(), latch()];
  const running = run([...swarm(), task('unneeded', { when: 'false' }), task('risky', { approval_required: true })], {
    onEvent: ({ task, status }) => task === 'unneeded' && status === 'skipped' && skipped.open(),
    onApproval: () => asked.open() ?? true,
  });
  await Promise.all([skipped, asked]);
  jam.open();
  expect((await running).status).toBe('completed');
});

test('when all of many slots come free at once, the swarm on the longest path gets them', async () => {
  const concurrency = 40;
  let wave = latch();
  const { run, model, asked } = setUp(() => wave.then(() => 'done'), { concurrency });
  const urgent = swarm().slice(0, 3 * concurrency);
  const idle = urgent.map(({ id }) => task(`idle-${id}`));
  const running = run([...idle, ...urgent, task('end', { depends_on: urgent.map(({ id }) => id) })]);
  for (const calls of [1, 2, 3]) {
    await expect.poll(() => model.requests.length, { timeout: 60_000 }).toBe(calls * concurrency);
    // No reply comes until the host has started all that it means to.
    for (let turn = 0; turn < 20; turn++) await setImmediate();
    const full = wave;
    if (calls < 3) wave = latch();
    full.open();
  }
  await running;
  expect(asked().slice(0, urgent.length)).toEqual(urgent.map(({ id }) => id));
});

test('long chains keep every slot from lone tasks, however many replies have come before', async () => {
  const [width, length] = [3, 40];
  let round = latch();
  let calls = 0;
  // The replies of a round come together, as do those of a server that batches.
  const inRounds = async () => {
    const own = round;
    if (++calls % width === 0) {
      round = latch();
      await setImmediate().then(own.open);
    }
    return own.then(() => 'done');
  };
  const { run, asked } = setUp(inRounds, { modelSettings: { concurrency: width } });
  const links = Array.from({ length: width * length }, (_, n) =>
    task(`c${n}`, { depends_on: n < width ? [] : `c${n - width}` }),
  );
  await run([...links, ...['x', 'y', 'z'].map((id) => task(id))]);
  expect(asked().slice(0, -2 * width)).toEqual(links.slice(0, -width).map(() => expect.stringMatching(/^c/)));
});

test("a queued task's files are read when its turn comes", async () => {
  const { run, jam, model, workspace } = jammed({ files: { 'a.txt': 'early' } });
  const running = run([task('first'), task('reader', { files: ['a.txt'] })]);
  await expect.poll(() => model.requests.length).toBe(1);
  writeFileSync(join(workspace, 'a.txt'), 'late');
  jam.open();
  expect((await running).tasks.reader.output).toContain('late');
});

test('a task that is slow to read its files leaves the model to the next meanwhile', async () => {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
  onTestFinished(() => vi.useRealTimers());
  const files = Object.fromEntries(Array.from({ length: 200 }, (_, index) => [`many/${index}.txt`, 'text']));
  const { run, jam, asked } = jammed({ files });
  jam.open();
  const running = run([task('reader', { files: ['many'] }), task('next')]);
  while (asked().length === 0) {
    vi.advanceTimersByTime(100);
    await setImmediate();
  }
  expect((await running).tasks.reader.output).toContain('many/199.txt');
  expect(asked()).toEqual(['next', 'reader']);
});

test('a task that fails between its turn and its call frees the slot', async () => {
  const { run, jam } = jammed();
  jam.open();
  const result = await run([task('lost', { files: ['missing.txt'] }), task('next')]);
  expect([result.tasks.lost.status, result.tasks.next.status]).toEqual(['failed', 'completed']);
});

test('a loop that makes a jammed swarm stale does not wait for its queue', async () => {
  let rounds = 0;
  const free = scriptedModel((request) => (taskOf(request) === 'check' && ++rounds === 1 ? 'again' : 'fine'));
  const { run, jam, model } = jammed({ named: { free } });
  const chain = Array.from({ length: 20 }, (_, index) =>
    task(`c${index}`, { model: 'free', depends_on: index ? `c${index - 1}` : 'source' }),
  );
  const back_edges = [{ target: 'source', condition: 'output_contains:again' }];
  const cancelled = new Set();
  const running = run(
    [
      task('source', { model: 'free' }),
      ...swarm({ depends_on: 'source' }),
      ...chain,
      task('check', { model: 'free', depends_on: 'c19', back_edges }),
    ],
    { onEvent: ({ task, record }) => record?.outcome.status === 'cancelled' && cancelled.add(task) },
  );
  await expect.poll(() => cancelled.size, { timeout: 60_000 }).toBeGreaterThanOrEqual(SIZE - 1);
  jam.open();
  expect((await running).status).toBe('completed');
  expect(model.requests.length).toBe(SIZE + 1);
});

test('in any swarm, under any cap, every task that can be called is called once', async () => {
  const member = fc.record({ specialist: fc.constantFrom('analyst', 'reviewer'), lost: fc.boolean() });
  await fc.assert(
    fc.asyncProperty(
      fc.array(member, { minLength: 1, maxLength: 300, size: 'max' }),
      fc.constantFrom(1, 3, 16, 40, 200),
      async (members, concurrency) => {
        const { run, asked } = setUp(() => 'done', { concurrency });
        await run(members.map(({ specialist, lost }, n) => task(`t${n}`, { specialist, files: lost ? ['x'] : [] })));
        expect(asked().sort()).toEqual(members.flatMap(({ lost }, n) => (lost ? [] : `t${n}`)).sort());
      },
    ),
    { seed: 7, numRuns: 15 },
  );
});
