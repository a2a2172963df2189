import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, linkSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { projectCommand, runProjectCommand, sandboxAvailable } from '../../src/tools/project-command.ts';
import { tempFolder } from '../support/runs.js';
import { isRunning, PRIVATE_KEY, workspaceWith } from './workspace-fixture.js';

const patiently = { timeout: 60_000 };
const shell = (root, script, more) =>
  runProjectCommand({ root, command: ['sh', '-c', script], timeoutSeconds: 100, ...more });

test.each([
  [{ 'package.json': '\ufeff{"scripts":{"test":"x"}}', Makefile: 'all:' }, 'make', 'npm run test'],
  [{ 'package.json': '{"scripts":{"test":"echo \\"Error: no test specified\\" && exit 1"}}' }, undefined, undefined],
  [{ 'Cargo.toml': '' }, 'cargo build', 'cargo test'],
  [{ 'go.mod': '' }, 'go build ./...', 'go test ./...'],
  [{ 'pyproject.toml': '', '.venv/bin/python': '' }, undefined, './.venv/bin/python -m pytest'],
  [{ 'tests/test_app.py': '' }, undefined, 'python3 -m pytest'],
  [{ Makefile: 'build: a\ncheck: build\n' }, 'make build', 'make check'],
])('the commands of %j are found', (files, build, tests) => {
  const root = tempFolder(files);
  const found = ['build', 'test'].map((which) => projectCommand(root, which, { commands: {} })?.join(' '));
  expect(found).toEqual([build, tests]);
  expect(projectCommand(root, 'test', { commands: { test: ['just', 'test'] } })).toEqual(['just', 'test']);
});

test("build_test runs the nearest project's tests, and their failure is an answer, not a fault", async () => {
  const { call } = workspaceWith({
    'api/package.json': JSON.stringify({ scripts: { test: 'node t.js' } }),
    'api/t.js': 'console.log("\\x1b[31m1 failed\\x1b[0m"); process.exit(3)',
  });
  const result = await call('build_test', { command: 'test', path: 'api/t.js' });
  expect(result).toEqual({ text: expect.stringMatching(/^npm run test failed with exit status 3\.\n.*\n1 failed$/s) });
  expect(await call('build_test', { command: 'build' })).toMatchObject({ error: 'mistake' });
  expect(await call('build_test', { command: 'rm -r .' })).toMatchObject({ error: 'mistake' });
});

test('a program that is not installed is named', async () => {
  const { call } = workspaceWith({}, { commands: { test: ['no-such-runner'] } });
  expect(await call('build_test', { command: 'test' })).toEqual({
    error: 'fault',
    text: expect.stringContaining('no-such-runner is not installed'),
  });
});

test.runIf(process.platform === 'linux')('a sandbox that is installed but does not start means asking first', () => {
  const bin = tempFolder();
  writeFileSync(join(bin, 'bwrap'), '#!/bin/sh\nexit 1\n', { mode: 0o755 });
  const { tools } = workspaceWith({}, { env: { PATH: bin } });
  expect(tools.filter((tool) => tool.consent).map(({ name }) => name)).toEqual(['build_test']);
});

describe.each(sandboxAvailable() ? [true, false] : [false])('with sandbox: %s', (sandbox) => {
  test("the engine's secrets are not in the environment", async () => {
    const env = { ...process.env, OPENAI_API_KEY: 'hunter2', DATABASE_URL: 'hunter2' };
    const { output } = await shell(tempFolder(), 'env', { env, sandbox });
    expect(output).toContain('PATH=');
    expect(output).not.toContain('hunter2');
  });

  test('long output keeps its start and its end', async () => {
    const { output } = await shell(tempFolder(), 'seq 1 200000', { sandbox, maxChars: 300 });
    expect(output).toMatch(/^1\n2\n.*\[\d+ characters left out\].*\n200000\n$/s);
    expect(output.length).toBeLessThan(350);
  });

  test('a command that ignores the request to stop is ended at its time limit, and never passes', async () => {
    const result = await shell(tempFolder(), 'trap "" TERM; sleep 300', { sandbox, timeoutSeconds: 0.3 });
    expect(result.timedOut).toBe(true);
    expect(result.exitCode).not.toBe(0);
  });

  test('an abort ends the command', async () => {
    const root = tempFolder();
    const stop = new AbortController();
    const running = shell(root, 'touch started; sleep 300', { sandbox, signal: stop.signal });
    await expect.poll(() => existsSync(join(root, 'started')), patiently).toBe(true);
    stop.abort();
    await expect(running).rejects.toThrow(/abort/i);
  });
});

test('what a command leaves in the background is ended with it', async () => {
  const { output, exitCode } = await shell(tempFolder(), 'sleep 300 & echo $!', { sandbox: false });
  expect(exitCode).toBe(0);
  await expect.poll(() => isRunning(Number(output)), patiently).toBe(false);
});

describe.runIf(sandboxAvailable())('in the sandbox', () => {
  test("credentials of the workspace, the home folder and Weir are out of view, and the project's code is not", async () => {
    const home = tempFolder({ '.ssh/id_rsa': 'hunter2', '.cargo/credentials.toml': 'hunter2', '.cargo/env': 'tools' });
    const root = tempFolder({
      '.env': 'hunter2',
      'deep/er/.npmrc': 'hunter2',
      'chain.pem': `-----BEGIN CERTIFICATE-----\nMIIB\n-----END CERTIFICATE-----\n${PRIVATE_KEY}`,
      '.kube/config': 'hunter2',
      '.git/config': 'url = https://me:hunter2@example.com/x',
      'data/weir.db': 'hunter2',
      deploy: PRIVATE_KEY,
      'main.c': 'code',
    });
    linkSync(join(root, '.env'), join(root, 'hard'));
    const env = { ...process.env, HOME: home, WEIR_HOME: join(root, 'data') };
    const script = 'umount .env; mv .env a; ln .env b; mv .kube c; mv deep d; grep -rs "" . "$HOME"; cat .env';
    const { output } = await shell(root, script, { env });
    expect(output).toContain('main.c:code');
    expect(output).toContain('env:tools');
    expect(output).not.toContain('hunter2');
    for (const path of ['.env', '.kube/config', 'd/er/.npmrc']) {
      expect(readFileSync(join(root, path), 'utf8')).toBe('hunter2');
    }
  });

  test('only the workspace can be changed, and not its .git', async () => {
    const other = tempFolder();
    const root = tempFolder({ '.git/hooks/keep': '' });
    await shell(root, `touch built .git/hooks/pre-commit ${other}/x; mv .git moved`);
    const paths = [join(root, 'built'), join(root, '.git/hooks/pre-commit'), join(root, 'moved'), join(other, 'x')];
    expect(paths.map(existsSync)).toEqual([true, false, false, false]);
  });

  test('a server on this machine cannot be reached, by port or by socket file', async () => {
    const root = tempFolder();
    for (const address of [{ host: '127.0.0.1', port: 0 }, { path: join(tempFolder(), 'socket') }]) {
      const server = createServer((socket) => socket.end()).listen(address);
      onTestFinished(() => server.close());
      await once(server, 'listening');
      const target = JSON.stringify(address.path ? address : { ...address, port: server.address().port });
      const command = [process.execPath, '-e', `require('net').connect(${target})`];
      expect((await runProjectCommand({ root, command, timeoutSeconds: 100, sandbox: false })).exitCode).toBe(0);
      expect((await runProjectCommand({ root, command, timeoutSeconds: 100 })).output).toMatch(/Error: connect E/);
    }
  });

  test("a git worktree inside Weir's data folder uses the main checkout's dependencies, but not its secrets", async () => {
    const main = tempFolder({ 'node_modules/dep/index.js': 'console.log("dep loaded")', '.env': 'hunter2' });
    const data = tempFolder({ 'weir.db': 'hunter2' });
    const root = join(data, 'worktree');
    const git = (...args) => execFileSync('git', ['-c', 'user.name=t', '-c', 'user.email=t@t', ...args], { cwd: main });
    git('init', '-q');
    git('commit', '-q', '--allow-empty', '-m', 'first commit');
    git('worktree', 'add', '-q', root);
    symlinkSync(join(main, 'node_modules'), join(root, 'node_modules'));
    const script = `node -e "require('dep')"; git log --oneline; cat ${main}/.env ../weir.db; touch node_modules/x`;
    const { output } = await shell(root, script, { env: { ...process.env, WEIR_HOME: data } });
    expect(output).toMatch(/dep loaded.*first commit/s);
    expect(output).not.toContain('hunter2');
    expect(existsSync(join(main, 'node_modules/x'))).toBe(false);
  });

  test('links and a .git file left by one build do not widen what the next one sees', async () => {
    const other = tempFolder({ diary: 'hunter2', '.git/worktrees/w/gitdir': '/elsewhere/.git' });
    const root = tempFolder({ '.git': `gitdir: ${other}/.git/worktrees/w\n` });
    symlinkSync(other, join(root, 'node_modules'));
    symlinkSync(join(other, 'diary'), join(root, '.env'));
    const { output } = await shell(root, 'cat node_modules/diary .env; echo ran');
    expect(output).toContain('ran');
    expect(output).not.toContain('hunter2');
  });
});
