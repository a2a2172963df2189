import { expect, test } from 'vitest';
import { defineTool } from '../../src/tools/function-tool.ts';
import { dag, desk, task } from '../cli/flows.js';
import { commandLine, WEIR } from '../support/command.js';

/** Work that grows faster than its input meets one of these, and the command then has no exit status. */
const CAPPED = { env: { NODE_OPTIONS: '--max-old-space-size=400' }, timeout: 90_000, killSignal: 'SIGKILL' };

const nested = (depth) => '['.repeat(depth) + ']'.repeat(depth);
const many = (length, make) => Array.from({ length }, (_, index) => make(index));
const doubling = ['a0: &a0 [x]', ...many(60, (n) => `a${n + 1}: &a${n + 1} [*a${n}, *a${n}]`)].join('\n');
const nodes = (count) => many(count, (n) => ({ id: `n${n}`, type: 'llm' }));

test.each([
  ['a flow of 11 MB', 'flow', () => '#'.repeat(11e6), 'limit of 10 MB'],
  ['a flow of 5 million tiny values', 'flow', () => `tasks: [${'a,'.repeat(4.9e6)}]`, 'more than 2000000 keys'],
  ['aliases that double 60 times', 'flow', () => doubling, 'more than 2000000 values'],
  ['a flow nested a million deep', 'flow', () => `tasks: ${nested(1e6)}`, 'more than 64 deep'],
  ['50,001 tasks', 'flow', () => dag(...many(50_001, (n) => task(`t${n}`))), 'at most 50000 tasks'],
  ['a workflow nested a million deep', 'workflow', () => `{"nodes":${nested(1e6)}}`, 'deeper than 64'],
  ['5,001 nodes', 'workflow', () => ({ nodes: nodes(5001), edges: [] }), '5000'],
  ['a workflow of 3 million wrong nodes', 'workflow', () => ({ nodes: Array(3e6).fill(0), edges: [] }), '5000'],
])('%s is refused with the limit', async (_what, command, content, limit) => {
  const file = command === 'flow' ? 'file.yaml' : 'file.json';
  const weir = await commandLine({ files: { [file]: content() } });
  const { status, stdout, stderr } = await weir.run([command, 'check', file], CAPPED);
  expect(status, stderr.slice(0, 500)).toBe(2);
  expect(stdout + stderr).toContain(limit);
});

test.each([
  ['flow check /dev/stdin', '10 MB'],
  ['flow run flow.yaml', '50 MB'],
  ['flow chat desk.yaml', '50 MB'],
])('"%s" stops reading a pipe of 1 GB', async (command, limit) => {
  const weir = await commandLine({ files: { 'flow.yaml': dag(task('a')), 'desk.yaml': desk }, model: () => 'Fine.' });
  const script = `(head -c 1000000000 /dev/zero && echo all was read >&2) | "$@" ${command}`;
  const { status, stdout, stderr } = await weir.launch('sh', ['-c', script, 'sh', process.execPath, WEIR], CAPPED)
    .ended;
  expect(status, stderr.slice(0, 500)).toBe(2);
  expect(stdout + stderr).toContain(limit);
  expect(stderr).not.toContain('all was read');
});

const tree = { name: 'file_tree' };
const planner = { generates_tasks: true, tools: [] };
const typed = { output_schema: { type: 'array' }, tools: [] };

test.each([
  ['11 million characters', {}, () => 'x'.repeat(11e6), /longer than 10 million/],
  ['20,000 tool calls', {}, () => ({ toolCalls: Array(20_000).fill(tree) }), /over 256 tool calls/],
  ['20,000 tool calls in prose', {}, () => '<function=file_tree></function>'.repeat(20_000), /over 256 tool calls/],
  ['arguments nested 100,000 deep', {}, () => ({ toolCalls: [{ ...tree, arguments: `{"a":${nested(1e5)}}` }] })],
  ['an open string of 9 million characters', {}, () => `"${'x'.repeat(9e6)}<tool_call>{`],
  ['a typed output nested 100,000 deep', typed, () => nested(1e5), /no complete JSON/],
  ['a megabyte of JSON without commas', typed, () => `[${'1 '.repeat(5e5)}]`, /no complete JSON/],
  ['a plan nested 100,000 deep', planner, () => nested(1e5), /no JSON array/],
  ['100,000 broken objects', planner, () => '{"a"::}'.repeat(1e5), /no JSON array/],
  [
    'a long plan and 100,000 lists',
    planner,
    () => `[${'{"mandate":1},'.repeat(1e5)}1]${'[1]'.repeat(1e5)}`,
    /room for/,
  ],
])('a reply with %s is not acted on, and the model is asked again', async (_what, fields, bad, told) => {
  const replies = [bad()];
  const files = { 'flow.yaml': dag(task('a', { tools: ['file_tree'], ...fields })) };
  const config = { models: { 'test/test-model': { context_window: 1e7 } } };
  const weir = await commandLine({ files, config, model: () => replies.pop() ?? '[]' });
  const { status, stderr } = await weir.run(['flow', 'run', 'flow.yaml'], CAPPED);
  expect(status, stderr.slice(0, 500)).toBe(0);
  expect(weir.server.requests).toHaveLength(2);
  expect(weir.server.requests[1].messages.at(-1).content).toMatch(told ?? /could not be read, and nothing ran/);
});

test("a function tool's long result is cut, and says so", async () => {
  const tool = defineTool({ name: 'dump', description: 'Dump.', execute: () => 'x'.repeat(1e6) });
  const { text } = await tool.call({}, {});
  expect(text.replace('x'.repeat(200_000), '')).toBe('\n[Cut at 200000 of 1000000 characters. Ask for less.]');
});
