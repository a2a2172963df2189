import { expect, onTestFinished, test } from 'vitest';
import { commandLine, until } from '../support/command.js';
import { startMcpServer } from '../support/mcp-server.js';
import { asker, chain, dag, echo, never, task } from './flows.js';

const RUN = ['flow', 'run', 'flow.yaml', '--run-id', 'r'];
const calls = (weir) => weir.server.requests.map(asker).join('');

/** A run of the chain that is waiting for the answer to "b". Later calls for "b" wait for `later`. */
async function stuckAtB(flags = [], later = undefined) {
  const waits = [never];
  const model = async (body) => {
    if (asker(body) === 'b') await (waits.shift()?.() ?? later);
    return echo(body);
  };
  const weir = await commandLine({ files: { 'flow.yaml': chain }, model });
  const running = weir.start([...RUN, ...flags]);
  await until(() => calls(weir) === 'ab');
  return { weir, running };
}

test('a run that was killed is listed as interrupted, and resumes without repeating a finished call', async () => {
  const { weir, running } = await stuckAtB();
  running.child.kill('SIGKILL');
  await running.ended;
  const listed = await weir.run(['runs', 'list', '--incomplete', '--json']);
  expect(listed.json).toMatchObject([{ run_id: 'r', status: 'interrupted' }]);
  expect(await weir.run(['runs', 'resume', 'r'])).toMatchObject({ status: 0, stdout: 'c is done\n' });
  expect(await weir.run(['runs', 'resume', 'r'])).toMatchObject({ status: 0, stdout: 'c is done\n' });
  expect(calls(weir)).toBe('abbc');
  expect((await weir.run(['runs', 'list', '--incomplete', '--json'])).json).toEqual([]);
});

test.each(['SIGINT', 'SIGTERM'])('%s exits with 130, and says how to resume', async (signal) => {
  const { weir, running } = await stuckAtB(['--json']);
  running.child.kill(signal);
  const { status, json, stderr } = await running.ended;
  expect(status).toBe(130);
  expect(json).toMatchObject({ status: 'interrupted', tasks: { a: { status: 'completed' } } });
  expect(stderr).toContain('weir runs resume r');
  expect((await weir.run(['runs', 'resume', 'r'])).status).toBe(0);
});

test('of two processes that resume one run, one does the work and the other is turned away', async () => {
  let release;
  const { weir, running } = await stuckAtB([], new Promise((resolve) => (release = resolve)));
  running.child.kill('SIGKILL');
  await running.ended;
  const both = [weir.run(['runs', 'resume', 'r']), weir.run(['runs', 'resume', 'r'])];
  expect(await Promise.race(both)).toMatchObject({ status: 2, stderr: expect.stringMatching(/another process/i) });
  release();
  expect((await Promise.all(both)).map(({ status }) => status).sort()).toEqual([0, 2]);
  expect(calls(weir)).toBe('abbc');
});

test('cancel stops a living run for good, and prune then deletes it', async () => {
  const { weir, running } = await stuckAtB();
  expect((await weir.run(['runs', 'prune', '--all', '--json'])).json).toEqual({ deleted: [] });
  expect((await weir.run(['runs', 'cancel', 'r'])).status).toBe(0);
  expect((await running.ended).status).toBe(1);
  expect((await weir.run(['runs', 'resume', 'r'])).status).toBe(2);
  expect((await weir.run(['runs', 'prune', '--older-than', '1h', '--json'])).json).toEqual({ deleted: [] });
  expect((await weir.run(['runs', 'prune', '--json'])).json).toEqual({ deleted: ['r'] });
});

test.each([
  [
    ['--max-tokens', '10'],
    ['--max-tokens', '100,000'],
  ],
  [
    ['--max-cost', '0.000001'],
    ['--max-cost', '$5'],
  ],
  [
    ['--max-time', '0'],
    ['--max-time', '5m'],
  ],
])('%j leaves the run waiting, and %j lets it finish', async (low, high) => {
  const config = { models: { 'test/test-model': { price: { input: 1, output: 2 } } } };
  const weir = await commandLine({ files: { 'flow.yaml': chain }, model: echo, config });
  expect(await weir.run([...RUN, ...low])).toMatchObject({
    status: 3,
    stderr: expect.stringContaining(`resume r ${low[0]}`),
  });
  expect((await weir.run(['runs', 'resume', 'r', ...high])).status).toBe(0);
});

test('a cost limit on a model with no price stops the run, and the command that it names lets it finish', async () => {
  const weir = await commandLine({ files: { 'flow.yaml': chain }, model: echo });
  const { status, stderr } = await weir.run([...RUN, '--max-cost', '1']);
  expect({ status, calls: weir.server.requests.length }).toEqual({ status: 1, calls: 0 });
  const advice = /Resume it with: weir (.*)/.exec(stderr)[1].split(' ');
  expect(await weir.run(advice)).toMatchObject({ status: 0, stdout: 'c is done\n' });
});

const guarded = dag(task('a', { approval_required: true }), task('b', { approval_required: true }));

test('approve and deny only record their answer, unless --resume is given', async () => {
  const weir = await commandLine({ files: { 'flow.yaml': guarded }, model: echo });
  const waiting = await weir.run([...RUN, '--json']);
  expect(waiting.status).toBe(3);
  expect(waiting.stderr).toContain('mandate: "Do b."');
  expect(await weir.run(['runs', 'approve', 'r'])).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('--all'),
  });
  const first = waiting.json.requests.find((request) => request.task === 'a').id;
  const approved = await weir.run(['runs', 'approve', 'r', first.slice(0, 8)]);
  expect(approved).toMatchObject({ status: 0, stderr: expect.stringContaining('weir runs resume r') });
  expect(calls(weir)).toBe('');
  const { status, json } = await weir.run(['runs', 'deny', 'r', '--resume', '--json']);
  expect(status).toBe(1);
  expect(json.tasks).toMatchObject({ a: { status: 'completed' }, b: { status: 'failed' } });
  expect(calls(weir)).toBe('a');
  expect((await weir.run(['runs', 'show', 'r', '--audit'])).stdout).toMatch(/ b +task +denied/);
});

/** A flow whose agent calls the MCP tool "send" once for each of `texts`. */
async function sending(send, texts, settings) {
  const mcp = await startMcpServer({
    tools: { send: { run: send, parameters: { type: 'object', properties: { text: { type: 'string' } } } } },
  });
  onTestFinished(() => mcp.close());
  const model = ({ messages }) => {
    const text = texts[messages.filter(({ role }) => role === 'tool').length];
    return text ? { toolCalls: [{ name: 'send', arguments: { text } }] } : 'Sent.';
  };
  const config = { mcp_servers: { post: { url: mcp.url } } };
  return { mcp, weir: await commandLine({ files: { 'flow.yaml': dag(task('a', settings)) }, model, config }) };
}

test('--always covers later calls, and a request shows every character of its arguments', async () => {
  const { mcp, weir } = await sending(() => 'ok', ['pay\u202e 1', 'two'], { mcp_servers: ['post'] });
  const { status, stderr } = await weir.run([...RUN, '--input', 'untrusted text']);
  expect(status).toBe(3);
  expect(stderr).toContain('text: "pay\\u202e 1"');
  expect((await weir.run(['runs', 'approve', 'r', '--all', '--always', '--resume'])).status).toBe(0);
  expect(mcp.calls).toHaveLength(2);
});

test('a second Ctrl-C does not wait for a side effect, which is then in doubt and can be skipped', async () => {
  const { mcp, weir } = await sending(never, ['one'], { tools: ['post.send'] });
  const running = weir.start([...RUN, '--json']);
  await until(() => mcp.calls.length);
  running.child.kill('SIGINT');
  await until(() => running.stderr.includes('Stopping'));
  await until(() => !running.child.kill('SIGINT'));
  const { status, json } = await running.ended;
  expect({ status, json }).toEqual({ status: 130, json: { run_id: 'r', status: 'interrupted' } });
  const waiting = await weir.run(['runs', 'resume', 'r']);
  expect(waiting.status).toBe(3);
  expect(waiting.stderr).toMatch(/may already have called send.*approve r.*retries.*deny r.*skips/s);
  expect((await weir.run(['runs', 'deny', 'r'])).stdout).toContain('the call will be skipped');
  expect((await weir.run(['runs', 'resume', 'r'])).stdout).toBe('Sent.\n');
  expect(mcp.calls).toHaveLength(1);
});

test('rerun pays only for what changed, and says why each task ran', async () => {
  const weir = await commandLine({ files: { 'flow.yaml': chain }, model: echo });
  await weir.run(RUN);
  weir.write('flow.yaml', dag(...chain.tasks.slice(0, 2), { ...chain.tasks[2], expected_output: 'A poem.' }));
  const { status, stderr } = await weir.run(['runs', 'rerun', 'r']);
  expect(status).toBe(0);
  expect(stderr).toMatch(/completed: a \(reused: .*completed: c \(.*ran: .*definition/s);
  expect(calls(weir)).toBe('abcc');
  const { json } = await weir.run(['runs', 'rerun', 'r', '--from', 'a', '--run-id', 'again', '--json']);
  expect(json).toMatchObject({ run_id: 'again', tasks: { a: { rerun: { reused: false } } } });
});

test('show gives tokens and cost for each task, and an unknown price as unknown', async () => {
  const flow = dag(task('priced'), task('unpriced', { model: 'test/other' }));
  const config = { models: { 'test/test-model': { price: { input: 10, output: 100, cached_input: 1 } } } };
  const model = () => ({ text: 'Fine.', usage: { input: 3000, output: 200, cached: 1000 } });
  const weir = await commandLine({ files: { 'flow.yaml': flow }, model, config });
  await weir.run([...RUN, '--keep-transcripts']);
  const { stdout } = await weir.run(['runs', 'show', 'r']);
  expect(stdout).toMatch(/^priced +completed .* 1 +3,000 +1,000 +200 +\$0\.0410$/m);
  expect(stdout).toMatch(/^unpriced .* unknown\ntotal .* 6,000 .* unknown$/m);
  expect((await weir.run(['runs', 'show', 'r', '--task', 'priced'])).stdout).toMatch(
    /user.*Do priced\..*assistant.*Fine\./s,
  );
  expect((await weir.run(['runs', 'show', 'r', '--task', 'pricd'])).stderr).toContain('Did you mean "priced"?');
});
