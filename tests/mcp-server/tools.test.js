import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { shippedNames } from '../../src/flow/locate.ts';
import { stageReplies } from '../pipeline/stages.js';
import { commandLine, until } from '../support/command.js';
import { stdioMcpServer } from '../support/mcp-server.js';
import { latch, task } from '../support/runs.js';
import { askedTask, connect, flowOf, promptOf, serving } from './client.js';

const twoSteps = flowOf([task('a'), task('b', { depends_on: ['a'] })]);

/** A model that leaves its first request for the task `b` unanswered. */
function stuckAtB() {
  const stuck = latch();
  let seen = 0;
  return {
    stuck,
    model: (body) => (askedTask(body) === 'b' && seen++ === 0 ? stuck.open() : `${askedTask(body)} done`),
  };
}

test.each(['legacy', 'auto'])('a flow is a tool with its parameters as the schema (%s handshake)', async (mode) => {
  const parameters = { topic: { type: 'string', description: 'What about' }, lines: { type: 'integer', default: 2 } };
  const flow = flowOf([task('a', { mandate: 'Write {{ lines }} lines on {{ topic }}' })], {
    name: 'Write a poème',
    description: 'Writes a poem.',
    parameters,
  });
  const clientOptions = { versionNegotiation: { mode } };
  const { tools, call, server } = await serving(flow, { model: () => 'A poem', clientOptions });

  const listed = await tools();
  expect(Object.keys(listed)).toEqual([
    'Write_a_poeme',
    ...shippedNames(),
    ...['auto', 'runs_list', 'runs_show', 'runs_resume', 'runs_cancel'],
  ]);
  expect(listed.Write_a_poeme).toMatchObject({
    description: 'Writes a poem.',
    inputSchema: { properties: parameters, required: ['topic'] },
  });
  expect(listed['support-triage'].inputSchema.required).toEqual(['input']);

  const updates = [];
  const given = { topic: 'weirs: "{{ lines }}"', lines: '3', input: 'Rhyme it.' };
  const result = await call('Write_a_poeme', given, { onprogress: (update) => updates.push(update) });
  expect(result).toMatchObject({ isError: false, report: { status: 'completed', output: 'A poem' } });
  expect(result.content[0].text).toBe('A poem');
  expect(updates[0].message).toContain(result.report.run_id);
  expect(promptOf(server.requests[0])).toMatch(/Rhyme it\..*Write 3 lines on weirs: "\{\{ lines \}\}"/s);
});

test('wrong arguments get a message, and start no run', async () => {
  const { call, asked } = await serving(twoSteps);
  for (const [name, given, message] of [
    ['deep-research', {}, /question/],
    ['deep-research', { question: 'Why?', angles: 'many' }, /angles/],
    ['job', { allow: ['write'] }, /allow/],
    ['support-triage', { input: ' ' }, /must hold a request/],
    ['auto', { request: '' }, /request is empty/],
    ['runs_show', { run_id: 'mcp-nothing' }, /No client has started/],
  ])
    expect(await call(name, given)).toMatchObject({ isError: true, text: expect.stringMatching(message) });
  expect((await call('runs_list')).report.runs).toEqual([]);
  expect(asked()).toEqual([]);
});

test('a failed run is an error that says why, and each task can be read', async () => {
  const model = (body) => (askedTask(body) === 'a' ? 'first half' : { status: 400, error: 'out of ink' });
  const { call } = await serving(twoSteps, { model });
  const { isError, text, report } = await call('job');
  expect(isError).toBe(true);
  expect(text).toMatch(/1 of 2 tasks.*out of ink.*runs_resume/s);
  expect((await call('runs_show', { run_id: report.run_id, task: 'a' })).report.output).toBe('first half');
});

test('progress rises, and a cancelled call leaves a run that resumes without repeating a call', async () => {
  const { call, asked } = await serving(twoSteps, stuckAtB());
  const updates = [];
  const stop = new AbortController();
  const pending = call('job', {}, { signal: stop.signal, onprogress: (update) => updates.push(update) });
  await until(() => updates.at(-1)?.progress > 1);
  expect(updates.at(-1).message).toMatch(/1 of 2 tasks ended; running b$/);
  expect(updates.every(({ progress }, index) => index === 0 || progress > updates[index - 1].progress)).toBe(true);
  stop.abort();
  await expect(pending).rejects.toThrow();

  const { run_id } = await until(async () =>
    (await call('runs_list')).report.runs.find(({ status }) => status === 'interrupted'),
  );
  expect((await call('runs_resume', { run_id })).report).toMatchObject({ status: 'completed', output: 'b done' });
  expect(asked()).toEqual(['a', 'b', 'b']);
});

test('a background run can be watched and cancelled for good', async () => {
  const { model, stuck } = stuckAtB();
  const { call } = await serving(twoSteps, { model });
  const { run_id, status } = (await call('job', { background: true })).report;
  expect(status).toBe('running');
  await stuck;
  expect((await call('runs_show', { run_id })).report.tasks).toEqual([
    { id: 'a', status: 'completed' },
    { id: 'b', status: 'running' },
  ]);
  expect((await call('runs_resume', { run_id })).isError).toBe(true);
  expect((await call('runs_cancel', { run_id })).report.status).toBe('cancelled');
  expect((await call('runs_resume', { run_id })).text).toContain('was cancelled');
});

test('a ninth run at once is refused', async () => {
  const { call } = await serving(twoSteps, { model: () => undefined });
  const results = await Promise.all(Array.from({ length: 9 }, () => call('job', { background: true })));
  expect(results.filter(({ isError }) => isError).map(({ text }) => text)).toEqual([expect.stringMatching(/^8 runs/)]);
});

test('the pipeline reports on files of the workspace', async () => {
  const replies = stageReplies();
  const model = ({ messages }) => replies(messages[0].content, messages.at(-1).content);
  const files = { 'site/logs/night.txt': 'On 2026-03-02 the pump failed.' };
  const { call } = await serving(twoSteps, { model, files, args: ['--workspace', 'site'] });
  const { report } = await call('auto', { request: 'Brief me on the night', files: ['logs'] });
  expect(report).toMatchObject({ status: 'completed', data: { metadata: { verdict: 'PASS', deliverable: 'sitrep' } } });
  expect(report.output).toMatch(/the pump failed.*night\.txt/s);
  expect((await call('runs_list')).report.runs).toMatchObject([{ run_id: report.run_id }]);
});

test.each([
  ['closing stdin', (child) => child.stdin.end()],
  ['SIGTERM', (child) => child.kill('SIGTERM')],
])('%s leaves the run resumable, no child behind, and only protocol on stdout', async (_how, leave) => {
  const { model, stuck } = stuckAtB();
  const noisy = stdioMcpServer(() => {
    process.getBuiltinModule('node:fs').writeFileSync(process.env.PID_FILE, String(process.pid));
    setInterval(() => console.error('still here'), 50);
    return { tools: { look: () => 'seen' } };
  });
  const flow = flowOf([task('a'), task('b', { depends_on: ['a'], mcp_servers: ['noisy'], tools: ['look'] })]);
  const place = await commandLine({ model, files: { 'job.yaml': flow } });
  const pidFile = join(place.cwd, 'pid');
  const config = JSON.parse(readFileSync(join(place.cwd, '../config/weir/config.yaml'), 'utf8'));
  place.write('../config/weir/config.yaml', {
    ...config,
    mcp_servers: { noisy: { ...noisy, env: { PID_FILE: pidFile } } },
  });

  const { child, ended } = place.start(['mcp', 'job.yaml', '--json'], { stdin: null });
  const send = (message) => child.stdin.write(`${JSON.stringify({ jsonrpc: '2.0', ...message })}\n`);
  const clientInfo = { name: 'test', version: '1' };
  send({ id: 1, method: 'initialize', params: { protocolVersion: '2025-06-18', capabilities: {}, clientInfo } });
  send({ method: 'notifications/initialized' });
  child.stdin.write('this is not JSON\n');
  send({ id: 2, method: 'tools/call', params: { name: 'job', _meta: { progressToken: 0 } } });
  await stuck;
  leave(child);

  const { status, stdout } = await ended;
  expect(status).toBe(0);
  const messages = stdout.trimEnd().split('\n').map(JSON.parse);
  expect(new Set(messages.map(({ jsonrpc }) => jsonrpc))).toEqual(new Set(['2.0']));
  expect(messages.map(({ method }) => method)).toContain('notifications/progress');
  expect(() => process.kill(Number(readFileSync(pidFile, 'utf8')), 0)).toThrow(/ESRCH/);

  const { call } = await connect(place, ['job.yaml']);
  const [{ run_id, status: stored }] = (await call('runs_list')).report.runs;
  expect(stored).toBe('interrupted');
  expect((await call('runs_resume', { run_id })).report.output).toBe('b done');
  expect(place.server.requests.map(askedTask)).toEqual(['a', 'b', 'b']);
});

test.each([
  [['missing.yaml'], /no flow file/],
  [['job.yaml', 'same.yaml'], /both be the tool "job"/],
  [['auto.yaml'], /has a tool "auto" already/],
  [['--param', 'target_dri=.'], /Did you mean "target_dir"/],
  [['--workspace', 'nowhere'], /not a folder/],
  [['--allow', 'write'], /Unknown option/],
])('weir mcp %j is refused before it serves', async (args, message) => {
  const files = { 'job.yaml': twoSteps, 'same.yaml': twoSteps, 'auto.yaml': { ...twoSteps, name: 'auto' } };
  const { status, stdout, stderr } = await (await commandLine({ files })).run(['mcp', ...args]);
  expect({ status, stdout }).toEqual({ status: 2, stdout: '' });
  expect(stderr).toMatch(message);
});
