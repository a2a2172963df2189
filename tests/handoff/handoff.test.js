import { expect, test } from 'vitest';
import { call, setUp } from '../support/runs.js';

const node = (id, fields) => ({ id, system_prompt: `node:${id}`, ...fields });
const nodeOf = ({ prompt }) => /node:(\w+)/.exec(prompt)[1];
const handoff = (target, task = 'please look') => ({ name: 'handoff', arguments: { target, task } });
const desk = (fields) => ({
  kind: 'handoff',
  entry: 'router',
  nodes: [node('router'), node('billing'), node('technical')],
  edges: [
    { from: 'router', to: 'billing', description: 'Money matters' },
    { from: 'router', to: 'technical' },
    { from: 'billing', to: 'router' },
  ],
  ...fields,
});

test('the target sees the request and the handoff task, and its reply is the output', async () => {
  const { run, model } = setUp([{ toolCalls: [handoff('billing', 'refund order 7')] }, 'Refunded.']);
  const result = await run(desk(), { input: 'I was charged twice' });
  expect(result).toMatchObject({
    output: 'Refunded.',
    path: ['router', 'billing'],
    hops: 1,
    taint: { confidentiality: 'public', integrity: 'untrusted' },
  });
  expect(model.requests[0].prompt).toContain('billing: Money matters');
  expect(model.requests[0].tools.map(({ name }) => name)).toEqual(['handoff']);
  expect(model.requests[1].prompt).toMatch(/node:billing[\s\S]*charged twice[\s\S]*refund order 7/);
});

test('of two handoffs in one turn the first is taken, and the trace shows the other as not taken', async () => {
  const { run, runner } = setUp([{ toolCalls: [handoff('technical'), handoff('billing')] }, 'Fixed.']);
  const result = await run(desk(), { input: 'two things', keepTranscripts: true });
  expect(result.path).toEqual(['router', 'technical']);
  expect((await runner.runs.transcript(result.run_id, 'router')).at(-1).text).toContain('Not taken');
});

test('only a declared edge can be taken', async () => {
  const { run, model } = setUp([
    { toolCalls: [handoff('billing')] },
    { toolCalls: [handoff('technical')] },
    'I will do it.',
  ]);
  expect((await run(desk(), { input: 'hi' })).path).toEqual(['router', 'billing']);
  expect(model.requests[2].results[0]).toContain('router');
});

test('ping-pong is pointed out, and stops at max_hops showing the path', async () => {
  const { run, model } = setUp((request) => ({
    toolCalls: [handoff(nodeOf(request) === 'router' ? 'billing' : 'router')],
  }));
  const result = await run(desk({ max_hops: 3 }), { input: 'hi' });
  expect(result).toMatchObject({
    status: 'failed',
    hops: 3,
    error: expect.stringContaining('router > billing > router > billing > router'),
  });
  expect(model.requests[2].prompt).toContain('here before');
});

test('a failed node is tried again on resume, and the nodes before it are not', async () => {
  const first = setUp((request) => (nodeOf(request) === 'router' ? { toolCalls: [handoff('billing')] } : ''));
  const failed = await first.run(desk(), { input: 'hi' });
  const second = first.again({}, ['Done.']);
  expect(await second.runner.resume(failed.run_id)).toMatchObject({ output: 'Done.', path: ['router', 'billing'] });
});

test('a chat goes on at the node that it reached, with its history', async () => {
  const { run, model } = setUp(['Tomorrow.']);
  const history = [
    { role: 'user', text: 'Refund me' },
    { role: 'assistant', text: 'Refunded.' },
  ];
  expect((await run(desk(), { input: 'When?', chat: { history, node: 'billing' } })).path).toEqual(['billing']);
  expect(model.requests[0].messages.slice(1)).toEqual([...history, { role: 'user', text: 'When?' }]);
});

test('a rerun of a turn of a chat starts at the same node', async () => {
  const { run, runner } = setUp(() => 'Tomorrow.');
  const { run_id } = await run(desk(), { input: 'When?', chat: { history: [], node: 'billing' } });
  expect((await runner.rerun(run_id)).path).toEqual(['billing']);
});

test('when a chat outgrows the window, its history is condensed for the request, which is sent as typed', async () => {
  const { run, model } = setUp(() => 'Noted.', { modelSettings: { contextWindow: 2048 } });
  const history = Array(20).fill({ role: 'user', text: 'An old complaint. '.repeat(30) });
  await run(desk(), { input: 'Cancel order 4711.', chat: { history, node: 'technical' } });
  expect(model.requests.length).toBeGreaterThan(1);
  for (const { prompt } of model.requests) expect(prompt).toContain('Cancel order 4711.');
});

test('mail waits for its receiver, in order, and a full mailbox refuses rather than drops', async () => {
  const post = (message) => ({ name: 'mesh_post', arguments: { target: 'billing', message } });
  const { run, runner, model } = setUp([
    { toolCalls: ['one', 'two', 'three'].map(post) },
    { toolCalls: [handoff('billing')] },
    call('mesh_recv'),
    call('mesh_recv'),
    'done',
  ]);
  const result = await run(desk({ mailbox_capacity: 2 }), { input: 'hi' });
  expect(model.requests[1].results[2]).toContain('full');
  expect(model.requests[4].results).toEqual(['From router:\none\n\nFrom router:\ntwo', 'No messages.']);
  const { audit } = await runner.runs.view(result.run_id);
  expect(audit.filter(({ action }) => action === 'mesh_post').map(({ decision }) => decision)).toEqual([
    'allowed',
    'allowed',
    'refused',
  ]);
});

test('blackboard entries carry a version and their authors, and a full board refuses new keys', async () => {
  const publish = (key, value) => call('bb_publish', { key, value });
  const script = [
    publish('k', 'first'),
    { toolCalls: [handoff('billing')] },
    publish('k', 'second'),
    publish('other', 'x'),
    call('bb_read', { key: 'k' }),
    call('bb_keys'),
    'done',
  ];
  const { run, model } = setUp(script);
  await run(desk({ blackboard_capacity: 1 }), { input: 'hi' });
  expect(model.requests.at(-1).results.slice(1)).toEqual([
    expect.stringContaining('full'),
    'k (version 2, by router > billing):\nsecond',
    'k (version 2, by billing)',
  ]);
});

test('a handoff flow without a request is a mistake, and nothing is stored', async () => {
  const { run, runner } = setUp([]);
  await expect(run(desk())).rejects.toThrow('--input');
  expect(await runner.runs.list()).toEqual([]);
});

test('a failed attempt neither loses the mail that it took nor has its own sent twice', async () => {
  const post = call('mesh_post', { target: 'billing', message: 'note' });
  const { run, model } = setUp([
    post,
    '',
    post,
    { toolCalls: [handoff('billing')] },
    call('mesh_recv'),
    '',
    call('mesh_recv'),
    'done',
  ]);
  await run(desk({ mailbox_capacity: 4 }), { input: 'hi' });
  expect(model.requests.at(-1).results).toEqual(['From router:\nnote']);
});
