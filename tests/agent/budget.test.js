import { expect, test } from 'vitest';
import { makeConfig } from '../../src/config/load.ts';
import { setUp, task } from '../support/runs.js';

/** Uses all the output that it is allowed, up to what it needs. */
const needing =
  (needed) =>
  async ({ maxTokens = Infinity }) => {
    await new Promise(setImmediate);
    return {
      text: 'done',
      usage: { input: 50, output: Math.min(needed, maxTokens) },
      defect: maxTokens < needed ? 'truncated' : undefined,
    };
  };
const swarm = Array.from({ length: 20 }, (_task, index) => task(`t${index}`));
const spent = ({ usage }) => usage.input_tokens + usage.output_tokens;

test('parallel tasks never pass the token budget, and the total is kept across a resume', async () => {
  const first = setUp(needing(1000), { budget: { tokens: 9000 } });
  const paused = await first.run(swarm);
  expect(paused).toMatchObject({ status: 'waiting', error: expect.stringContaining('--max-tokens') });
  expect(spent(paused)).toBeGreaterThan(8000);
  expect(spent(paused)).toBeLessThanOrEqual(9000);

  const unchanged = first.again({ budget: undefined });
  expect((await unchanged.runner.resume(paused.run_id)).status).toBe('waiting');
  expect(unchanged.model.requests).toEqual([]);
  const result = await first.again({ budget: { tokens: 100_000 } }).runner.resume(paused.run_id);
  expect(result.status).toBe('completed');
  expect(Object.values(result.tasks).map(({ attempts }) => attempts)).toEqual(swarm.map(() => 1));
});

test('a budget with room to spare cuts no long reply short', async () => {
  expect((await setUp(needing(20_000), { budget: { tokens: 1_000_000 } }).run([task('a')])).tasks.a).toMatchObject({
    status: 'completed',
    attempts: 1,
  });
});

test('a cost limit holds, and cost is shown for each task', async () => {
  const paused = await setUp(needing(1000), {
    budget: { cost: 0.05 },
    modelSettings: { price: { input: 2, output: 10 } },
  }).run(swarm);
  expect(paused).toMatchObject({ status: 'waiting', error: expect.stringContaining('--max-cost') });
  expect(paused.usage.cost).toBeLessThanOrEqual(0.05);
  expect(paused.tasks.t0.usage.cost).toBeCloseTo(0.0101);
});

test('an unknown price is unknown, not zero, and no cost limit can be kept on it', async () => {
  expect((await setUp(() => 'done').run([task('a')])).usage.cost).toBeNull();
  const { run, model } = setUp(() => 'done', { budget: { cost: 1 } });
  expect((await run([task('a')])).error).toContain('price');
  expect(model.requests).toEqual([]);
});

test('a time limit stops the run resumably', async () => {
  const first = setUp(() => new Promise(() => {}), { budget: { seconds: 0.05 } });
  const paused = await first.run([task('a')]);
  expect(paused).toMatchObject({ status: 'waiting', error: expect.stringContaining('time limit') });
  expect((await first.again({ budget: { seconds: 600 } }, () => 'done').runner.resume(paused.run_id)).status).toBe(
    'completed',
  );
});

test('a run on a hosted model pauses at the default budget', async () => {
  const usage = { inputTokens: { total: 50 }, outputTokens: { total: 3000 } };
  const reply = { content: [{ type: 'text', text: 'done' }], finishReason: { unified: 'stop' }, usage, warnings: [] };
  const parts = [
    { type: 'text-start', id: '1' },
    { type: 'text-delta', id: '1', delta: 'done' },
    { type: 'finish', ...reply },
  ];
  const hosted = {
    specificationVersion: 'v3',
    provider: 'somewhere',
    modelId: 'm',
    doGenerate: async () => reply,
    doStream: async () => ({ stream: ReadableStream.from(parts) }),
  };
  expect(makeConfig().limits.hosted_tokens).toBe(5_000_000);
  const paused = await setUp([], { model: hosted, config: { limits: { hosted_tokens: 20_000 } } }).run(swarm);
  expect(paused).toMatchObject({ status: 'waiting', error: expect.stringContaining('20000 tokens') });
});
