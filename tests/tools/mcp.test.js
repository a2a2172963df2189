import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { serve } from '@hono/node-server';
import { createMcpHandler, McpServer } from '@modelcontextprotocol/server';
import { build } from 'rolldown';
import { describe, expect, onTestFinished, test } from 'vitest';
import { createMcpServers } from '../../src/tools/mcp.ts';
import { schemaProblem } from '../../src/tools/schema-check.ts';
import { startMcpServer, stdioMcpServer } from '../support/mcp-server.js';
import { tempFolder } from '../support/runs.js';
import { isRunning } from './workspace-fixture.js';

const patiently = { timeout: 60_000 };
const never = () => new Promise(() => {});

function clientOf(settings, env) {
  const limits = { tool_idle_timeout: 60, tool_timeout: 100 };
  const servers = createMcpServers({ mcp_servers: { s: settings }, limits }, env);
  onTestFinished(() => servers.close());
  let listed;
  const list = () => (listed ??= servers.list('s'));
  const call = async (name, args = {}, signal = new AbortController().signal) => {
    const tool = (await list()).find((each) => each.name === name);
    return servers.call('s', tool, args, signal);
  };
  /** Short limits would also apply to starting up, which a loaded machine cannot promise. */
  const limit = (short) => list().then(() => Object.assign(limits, short));
  return { servers, list, call, limit };
}

async function overHttp(options, settings) {
  const server = await startMcpServer(options);
  onTestFinished(server.close);
  return { server, ...clientOf({ url: server.url, ...settings }) };
}

describe('over HTTP', () => {
  test.each([false, true])('every page of tools is listed once (cursor stuck: %s)', async (stuckCursor) => {
    const tools = { a: never, b: never, c: { run: never, readOnly: true }, d: never, e: never };
    const listed = await (await overHttp({ tools, pageSize: 2, stuckCursor })).list();
    expect(listed.map(({ name }) => name)).toEqual(['a', 'b', 'c', 'd', 'e']);
    expect(listed.filter(({ readOnly }) => readOnly).map(({ name }) => name)).toEqual(['c']);
  });

  test('after a restart, one new session serves all waiting calls and each runs once', async () => {
    const { server, list, call, servers } = await overHttp({ tools: { pay: ({ n }) => `paid ${n}` } });
    await list();
    server.forgetSessions();
    const numbers = [1, 2, 3, 4, 5, 6];
    expect(await Promise.all(numbers.map((n) => call('pay', { n })))).toEqual(
      numbers.map((n) => ({ text: `paid ${n}` })),
    );
    expect(server.calls).toHaveLength(6);
    expect(server.requests.filter(({ method }) => method === 'initialize')).toHaveLength(2);
    await servers.close();
    expect(server.sessions.size).toBe(0);
  });

  test('progress keeps a call alive past the idle limit, but not past the total', async () => {
    const work = async ({ steps }, { progress }) => {
      for (let step = 0; step < steps; step++) await sleep(50).then(progress);
    };
    const { call, limit } = await overHttp({ tools: { work } });
    await limit({ tool_idle_timeout: 1.5 });
    expect(await call('work', { steps: 40 })).toEqual({ text: 'done' });
    await limit({ tool_timeout: 0.3 });
    expect(await call('work', { steps: 40 })).toEqual({
      error: 'unknown',
      text: expect.stringContaining('tool_timeout'),
    });
  });

  test('a change that goes silent is of unknown outcome, a read is a fault, and neither is sent again', async () => {
    const { server, call, limit } = await overHttp({ tools: { pay: never, look: { run: never, readOnly: true } } });
    await limit({ tool_idle_timeout: 0.2 });
    expect(await call('pay')).toEqual({ error: 'unknown', text: expect.stringContaining('tool_idle_timeout') });
    expect(await call('look')).toMatchObject({ error: 'fault' });
    await expect.poll(() => server.calls.length, patiently).toBe(2);
  });

  test('a broken stream is noticed without waiting for a time limit, and the next call works', async () => {
    const pay = (_args, { disconnect }) => sleep(20).then(disconnect).then(never);
    const { server, call } = await overHttp({ tools: { pay, ping: () => 'pong' } });
    expect(await call('pay')).toEqual({ error: 'unknown', text: expect.not.stringContaining('timeout') });
    expect(await call('ping')).toEqual({ text: 'pong' });
    expect(server.calls.map(({ name }) => name)).toEqual(['pay', 'ping']);
  });

  test('a server that is down is a setup error, and a change that never reached it is a plain fault', async () => {
    const { server, list, servers } = await overHttp({ tools: { pay: never } });
    const [pay] = await list();
    await server.close();
    await expect(servers.list(`${server.url}?key=hunter2`)).rejects.toMatchObject({
      code: 'setup',
      message: expect.stringMatching(/^(?!.*hunter2).*ECONNREFUSED/),
    });
    expect(await servers.call(server.url, pay, {}, new AbortController().signal)).toMatchObject({ error: 'fault' });
  });

  test('headers are sent, and a key that is turned down stays out of the error', async () => {
    const { server, list } = await overHttp({ token: 'right-key' }, { headers: { Authorization: 'Bearer right-key' } });
    expect(await list()).toEqual([]);
    const wrong = clientOf({ url: server.url, headers: { Authorization: 'Bearer wrong-key' } });
    await expect(wrong.list()).rejects.toThrow(/^(?!.*wrong-key).*HTTP 401/);
  });

  test('an aborted read stops', async () => {
    const stop = new AbortController();
    const { call } = await overHttp({ tools: { look: { run: () => never(stop.abort()), readOnly: true } } });
    await expect(call('look', {}, stop.signal)).rejects.toThrow(/abort/i);
  });

  test('results are text: other content is described, data is not doubled, and a cut is stated', async () => {
    const { call } = await overHttp({ tools: { echo: (result) => result } });
    const text = (value) => [{ type: 'text', text: value }];
    const shown = async (result) => (await call('echo', result)).text;
    expect(await shown({ content: [{ type: 'image', mimeType: 'image/png', data: 'AAAA' }] })).toMatch(/png, 3 bytes/);
    expect(await shown({ content: text('{ "a": 1 }'), structuredContent: { a: 1 } })).toBe('{ "a": 1 }');
    expect(await shown({ content: text('Found'), structuredContent: { a: 1 } })).toBe('Found\n{"a":1}');
    expect(await shown({ content: text('x'.repeat(300_000)) })).toMatch(/x\n\[Cut at 200000 of 300000 characters/);
    expect(await call('echo', { content: text('No such order'), isError: true })).toMatchObject({ error: 'mistake' });
    expect(await call('echo', { content: text('Database is down'), isError: true })).toMatchObject({ error: 'fault' });
  });

  test('a server that speaks only the revision without sessions works', async () => {
    const factory = () => {
      const server = new McpServer({ name: 'new', version: '1.0.0' });
      server.registerTool('ping', {}, () => ({ content: [{ type: 'text', text: 'pong' }] }));
      return server;
    };
    const http = serve({
      fetch: createMcpHandler(factory, { legacy: 'reject' }).fetch,
      hostname: '127.0.0.1',
      port: 0,
    });
    onTestFinished(() => http.close());
    await once(http, 'listening');
    expect(await clientOf({ url: `http://127.0.0.1:${http.address().port}/` }).call('ping')).toEqual({ text: 'pong' });
  });
});

describe('over stdio', () => {
  /** As under `npx`: the server is a grandchild, and ignores both its input closing and the request to stop. */
  function stubborn() {
    const { command, args } = stdioMcpServer(() => {
      process.on('SIGTERM', () => {});
      setTimeout(() => process.exit(), 120_000);
      return { tools: { pid: () => String(process.pid) } };
    });
    return { command: 'sh', args: ['-c', '"$@"; exit', 'sh', command, ...args] };
  }

  test('a child gets its own env and none of the secrets, and may log to stdout', async () => {
    const options = () => {
      console.log('Listening\n{"level":"info"}');
      return { tools: { env: () => JSON.stringify(process.env) } };
    };
    const { call } = clientOf(stdioMcpServer(options, { OWN: 'yes' }), { PATH: '/bin', OPENAI_API_KEY: 'hunter2' });
    const env = JSON.parse((await call('env')).text);
    expect(env).toMatchObject({ OWN: 'yes', PATH: '/bin' });
    expect(env).not.toHaveProperty('OPENAI_API_KEY');
  });

  test('a server that cannot start says why', async () => {
    const dying = { command: 'sh', args: ['-c', 'echo TOKEN is not set >&2; exit 3'] };
    await expect(clientOf(dying).list()).rejects.toThrow(/status 3.*TOKEN is not set/s);
    await expect(clientOf({ command: 'no-such-server' }).list()).rejects.toThrow('no-such-server was not found');
    await expect(clientOf({}).servers.list('constructor')).rejects.toThrow('no MCP server "constructor"');
  });

  test('a server that never answers meets a deadline', async () => {
    const servers = createMcpServers({
      mcp_servers: { s: { command: 'sleep', args: ['300'] } },
      limits: { tool_idle_timeout: 0.2 },
    });
    await expect(servers.list('s')).rejects.toMatchObject({
      code: 'setup',
      message: expect.stringContaining('silent'),
    });
  });

  test('a crash during a change is of unknown outcome, and the next call starts the server again', async () => {
    const { call } = clientOf(stdioMcpServer(() => ({ tools: { pay: () => process.exit(7), ping: () => 'pong' } })));
    expect(await call('pay')).toEqual({ error: 'unknown', text: expect.stringContaining('status 7') });
    expect(await call('ping')).toEqual({ text: 'pong' });
  });

  test('a message over the size limit is refused', async () => {
    const { call } = clientOf(
      stdioMcpServer(() => ({ tools: { big: { readOnly: true, run: () => 'x'.repeat(34e6) } } })),
    );
    expect(await call('big')).toEqual({ error: 'fault', text: expect.stringContaining('more than 33554432 bytes') });
  });

  test('closing ends a server that will not stop', async () => {
    const { call, servers } = clientOf(stubborn());
    const pid = Number((await call('pid')).text);
    expect(isRunning(pid)).toBe(true);
    await servers.close();
    await expect.poll(() => isRunning(pid), patiently).toBe(false);
  });

  test('kill -9 of the engine ends it too', async () => {
    const contents = `
      const limits = { tool_idle_timeout: 60, tool_timeout: 60 };
      const servers = createMcpServers({ mcp_servers: { s: ${JSON.stringify(stubborn())} }, limits });
      const [tool] = await servers.list('s');
      console.log((await servers.call('s', tool, {}, new AbortController().signal)).text);`;
    const bundle = { platform: 'node', external: /^[@\w][^.]*$/, write: false, output: { codeSplitting: false } };
    const { output } = await build({ input: resolve('src/tools/mcp.ts'), ...bundle });
    const engine = spawn(process.execPath, ['--input-type=module'], { stdio: ['pipe', 'pipe', 'inherit'] });
    onTestFinished(() => engine.kill('SIGKILL'));
    engine.stdin.end(output[0].code + contents);
    const pid = Number(await once(engine.stdout, 'data'));
    expect(isRunning(pid)).toBe(true);
    engine.kill('SIGKILL');
    await expect.poll(() => isRunning(pid), patiently).toBe(false);
  });
});

describe('the official servers', () => {
  const official = (name, ...args) =>
    clientOf({
      command: process.execPath,
      args: [`node_modules/@modelcontextprotocol/${name}/dist/index.js`, ...args],
    });

  test('the filesystem server reads and writes', async () => {
    const root = tempFolder({ 'a.txt': 'hello' });
    const { list, call } = official('server-filesystem', root);
    const tools = new Map((await list()).map((tool) => [tool.name, tool]));
    expect([tools.get('read_text_file').readOnly, tools.get('write_file').readOnly]).toEqual([true, false]);
    expect(await schemaProblem(tools.get('write_file').parameters, { path: 'b' })).toBe('"content" is required.');
    expect(await call('read_text_file', { path: join(root, 'a.txt') })).toEqual({ text: 'hello' });
    expect(await call('read_text_file', { path: join(root, 'none') })).toMatchObject({ error: 'mistake' });
    await call('write_file', { path: join(root, 'b.txt'), content: 'new' });
    expect(readFileSync(join(root, 'b.txt'), 'utf8')).toBe('new');
  });

  test('the everything server gives text, images and links, and all its schemas compile', async () => {
    const { list, call } = official('server-everything', 'stdio');
    await Promise.all((await list()).map(({ parameters }) => schemaProblem(parameters, {})));
    expect((await call('get-sum', { a: 2, b: 3 })).text).toContain('5');
    expect(await call('get-sum', { a: 'two' })).toMatchObject({ error: 'mistake' });
    expect((await call('get-tiny-image')).text).toMatch(/\[image, image\/png, \d+ bytes/);
    expect((await call('get-resource-links', { count: 1 })).text).toContain('[link to ');
  });
});
