import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { looping } from '../builder/workflows.js';
import { commandLine } from '../support/command.js';
import { chain, dag, desk, deskModel, task } from './flows.js';

test('--version and --help answer on stdout, also as JSON', async () => {
  const weir = await commandLine();
  const { version } = JSON.parse(readFileSync('package.json', 'utf8'));
  expect(await weir.run(['--version'])).toMatchObject({ status: 0, stdout: `${version}\n` });
  expect((await weir.run(['--version', '--json'])).json).toEqual({ version });
  expect(await weir.run([])).toMatchObject({ status: 0, stdout: expect.stringMatching(/flow .*runs .*doctor /s) });
  expect((await weir.run(['runs', 'deny', '--help'])).stdout).toContain('in doubt is skipped');
});

test('every listed flow passes the check', async () => {
  const weir = await commandLine();
  const names = (await weir.run(['flow', 'list', '--json'])).json.map(({ name }) => name);
  expect(names).toContain('security-audit');
  const { status, stdout } = await weir.run(['flow', 'check', ...names]);
  expect(status, stdout).toBe(0);
  expect(stdout).toMatch(/grant +test +build/);
});

test('check reports every mistake of every file, with its place', async () => {
  const bad = 'name: bad\ntasks:\n  - id: a\n    specialist: analist\n    mandate: x\n    depends_on: [b]\n';
  const weir = await commandLine({ files: { 'bad.yaml': bad, 'good.yaml': chain } });
  const { status, stdout } = await weir.run(['flow', 'check', 'bad.yaml', 'gone.yaml', 'good.yaml']);
  expect(status).toBe(2);
  expect(stdout).toMatch(/bad\.yaml:4:\d+: error.*analyst.*bad\.yaml:6:\d+: error.*no flow file.*good\.yaml: a valid/s);
});

test('check lists endpoints, and fails a path that must break a clearance', async () => {
  const flow = {
    ...dag(task('a', { mandate: 'Use {{ key }}', clearance: 'public' })),
    parameters: { key: { default: 'k3y', label: 'secret' } },
  };
  const weir = await commandLine({ files: { 'flow.yaml': flow }, model: () => 'Unused.' });
  const { status, json } = await weir.run(['flow', 'check', 'flow.yaml', '--json']);
  expect(status).toBe(2);
  expect(json.flows[0].endpoints).toMatchObject([{ kind: 'model', address: weir.server.url, agents: ['a'] }]);
  expect(json.flows[0].problems).toMatchObject([{ message: expect.stringContaining('This cannot run') }]);
  expect(weir.server.requests).toEqual([]);
});

test('graph draws flows and Agent Builder workflows', async () => {
  const workflow = looping();
  const weir = await commandLine({ files: { 'desk.json': desk, 'workflow.json': workflow } });
  expect((await weir.run(['flow', 'graph', 'desk.json'])).stdout).toMatch(/^flowchart.*router.*billing/ms);
  expect((await weir.run(['flow', 'graph', 'security-audit', '--format', 'svg'])).stdout).toMatch(/<svg.*<\/svg>/s);
  expect((await weir.run(['flow', 'graph', 'workflow.json', '--json'])).json.graph.nodes).toHaveLength(
    workflow.nodes.length,
  );
});

test('a chat stays with the node that it reached, and keeps its history and its label', async () => {
  const read = { toolCalls: [{ name: 'file_read', arguments: { path: 'prices.txt' } }] };
  const model = (body) => (body.messages.at(-1).content.includes('Handed to you') ? read : deskModel(body));
  const weir = await commandLine({ files: { 'desk.yaml': desk, 'prices.txt': '5' }, model });
  const { status, json } = await weir.run(['flow', 'chat', 'desk.yaml', '--json'], {
    stdin: 'My bill.\r\n\nThanks.\n/exit\nUnsent.',
  });
  expect(status).toBe(0);
  expect(json.turns).toMatchObject([
    { path: ['router', 'billing'], taint: { confidentiality: 'sensitive' } },
    { path: ['billing'], taint: { confidentiality: 'sensitive' } },
  ]);
  const said = weir.server.requests.at(-1).messages.map(({ content }) => content);
  expect(said).toEqual(['You bill.', 'My bill.', json.turns[0].output, 'Thanks.']);
});

test('doctor passes a sound set-up, and names each part that is broken', async () => {
  const weir = await commandLine({ model: () => 'OK' });
  expect(await weir.run(['doctor'])).toMatchObject({
    status: 0,
    stdout: expect.stringContaining('test/test-model answers'),
  });
  const config = { mcp_servers: { gone: { command: 'no-such-program' } } };
  const broken = await commandLine({ model: () => ({ status: 401 }), config });
  const { status, json } = await broken.run(['doctor', '--json']);
  expect(status).toBe(1);
  expect(json.checks.filter(({ ok, optional }) => !ok && !optional).map(({ name }) => name)).toEqual([
    'default model',
    'MCP gone',
  ]);
});
