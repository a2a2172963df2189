import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { readFlow } from '../../src/flow/load.ts';
import { call, setUp, task, taskOf, tempFolder } from '../support/runs.js';

const object = (properties) => ({
  type: 'object',
  properties,
  required: Object.keys(properties),
  additionalProperties: false,
});
const KIND = object({ kind: { enum: ['bug', 'idea'] } });
const LIST = object({ names: { type: 'array', items: { type: 'string' } } });

test('a typed output is validated here, and asked for again with the error', async () => {
  const { run, model } = setUp([{ json: { kind: 'rant' } }, 'Sure:\n```json\n{"kind": "bug"}\n```']);
  const result = await run([task('a', { output_schema: KIND })]);
  expect(result).toMatchObject({ output: '{"kind":"bug"}', data: { kind: 'bug' }, tasks: { a: { attempts: 2 } } });
  expect(model.requests[0].schema).toEqual(KIND);
  expect(model.requests[1].prompt).toContain('must be one of');
});

test('tools work beside a schema, which constrains only a last turn without them', async () => {
  const { run, model } = setUp([call('file_tree'), 'It is a bug.', { json: { kind: 'bug' } }], {
    files: { 'a.js': '1' },
  });
  expect((await run([task('a', { output_schema: KIND, tools: ['file_tree'] })])).data).toEqual({ kind: 'bug' });
  expect(model.requests.map(({ tools, schema }) => [!!tools, !!schema])).toEqual([
    [true, false],
    [true, false],
    [false, true],
  ]);
});

test('a branch not taken is no failure, what only it leads to is skipped, and a join after it runs', async () => {
  const { run, asked } = setUp((request) => (taskOf(request) === 'sort' ? { json: { kind: 'bug' } } : 'done'));
  const branch = (kind) => task(kind, { depends_on: 'sort', when: `tasks.sort.output.kind == "${kind}"` });
  const result = await run([
    task('sort', { output_schema: KIND }),
    branch('bug'),
    branch('idea'),
    task('after', { depends_on: 'idea' }),
    task('join', { depends_on: ['bug', 'after'] }),
  ]);
  expect(result.status).toBe('completed');
  expect(asked()).toEqual(['sort', 'bug', 'join']);
  expect(result.tasks.idea).toMatchObject({ status: 'skipped', error: expect.stringContaining('when') });
  expect(result.tasks.after.status).toBe('skipped');
});

const eachFlow = (fields) => [
  task('list', { output_schema: LIST }),
  task('each', {
    depends_on: 'list',
    for_each: 'tasks.list.output.names',
    mandate: 'do:item-{{ item }} #{{ index }}',
    ...fields,
  }),
  task('merge', { depends_on: 'each' }),
];
const listing =
  (names, rest = (request) => `out:${taskOf(request)}`) =>
  (request) =>
    taskOf(request) === 'list' ? { json: { names } } : rest(request);

test.each([[['x', 'y', 'z']], [[]]])('for_each over %j gives a list of results in order', async (names) => {
  const result = await setUp(listing(names)).run(eachFlow());
  expect(result.status).toBe('completed');
  expect(result.tasks.each.data).toEqual(names.map((name) => `out:item-${name}`));
});

test('what is sent for a for_each grows with the list, not with its square', async () => {
  const names = Array.from({ length: 600 }, (_name, index) => `name-${index}`);
  const { run, model } = setUp(listing(names));
  await run(eachFlow());
  expect(model.requests[1].prompt.length).toBeLessThan(1000);
});

test('resuming a failed for_each tries only the items that failed', async () => {
  const first = setUp(listing(['x', 'y'], (request) => (taskOf(request) === 'item-y' ? '' : 'ok')));
  const failed = await first.run(eachFlow());
  expect(failed.tasks).toMatchObject({ each: { status: 'failed', data: ['ok', null] }, merge: { status: 'skipped' } });
  const second = first.again({}, () => 'mended');
  expect((await second.runner.resume(failed.run_id)).tasks.each.data).toEqual(['ok', 'mended']);
  expect(second.asked()).toEqual(['item-y', 'merge']);
});

function withSubFlow(outer) {
  const inner = {
    kind: 'dag',
    name: 'inner',
    parameters: { topic: { type: 'string' } },
    tasks: [task('one', { mandate: 'do:one about {{ topic }}' }), task('two', { depends_on: 'one' })],
  };
  const folder = tempFolder({
    'inner.json': JSON.stringify(inner),
    'outer.json': JSON.stringify({ kind: 'dag', name: 'outer', tasks: outer }),
  });
  return readFlow(join(folder, 'outer.json')).flow;
}

test('a sub-flow runs as a task, with computed parameters, and a failed run resumes inside it', async () => {
  const flow = withSubFlow([
    task('first'),
    { id: 'sub', depends_on: 'first', flow: './inner.json', with: { topic: '{{ tasks.first.output }}' } },
    task('last', { depends_on: 'sub' }),
  ]);
  const first = setUp((request) => (taskOf(request) === 'two' ? '' : `out:${taskOf(request)}`));
  const failed = await first.runner.runFlow(flow);
  expect(first.model.requests[1].prompt).toContain('do:one about out:first');
  expect(failed.tasks).toMatchObject({
    'sub/one': { status: 'completed' },
    'sub/two': { status: 'failed' },
    sub: { status: 'failed' },
  });
  const second = first.again({}, (request) => `out:${taskOf(request)}`);
  const result = await second.runner.resume(failed.run_id);
  expect(second.asked()).toEqual(['two', 'last']);
  expect(result.tasks).toMatchObject({ sub: { output: 'out:two' }, 'sub/one': { status: 'completed' } });
});

test('a sub-flow runs once for each item', async () => {
  const flow = withSubFlow([
    { id: 'sub', for_each: '["p", "q"]', flow: './inner.json', with: { topic: '{{ item }}' } },
  ]);
  const result = await setUp(({ prompt }) => /about \w/.exec(prompt)[0]).runner.runFlow(flow);
  expect(result.data).toEqual(['about p', 'about q']);
});

test('a sub-flow that a back-edge sends the work to is given the feedback', async () => {
  const flow = withSubFlow([
    { id: 'sub', flow: './inner.json', with: { topic: 'weirs' } },
    task('check', { depends_on: 'sub', back_edges: [{ target: 'sub', max_iterations: 1 }] }),
  ]);
  const { runner, model } = setUp((request) => (taskOf(request) === 'check' ? 'Add the dates.' : 'ok'));
  await runner.runFlow(flow);
  const prompts = model.requests.filter((request) => taskOf(request) === 'one').map(({ prompt }) => prompt);
  expect(prompts).toEqual([expect.not.stringContaining('dates'), expect.stringContaining('Add the dates.')]);
});

test('a rerun pays only for what changed, and says why each task ran', async () => {
  const folder = tempFolder();
  const file = join(folder, 'flow.json');
  const write = (mandate) => {
    const tasks = [
      task('reads', { tools: ['file_read'] }),
      task('still'),
      task('edited', { mandate }),
      task('board', { tools: ['bb_keys'] }),
      task('after', { depends_on: 'reads' }),
      task('same', { depends_on: 'edited' }),
    ];
    writeFileSync(file, JSON.stringify({ kind: 'dag', name: 'build', tasks }));
  };
  const script = (request) => {
    const tool = request.tools?.[0].name;
    return tool && request.results.length === 0
      ? call(tool, tool === 'file_read' ? { path: 'a.txt' } : {})
      : (request.results[0] ?? 'constant');
  };
  write('do:edited');
  const { runner, workspace, again } = setUp(script, { files: { 'a.txt': 'old' } });
  const { run_id } = await runner.runFlow(readFlow(file).flow, { workspace, source: { file, params: {} } });
  const reasons = async (options) => {
    const { tasks } = await again().runner.rerun(run_id, options);
    return Object.fromEntries(
      Object.entries(tasks).flatMap(([id, { rerun }]) => (rerun.reused ? [] : [[id, rerun.reason]])),
    );
  };
  const board = expect.stringContaining('cannot be checked');
  expect(await reasons()).toEqual({ board });
  expect(await reasons({ from: 'still' })).toEqual({ board, still: '--from names it' });
  write('do:edited differently');
  writeFileSync(join(workspace, 'a.txt'), 'new');
  expect(await reasons()).toEqual({
    board,
    reads: expect.stringContaining('a.txt'),
    after: 'its inputs changed',
    edited: 'its definition changed',
  });
  await expect(runner.rerun(run_id, { from: 'stil' })).rejects.toThrow('Did you mean "still"');
});

test('an input without text still gives its label to every task, in sub-flows too', async () => {
  const flow = withSubFlow([{ id: 'sub', flow: './inner.json', with: { topic: 'weirs' } }]);
  const { runner, model } = setUp(() => 'ok');
  const { tasks } = await runner.runFlow(flow, { input: '' });
  expect(tasks['sub/one'].taint.integrity).toBe('untrusted');
  expect(model.requests[0].prompt).not.toContain('## Input');
});

test('a task whose files are mistyped fails, naming the path, and asks no model', async () => {
  const { run, asked } = setUp(() => 'done', { files: { 'src/a.js': 'let a;', 'src/blob.dat': '\0\0' } });
  const { tasks } = await run([task('typo', { files: ['scr/a.js'] }), task('folder', { files: ['src'] })]);
  expect(tasks.typo).toMatchObject({ status: 'failed', error: expect.stringContaining('scr/a.js') });
  expect(asked()).toEqual(['folder']);
});
