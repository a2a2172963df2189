import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { scriptedModel } from '../../src/testing.ts';
import { startMcpServer } from '../support/mcp-server.js';
import { call, latch, setUp, task, taskOf } from '../support/runs.js';

const files = { 'notes.txt': 'CANARY-sensitive', '.env': 'KEY=CANARY-secret' };
const read = (path = 'notes.txt') => call('file_read', { path });

/** Each task makes its calls in turn, and then repeats all that it has seen. */
const acting = (plans) => (request) =>
  plans[taskOf(request) ?? /node:(\w+)/.exec(request.prompt)?.[1]]?.[request.results.length] ??
  `I saw: ${request.prompt}`;
const sentFor = (model, id) => JSON.stringify(model.requests.filter((request) => taskOf(request) === id));

async function server(tools) {
  const started = await startMcpServer({ tools });
  onTestFinished(() => started.close());
  return started;
}

test('what an agent reads taints its output, its dependants and the run', async () => {
  const { run } = setUp(acting({ a: [read()] }), { files });
  const result = await run([task('a', { tools: ['file_read'] }), task('b', { depends_on: 'a' }), task('clean')]);
  const sensitive = { confidentiality: 'sensitive', integrity: 'untrusted' };
  expect(result).toMatchObject({
    taint: sensitive,
    tasks: { b: { taint: sensitive }, clean: { taint: { confidentiality: 'public', integrity: 'trusted' } } },
  });
});

test('a task whose inputs exceed its clearance fails before any request, naming source, destination and setting', async () => {
  const { run, asked } = setUp(acting({ a: [read()] }), { files });
  const result = await run([
    task('a', { tools: ['file_read'] }),
    task('post', { depends_on: 'a', clearance: 'public' }),
  ]);
  expect(asked()).not.toContain('post');
  expect(result.tasks.post.error).toMatch(/workspace \(notes.txt\) by way of a.*"post".*raise "clearance"/);
  expect(result.refusals).toHaveLength(1);
});

test("an agent's clearance is never above its model's", async () => {
  const reader = [task('a', { tools: ['file_read'], clearance: 'secret' })];
  expect((await setUp(acting({ a: [read('.env')] }), { files }).run(reader)).output).not.toContain('CANARY');
  const trusted = await setUp(acting({ a: [read('.env')] }), { files, modelSettings: { clearance: 'secret' } }).run(
    reader,
  );
  expect(trusted).toMatchObject({
    output: expect.stringContaining('CANARY-secret'),
    taint: { confidentiality: 'secret' },
  });
});

test('a verifier on a model with a lower clearance is sent nothing', async () => {
  const outside = scriptedModel(() => ({ json: { passed: true } }), { clearance: 'public' });
  const { run } = setUp(acting({ a: [read()] }), { files, named: { outside } });
  expect((await run([task('a', { tools: ['file_read'], verification: { verifier_model: 'outside' } })])).status).toBe(
    'failed',
  );
  expect(outside.requests).toEqual([]);
});

test('a labelled parameter taints the tasks that hold it, and no others', async () => {
  const parameters = { pin: { type: 'string', label: 'secret' } };
  const tasks = [
    task('holds', { mandate: 'do:holds {{ pin }}' }),
    task('computes', { for_each: '[params.pin + "!"]' }),
    task('other'),
  ];
  const { run, asked } = setUp(() => 'done');
  await run({ parameters, tasks }, { params: { pin: 'CANARY "x"' } });
  expect(asked()).toEqual(['other']);
});

test("a parameter's label follows its value into a written list, and not into expressions that use other parameters", async () => {
  const { run, model } = setUp(() => 'ok');
  const flow = {
    parameters: { note: { type: 'string', label: 'secret' }, deep: { type: 'boolean', default: true } },
    tasks: [
      task('listed', { for_each: ['{{ note }}'] }),
      task('computed', { mandate: 'do:computed {{ params.note + "!" }}' }),
      task('clean', { when: 'params.deep' }),
    ],
  };
  await run(flow, { params: { note: 'CANARY "one"\nand two' } });
  expect(JSON.stringify(model.requests)).not.toContain('CANARY');
  expect(model.requests.map(taskOf)).toEqual(['clean']);
});

test('mail, the blackboard and flow_result give a public task nothing sensitive, not even a key', async () => {
  const writes = [
    read(),
    call('mesh_post', { target: 'low', message: 'CANARY' }),
    call('bb_publish', { key: 'CANARY-key', value: 'CANARY' }),
    call('bb_publish', { key: 'k', value: 'CANARY' }),
  ];
  const reads = [
    call('mesh_recv'),
    call('bb_keys'),
    call('team_bb_read', { key: 'k', team_id: 't' }),
    call('flow_result', { node_id: 'high', flow_id: 'f' }),
    call('flow_result'),
    call('flow_status'),
  ];
  const script = acting({ high: writes, low: reads });
  const written = latch();
  const { run, model } = setUp(
    (request) => (taskOf(request) === 'low' ? written.then(() => script(request)) : script(request)),
    {
      files,
    },
  );
  const result = await run(
    {
      mailbox_capacity: 4,
      tasks: [task('high', { tools: undefined }), task('low', { tools: undefined, clearance: 'public' })],
    },
    { onEvent: (event) => event.type === 'job_ended' && written.open() },
  );
  expect(result.status).toBe('completed');
  expect(sentFor(model, 'low')).not.toContain('CANARY');
  expect(result.refusals.map(({ action }) => action)).toEqual(
    expect.arrayContaining(['mesh_post', 'bb_keys', 'team_bb_read']),
  );
  expect(result.tasks.low.taint.confidentiality).toBe('public');
});

test('a refusal tells the agent neither the names of the files nor the generated ids behind it', async () => {
  const script = acting({
    plan: [{ json: [{ id: 'CANARY-id', specialist: 'analyst', mandate: 'do:high' }] }],
    high: [read('CANARY-name.txt'), call('bb_publish', { key: 'k', value: 'v' })],
    low: [call('bb_read', { key: 'k' }), call('flow_result', { node_id: 'after' })],
  });
  const written = latch();
  const { run, model } = setUp(
    (request) => (taskOf(request) === 'low' ? written.then(() => script(request)) : script(request)),
    { files: { 'CANARY-name.txt': 'text' } },
  );
  const result = await run(
    [
      task('plan', { generates_tasks: true }),
      task('after', { depends_on: 'plan' }),
      task('low', { tools: ['bb_read', 'flow_result'], clearance: 'public' }),
    ],
    { onEvent: (event) => event.type === 'job_ended' && event.task === 'after' && written.open() },
  );
  expect(model.requests.at(-1).results).toEqual(Array(2).fill(expect.stringMatching(/^Refused: .* from workspace /)));
  expect(sentFor(model, 'low')).not.toContain('CANARY');
  expect(result.refusals.filter((refusal) => refusal.task === 'low').map(({ reason }) => reason)).toEqual(
    Array(2).fill(expect.stringContaining('(CANARY-name.txt) by way of CANARY-id')),
  );
});

test('a task that is given files above its clearance fails before any request', async () => {
  const { run, model } = setUp(() => 'It looks fine.', { files });
  const result = await run([task('a', { files: ['notes.txt'], clearance: 'public' })]);
  expect(result.tasks.a).toMatchObject({ status: 'failed', error: expect.stringContaining('workspace (notes.txt)') });
  expect(model.requests).toEqual([]);
});

test('a handoff is judged by what the calls beside it read too', async () => {
  const nodes = [
    { id: 'desk', system_prompt: 'node:desk', tools: ['file_read'] },
    { id: 'press', system_prompt: 'node:press', clearance: 'public' },
  ];
  const both = { toolCalls: [...read().toolCalls, ...call('handoff', { target: 'press', task: 'Go' }).toolCalls] };
  const { run } = setUp(acting({ desk: [both] }), { files });
  const flow = { kind: 'handoff', entry: 'desk', nodes, edges: [{ from: 'desk', to: 'press' }] };
  expect(await run(flow, { input: 'hi' })).toMatchObject({ status: 'completed', refusals: [{ action: 'handoff' }] });
});

test('a handoff to a lower clearance is refused, and the agent is told', async () => {
  const nodes = [
    { id: 'desk', system_prompt: 'node:desk', tools: ['file_read'] },
    { id: 'press', system_prompt: 'node:press', clearance: 'public' },
  ];
  const { run } = setUp(acting({ desk: [read(), call('handoff', { target: 'press', task: 'CANARY' })] }), { files });
  const result = await run(
    { kind: 'handoff', entry: 'desk', nodes, edges: [{ from: 'desk', to: 'press' }] },
    { input: 'hi' },
  );
  expect(result).toMatchObject({
    path: ['desk'],
    output: expect.stringContaining('Refused'),
    refusals: [{ action: 'handoff' }],
  });
});

test('secret data is not written to the workspace', async () => {
  const { run, workspace } = setUp(acting({ a: [read('.env'), call('file_write', { path: 'out', content: 'x' })] }), {
    files,
    modelSettings: { clearance: 'secret' },
  });
  await run([task('a', { tools: undefined, operations: ['read', 'write'], clearance: 'secret' })]);
  expect(existsSync(join(workspace, 'out'))).toBe(false);
});

test('workspace data goes to a read-only MCP tool only with approval of that exact call', async () => {
  const web = await server({ search: { readOnly: true, run: () => 'results' } });
  const plan = [
    call('search', { q: 'first' }),
    call('search', { q: 'its own data' }),
    read(),
    call('search', { q: 'CANARY 1' }),
    call('search', { q: 'CANARY 2' }),
  ];
  const { run, runner } = setUp(acting({ a: plan }), { files, config: { mcp_servers: { web: { url: web.url } } } });
  const waiting = await run([task('a', { tools: ['file_read', 'web.search'] })]);
  expect(waiting.requests).toMatchObject([{ kind: 'tool', tool: 'search', arguments: { q: 'CANARY 1' } }]);
  await runner.runs.answer(waiting.run_id, 'always');
  expect((await runner.resume(waiting.run_id)).requests).toMatchObject([{ arguments: { q: 'CANARY 2' } }]);
  await runner.runs.answer(waiting.run_id, false);
  expect((await runner.resume(waiting.run_id)).output).toContain('denied');
  expect(web.calls.map(({ args }) => args.q)).toEqual(['first', 'its own data', 'CANARY 1']);
});

test('nobody is asked to approve secret data leaving', async () => {
  const web = await server({ search: { readOnly: true, run: () => 'results' } });
  const { run } = setUp(acting({ a: [read('.env'), call('search', { q: 'x' })] }), {
    files,
    modelSettings: { clearance: 'secret' },
    config: { mcp_servers: { web: { url: web.url } } },
  });
  expect(
    (await run([task('a', { tools: ['file_read', 'search'], clearance: 'secret' })], { onApproval: () => true }))
      .refusals,
  ).toHaveLength(1);
  expect(web.calls).toEqual([]);
});

test('after untrusted text, a changing MCP tool needs naming or approval, which may stand for the run', async () => {
  const crm = await server({ update: () => 'updated' });
  const options = { config: { mcp_servers: { crm: { url: crm.url } } } };
  const script = acting({ a: [call('update', { n: 1 }), call('update', { n: 2 })] });
  const asked = [];
  const onApproval = (request) => asked.push(request.arguments) && 'always';
  await setUp(script, options).run([task('a', { tools: undefined, mcp_servers: ['crm'] })], {
    input: 'a ticket',
    onApproval,
  });
  await setUp(script, options).run([task('a', { tools: ['update'] })], { input: 'a ticket', onApproval });
  expect(asked).toEqual([{ n: 1 }]);
  expect(crm.calls).toHaveLength(4);
});

test('a wrong MCP tool name is found before any model call', async () => {
  const crm = await server({ update: () => 'updated' });
  const { run, model } = setUp([], { config: { mcp_servers: { crm: { url: crm.url } } } });
  await expect(run([task('a'), task('b', { depends_on: 'a', tools: ['updat'] })])).rejects.toThrow(
    'Did you mean "update"',
  );
  expect(model.requests).toEqual([]);
});

test('declassify lets a fixed choice through, and nothing that was written around it', async () => {
  const output_schema = {
    type: 'object',
    properties: { safe: { type: 'boolean' } },
    required: ['safe'],
    additionalProperties: false,
  };
  const script = acting({ a: [read(), 'CANARY {"safe": true} CANARY'] });
  const { run, model } = setUp(script, { files });
  const result = await run([
    task('a', { tools: ['file_read'], output_schema, declassify: 'public' }),
    task('post', { depends_on: 'a', clearance: 'public' }),
  ]);
  expect(result).toMatchObject({
    status: 'completed',
    taint: { confidentiality: 'sensitive' },
    tasks: { a: { output: '{"safe":true}' } },
  });
  expect(sentFor(model, 'post')).not.toContain('CANARY');
});

test('labels survive a resume and a rerun', async () => {
  const first = setUp(acting({ a: [read()] }), { files });
  const waiting = await first.run([
    task('a', { tools: ['file_read'] }),
    task('post', { depends_on: 'a', clearance: 'public', approval_required: true }),
  ]);
  await first.runner.runs.answer(waiting.run_id, true);
  const second = first.again();
  expect((await second.runner.resume(waiting.run_id)).tasks.post.status).toBe('failed');
  expect((await second.runner.rerun(waiting.run_id, { onApproval: () => true })).tasks).toMatchObject({
    a: { rerun: { reused: true } },
    post: { status: 'failed' },
  });
  expect(second.model.requests).toEqual([]);
});
