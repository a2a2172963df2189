import { existsSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { commandLine, until, WEIR } from '../support/command.js';
import { asker, chain, dag, desk, deskModel, echo, never, task } from './flows.js';

const files = { 'one.yaml': dag(task('a')), 'chain.yaml': chain, 'desk.yaml': desk };
const ONE = ['flow', 'run', 'one.yaml'];
const sent = (weir) => JSON.stringify(weir.server.requests);
const inShell = (weir, line) => weir.launch('bash', ['-c', line, 'bash', process.execPath, WEIR, ...ONE]).ended;

describe('output', () => {
  test('the result goes to stdout, and progress to stderr as plain lines', async () => {
    const weir = await commandLine({ files, model: echo });
    const { status, stdout, stderr } = await weir.run(['flow', 'run', 'chain.yaml']);
    expect({ status, stdout }, stderr).toEqual({ status: 0, stdout: 'c is done\n' });
    expect(stderr).toMatch(/started: a\ncompleted: a .*\nstarted: b\n/);
    expect(stderr).toMatch(/sample completed .* 3 model calls/);
    expect(stderr).not.toContain('\x1b');
  });

  test('a task that is skipped, or waits for a person, is not said to have started', async () => {
    const flow = dag(task('a'), task('skipped', { when: 'false' }), task('asks', { approval_required: true }));
    const weir = await commandLine({ files: { 'one.yaml': flow }, model: echo });
    const { stderr } = await weir.run(ONE);
    expect(stderr.match(/^started: .*/gm)).toEqual(['started: a']);
    expect(stderr).toMatch(/^waiting: asks/m);
  });

  test('--json gives the documented result, and shared flags may stand before the command', async () => {
    const weir = await commandLine({ files, model: deskModel });
    const flags = ['--json', '--base-url', weir.server.url, '--model', 'other'];
    const { json } = await weir.run([...flags, 'flow', 'run', 'desk.yaml', '--input', '--json', '--run-id', 'mine']);
    expect(json).toMatchObject({
      run_id: 'mine',
      status: 'completed',
      output: 'reply 2',
      taint: { confidentiality: 'public', integrity: 'untrusted' },
      usage: { model_calls: 2 },
      path: ['router', 'billing'],
      hops: 1,
    });
    expect(weir.server.requests[0].model).toBe('other');
    expect(weir.server.requests[0].messages[1].content).toBe('--json');
  });

  test('a failed run exits with 1, and still prints what it has', async () => {
    const model = (body) => (asker(body) === 'b' ? { status: 400, error: 'No.' } : echo(body));
    const { status, stdout, stderr } = await (await commandLine({ files, model })).run(['flow', 'run', 'chain.yaml']);
    expect(status).toBe(1);
    expect(stdout).toContain('a is done');
    expect(stderr).toMatch(/"b" did not complete.*No\.\nResume it with: weir runs resume/);
  });

  test('no escape from a model or a server reaches either stream, and JSON keeps the exact text', async () => {
    const nasty = 'x\x1b[2J\x1b]52;c;aGk=\x07\x9b31m\ry\x08';
    const model = (body) => (asker(body) === 'a' ? nasty : { status: 400, error: nasty });
    const weir = await commandLine({ files, model });
    const run = await weir.run(['flow', 'run', 'chain.yaml', '--run-id', 'r']);
    const asJson = await weir.run(['runs', 'show', 'r', '--json']);
    const others = [['runs', 'show', 'r'], ['runs', 'show', 'r', '--task', 'a'], ['flow', 'run', nasty], [nasty]];
    for (const { stdout, stderr } of [run, asJson, ...(await Promise.all(others.map((args) => weir.run(args))))]) {
      expect(stdout + stderr).toContain('52;c');
      expect(stdout + stderr).not.toMatch(/(?!\n)\p{Cc}/u);
    }
    expect(asJson.json.tasks.a.output).toBe(nasty);
  });

  test('a refused read, a retry and a warning of the loader are all shown', async () => {
    const replies = [
      { status: 429, headers: { 'retry-after': '0' } },
      { toolCalls: [{ name: 'file_read', arguments: { path: '.env' } }] },
      'Done.',
    ];
    const flow = dag(task('a', { tools: ['file_read', 'file_write'] }));
    const weir = await commandLine({ files: { 'one.yaml': flow, '.env': 'KEY=1' }, model: () => replies.shift() });
    const { status, stderr } = await weir.run(ONE);
    expect(status).toBe(0);
    expect(stderr).toMatch(/one\.yaml:1:\d+: warning: file_write needs/);
    expect(stderr).toMatch(/retry: test\/test-model/);
    expect(stderr).toMatch(/refused: a: file_read/);
  });

  test('a large output arrives whole through a slow pipe, and a reader that leaves early is no failure', async () => {
    const weir = await commandLine({ files, model: () => 'word '.repeat(400_000).trim() });
    expect((await inShell(weir, '"$@" | (sleep 1; wc -c)')).stdout.trim()).toBe('2000000');
    const { stdout, stderr } = await inShell(weir, '"$@" | head -c 4; echo " ${PIPESTATUS[0]}"');
    expect(stdout).toBe('word 0\n');
    expect(stderr).not.toMatch(/EPIPE|error/);
  });

  test.runIf(existsSync('/dev/full'))('an output that cannot be written is a failure', async () => {
    const { status, stderr } = await inShell(await commandLine({ files, model: echo }), '"$@" > /dev/full');
    expect(status).toBe(1);
    expect(stderr).toMatch(/could not be written: ENOSPC/);
  });

  test('--sarif writes the findings of an iterative flow, and is refused for another before anything is spent', async () => {
    const scan = { name: 'scan', kind: 'iterative', scout_mode: 'exhaustive' };
    const project = { ...files, 'scan.yaml': scan, 'src/a.js': 'eval(x);\n' };
    const weir = await commandLine({ files: project, model: () => '{"findings": []}' });
    expect((await weir.run([...ONE, '--sarif', 'out.sarif'])).status).toBe(2);
    expect((await weir.run(['flow', 'run', 'scan.yaml', '--sarif', 'no/out.sarif'])).status).toBe(2);
    expect(weir.server.requests).toEqual([]);
    await weir.run(['flow', 'run', 'scan.yaml', '--workspace', 'src', '--sarif', 'out.sarif']);
    expect(JSON.parse(readFileSync(join(weir.cwd, 'out.sarif'), 'utf8')).version).toBe('2.1.0');
  });
});

describe('input', () => {
  test('piped text is the input, without the marks of the editor that saved it', async () => {
    const weir = await commandLine({ files, model: echo });
    await weir.run(ONE, { stdin: '\ufeffOne\r\nTwo é\r\n\r\n' });
    expect(weir.server.requests[0].messages[1].content).toContain('## Input\nOne\nTwo é\n\n## Your task');
  });

  test('a pipeline that is slow to start still gives its text', async () => {
    const weir = await commandLine({ files, model: echo });
    await inShell(weir, '(sleep 1; echo late-ticket) | "$@"');
    expect(sent(weir)).toContain('late-ticket');
  });

  test('an open stdin does not hold up a flow that can do without it', async () => {
    const weir = await commandLine({ files, model: echo });
    expect((await weir.run(ONE, { stdin: null })).stdout).toBe('a is done\n');
    expect((await inShell(weir, 'mkfifo open; "$@" <> open')).stdout).toBe('a is done\n');
  });

  test('text that comes after the run began stops it, rather than give an answer that ignores it', async () => {
    const weir = await commandLine({ files, model: never });
    const running = weir.start(ONE, { stdin: null });
    await until(() => weir.server.requests.length);
    running.child.stdin.write('the ticket');
    expect(await running.ended).toMatchObject({ status: 130, stderr: expect.stringContaining('--input -') });
  });

  test('a handoff flow waits for its request', async () => {
    const weir = await commandLine({ files, model: deskModel });
    const running = weir.start(['flow', 'run', 'desk.yaml'], { stdin: null });
    await until(() => running.stderr.includes('Waiting for the input'));
    running.child.stdin.end('My bill.');
    expect((await running.ended).status).toBe(0);
    expect(sent(weir)).toContain('My bill.');
  });

  test('a parameter keeps every "=" after the first', async () => {
    const flow = { ...dag(task('a', { mandate: 'Solve {{ sum }}' })), parameters: { sum: { type: 'string' } } };
    const weir = await commandLine({ files: { 'one.yaml': flow }, model: () => 'Yes.' });
    await weir.run([...ONE, '--param', 'sum=a=b']);
    expect(sent(weir)).toContain('Solve a=b');
  });
});

test.each([
  [['flow', 'run', 'missing.yaml'], /no flow file/],
  [['flow', 'run', 'security-audt'], /Did you mean "security-audit"/],
  [['flow', 'run', 'chain'], /Did you mean "chain.yaml"/],
  [['flow', 'run', 'chain.yml'], /Did you mean "chain.yaml"/],
  [['flow', 'run', 'review.yaml'], /Did you mean "review"/],
  [['flow', 'run', 'desk.yaml'], /needs a request/],
  [['flow', 'run'], /Missing required argument/],
  [['flow', 'rnu'], /Did you mean run/],
  [['run', 'one.yaml'], /weir flow run/],
  [['flow'], /Name one of the commands/],
  [[...ONE, '--param', 'novalue'], /name=value/],
  [[...ONE, '--param', '__proto__=x'], /no parameter "__proto__"/],
  [['flow', 'run', 'security-audit', '-p', 'target_dir='], /target_dir=.*empty/],
  [[...ONE, '--concurrency', '0'], /whole number/],
  [[...ONE, '--max-cost', '1,50'], /US dollars/],
  [[...ONE, '--allow', 'writ'], /Choose from/],
  [[...ONE, '--base-url', 'localhost:80'], /Give a URL/],
  [[...ONE, '--workspace', ''], /empty/],
  [[...ONE, '--workspace', 'nowhere'], /not a folder/],
  [[...ONE, '--config', 'none.yaml'], /no such file/],
  [['runs', 'resume', 'nothing'], /nothing/],
  [['runs', 'prune', '--older-than', '30'], /such as/],
])('%j is bad input: status 2, one JSON document, no stack and no call', async (args, message) => {
  const weir = await commandLine({ files, model: echo });
  const { status, stderr, json } = await weir.run([...args, '--json']);
  expect({ status, calls: weir.server.requests.length }).toEqual({ status: 2, calls: 0 });
  expect(json.error).toMatch(message);
  expect(stderr).toMatch(message);
  expect(stderr).not.toMatch(/^\s+at /m);
});

test('a relative target_dir that a mandate hands to a file tool leads to the workspace', async () => {
  const flow = {
    ...dag(task('a', { mandate: 'List <{{ target_dir }}>', tools: ['file_tree'] })),
    parameters: { target_dir: { type: 'string' } },
  };
  const model = ({ messages }) => {
    const { role, content } = messages.at(-1);
    return role === 'tool'
      ? content
      : { toolCalls: [{ name: 'file_tree', arguments: { path: /<(.*)>/.exec(content)[1] } }] };
  };
  const weir = await commandLine({
    files: { 'list.yaml': flow, 'shop/main.py': '1', 'shop/shop/cart.py': '2' },
    model,
  });
  const { stdout } = await weir.run(['flow', 'run', 'list.yaml', '--param', 'target_dir=shop']);
  expect(stdout).toMatch(/main\.py/);
});

test.each([
  ['flow', 'run', 'security-scan', '--sarif'],
  ['auto', 'Brief me', '--out'],
])('%s refuses a file that cannot be made before it calls a model, and leaves no empty one', async (...args) => {
  const weir = await commandLine({ files, model: echo });
  symlinkSync('gone/out.json', join(weir.cwd, 'link.json'));
  for (const file of ['link.json', `${'long'.repeat(100)}.json`]) {
    const { status, stderr } = await weir.run([...args, file]);
    expect({ status, stderr }).toEqual({ status: 2, stderr: expect.stringContaining('cannot be written') });
  }
  expect(weir.server.requests).toEqual([]);
  await weir.run([...args, 'out.json', '--run-id', 'no good']);
  expect(existsSync(join(weir.cwd, 'out.json'))).toBe(false);
});

test.each(['run', 'check'])('flow %s names the command that a workflow needs, in one line', async (verb) => {
  const workflow = { nodes: [{ id: 'a', type: 'flat_response', config: { template: 'Hi' } }], edges: [] };
  const weir = await commandLine({ files: { 'w.json': workflow }, model: echo });
  const { status, stdout, stderr } = await weir.run(['flow', verb, 'w.json']);
  expect(status).toBe(2);
  expect((stdout + stderr).match(/error: .*/g)).toEqual([expect.stringContaining(`weir workflow ${verb}`)]);
});

test('the config in use is no source for a report', async () => {
  const weir = await commandLine({ files: { 'mine.yaml': {} }, model: echo });
  const flags = ['--config', 'mine.yaml', '--base-url', weir.server.url, '--model', 'test-model'];
  const { status, stderr } = await weir.run(['auto', 'Sum up', '--file', 'mine.yaml', ...flags]);
  expect({ status, stderr }).toEqual({ status: 2, stderr: expect.stringContaining('holds credentials') });
});
