import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { commandLine, until } from '../support/command.js';
import { startMcpServer } from '../support/mcp-server.js';
import { task, call as toolCall } from '../support/runs.js';
import { askedTask, connect, flowOf, promptOf, serving, toolResults } from './client.js';

const SECRET = 'hunter2hunter2';
const cleared = { models: { default: 'test/test-model', 'test/test-model': { clearance: 'secret' } } };
const keeper = (id, fields) => task(id, { clearance: 'secret', tools: ['file_read'], ...fields });
const target = { parameters: { target_dir: { type: 'string', default: '.' } } };

test('a run can be pointed at a folder of the workspace, and at nothing else', async () => {
  const files = {
    'app/inner.txt': 'inner',
    'top.txt': 'top',
    '../outside/theirs.txt': 'theirs',
    '.git/config': '',
    '.aws/credentials': SECRET,
    'linked/settings.txt': SECRET,
    'data/notes.txt': SECRET,
    'conf/weir.yaml': { providers: { other: { type: 'openai', api_key: SECRET } } },
  };
  const place = await commandLine({
    model: () => 'ok',
    files: { ...files, 'job.yaml': flowOf([task('a', { file_tree: true })], target) },
  });
  const { cwd, server } = place;
  place.env.WEIR_HOME = join(cwd, 'data');
  symlinkSync('../outside', join(cwd, 'door'));
  symlinkSync('linked/settings.txt', join(cwd, '.env'));
  const { call } = await connect(place, ['job.yaml', '--base-url', server.url, '--config', 'conf/weir.yaml']);

  for (const [path, message] of [
    ['..', /outside the workspace/],
    [join(cwd, '../outside'), /outside the workspace/],
    ['door', /outside the workspace/],
    ['app/../door/', /outside the workspace/],
    ['.git', /part of \.git/],
    ['.aws', /holds credentials/],
    ['data', /holds credentials/],
    ['missing', /no file or folder/],
  ]) {
    const refused = { isError: true, text: expect.stringMatching(message) };
    expect(await call('job', { target_dir: path })).toMatchObject(refused);
    expect(await call('auto', { request: 'Brief me', files: [path] })).toMatchObject(refused);
  }
  expect((await call('job', { target_dir: 'linked' })).text).toMatch(/linked from outside/);
  for (const path of ['conf', 'conf/weir.yaml', 'linked', '.env'])
    expect((await call('auto', { request: 'Brief me', files: [path] })).text).toMatch(/holds credentials/);
  expect(server.requests).toEqual([]);

  expect((await call('job', { target_dir: 'app' })).report.status).toBe('completed');
  expect(promptOf(server.requests[0])).toContain('inner.txt');
  expect(promptOf(server.requests[0])).not.toContain('top.txt');
});

test('a parameter that picks a model, server, tool or approval is the person’s to set', async () => {
  const parameters = {
    topic: { type: 'string' },
    model: { type: 'string', default: 'auto' },
    operation: { type: 'string', default: 'read' },
    ask: { type: 'boolean', default: false },
    passed: { type: 'string', default: 'list' },
    key: { type: 'string', label: 'secret', default: SECRET },
    tone: { type: 'string', default: 'plain' },
    heat: { type: 'number', default: 0.5 },
  };
  const fields = { model: '{{ model }}', operations: ['{{ operation }}'], approval_required: '{{ ask }}' };
  const flow = flowOf(
    [
      task('a', { ...fields, mandate: '{{ topic }}, {{ tone }}', temperature: '{{ heat }}' }),
      { id: 'b', depends_on: ['a'], flow: 'inner.yaml', with: { operation: '{{ passed }}' } },
    ],
    { parameters, description: 'Uses {{ key }}' },
  );
  const inner = flowOf([task('c', { operations: ['{{ operation }}'] })], {
    parameters: { operation: { type: 'string' } },
  });
  const { tools, call, server } = await serving(flow, { files: { 'inner.yaml': inner }, args: ['-p', 'tone=warm'] });

  const listed = await tools();
  expect(Object.keys(listed.job.inputSchema.properties)).toEqual(['input', 'background', 'topic', 'heat']);
  expect(listed['deep-research'].inputSchema.properties).not.toHaveProperty('search_server');
  expect(JSON.stringify(listed)).not.toContain(SECRET);
  expect((await call('job', { topic: 'x', operation: 'write' })).isError).toBe(true);
  expect((await call('job', { topic: 'weirs' })).report.status).toBe('completed');
  expect(promptOf(server.requests[0])).toContain('weirs, warm');
});

test('an edit that gives a served flow more powers is not run', async () => {
  const { call, write } = await serving(flowOf([task('a')]));
  write('job.yaml', flowOf([task('a', { mandate: 'Reworded' })]));
  expect((await call('job')).report.status).toBe('completed');
  write('job.yaml', flowOf([task('a', { operations: ['write'] })]));
  expect(await call('job')).toMatchObject({ isError: true, text: expect.stringContaining('restarts the server') });
});

test('a client’s text is untrusted, so a call that changes things waits until a person approves', async () => {
  const mail = await startMcpServer({ tools: { send: () => 'sent' } });
  onTestFinished(mail.close);
  const flow = flowOf(
    [{ id: 'a', specialist: 'analyst', mandate: '{{ wish }}', operations: [], mcp_servers: ['mail'] }],
    {
      parameters: { wish: { type: 'string' } },
    },
  );
  const { call, run, server } = await serving(flow, {
    config: { mcp_servers: { mail: { url: mail.url } } },
    model: (body) => toolResults(body)[0] ?? toolCall('send'),
  });

  const { report, text } = await call('job', { wish: 'Send it' });
  const { run_id } = report;
  expect(report).toMatchObject({ status: 'waiting', requests: [{ task: 'a', kind: 'tool' }] });
  expect(text).toContain(`weir runs approve ${run_id}`);
  expect(JSON.stringify(server.requests)).not.toContain('## Input');
  expect((await call('runs_resume', { run_id })).report.status).toBe('waiting');
  expect(mail.calls).toEqual([]);

  expect((await run(['runs', 'approve', run_id])).status).toBe(0);
  expect((await call('runs_resume', { run_id })).report).toMatchObject({ status: 'completed', output: 'sent' });
  expect(mail.calls).toHaveLength(1);
});

test('a shipped flow that writes waits for a person, unless the person named it', async () => {
  const { call, place, server } = await serving(flowOf([task('a')]), { model: () => ({ status: 401 }) });
  expect((await call('self-improve', { target_dir: '.' })).report).toMatchObject({
    status: 'waiting',
    requests: [{ task: 'audit' }],
  });
  expect(server.requests).toEqual([]);
  expect(
    (await (await connect(place, ['self-improve'])).call('self-improve', { target_dir: '.' })).report.requests,
  ).toEqual([]);
  expect(server.requests).toHaveLength(1);
});

test('the person’s own runs, and those of another workspace, do not exist for a client', async () => {
  const files = { 'other/readme.txt': '' };
  const { call, run, place } = await serving(flowOf([task('a', { approval_required: true })]), { files });
  const persons = (await run(['flow', 'run', 'job.yaml', '--json'])).json.run_id;
  const wider = (await call('job')).report.run_id;
  const narrow = await connect(place, ['--workspace', 'other']);

  expect((await call('runs_list')).report.runs.map(({ run_id }) => run_id)).toEqual([wider]);
  for (const tool of ['runs_show', 'runs_resume', 'runs_cancel']) {
    expect((await call(tool, { run_id: persons })).text).toMatch(/^No client has started/);
    expect((await narrow.call(tool, { run_id: wider })).text).toMatch(/^No client has started/);
  }
});

test('a secret reaches the client in no output, error, warning, request, task id or progress', async () => {
  const updates = [];
  const model = async (body) => {
    const id = askedTask(body);
    if (id === 'open') return 'open-words';
    if (id === 'child') {
      await until(() => updates.some(({ message }) => /running.*(withheld|hunter)/.test(message)));
      return { status: 400, error: `no ${SECRET}` };
    }
    if (toolResults(body).length === 0) return toolCall('file_read', { path: '.env' });
    const child = { id: SECRET, specialist: 'analyst', mandate: 'do:child' };
    return id === 'plan' ? JSON.stringify([child, { ...child, id: `${SECRET}-2`, operations: ['write'] }]) : SECRET;
  };
  const flow = flowOf([
    task('open'),
    keeper('plan', { generates_tasks: true }),
    keeper('after', { depends_on: ['plan'] }),
    keeper('tell'),
  ]);
  const { call, run } = await serving(flow, { model, config: cleared, files: { '.env': `KEY=${SECRET}` } });

  const waiting = await call('job', {}, { onprogress: (update) => updates.push(update) });
  const { run_id } = waiting.report;
  expect(waiting.report.requests).toMatchObject([{ task: '(withheld 2)', kind: 'grant' }]);
  await run(['runs', 'deny', run_id]);
  const failed = await call('runs_resume', { run_id });
  const names = failed.report.tasks.map(({ id }) => id);
  const shown = await Promise.all(names.map((name) => call('runs_show', { run_id, task: name })));

  expect(failed.report).toMatchObject({
    status: 'failed',
    output: expect.stringContaining(`weir runs show ${run_id}`),
  });
  expect(shown[0].report.output).toBe('open-words');
  expect((await call('runs_show', { run_id, task: SECRET })).isError).toBe(true);
  expect(JSON.stringify([updates, waiting, failed, shown])).not.toContain(SECRET);
  expect((await run(['runs', 'show', run_id, '--json'])).json.output).toBe(SECRET);
});

test('a mistake in a flow is not quoted to the client where it holds a secret parameter', async () => {
  const parameters = { key: { type: 'string', label: 'secret', default: SECRET } };
  const { call } = await serving(flowOf([task('a', { specialist: '{{ key }}' })], { parameters }));
  expect(await call('job')).toMatchObject({
    isError: true,
    text: expect.stringMatching(/^The error is withheld.*job\.yaml$/),
  });
});
