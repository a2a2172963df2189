import { existsSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { makeConfig } from '../../src/config/load.ts';
import { defineFlow, readFlow } from '../../src/flow/load.ts';
import { shippedFlows } from '../../src/flow/shipped.ts';
import { dryRun } from '../../src/runtime/dry-run.ts';
import { commandLine } from '../support/command.js';
import { startMcpServer } from '../support/mcp-server.js';
import { chain, dag, desk, task } from './flows.js';

const RUN = ['flow', 'run', 'flow.yaml', '--input', 'The ticket.'];
const preview = (flow, params) => dryRun(defineFlow(flow, params), {}, { config: makeConfig() });

test('a dry run contacts no model or server and stores nothing, and gives the tasks in order', async () => {
  const mcp = await startMcpServer();
  onTestFinished(() => mcp.close());
  const flow = dag(
    task('sub', { flow: 'chain.yaml', specialist: undefined, depends_on: ['web'] }),
    task('web', { mcp_servers: ['search'] }),
  );
  const config = { mcp_servers: { search: { url: mcp.url } } };
  const weir = await commandLine({ files: { 'flow.yaml': flow, 'chain.yaml': chain }, model: () => 'No.', config });
  const { status, stdout, stderr } = await weir.run([...RUN, '--dry-run', '--model', 'ollama/mine']);
  expect(status, stderr).toBe(0);
  expect(stdout).toMatch(
    /1\. web.*ollama\/mine.*search\.\*.*The ticket\..*2\. sub\n.*sub\/a.*sub\/c.*4 to 100 model calls/s,
  );
  expect([weir.server.requests, mcp.requests, existsSync(weir.home)]).toEqual([[], [], false]);
});

test.each([
  ['a task', task('a', { expected_output: 'A list.', operations: ['read', 'write'] })],
  ['a planner', task('a', { generates_tasks: true })],
])('the prompt, model and tools shown for %s are those that a run sends', async (_what, written) => {
  const weir = await commandLine({ files: { 'flow.yaml': dag(written) }, model: () => '{"tasks": []}' });
  const [shown] = (await weir.run([...RUN, '--dry-run', '--json'])).json.tasks;
  await weir.run(RUN);
  const [{ model, messages, tools }] = weir.server.requests;
  expect(messages.map(({ content }) => content)).toEqual([shown.system, shown.prompt]);
  expect(tools.map((tool) => tool.function.name)).toEqual(shown.tools);
  expect(`test/${model}`).toBe(shown.model);
});

test.each([
  ['task', dag(task('a'))],
  ['node', { ...desk, entry: 'billing', nodes: desk.nodes.slice(1), edges: [] }],
])('the most calls shown for a %s are those of an attempt that never stops calling tools', async (_what, flow) => {
  let calls = 0;
  const model = ({ messages }) =>
    messages[1].content.includes('previous attempt')
      ? 'Done.'
      : { toolCalls: [{ name: 'file_read', arguments: { path: `${++calls}.txt` } }] };
  const weir = await commandLine({ files: { 'flow.yaml': flow }, model });
  await weir.run(RUN);
  expect((await preview(flow)).calls).toEqual({ min: 1, max: calls });
});

test('the range follows judges, verifiers, loops, conditions and lists', async () => {
  const plain = (id, more) => task(id, { tools: [], ...more });
  const { tasks, calls } = await preview({
    ...dag(
      plain('draft'),
      plain('review', {
        depends_on: ['draft'],
        success_criteria: ['It is right.'],
        back_edges: [{ target: 'draft', condition: 'criteria_missing', max_iterations: 2 }],
      }),
      plain('checked', { verification: { agents: 3, threshold: 'majority' } }),
      plain('off', { when: 'params.deep' }),
      plain('listed', { for_each: '[1, 2, 3]' }),
      plain('source', { output_schema: { type: 'array' } }),
      plain('open', { depends_on: ['source'], for_each: 'tasks.source.output' }),
    ),
    parameters: { deep: { default: false } },
  });
  expect(Object.fromEntries(tasks.map(({ id, calls: { min, max } }) => [id, [min, max]]))).toEqual({
    draft: [1, 3],
    review: [2, 6],
    checked: [3, 4],
    off: [0, 0],
    listed: [3, 3],
    source: [1, 1],
    open: [0, null],
  });
  expect(calls).toEqual({ min: 10, max: null });
});

test.each(shippedFlows())('$name can be previewed', async ({ name, parameters }) => {
  const needed = Object.keys(parameters).filter((key) => parameters[key].default === undefined);
  const { flow } = readFlow(name, Object.fromEntries(needed.map((key) => [key, '.'])));
  const { tasks } = await dryRun(flow, {}, { config: makeConfig() });
  expect(tasks.length).toBeGreaterThan(1);
  for (const { system, prompt } of tasks) expect(system && prompt).toBeTruthy();
});
