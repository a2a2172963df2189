import { expect, test } from 'vitest';
import { defineFlow } from '../../src/flow/load.ts';
import { setUp, task, taskOf } from '../support/runs.js';

const LONG = 'The terms run on. '.repeat(300);
const names = Array.from({ length: 600 }, (_name, index) => `name-${index}`);
const promptsOf = (model, id) => model.requests.filter((request) => taskOf(request) === id).map(({ prompt }) => prompt);

test('an item is shown to its task unless the mandate places it', async () => {
  const { run, model } = setUp(() => 'ok');
  await run([
    task('rules'),
    task('each', { depends_on: 'rules', for_each: ['pear', 'plum'], mandate: 'do:each by {{ tasks.rules.output }}' }),
    task('placed', { for_each: ['fig'], mandate: 'do:placed {{ item }}' }),
  ]);
  expect(promptsOf(model, 'each')).toEqual([expect.stringContaining('pear'), expect.stringContaining('plum')]);
  expect(promptsOf(model, 'placed')[0].match(/fig/g)).toHaveLength(1);
});

test('items get all of their inputs but the long list that they share out', async () => {
  const replies = { list: { json: { contract: LONG, names } }, name: `Guide: ${LONG}` };
  const { run, model } = setUp((request) => replies[taskOf(request)] ?? 'ok');
  await run([
    task('list', { output_schema: { type: 'object' } }),
    task('name'),
    task('each', { depends_on: ['list', 'name'], for_each: 'tasks.list.output.names.filter(n, n == "name-7")' }),
  ]);
  const [prompt] = promptsOf(model, 'each');
  expect(prompt).toContain(`"contract":"${LONG}"`);
  expect(prompt).toContain(replies.name);
  expect(prompt).not.toContain('name-599');
});

test('a long plan is not repeated to the tasks that name their planner as a dependency', async () => {
  const plan = names.slice(0, 80).map((id) => task(id, { depends_on: ['plan'] }));
  const { run, model } = setUp((request) => (taskOf(request) === 'plan' ? { json: plan } : 'ok'));
  await run([task('plan', { generates_tasks: true })]);
  expect(promptsOf(model, 'name-0')[0]).not.toContain('name-79');
});

test('a rerun after a written list has grown runs only the new items', async () => {
  const { run, runner, asked } = setUp(() => 'ok');
  const each = (for_each) => [task('each', { for_each, mandate: 'do:{{ item }}' })];
  const first = await run(each(['a', 'b']));
  await runner.rerun(first.run_id, { flow: defineFlow({ kind: 'dag', name: 'test', tasks: each(['a', 'b', 'c']) }) });
  expect(asked()).toEqual(['a', 'b', 'c']);
});
