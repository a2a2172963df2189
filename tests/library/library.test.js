import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { z } from 'zod';
import { DagCheckpoint, DagExecutor, defineTool, Flow, FlowError, loadFlow, readFlow } from '../../src/index.ts';
import { scriptedModel } from '../../src/testing.ts';
import { call, task, taskOf, tempFolder } from '../support/runs.js';

const isolated = (options) => ({ home: tempFolder(), config: {}, ...options });

test('each specialist can have its own agent, with its own model, prompt and tools', async () => {
  const add = defineTool({
    name: 'add',
    description: 'Adds',
    effect: 'read',
    parameters: z.object({ a: z.number(), b: z.number() }),
    execute: ({ a, b }) => a + b,
  });
  const analyst = scriptedModel(['two and three']);
  const developer = scriptedModel(({ results }) => results[0] ?? call('add', { a: 2, b: 3 }));
  const executor = new DagExecutor(isolated())
    .agent('analyst', analyst)
    .agent('developer', { model: developer, systemPrompt: 'You add.', tools: [add] });
  const result = await executor.run([
    { id: 'a', specialist: 'analyst', mandate: 'Pick numbers', model: 'granite3.3:8b' },
    { id: 'b', specialist: 'developer', mandate: 'Add them', depends_on: ['a'] },
  ]);
  expect(result.output).toBe('5');
  expect(developer.requests[0].messages[0].text).toBe('You add.');
  expect(analyst.requests[0].tools.map(({ name }) => name)).not.toContain('add');
});

test('with a checkpoint and a run id, running again goes on where it stopped', async () => {
  const checkpoint = DagCheckpoint.open(join(tempFolder(), 'deep', 'checkpoints.db'));
  onTestFinished(() => checkpoint.close());
  const stop = new AbortController();
  const model = scriptedModel((request) =>
    taskOf(request) === 'b' && !stop.signal.aborted ? new Promise(() => stop.abort()) : 'done',
  );
  const executor = new DagExecutor(isolated({ model })).withCheckpoint(checkpoint, 'flow-001');
  const tasks = [task('a'), task('b', { depends_on: ['a'] })];
  expect((await executor.run(tasks, { signal: stop.signal })).status).toBe('interrupted');
  expect(await checkpoint.listIncomplete()).toMatchObject([{ id: 'flow-001', status: 'interrupted' }]);
  await expect(executor.run([task('other')])).rejects.toThrow('another flow');
  expect((await executor.run(tasks)).status).toBe('completed');
  expect((await executor.run(tasks)).output).toBe('done');
  expect(model.requests.map(taskOf)).toEqual(['a', 'b', 'b']);
  expect(await checkpoint.listIncomplete()).toEqual([]);
});

test('a stream gives the events in order, and then the result', async () => {
  const stream = new DagExecutor(isolated({ model: scriptedModel(['done']) })).stream([task('a')]);
  const types = [];
  for await (const event of stream) types.push(event.type);
  expect(types).toEqual([
    'run_started',
    'tasks_added',
    'task_state',
    'model_started',
    'model_call',
    'job_ended',
    'task_state',
    'run_ended',
  ]);
  expect((await stream.result).output).toBe('done');
});

test('a mistake rejects, with every problem, and no model is called', async () => {
  const stream = new DagExecutor(isolated({ model: scriptedModel([]) })).stream([
    task('a', { specialist: 'nobody' }),
    task('b', { tools: ['nothing'] }),
  ]);
  const error = await stream[Symbol.asyncIterator]()
    .next()
    .catch((thrown) => thrown);
  expect(error).toBeInstanceOf(FlowError);
  expect(error.problems).toHaveLength(2);
});

test('the hop limit and insight hooks are set on the executor', async () => {
  const seen = [];
  const model = scriptedModel(() => 'done');
  const executor = new DagExecutor(isolated({ model }))
    .withMaxHops(1)
    .onInsight(({ taskId }) => seen.push(taskId))
    .withInsightRetriever(async () => 'a lesson');
  const flow = loadFlow(
    JSON.stringify({
      kind: 'dag',
      name: 'chain',
      tasks: [task('a'), task('b', { depends_on: 'a' }), task('c', { depends_on: 'b' })],
    }),
  );
  expect((await executor.run(flow)).tasks.c.status).toBe('failed');
  expect(seen).toEqual(['a', 'b']);
  expect(model.requests[0].prompt).toContain('a lesson');
});

test('a handoff flow is built in code, with a model and tools for each node', async () => {
  const refund = defineTool({ name: 'refund', description: 'Refunds', execute: () => 'refunded' });
  const router = scriptedModel([
    call('bb_publish', { key: 'order', value: '7' }),
    call('handoff', { target: 'billing', task: 'refund it' }),
  ]);
  const billing = scriptedModel(
    ({ results }) => [call('bb_read', { key: 'order' }), call('refund')][results.length] ?? results.join(' '),
  );
  const flow = Flow.builder('desk')
    .node('router', { model: router })
    .node('billing', { model: billing, systemPrompt: 'Handle money.', tools: [refund] })
    .edge('router', 'billing', 'Money matters')
    .enableMailbox(16)
    .enableBlackboard(256)
    .build(isolated());
  expect(await flow.run('I was charged twice')).toMatchObject({
    response: expect.stringMatching(/7 refunded$/),
    hops: 1,
    path: ['router', 'billing'],
  });
});

test('a handoff flow is read from TOML', async () => {
  const toml = '[flow]\nname = "desk"\nentry = "only"\n\n[[flow.nodes]]\nid = "only"\nsystem_prompt = "Help."\n';
  expect((await Flow.fromToml(toml, isolated({ model: scriptedModel(['Hello.']) })).run('Hi')).response).toBe('Hello.');
});

test('the tasks of a loaded flow run as a list', async () => {
  const { tasks } = loadFlow(`
tasks:
  - { id: a, specialist: analyst, mandate: "do:{{ item }}", for_each: [x], timeout: 1m }
  - { id: b, specialist: analyst, mandate: do:b, depends_on: a, back_edges: [{ target: b, max_iterations: 1 }] }
`);
  const model = scriptedModel(() => 'ok');
  await new DagExecutor(isolated({ model })).run(tasks);
  expect(model.requests.map(taskOf)).toEqual(['x', 'b', 'b']);
});

test("an agent wins over a sub-flow's persona and model too", async () => {
  const inner = {
    personas: { clerk: { system_prompt: 'Written.' } },
    tasks: [task('a', { specialist: 'clerk', model: 'other' })],
  };
  const folder = tempFolder({
    'inner.json': JSON.stringify(inner),
    'outer.json': JSON.stringify({ tasks: [{ id: 'sub', flow: './inner.json' }] }),
  });
  const model = scriptedModel(['ok']);
  const executor = new DagExecutor(isolated({ models: { other: scriptedModel(['wrong']) } }));
  executor.agent('clerk', { model, systemPrompt: 'Given.' });
  expect((await executor.run(readFlow(join(folder, 'outer.json')).flow)).output).toBe('ok');
  expect(model.requests[0].prompt).toContain('Given.');
});
