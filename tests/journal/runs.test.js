import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import Database from 'better-sqlite3';
import { expect, onTestFinished, test } from 'vitest';
import { readFlow } from '../../src/flow/load.ts';
import { defineTool } from '../../src/tools/function-tool.ts';
import { startMcpServer } from '../support/mcp-server.js';
import { startModelServer } from '../support/model-server.js';
import { call, latch, setUp, task, taskOf, tempFolder } from '../support/runs.js';

/** A call that never ends, and does `first` as it starts. */
const hang = (first) => new Promise(() => first());
const tool = (name, execute, fields) =>
  defineTool({ name, description: name, parameters: { type: 'object' }, execute, ...fields });

test('an interrupted run resumes in the middle of a task, with no call made again', async () => {
  let reads = 0;
  const stop = new AbortController();
  const tools = [tool('look', () => `seen ${++reads}`, { effect: 'read' })];
  const first = setUp(
    ({ results }) => (results.length < 2 ? call('look', { n: results.length }) : hang(() => stop.abort())),
    { tools },
  );
  const stopped = await first.run([task('a', { tools: ['look'] })], { signal: stop.signal });
  expect(stopped.status).toBe('interrupted');
  const second = first.again({}, ({ results }) => results.join());
  expect(await second.runner.resume(stopped.run_id)).toMatchObject({
    output: 'seen 1,seen 2',
    usage: { model_calls: 3 },
    warnings: [],
  });
});

test('an interruption lets a side effect finish and records it', async () => {
  let sent = 0;
  const stop = new AbortController();
  const tools = [
    tool('send', async () => {
      stop.abort();
      await sleep(20);
      return ++sent;
    }),
  ];
  const first = setUp(({ results }) => results[0] ?? call('send'), { tools });
  const stopped = await first.run([task('a', { tools: ['send'] })], { signal: stop.signal });
  expect(await first.again().runner.resume(stopped.run_id)).toMatchObject({ status: 'completed', output: '1' });
});

test('a run has one owner: a second is refused, and may cancel it', async () => {
  const started = latch();
  const first = setUp(() => hang(started.open));
  const running = first.run([task('a'), task('b', { depends_on: 'a' })], { runId: 'mine' });
  await started;
  const { runner } = first.again();
  await expect(runner.resume('mine')).rejects.toMatchObject({ code: 'conflict' });
  await expect(first.run([task('a')], { runId: 'mine' })).rejects.toThrow('exists already');
  expect(await runner.runs.prune({ all: true })).toEqual([]);
  expect((await runner.runs.cancel('mine')).tasks).toMatchObject({
    a: { status: 'cancelled' },
    b: { status: 'cancelled' },
  });
  expect((await running).status).toBe('cancelled');
  await expect(runner.resume('mine')).rejects.toThrow('cancelled');
});

test('each of several requests is answered on its own, while other tasks go on', async () => {
  const { run, runner, asked } = setUp(() => 'done');
  const waiting = await run([...['a', 'b', 'c'].map((id) => task(id, { approval_required: true })), task('free')]);
  const id = waiting.run_id;
  expect(waiting.requests.map((request) => request.task)).toEqual(['a', 'b', 'c']);
  await expect(runner.runs.answer(id, true)).rejects.toThrow('Name one');
  await runner.runs.answer(id, true, { request: waiting.requests[1].id });
  await runner.runs.answer(id, false, { request: 'c' });
  expect((await runner.resume(id)).tasks).toMatchObject({
    a: { status: 'waiting' },
    b: { status: 'completed' },
    c: { status: 'failed' },
  });
  expect(asked()).toEqual(['free', 'b']);
});

test("a task's name never answers for another task, whose request id begins the same", async () => {
  const { run, runner } = setUp(() => 'done');
  const others = [...'0123456789abcdef'].map((id) => task(id));
  const { run_id, requests } = await run([task('deploy', { approval_required: true }), ...others]);
  await expect(runner.runs.answer(run_id, true, { request: requests[0].id[0] })).rejects.toThrow('no open request');
});

test('a question inside a for_each loses no item, and repeats none', async () => {
  const script = (request) =>
    taskOf(request) === 'b' && request.results.length === 0 ? call('send') : `out:${taskOf(request)}`;
  const send = defineTool({
    name: 'send',
    description: 'Sends',
    parameters: { type: 'object' },
    execute: () => 'sent',
  });
  const first = setUp(script, { tools: [{ ...send, consent: 'It sends mail.' }] });
  const waiting = await first.run([
    task('each', { for_each: ['a', 'b', 'c'], mandate: 'do:{{ item }}', tools: ['send'] }),
  ]);
  expect(waiting).toMatchObject({ status: 'waiting', requests: [{ task: 'each[1]' }] });
  const second = first.again();
  await second.runner.runs.answer(waiting.run_id, true);
  expect((await second.runner.resume(waiting.run_id)).data).toEqual(['out:a', 'out:b', 'out:c']);
  expect(second.asked()).toEqual(['b']);
});

test('a running owner takes up an answer from another process', async () => {
  const gatedRan = latch();
  const first = setUp(async (request) => (taskOf(request) === 'slow' ? gatedRan : (gatedRan.open('done') ?? 'done')));
  const onEvent = (event) => event.type === 'approval_requested' && first.again().runner.runs.answer('r', true);
  expect(
    (await first.run([task('slow'), task('gated', { approval_required: true })], { runId: 'r', onEvent })).status,
  ).toBe('completed');
});

test('transcripts are deleted on success unless kept, and the history stays until pruned', async () => {
  const { run, runner } = setUp(({ results }) => (results.length ? 'the answer' : call('file_read', { path: 'a' })), {
    files: { a: 'file text' },
  });
  const flow = [task('a', { tools: ['file_read'] })];
  const [plain, kept] = [await run(flow), await run(flow, { keepTranscripts: true })];
  expect(await runner.runs.transcript(plain.run_id, 'a')).toEqual([]);
  expect((await runner.runs.transcript(kept.run_id, 'a')).map(({ role, text }) => [role, text])).toEqual([
    ['system', expect.any(String)],
    ['user', '## Your task\ndo:a'],
    ['assistant', ''],
    ['tool', expect.stringContaining('file text')],
    ['assistant', 'the answer'],
  ]);
  expect(JSON.stringify(await runner.runs.result(plain.run_id))).toBe(JSON.stringify(plain));
  const waiting = await run([task('a', { approval_required: true })]);
  expect(await runner.runs.prune({ olderThanMs: 60_000 })).toEqual([]);
  expect(await runner.runs.prune()).toHaveLength(2);
  expect(await runner.runs.list()).toMatchObject([{ id: waiting.run_id, status: 'waiting' }]);
});

test('any text is stored as it is', async () => {
  const text = `a\0b\ud800 😀 ${'long '.repeat(5000)}`;
  const { run, again } = setUp(() => text);
  const { run_id } = await run([task('a')]);
  expect((await again().runner.runs.result(run_id)).output).toBe(text);
});

test('storage grows linearly with the turns of a task', async () => {
  const sizeAfter = async (turns) => {
    const tools = [tool('page', () => crypto.randomUUID().repeat(30), { effect: 'read' })];
    const { run, runner, home } = setUp(({ results }) => (results.length < turns ? call('page') : 'done'), { tools });
    await run([task('a', { tools: ['page'], max_iterations: 1000 })], { keepTranscripts: true });
    await runner.close();
    return statSync(join(home, 'weir.db')).size;
  };
  expect(await sizeAfter(400)).toBeLessThan((await sizeAfter(100)) * 4.5);
});

test('the journal is private, holds no key, and a key in a flow file is read again on resume', async () => {
  let down = true;
  const server = await startModelServer(() => (down ? { status: 401 } : 'hello'));
  onTestFinished(() => server.close());
  const nodes = [
    { id: 'a', model_url: server.url, model_name: 'test-model', api_key: '{{ key }}' },
    { id: 'b', api_key: 'sk-written-in-the-file', model_url: server.url },
  ];
  const file = join(
    tempFolder({
      'f.json': JSON.stringify({
        kind: 'handoff',
        name: 'k',
        entry: 'a',
        parameters: { key: { type: 'string' } },
        nodes,
        edges: [{ from: 'a', to: 'b' }],
      }),
    }),
    'f.json',
  );
  const params = { key: 'sk-given-as-a-parameter' };
  const { runner, home } = setUp([]);
  const stopped = await runner.runFlow(readFlow(file, params).flow, { input: 'hi', source: { file, params } });
  const stored = await (await runner.runs.journal()).spec(stopped.run_id);
  expect(JSON.stringify([stored, stopped])).not.toContain('sk-');
  for (const name of readdirSync(home)) expect(statSync(join(home, name)).mode & 0o077).toBe(0);
  down = false;
  expect((await runner.resume(stopped.run_id, { params })).output).toBe('hello');
  expect(server.headers.at(-1).authorization).toBe('Bearer sk-given-as-a-parameter');
});

test.each([
  ['newer Weir', (db) => db.pragma('user_version = 99')],
  ["another program's", (db) => db.pragma('application_id = 1')],
  ['damaged', (_db, file) => writeFileSync(file, 'not a database '.repeat(500))],
])('a journal that is "%s" is refused and left as it is', async (message, spoil) => {
  const first = setUp(() => 'done');
  await first.run([task('a')]);
  await first.runner.close();
  const file = join(first.home, 'weir.db');
  const db = new Database(file);
  spoil(db, file);
  db.close();
  const before = readFileSync(file);
  await expect(first.again().run([task('a')])).rejects.toMatchObject({
    code: 'storage',
    message: expect.stringContaining(message),
  });
  expect(readFileSync(file).equals(before)).toBe(true);
});

test('a replay that asks something else is caught, and not given the recorded answer', async () => {
  const stop = new AbortController();
  const first = setUp(({ results }) => (results.length ? hang(() => stop.abort()) : call('personas_list')));
  const { run_id } = await first.run([task('a', { tools: ['personas_list'] })], { signal: stop.signal });
  const journal = await first.runner.runs.journal();
  const spec = await journal.spec(run_id);
  spec.flow.tasks[0].mandate = 'do:something-else';
  journal.spec = async () => spec;
  const second = first.again({ journal }, (request) => taskOf(request));
  expect(await second.runner.resume(run_id)).toMatchObject({
    output: 'something-else',
    warnings: [{ message: expect.stringContaining('afresh') }],
  });
});

test("a token in a node's URL is not stored, and is read again on resume", async () => {
  const mcp = await startMcpServer({ tools: { look: () => 'seen' } });
  onTestFinished(() => mcp.close());
  const nodes = [{ id: 'a', endpoint: `${mcp.url}?token=sk-in-the-url` }];
  const file = join(
    tempFolder({ 'f.json': JSON.stringify({ kind: 'handoff', name: 'k', entry: 'a', nodes }) }),
    'f.json',
  );
  const first = setUp(() => '');
  const failed = await first.runner.runFlow(readFlow(file).flow, { input: 'hi', source: { file, params: {} } });
  expect(JSON.stringify(await first.runner.runs.find(failed.run_id))).not.toContain('sk-');
  expect(readFileSync(join(first.home, 'weir.db-wal'), 'latin1')).not.toContain('sk-in');
  expect(
    (
      await first
        .again({}, ({ results }) => results[0] ?? call('look'))
        .runner.resume(failed.run_id, { onApproval: () => true })
    ).output,
  ).toBe('seen');
});

test("a run's log gives its whole history whenever it is asked, the uncommitted end included", async () => {
  const { runner } = setUp([]);
  const log = await (await runner.runs.journal()).create('r', { name: 'r', kind: 'dag' }, {});
  const say = (message) => log.append({ type: 'warning', message, at: 1 });
  const said = async () => (await log.events()).map(({ message }) => message).join('');
  for (const message of 'ab') {
    say(message);
    await log.committed();
  }
  say('c');
  expect(await said()).toBe('abc');
  await log.committed();
  say('d');
  expect(await said()).toBe('abcd');
  await log.release();
});
