import { readdirSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { WeirError } from '../../src/base/errors.ts';
import { ModelError } from '../../src/models/types.ts';
import { defineTool } from '../../src/tools/function-tool.ts';
import { call, latch, setUp, task, taskOf } from '../support/runs.js';

const tool = (name, execute, fields) =>
  defineTool({ name, description: name, parameters: { type: 'object' }, execute, ...fields });
let count = 0;
const fail = (message) => {
  throw new Error(message);
};

test.each([
  ['empty output', () => ' ', {}, 3],
  ['a model error', () => fail(`boom ${count++}`), {}, 3],
  ['running out of turns', () => call('personas_list'), { max_iterations: 2, tools: ['personas_list'] }, 2],
  ['failed validation', () => ({ json: count++ }), { output_schema: { const: 'never' } }, 4],
])('%s gets its number of attempts, each told the previous error', async (_name, script, fields, attempts) => {
  const { run, model } = setUp(script);
  expect((await run([task('a', fields)])).tasks.a).toMatchObject({ status: 'failed', attempts });
  expect(model.requests.at(-1).prompt).toContain('Your previous attempt failed');
});

test('three attempts that fail the same way are a circular fix: the task is skipped and the run fails', async () => {
  const result = await setUp(() => 'prose').run([
    task('a', { output_schema: { type: 'object' } }),
    task('b', { depends_on: 'a' }),
  ]);
  expect(result).toMatchObject({
    status: 'failed',
    tasks: {
      a: { status: 'skipped', attempts: 3, error: expect.stringContaining('Circular') },
      b: { status: 'skipped' },
    },
  });
});

test('a set-up fault stops the run at once, and it resumes when that is mended', async () => {
  const first = setUp((request) =>
    taskOf(request) === 'a' ? 'done' : Promise.reject(new WeirError('setup', 'The key is wrong.')),
  );
  const stopped = await first.run([task('a'), task('b', { depends_on: 'a' })]);
  expect(stopped).toMatchObject({ status: 'failed', error: 'The key is wrong.' });
  expect(first.asked()).toEqual(['a', 'b']);
  const second = first.again({}, () => 'done');
  expect((await second.runner.resume(stopped.run_id)).status).toBe('completed');
  expect(second.asked()).toEqual(['b']);
});

test('an unknown tool, bad arguments and a tool that was not granted are results that the model reads', async () => {
  const toolCalls = [
    { name: 'file_reed' },
    { name: 'file_read', arguments: { path: [] } },
    { name: 'file_write', arguments: { path: 'x', content: '' } },
  ];
  const { run, model } = setUp([{ toolCalls }, 'done']);
  expect((await run([task('a', { tools: undefined })])).status).toBe('completed');
  expect(model.requests[1].results).toEqual([
    expect.stringContaining('Did you mean file_read'),
    expect.stringContaining('string'),
    expect.stringContaining('"write"'),
  ]);
});

test('independent calls of a turn run together, and changes to one thing keep their order', async () => {
  const second = latch();
  const log = [];
  const tools = [
    tool('waits', () => second, { effect: 'read' }),
    tool('opens', () => second.open(), { effect: 'read' }),
    tool('adds', async ({ n }) => log.push(await sleep(20 / n, n))),
  ];
  const toolCalls = [
    { name: 'waits' },
    { name: 'opens' },
    ...[1, 2, 3].map((n) => ({ name: 'adds', arguments: { n } })),
  ];
  await setUp([{ toolCalls }, 'done'], { tools }).run([task('a', { tools: undefined })]);
  expect(log).toEqual([1, 2, 3]);
});

test('the same call with the same result is warned about, and ends the attempt the fifth time', async () => {
  const { run, model } = setUp(({ prompt }) => (prompt.includes('previous attempt') ? 'done' : call('personas_list')));
  expect((await run([task('a', { tools: ['personas_list'] })])).tasks.a.attempts).toBe(2);
  expect(model.requests).toHaveLength(6);
  expect(model.requests[3].prompt).toContain('same call');
});

test('a later attempt gets the recorded result of a side effect, marked as such', async () => {
  let sent = 0;
  const { run, model } = setUp(
    [call('send', { to: 'x' }), '', call('send', { to: 'x' }), call('send', { to: 'y' }), 'done'],
    { tools: [tool('send', () => `mail ${++sent}`)] },
  );
  await run([task('a', { tools: ['send'] })]);
  expect(model.requests.at(-1).results).toEqual([expect.stringMatching(/not been repeated[\s\S]*mail 1/), 'mail 2']);
});

test('a side effect that took two tries is not repeated by a later attempt', async () => {
  let tries = 0;
  const send = call('send', { to: 'x' });
  const { run, model } = setUp([send, send, '', send, 'done'], {
    tools: [tool('send', () => (++tries === 1 ? fail('busy') : 'sent'))],
  });
  await run([task('a', { tools: ['send'] })]);
  expect(tries).toBe(2);
  expect(model.requests.at(-1).results).toEqual([expect.stringMatching(/not been repeated[\s\S]*sent/)]);
});

test('the circuit breaker opens after its failures, lets a call through after the cool-down, and a success resets it', async () => {
  let [time, calls, broken] = [0, 0, true];
  const flaky = tool('flaky', () => (++calls && broken ? fail('down') : 'up'), { effect: 'read' });
  const { run, model } = setUp(
    ({ results }) => {
      if (results.length === 4) [time, broken] = [61_000, false];
      return results.length < 6 ? call('flaky', { n: results.length }) : 'done';
    },
    { tools: [flaky], breaker: { failures: 2, cooldownMs: 60_000 }, now: () => time },
  );
  await run([task('a', { tools: ['flaky'] })]);
  expect(model.requests.at(-1).results.map((text) => /down|breaker|up/.exec(text)[0])).toEqual([
    'down',
    'down',
    'breaker',
    'breaker',
    'up',
    'up',
  ]);
  expect(calls).toBe(4);
});

test("a model's own mistakes do not open the breaker", async () => {
  const script = ({ results }) =>
    results.length < 8 ? call('file_read', { path: results.length < 7 ? `no${results.length}` : 'a' }) : results.at(-1);
  expect((await setUp(script, { files: { a: 'found' } }).run([task('a', { tools: ['file_read'] })])).output).toContain(
    'found',
  );
});

test('a timeout stops a build that is under way', async () => {
  const config = { commands: { test: ['sh', '-c', 'sleep 15; touch finished'] } };
  const { run, workspace } = setUp([call('build_test', { command: 'test' })], { config });
  const building = task('a', { tools: ['build_test'], operations: ['build'], timeout: 1 });
  expect((await run([building], { onApproval: () => true })).error).toContain('timeout');
  expect(readdirSync(workspace)).toEqual([]);
});

test('a timeout ends a task that hangs, and time in the queue does not count', async () => {
  const { run } = setUp((request) => (taskOf(request) === 'hangs' ? new Promise(() => {}) : 'done'), {
    concurrency: 1,
  });
  const result = await run([task('hangs', { timeout: 1 }), task('queued', { timeout: 0.5 })]);
  expect(result.tasks).toMatchObject({
    hangs: { status: 'failed', error: expect.stringContaining('timeout') },
    queued: { status: 'completed' },
  });
});

/** A model that refuses what does not fit, and whose notes keep every `FACT-n` that it is shown. */
const limited = (window, act) => (request) => {
  const size = Math.ceil(request.prompt.length / 4);
  if (size > window) throw new ModelError('too long', { window, prompt: size });
  const facts = [...new Set(request.prompt.match(/FACT-\d+/g))].join(' ');
  return request.messages[0].text.includes('take notes') ? facts || 'nothing' : act(request, facts);
};

test.each([
  ['known', { contextWindow: 2000 }],
  ['learnt from a refusal', {}],
])('context beyond a window that is %s is condensed in stages, with a warning', async (_name, modelSettings) => {
  const ids = Array.from({ length: 20 }, (_id, index) => `t${index}`);
  const act = (request, facts) =>
    taskOf(request) === 'merge' ? facts : `${'filler words\n'.repeat(700)}FACT-${taskOf(request).slice(1)}`;
  const result = await setUp(limited(2000, act), { modelSettings }).run([
    ...ids.map((id) => task(id)),
    task('merge', { depends_on: ids }),
  ]);
  expect(result.output.split(' ')).toHaveLength(20);
  expect(result.warnings[0].message).toContain('condensed');
});

test('a tool loop that outgrows the window goes on from notes', async () => {
  let pages = 0;
  const page = tool('page', () => `${'filler words\n'.repeat(100)}FACT-${pages++}`, { effect: 'read' });
  const act = (_request, facts) => (pages < 15 ? call('page') : facts);
  const result = await setUp(limited(2000, act), { tools: [page], modelSettings: { contextWindow: 2000 } }).run([
    task('a', { tools: ['page'] }),
  ]);
  expect(result.output.split(' ')).toHaveLength(15);
});

test('instructions that cannot fit fail the task, naming the sizes', async () => {
  const { run, model } = setUp(() => 'done', { modelSettings: { contextWindow: 500 } });
  expect((await run([task('a', { mandate: 'word '.repeat(2000) })])).tasks.a.error).toMatch(/3\d{3} tokens.*500-token/);
  expect(model.requests).toEqual([]);
});
