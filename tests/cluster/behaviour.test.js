/** One suite for every host and journal. PostgreSQL is the only journal that workers can share. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { openCluster } from '../../src/cluster/index.ts';
import { readFlow } from '../../src/flow/load.ts';
import { startMcpServer } from '../support/mcp-server.js';
import { call, latch, setUp, task, tempFolder } from '../support/runs.js';
import { never, numbered, startModel, until, useServers } from './fixture.js';
import { newFolder, removeFolder, startWorker } from './servers.js';

const servers = useServers();

describe.each([
  ['this process and SQLite', {}],
  ['this process and PostgreSQL', { postgres: true }],
  ['two workers and PostgreSQL', { postgres: true, temporal: true }],
])('on %s', (_name, { postgres, temporal }) => {
  const now = {};
  const closers = [];
  let model;
  let shop;
  let cluster;
  let more;
  let root;

  beforeAll(async () => {
    root = newFolder();
    model = await startModel((request) => now.script(request));
    shop = await startMcpServer({ tools: { send: (args) => now.send(args) } });
    closers.push(model.close, shop.close, () => removeFolder(root));
    more = { mcp_servers: { shop: { url: shop.url, clearance: 'sensitive' } } };
    if (!postgres) return;
    const settings = { database: await servers.postgres.newDatabase(), temporal: temporal && servers.temporal.address };
    cluster = await openCluster({ ...settings, env: {} });
    const start = (name) =>
      startWorker({ ...settings, config: model.configFor(name, more), args: ['--workspace', root] });
    const workers = temporal ? await Promise.all(['one', 'two'].map(start)) : [];
    closers.push(cluster.close, ...workers.map(({ close }) => close));
  });
  afterAll(() => Promise.all(closers.map((close) => close())));

  /** A runner whose model plays `script`. `again` gives another, as a new process would have. */
  function playing(script, options = {}) {
    now.script = script;
    model.calls.length = 0;
    model.peak = 0;
    const { journal, host } = cluster ?? {};
    const { home = tempFolder() } = options;
    const config = model.configFor('here', more);
    const { run, runner } = setUp([], {
      config,
      journal,
      host,
      named: { default: undefined },
      workspace: root,
      ...options,
      home,
    });
    return { run, runner, again: (next, other) => playing(next, { ...other, home }) };
  }
  const asked = () => model.calls.map((request) => request.task);
  const echo = (request) => `out:${request.task}`;

  test('a task gets the outputs of its dependencies, and waits for no other', async () => {
    const joined = latch();
    const { run } = playing((request) => (request.task === 'slow' ? joined : echo(request)));
    const onEvent = (event) => event.type === 'job_ended' && event.task === 'join' && joined.open('late');
    const result = await run([task('slow'), task('a'), task('b'), task('join', { depends_on: ['a', 'b'] })], {
      onEvent,
    });
    expect(result).toMatchObject({ status: 'completed', output: 'out:join', usage: { model_calls: 4 } });
    expect(model.calls.at(-1).prompt).toMatch(/out:a[\s\S]*out:b/);
  });

  test('the caller sees every event once, in the order of the journal, and the stored result is the same', async () => {
    const { run, runner } = playing(echo);
    const seen = [];
    const result = await run(numbered(40), { onEvent: (event) => seen.push(event) });
    const stored = await (await runner.runs.journal()).events(result.run_id);
    expect(JSON.stringify(seen.map(({ type, task, at }) => [type, task, at]))).toBe(
      JSON.stringify(stored.events.map(({ type, task, at }) => [type, task, at])),
    );
    expect(JSON.stringify(await runner.runs.result(result.run_id))).toBe(JSON.stringify(result));
  });

  test('a planner adds tasks, a list fans out, and a loop goes back', async () => {
    const plan = [{ id: 'made', specialist: 'reviewer', mandate: 'do:made' }];
    let reviews = 0;
    const replies = { plan: () => JSON.stringify(plan), review: () => (reviews++ ? 'fine' : 'AGAIN') };
    const result = await playing((request) => (replies[request.task] ?? echo)(request)).run([
      task('plan', { generates_tasks: true }),
      task('each', { depends_on: 'plan', for_each: '["x", "y"]', mandate: 'do:{{ item }}' }),
      task('draft', { depends_on: 'each' }),
      task('review', { depends_on: 'draft', back_edges: [{ target: 'draft', condition: 'output_contains:AGAIN' }] }),
    ]);
    expect(result.tasks).toMatchObject({
      made: { output: 'out:made' },
      each: { data: ['out:x', 'out:y'] },
      draft: { iterations: 1 },
      review: { output: 'fine' },
    });
  });

  test('a loop cancels the work that it has made stale', async () => {
    const started = latch();
    let round = 0;
    const replies = {
      draft: () => `draft ${++round}`,
      side: () => (round === 1 ? (started.open() ?? never()) : 'side'),
      review: () => (round === 1 ? started.then(() => 'AGAIN') : 'fine'),
    };
    const result = await playing((request) => replies[request.task]()).run([
      task('draft'),
      task('side', { depends_on: 'draft' }),
      task('review', { depends_on: 'draft', back_edges: [{ target: 'draft', condition: 'output_contains:AGAIN' }] }),
    ]);
    expect(result).toMatchObject({ status: 'completed', tasks: { side: { output: 'side' } } });
  });

  test('a request is handed from node to node', async () => {
    const { run } = playing(({ prompt }) =>
      prompt.includes('node:router') ? call('handoff', { target: 'billing', task: 'refund' }) : 'Refunded.',
    );
    const nodes = ['router', 'billing'].map((id) => ({ id, system_prompt: `node:${id}` }));
    const flow = { kind: 'handoff', entry: 'router', nodes, edges: [{ from: 'router', to: 'billing' }] };
    expect(await run(flow, { input: 'Charged twice' })).toMatchObject({
      output: 'Refunded.',
      path: ['router', 'billing'],
    });
  });

  test('a failed run resumes inside its sub-flow, and tries only what failed', async () => {
    const folder = tempFolder({
      'inner.json': JSON.stringify({
        kind: 'dag',
        name: 'inner',
        tasks: [task('one'), task('two', { depends_on: 'one' })],
      }),
      'outer.json': JSON.stringify({
        kind: 'dag',
        name: 'outer',
        tasks: [{ id: 'sub', flow: './inner.json' }, task('last', { depends_on: 'sub' })],
      }),
    });
    const first = playing((request) => (request.task === 'two' ? '' : echo(request)));
    const failed = await first.runner.runFlow(readFlow(join(folder, 'outer.json')).flow);
    expect(failed).toMatchObject({ status: 'failed', tasks: { last: { status: 'skipped' } } });
    expect((await first.again(echo).runner.resume(failed.run_id)).status).toBe('completed');
    expect(asked()).toEqual(['two', 'last']);
  });

  test('writers to one blackboard key and one mailbox lose nothing, and fill it no further than it holds', async () => {
    const { run } = playing(({ task: id, results }) => {
      if (id === 'reader')
        return [call('mesh_recv'), call('bb_read', { key: 'k' })][results.length] ?? results.join('\n');
      const steps = [call('bb_publish', { key: 'k', value: id }), call('mesh_post', { target: 'reader', message: id })];
      return steps[results.length] ?? 'done';
    });
    const writers = numbered(12, { tools: ['bb_publish', 'mesh_post'] });
    const reader = task('reader', { depends_on: writers.map(({ id }) => id), tools: ['mesh_recv', 'bb_read'] });
    const result = await run({ mailbox_capacity: 8, tasks: [...writers, reader] });
    expect(new Set(result.output.match(/^From t\d+/gm)).size).toBe(8);
    expect(result.output).toContain('k (version 12,');
    expect(result.refusals).toHaveLength(4);
  });

  test('workspace data is labelled, and stops at a task with a lower clearance', async () => {
    const steps = [
      call('file_write', { path: 'note.txt', content: 'payroll' }),
      call('file_read', { path: 'note.txt' }),
    ];
    const result = await playing(({ results }) => steps[results.length] ?? results[1]).run([
      task('inside', { tools: ['file_write', 'file_read'], operations: ['read', 'write'] }),
      task('outside', { depends_on: 'inside', clearance: 'public' }),
    ]);
    expect(readFileSync(join(root, 'note.txt'), 'utf8')).toBe('payroll');
    expect(result.tasks).toMatchObject({
      inside: { taint: { confidentiality: 'sensitive' } },
      outside: { status: 'failed' },
    });
    expect(asked()).not.toContain('outside');
  });

  test('a run waits for a person, and each answer counts on resume', async () => {
    const { run, runner } = playing(echo);
    const waiting = await run([...['a', 'b', 'c'].map((id) => task(id, { approval_required: true })), task('free')]);
    expect(waiting).toMatchObject({ status: 'waiting', requests: { length: 3 } });
    await runner.runs.answer(waiting.run_id, true, { request: 'b' });
    await runner.runs.answer(waiting.run_id, false, { request: 'c' });
    expect((await runner.resume(waiting.run_id)).tasks).toMatchObject({
      a: { status: 'waiting' },
      b: { status: 'completed' },
      c: { status: 'failed' },
    });
    expect(asked()).toEqual(['free', 'b']);
  });

  test('the run stays up while the caller asks a person, and waits if they leave a request open', async () => {
    const freeEnded = latch();
    const endings = [];
    const result = await playing(echo).run(
      [task('yes', { approval_required: true }), task('open', { approval_required: true }), task('free')],
      {
        onEvent(event) {
          if (event.type === 'job_ended') freeEnded.open(true);
          if (event.type === 'run_ended') endings.push(event.status);
        },
        onApproval: (request) => (request.task === 'yes' ? freeEnded : undefined),
      },
    );
    expect(result).toMatchObject({ tasks: { yes: { status: 'completed' } }, requests: [{ task: 'open' }] });
    expect(endings).toEqual(['waiting']);
  });

  test('an answer from another process is taken up, and the question here is withdrawn', async () => {
    const first = playing(echo);
    const withdrawn = latch();
    const onApproval = async (_request, signal) => {
      signal.addEventListener('abort', () => withdrawn.open());
      await first.again(echo).runner.runs.answer('elsewhere', true);
      return withdrawn;
    };
    const result = await first.run([task('a', { approval_required: true })], { runId: 'elsewhere', onApproval });
    expect(result.status).toBe('completed');
    await withdrawn;
  });

  test('parallel tasks never pass the token budget, and a higher one finishes the run', async () => {
    const reply = ({ maxTokens }) => ({ text: 'done', usage: { input: 50, output: Math.min(1000, maxTokens) } });
    const first = playing(reply, { budget: { tokens: 9000 } });
    const paused = await first.run(numbered(20, { max_tokens: 1100 }));
    expect(paused).toMatchObject({ status: 'waiting', error: expect.stringContaining('--max-tokens') });
    expect(paused.usage.output_tokens).toBeGreaterThanOrEqual(7000);
    expect(paused.usage.input_tokens + paused.usage.output_tokens).toBeLessThanOrEqual(9000);
    const result = await first.again(reply, { budget: { tokens: 100_000 } }).runner.resume(paused.run_id);
    expect(result.status).toBe('completed');
    expect(Object.values(result.tasks).map(({ attempts }) => attempts)).toEqual(Array(20).fill(1));
  });

  test('a time limit stops the run resumably', async () => {
    const first = playing(never, { budget: { seconds: 1 } });
    const paused = await first.run([task('a')]);
    expect(paused).toMatchObject({ status: 'waiting', error: expect.stringContaining('time limit') });
    expect((await first.again(echo, { budget: { seconds: 600 } }).runner.resume(paused.run_id)).output).toBe('out:a');
  });

  test("an endpoint's limit is reached and never passed", async () => {
    const { run } = playing(
      async (request) => {
        await until(() => model.peak >= 3);
        return new Promise((resolve) => setTimeout(resolve, 40, echo(request)));
      },
      { concurrency: 3 },
    );
    expect((await run(numbered(40))).status).toBe('completed');
    expect(model.peak).toBe(3);
    expect(new Set(model.calls.map(({ caller }) => caller))).toEqual(new Set(temporal ? ['one', 'two'] : ['here']));
  });

  test('an interruption lets a side effect finish, and the resume repeats no call', async () => {
    const stop = new AbortController();
    let sent = 0;
    now.send = async () => {
      await until(() => asked().includes('witness'));
      stop.abort();
      await until(() => model.calls.some(({ dropped }) => dropped));
      return `receipt ${++sent}`;
    };
    const first = playing((request) => (request.task === 'a' ? call('send') : never()));
    const stopped = await first.run([task('a', { tools: ['send'] }), task('witness')], { signal: stop.signal });
    expect(stopped.status).toBe('interrupted');
    const result = await first.again(({ results }) => results[0] ?? 'seen').runner.resume(stopped.run_id);
    expect(result).toMatchObject({
      status: 'completed',
      tasks: { a: { output: 'receipt 1', usage: { model_calls: 2 } } },
    });
  });

  test('a run has one owner: a second is refused, and may cancel it', async () => {
    const first = playing(never);
    const running = first.run([...numbered(6), task('after', { depends_on: 't0' })], { runId: 'mine' });
    await until(() => model.calls.length === 6);
    const calls = [...model.calls];
    const { runner } = first.again(never);
    await expect(runner.resume('mine')).rejects.toMatchObject({ code: 'conflict' });
    await expect(first.run([task('a')], { runId: 'mine' })).rejects.toThrow('exists already');
    expect(await runner.runs.prune({ all: true })).not.toContain('mine');
    await runner.runs.cancel('mine');
    expect(await running).toMatchObject({
      status: 'cancelled',
      tasks: { t0: { status: 'cancelled' }, after: { status: 'cancelled' } },
    });
    await until(() => calls.every(({ dropped }) => dropped));
  });

  test('a key that the server refuses stops the run, resumably', async () => {
    const first = playing(() => ({ status: 401 }));
    const stopped = await first.run([task('a')]);
    expect(stopped).toMatchObject({ status: 'failed', error: expect.stringContaining('api_key') });
    expect(stopped.error).not.toContain('key-of-');
    expect((await first.again(echo).runner.resume(stopped.run_id)).output).toBe('out:a');
  });

  test('a rerun takes over the results that still hold', async () => {
    const first = playing(echo);
    const { run_id } = await first.run([task('a'), task('b', { depends_on: 'a' })]);
    expect((await first.again(echo).runner.rerun(run_id, { from: 'b' })).tasks.a.rerun.reused).toBe(true);
    expect(asked()).toEqual(['b']);
  });

  test('any text is stored as it is, as an output and as a key', async () => {
    const text = `a\0b\ud800 '"\\{,} 😀 NULL`;
    const steps = [call('bb_publish', { key: text, value: text }), call('bb_read', { key: text })];
    const { run, runner } = playing(({ results }) => steps[results.length] ?? results[1]);
    const { run_id } = await run([task('a', { tools: ['bb_publish', 'bb_read'] })]);
    expect((await runner.runs.result(run_id)).output).toBe(`${text} (version 1, by a):\n${text}`);
    await expect(runner.runs.result(text)).rejects.toMatchObject({ code: 'input' });
  });

  test('transcripts are deleted on success unless kept, and pruning deletes the rest', async () => {
    const { run, runner } = playing(echo);
    const [plain, kept] = [await run([task('a')]), await run([task('a')], { keepTranscripts: true })];
    expect(await runner.runs.transcript(plain.run_id, 'a')).toEqual([]);
    expect((await runner.runs.transcript(kept.run_id, 'a')).at(-1)).toMatchObject({ role: 'assistant', text: 'out:a' });
    expect(await runner.runs.list({ limit: 2 })).toMatchObject([
      { id: kept.run_id, status: 'completed', hasTranscripts: true },
      { id: plain.run_id, hasTranscripts: false },
    ]);
    expect(await runner.runs.prune()).toEqual(expect.arrayContaining([plain.run_id, kept.run_id]));
    await expect(runner.runs.result(kept.run_id)).rejects.toThrow('There is no run');
  });
});
