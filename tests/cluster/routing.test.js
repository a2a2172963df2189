import { expect, test } from 'vitest';
import { Router } from '../../src/cluster/routing.ts';
import { improveSpec } from '../../src/improve/spec.ts';
import { consent, PROJECT, repository } from '../improve/support.js';
import { call, task, tempFolder } from '../support/runs.js';
import { newCluster, numbered, useServers } from './fixture.js';

const servers = useServers();

const handoff = (url, api_key) => ({
  kind: 'handoff',
  entry: 'a',
  nodes: [{ id: 'a', model_url: url, model_name: 'test-model', api_key }],
});

test('a task goes only to a worker that has its model, workspace and key, and a missing one is named', async () => {
  const plan = ['p0', 'p1', 'p2', 'p3'].map((id) => ({ id, specialist: 'heavy', mandate: `do:${id}` }));
  const script = ({ task: id, results, caller }) => {
    if (id === 'plan') return JSON.stringify(plan);
    if (id === 'poster') return results[0] ?? call('mesh_post', { target: 'thinker', message: 'hello' });
    return id?.startsWith('reader') ? (results[0] ?? call('file_read', { path: 'a.txt' })) : caller;
  };
  const config = { models: { big: 'test/test-model', huge: 'test/test-model' } };
  const { run, runner, model, addWorker, workspace } = await newCluster(servers, script, {
    config,
    files: { 'a.txt': 'the text' },
  });

  const early = await run([task('a')]);
  expect(early).toMatchObject({ status: 'failed', error: expect.stringMatching(/No worker is running.*weir worker/) });
  await Promise.all([
    addWorker('gpu', { more: { models: { big: 'test/test-model' } }, args: [], env: { NODE_KEY: 'key-of-node' } }),
    addWorker('disk', { more: {} }),
  ]);
  expect((await runner.resume(early.run_id)).status).toBe('completed');

  const readers = [0, 1, 2, 3].map((index) => task(`reader${index}`, { tools: ['file_read'] }));
  const { tasks, status } = await run({
    mailbox_capacity: 1,
    tasks: [
      ...numbered(4, { model: 'big' }),
      ...readers,
      task('poster', { tools: ['mesh_post'] }),
      task('thinker', { model: 'big', depends_on: 'poster' }),
    ],
  });
  expect(status).toBe('completed');
  expect(numbered(4).map(({ id }) => tasks[id].output)).toEqual(['gpu', 'gpu', 'gpu', 'gpu']);
  expect(readers.map(({ id }) => tasks[id].output)).toEqual(readers.map(() => expect.stringContaining('the text')));
  expect(model.calls.filter((each) => each.task?.startsWith('reader') && each.caller !== 'disk')).toEqual([]);
  expect(tasks.poster.output).toContain('Delivered');

  // Nothing says beforehand what a planned task needs.
  const personas = { heavy: { system_prompt: 'Think.', model: 'big', tools: [] } };
  const planned = await run({ personas, tasks: [task('plan', { generates_tasks: true })] });
  expect(plan.map(({ id }) => planned.tasks[id].output)).toEqual(['gpu', 'gpu', 'gpu', 'gpu']);

  expect((await run(handoff(model.url, '${NODE_KEY}'), { input: 'hi' })).output).toBe('node');

  const before = model.calls.length;
  const elsewhere = tempFolder();
  const errorOf = async (flow, options) => (await run(flow, options)).error;
  expect(await errorOf([task('a', { model: 'huge' })])).toMatch(/No worker can run the task "a".*no model "huge"/);
  expect(await errorOf(readers, { workspace: elsewhere })).toContain(`does not serve ${elsewhere}`);
  expect(await errorOf([task('a', { model: 'big', tools: ['file_read'] })], { workspace })).toContain('No worker can');
  expect(await errorOf(handoff(model.url, '${NO_KEY}'), { input: 'hi' })).toContain('NO_KEY');
  expect(await errorOf(handoff(model.url, 'sk-written-out'), { input: 'hi' })).toContain('${VARIABLE}');
  expect(model.calls).toHaveLength(before);
});

test('an improve run is kept from the workers, and goes on here', async () => {
  const { runner, again, addWorker, workspace } = await newCluster(servers, () => '{"findings": []}', {
    files: PROJECT,
    config: { commands: { test: ['true'] } },
  });
  const { git } = repository(workspace);
  await addWorker('one', { args: [] });
  const refused = await runner.start(await improveSpec({ target: workspace, cycles: 1 }, runner));
  expect(refused).toMatchObject({ status: 'failed', error: expect.stringContaining('without --temporal') });
  expect(git('branch', '--list', 'weir/*')).toBe('');
  const resumed = await again({ host: undefined }).runner.resume(refused.run_id, { onApproval: consent });
  expect(resumed.status).toBe('completed');
});

test('a job that worker after worker of one queue declines goes to another queue, and then nowhere', () => {
  const worker = (id, queue) => ({ id, queue, jobs: 1, ready: true, models: [], workspaces: [] });
  const alike = Array.from({ length: 100 }, (_worker, index) => worker(`w${index}`, 'many'));
  const route = (declined) => new Router([...alike, worker('other', 'one')], []).route({}, declined);
  const five = alike.slice(0, 5).map(({ id }) => id);
  expect(route(five.slice(1))).toEqual({ queue: 'many' });
  expect(route(five)).toEqual({ queue: 'one' });
  expect(route([...five, 'other'])).toBe('never');
});
