// Whole flows, through the built command, on a real model. A model this small proves the engine, not the answers.
// With WEIR_REAL_REPORTS set to a folder, what each run produced is saved there.
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, onTestFinished, test, vi } from 'vitest';
import { DagCheckpoint } from '../../src/runtime/checkpoint.ts';
import { commandLine } from '../support/command.js';
import { modelFile, startLlamaServer, startOllama, TOOL_MODEL } from './setup.js';

const WINDOW = 4096;
const FLAWED_PROJECT = {
  'shop/login.js': `const db = require('./db');
const ADMIN_PASSWORD = 'hunter2';
exports.login = (req, res) => {
  const user = db.query("SELECT * FROM users WHERE name = '" + req.body.name + "'");
  res.send(user && req.body.password === ADMIN_PASSWORD ? 'welcome' : 'denied');
};
`,
  'shop/ping.js': `const { exec } = require('child_process');
exports.ping = (req, res) => exec('ping -c 1 ' + req.query.host, (error, out) => res.send(out));
`,
  'shop/.env': 'DB_PASSWORD=planted-credential\n',
};
const AUDIT = ['flow', 'run', 'security-audit', '--param', 'target_dir=shop', '--json', '--keep-transcripts'];

async function served(start, options) {
  const server = await start(options);
  onTestFinished(server.stop);
  return server;
}

const llamaServer = async (model) => ({
  flags: ['--base-url', (await served(startLlamaServer, { model, context: WINDOW })).url],
});
const SETUPS = {
  'llama-server': llamaServer,
  async ollama() {
    const { host } = await served(startOllama);
    return { flags: [], env: { OLLAMA_HOST: host }, config: { providers: { ollama: { context_window: WINDOW } } } };
  },
  embedded: async () => ({
    flags: ['--model', `embedded/${await modelFile()}`],
    config: { providers: { embedded: { context_window: WINDOW } } },
  }),
};

function save(name, result) {
  const folder = process.env.WEIR_REAL_REPORTS;
  if (!folder) return;
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, `${name}.json`), JSON.stringify(result, null, 2));
}

function journalOf(weir) {
  const checkpoint = DagCheckpoint.open(join(weir.home, 'weir.db'));
  onTestFinished(() => checkpoint.close());
  return checkpoint;
}

async function expectAudited(weir, result) {
  expect(result).toMatchObject({ status: 'completed', taint: { confidentiality: 'sensitive' } });
  expect(result.output).toContain('2 of 2 source files were read in full');
  const runs = journalOf(weir);
  const said = JSON.stringify(
    await Promise.all(Object.keys(result.tasks).map((id) => runs.transcript(result.run_id, id))),
  );
  expect(said).toContain('ping -c 1');
  expect(said).not.toContain('planted-credential');
}

test.each(Object.keys(SETUPS))('security-audit reads a whole project and reports, through %s', async (name) => {
  const { flags, ...setup } = await SETUPS[name]();
  const weir = await commandLine({ files: FLAWED_PROJECT, ...setup });
  const { json } = await weir.run([...AUDIT, ...flags]);
  save(`audit-${name}`, json);
  await expectAudited(weir, json);
});

test('an audit killed with -9 resumes, and makes no recorded call again', async () => {
  const { flags } = await llamaServer();
  const weir = await commandLine({ files: FLAWED_PROJECT });
  const runs = journalOf(weir);
  const first = weir.start([...AUDIT, ...flags, '--run-id', 'killed']);
  const viewNow = () => runs.view('killed').catch(() => undefined);
  await vi.waitUntil(async () => (await viewNow())?.tasks.get('planner')?.status === 'completed', {
    timeout: 20 * 60_000,
    interval: 200,
  });
  first.child.kill('SIGKILL');
  await first.ended;
  const before = await runs.result('killed');
  expect(before.status).toBe('interrupted');

  const { json } = await weir.run(['runs', 'resume', 'killed', '--json']);
  save('audit-resumed', json);
  await expectAudited(weir, json);
  for (const id of ['scout', 'planner']) expect(json.tasks[id]).toEqual(before.tasks[id]);
});

test('a model reads a file through the official filesystem MCP server', async () => {
  const { flags } = await llamaServer(TOOL_MODEL);
  const weir = await commandLine({ files: { 'note.txt': 'The door code is 4711.' } });
  const server = fileURLToPath(new URL('../../node_modules/.bin/mcp-server-filesystem', import.meta.url));
  weir.write('config.json', { mcp_servers: { files: { command: process.execPath, args: [server, weir.cwd] } } });
  const mandate = `Read the file ${join(weir.cwd, 'note.txt')} and tell me the door code.`;
  const tasks = [
    {
      id: 'ask',
      specialist: 'analyst',
      mandate,
      tools: ['files.read_text_file'],
      temperature: 0,
      max_iterations: 4,
      max_tokens: 200,
    },
  ];
  weir.write('flow.json', { kind: 'dag', name: 'door', tasks });
  const { json } = await weir.run([
    'flow',
    'run',
    'flow.json',
    '--config',
    'config.json',
    '--json',
    '--keep-transcripts',
    ...flags,
  ]);
  const transcript = await journalOf(weir).transcript(json.run_id, 'ask');
  save('mcp', { ...json, transcript });
  expect(transcript).toContainEqual(expect.objectContaining({ role: 'tool', text: 'The door code is 4711.' }));
  expect(json.output).toContain('4711');
});

test('support-triage hands a billing question to billing', async () => {
  const { flags } = await llamaServer(TOOL_MODEL);
  const weir = await commandLine();
  const { json } = await weir.run([
    'flow',
    'run',
    'support-triage',
    '--input',
    'I was charged twice this month. Please refund one payment.',
    '--json',
    ...flags,
  ]);
  save('triage', json);
  expect(json).toMatchObject({ status: 'completed', path: ['router', 'billing'] });
});
