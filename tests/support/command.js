import { spawn } from 'node:child_process';
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { onTestFinished, vi } from 'vitest';
import { startModelServer } from './model-server.js';

export const WEIR = fileURLToPath(new URL('../../dist/weir.js', import.meta.url));

/** Waits until `condition` gives something true, and gives that. */
export const until = (condition) => vi.waitUntil(condition, { timeout: 60_000, interval: 20 });

/**
 * A place to run the built command in, with its own data, config and working folder. It lasts as long as the test.
 * - `files`: written to the working folder. Objects are written as JSON, which is YAML too.
 * - `model`: a handler for `startModelServer`. That server becomes the default model, and is given as `server`.
 * - `config`: more for the config file.
 *
 * `run(args, options)` gives `{ status, signal, stdout, stderr, json }`. `start` gives at once `{ child, stdout, stderr,
 * ended }`, whose texts grow. Options are `env`, `cwd`, and `stdin`: text to pipe in, or `null` to leave the pipe open.
 */
export async function commandLine({ files = {}, model, config = {}, env: extra } = {}) {
  const root = realpathSync(mkdtempSync(join(tmpdir(), 'weir-command-')));
  const [cwd, home] = [join(root, 'work'), join(root, 'data')];
  const server = model && (await startModelServer(model));
  const started = [];
  onTestFinished(async () => {
    for (const { child } of started) child.kill('SIGKILL');
    await Promise.all([server?.close(), ...started.map(({ exited }) => exited)]);
    rmSync(root, { recursive: true, force: true, maxRetries: 5 });
  });

  const write = (name, content) => {
    const file = join(cwd, name);
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, typeof content === 'string' || Buffer.isBuffer(content) ? content : JSON.stringify(content));
    return file;
  };
  mkdirSync(cwd);
  for (const [name, content] of Object.entries(files)) write(name, content);
  const providers = server && { test: { type: 'openai-compatible', base_url: server.url } };
  write('../config/weir/config.yaml', {
    ...config,
    providers: { ...providers, ...config.providers },
    models: { ...(server && { default: 'test/test-model' }), ...config.models },
  });
  const env = { PATH: process.env.PATH, HOME: root, WEIR_HOME: home, XDG_CONFIG_HOME: join(root, 'config'), ...extra };

  function launch(program, args, { stdin = '', ...options } = {}) {
    const child = spawn(program, args, { cwd, ...options, env: { ...env, ...options.env } });
    const running = { child, stdout: '', stderr: '', exited: new Promise((resolve) => child.once('exit', resolve)) };
    for (const name of ['stdout', 'stderr']) {
      child[name].setEncoding('utf8').on('data', (text) => {
        running[name] += text;
      });
    }
    child.stdin.on('error', () => {});
    if (stdin !== null) child.stdin.end(stdin);
    running.ended = new Promise((resolve) => {
      child.once('close', (status, signal) => {
        const { stdout, stderr } = running;
        const ending = { status, signal, stdout, stderr };
        resolve(Object.defineProperty(ending, 'json', { get: () => JSON.parse(stdout) }));
      });
    });
    started.push(running);
    return running;
  }
  const start = (args, options) => launch(process.execPath, [WEIR, ...args], options);
  return { cwd, home, env, server, write, launch, start, run: (args, options) => start(args, options).ended };
}
