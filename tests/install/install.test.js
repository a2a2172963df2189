import { existsSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { commandLine, until } from '../support/command.js';
import { copyAsRepository, execute, newProject, pathWithNode } from './setup.js';

const { version, peerDependencies } = JSON.parse(readFileSync('package.json', 'utf8'));
const TSC = resolve('node_modules/typescript/bin/tsc');
const OLDEST_NODE = '20.19.0';

const CONSUMER = `
import { DagExecutor, defineTool, type RunResult, readFlow } from 'weir';
import { scriptedModel } from 'weir/testing';

const tools = [defineTool({ name: 'ping', description: 'Ping.', effect: 'read', execute: () => 'pong' })];
const model = scriptedModel(({ results }) => results[0] ?? { toolCalls: [{ name: 'ping' }] });
const tasks = [{ id: 'a', specialist: 'analyst', mandate: 'Ping.' }];
const result: RunResult = await new DagExecutor({ model, tools }).run(tasks);
// @ts-expect-error The types are real, not \`any\`.
result.status satisfies number;
console.log(result.output, readFlow('support-triage').flow.kind);
`;

let root;
const sources = {};
const paths = {};

beforeAll(async () => {
  root = realpathSync(mkdtempSync(join(tmpdir(), 'weir-install-')));
  for (const node of [OLDEST_NODE, '24']) paths[node] = await pathWithNode(node, join(root, `node-${node}`));
  const repository = await copyAsRepository(join(root, 'repository'));
  sources.git = `git+${pathToFileURL(repository)}`;
  await execute('npm', ['pack', '--pack-destination', root], { cwd: repository });
  sources.tarball = join(root, `weir-${version}.tgz`);
});
afterAll(() => rmSync(root, { recursive: true, force: true }));

// Every pair of source, place and Node comes up once.
describe.each([
  { source: 'tarball', place: 'local', node: OLDEST_NODE },
  { source: 'tarball', place: 'global', node: '24' },
  { source: 'git', place: 'global', node: OLDEST_NODE },
  { source: 'git', place: 'local', node: '24' },
])('a $place install from $source on Node $node', ({ source, place, node }) => {
  let modules;
  let command;
  let PATH;

  beforeAll(async () => {
    PATH = paths[node];
    const cwd = newProject(join(root, `${source}-${place}`));
    expect(await execute('node', ['--version'], { PATH })).toContain(`v${node}`);
    const where = place === 'global' ? ['--global', '--prefix', cwd] : [];
    await execute('npm', ['install', ...where, sources[source]], { cwd, PATH });
    // It fails if a dependency is missing or of the wrong version.
    await execute('npm', ['ls', '--all', ...where], { cwd, PATH });
    modules = join(cwd, place === 'global' ? 'lib/node_modules' : 'node_modules');
    command = join(cwd, place === 'global' ? 'bin/weir' : 'node_modules/.bin/weir');
  });

  test('brings no optional peer and no build tool', () => {
    const isThere = (name) => [name, `weir/node_modules/${name}`].some((path) => existsSync(join(modules, path)));
    const unwanted = [...Object.keys(peerDependencies), 'typescript', 'rolldown', 'react'];
    expect(['better-sqlite3', ...unwanted].filter(isThere)).toEqual(['better-sqlite3']);
  });

  test('runs a shipped flow that searches files, and stores the run', async () => {
    const model = ({ messages, tools = [] }) => {
      const last = messages.at(-1);
      if (last.role === 'tool') return last.content;
      const search = tools.some((tool) => tool.function.name === 'file_grep');
      return search ? { toolCalls: [{ name: 'file_grep', arguments: { pattern: 'needle' } }] } : 'Reviewed.';
    };
    const weir = await commandLine({ files: { 'a.js': 'const needle = 1;\n' }, model, env: { PATH } });
    const run = (...args) => weir.launch(command, args).ended;
    expect((await run('--version')).stdout).toBe(`${version}\n`);
    const { status, stderr } = await run('flow', 'run', 'review-lite', '--param', 'target_dir=.');
    expect(status, stderr).toBe(0);
    expect(JSON.stringify(weir.server.requests.at(-1))).toContain('const needle = 1;');
    expect((await run('runs', 'list', '--json')).json).toMatchObject([{ status: 'completed' }]);
  });

  test('serves the page and its API', async () => {
    const weir = await commandLine({ env: { PATH } });
    const running = weir.launch(command, ['ui', '--json']);
    await until(() => running.stdout.includes('\n'));
    const url = new URL(JSON.parse(running.stdout).url);
    const headers = { authorization: `Bearer ${url.searchParams.get('token')}` };
    const get = async (path) => (await fetch(new URL(path, url), { headers })).text();
    expect(await get('/')).toContain('page.js');
    expect(await get('/page.js')).toBe(readFileSync(join(modules, 'weir/dist/ui/page.js'), 'utf8'));
    expect(await get('/api/flows')).toContain('support-triage');
  });

  test('compiles and runs a strict TypeScript program that has nothing else installed', async () => {
    const compilerOptions = { strict: true, module: 'nodenext', target: 'es2023', lib: ['es2023'], types: [] };
    const files = { 'package.json': { type: 'module' }, 'tsconfig.json': { compilerOptions }, 'main.ts': CONSUMER };
    const weir = await commandLine({ files, env: { PATH } });
    mkdirSync(join(weir.cwd, 'node_modules'));
    symlinkSync(join(modules, 'weir'), join(weir.cwd, 'node_modules/weir'));
    await execute('node', [TSC], { cwd: weir.cwd, PATH });
    expect(await weir.launch('node', ['main.js']).ended).toMatchObject({ status: 0, stdout: 'pong handoff\n' });
  });
});
