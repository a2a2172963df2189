import { execFile } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { looping } from '../builder/workflows.js';
import { stageOf, stageReplies } from '../pipeline/stages.js';
import { commandLine } from '../support/command.js';
import { latch, task, tempFolder } from '../support/runs.js';
import { startModel, until, useServers } from './fixture.js';
import { freePort, PASSWORD, startWorker } from './servers.js';

const servers = useServers();
const flow = (...tasks) => ({ kind: 'dag', name: 'test', tasks });

describe('with a worker', () => {
  let script;
  let model;
  let worker;
  let database;
  let flags;

  beforeAll(async () => {
    [model, database] = await Promise.all([startModel((call) => script(call)), servers.postgres.newDatabase()]);
    const temporal = servers.temporal.address;
    flags = ['--temporal', temporal, '--database', database, '--json'];
    worker = await startWorker({ temporal, database, config: model.configFor('worker'), args: ['--workspace', '/'] });
  });
  afterAll(() => Promise.all([worker?.close(), model?.close()]));

  test('a run waits, is approved and ends, from a machine with no model', async () => {
    script = ({ caller }) => `by the ${caller}`;
    const weir = await commandLine({ files: { 'f.json': flow(task('a', { approval_required: true })) } });
    const waiting = await weir.run(['flow', 'run', 'f.json', '--run-id', 'gated', ...flags.slice(0, -1)]);
    expect(waiting.status).toBe(3);
    expect(waiting.stdout + waiting.stderr).not.toContain(PASSWORD);
    expect((await weir.run(['runs', 'list', ...flags])).stdout).toContain('gated');
    expect((await weir.run(['runs', 'approve', 'gated', '--database', database])).status).toBe(0);
    expect((await weir.run(['runs', 'resume', 'gated', ...flags])).json.output).toBe('by the worker');

    // The quick build leaves the page out, and the command does not start without it.
    if (!existsSync('dist/ui'))
      await promisify(execFile)(process.execPath, ['node_modules/vite/bin/vite.js', 'build', 'ui'], {
        env: { ...process.env, NODE_ENV: 'production' },
      });
    const ui = weir.start(['ui', ...flags]);
    const url = new URL(await until(() => /"(http[^"]+)"/.exec(ui.stdout)?.[1]));
    const headers = { authorization: `Bearer ${url.searchParams.get('token')}` };
    expect(await (await fetch(new URL('/api/runs', url), { headers })).text()).toContain('gated');
  });

  test('a run goes on when the command that started it is killed', async () => {
    const killed = latch();
    script = ({ task: id }) => killed.then(() => `out:${id}`);
    const weir = await commandLine({ files: { 'f.json': flow(task('orphan'), task('b', { depends_on: 'orphan' })) } });
    const { child, ended } = weir.start(['flow', 'run', 'f.json', '--run-id', 'alone', ...flags]);
    await until(() => model.calls.at(-1)?.task === 'orphan');
    child.kill('SIGKILL');
    await ended;
    const show = async () => (await weir.run(['runs', 'show', 'alone', ...flags])).json;
    expect((await show()).status).toBe('running');
    expect((await weir.run(['runs', 'resume', 'alone', ...flags])).json.code).toBe('conflict');
    killed.open();
    await until(async () => (await show()).status !== 'running');
    expect(await show()).toMatchObject({ status: 'completed', output: 'out:b' });
  });

  test('the request pipeline, a workflow and an iterative flow run on the worker', async () => {
    const stages = stageReplies();
    script = ({ messages: [first, ...rest], prompt }) => {
      if (stageOf(first.content)) return stages(first.content, rest.at(-1).content);
      const finding = {
        evidence: 'eval(input)',
        line: 1,
        description: 'Evaluated.',
        category: 'injection',
        severity: 'high',
      };
      return /^Examine /m.test(prompt)
        ? JSON.stringify({ findings: [finding] })
        : `echo ${(rest.at(-1) ?? first).content}`;
    };
    const scan = { kind: 'iterative', name: 'scan', mandate: 'Find every eval.' };
    const weir = await commandLine({
      files: {
        'log.txt': 'The fan failed on 2 May 2026.',
        'w.json': looping(),
        'scan.json': scan,
        'src/a.js': 'eval(input);',
      },
    });
    const brief = await weir.run(['auto', 'Brief me', '--file', 'log.txt', ...flags]);
    expect(brief.json.metadata.verdict).toBe('PASS');
    expect((await weir.run(['workflow', 'run', 'w.json', '--input', '["a"]', ...flags])).json.output).toBe(
      '["echo Item a"]',
    );
    const scanned = await weir.run(['flow', 'run', 'scan.json', '--workspace', 'src', ...flags]);
    expect(scanned.json).toMatchObject({ status: 'completed', output: expect.stringContaining('a.js') });
  });

  test('a Temporal server that is not there stops the run, resumably', async () => {
    script = () => 'done';
    const weir = await commandLine({ files: { 'f.json': flow(task('a')) } });
    const absent = `127.0.0.1:${await freePort()}`;
    const { json } = await weir.run(['flow', 'run', 'f.json', '--temporal', absent, ...flags.slice(2)]);
    expect(json).toMatchObject({ status: 'failed', error: expect.stringContaining(`Temporal at ${absent}`) });
    expect((await weir.run(['runs', 'resume', json.run_id, ...flags])).json.output).toBe('done');
  });
});

test('with --database alone the run is done here, and a killed one resumes', async () => {
  const flags = ['--database', await servers.postgres.newDatabase(), '--json'];
  const stuck = latch();
  let calls = 0;
  const model = () => (++calls === 2 ? new Promise(() => stuck.open()) : `reply ${calls}`);
  const weir = await commandLine({ files: { 'f.json': flow(task('a'), task('b', { depends_on: 'a' })) }, model });
  const { child } = weir.start(['flow', 'run', 'f.json', '--run-id', 'r', ...flags]);
  await stuck;
  child.kill('SIGKILL');
  await until(async () => (await weir.run(['runs', 'show', 'r', ...flags])).json.status === 'interrupted');
  const { json } = await weir.run(['runs', 'resume', 'r', ...flags]);
  expect(json.tasks).toMatchObject({ a: { output: 'reply 1' }, b: { output: 'reply 3' } });
});

test('a flag that is missing or malformed is named', async () => {
  const weir = await commandLine();
  const both = ['--temporal', servers.temporal.address, '--database', await servers.postgres.newDatabase()];
  for (const [args, message] of [
    [['runs', 'list', ...both.slice(0, 2)], 'needs --database'],
    [['runs', 'list', '--database', ''], 'must be a URL'],
    [['runs', 'list', ...both, '--temporal', 'https://localhost:7233'], 'HOST:PORT'],
    [['worker'], 'needs --temporal'],
    [['worker', ...both, '--dead-after', '1000h'], '--dead-after'],
    [['worker', ...both, '--workspace', 'nowhere'], 'not a folder'],
  ]) {
    expect(await weir.run(args)).toMatchObject({ status: 2, stderr: expect.stringContaining(message) });
  }
  const lost = await weir.run(['worker', ...both], { env: { TEMPORAL_NAMESPACE: 'unheard-of' } });
  expect(lost).toMatchObject({ status: 1, stderr: expect.stringMatching(/namespace "unheard-of".*not found/) });
});

test('without the optional packages one machine works, and a cluster flag says what to install', async () => {
  const copy = tempFolder({ 'package.json': readFileSync('package.json') });
  for (const folder of ['dist', 'personas', 'flows']) cpSync(folder, join(copy, folder), { recursive: true });
  mkdirSync(join(copy, 'node_modules'));
  const add = (name) => symlinkSync(resolve('node_modules', name), join(copy, 'node_modules', name));
  for (const name of readdirSync('node_modules')) if (name !== 'pg' && name !== '@temporalio') add(name);

  const weir = await commandLine({ files: { 'f.json': flow(task('a')) }, model: () => 'done' });
  const run = (...args) => weir.launch(process.execPath, [join(copy, 'dist/weir.js'), ...args]).ended;
  const both = ['--temporal', servers.temporal.address, '--database', await servers.postgres.newDatabase()];
  expect((await run('flow', 'run', 'f.json')).status).toBe(0);
  expect((await run('flow', 'run', 'f.json', ...both.slice(2))).stderr).toMatch(/npm install pg$/m);
  expect((await run('flow', 'run', 'f.json', ...both)).stderr).toContain('npm install pg @temporalio/client');
  expect((await run('worker', ...both)).stderr).toMatch(/npm install pg .*@temporalio\/worker/);
  add('pg');
  expect((await run('flow', 'run', 'f.json', ...both.slice(2))).status).toBe(0);
});
