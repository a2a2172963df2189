// An MCP server for tests, over HTTP on loopback or over stdio. It speaks the wire format itself so that it can misbehave.
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { createInterface } from 'node:readline';
import { json } from 'node:stream/consumers';

/**
 * `tools` maps a name to a function, or to `{ run, description?, parameters?, readOnly?, idempotent? }`.
 * `run(args, { progress, disconnect })` gives text or a whole MCP result; what it throws becomes an error result.
 * `pageSize` splits the list of tools, and `stuckCursor` makes its last page point to itself.
 */
function responder({ tools = {}, pageSize = Infinity, stuckCursor = false }, calls = []) {
  const known = new Map(Object.entries(tools).map(([name, tool]) => [name, tool.run ? tool : { run: tool }]));
  const listed = [...known].map(([name, tool]) => ({
    name,
    description: tool.description ?? `The ${name} tool.`,
    inputSchema: tool.parameters ?? { type: 'object', properties: {} },
    annotations: { readOnlyHint: tool.readOnly, idempotentHint: tool.idempotent },
  }));

  return async ({ id, method, params = {} }, send, disconnect) => {
    const reply = (result) => send({ jsonrpc: '2.0', id, result });
    const refuse = (code, message) => send({ jsonrpc: '2.0', id, error: { code, message } });
    if (method === 'initialize') {
      const serverInfo = { name: 'test', version: '1.0.0' };
      return reply({ protocolVersion: params.protocolVersion, capabilities: { tools: {} }, serverInfo });
    }
    if (method === 'tools/list') {
      const start = Number(params.cursor ?? 0);
      const end = start + pageSize;
      const nextCursor = end < listed.length ? String(end) : stuckCursor ? String(start) : undefined;
      return reply({ tools: listed.slice(start, end), nextCursor });
    }
    if (method !== 'tools/call') return refuse(-32601, 'Method not found');
    const tool = known.get(params.name);
    if (!tool) return refuse(-32602, `Unknown tool: ${params.name}`);
    calls.push({ name: params.name, args: params.arguments });
    const progressToken = params._meta?.progressToken;
    let done = 0;
    const progress = () =>
      progressToken !== undefined &&
      send({ jsonrpc: '2.0', method: 'notifications/progress', params: { progressToken, progress: ++done } });
    try {
      const result = (await tool.run(params.arguments, { progress, disconnect })) ?? 'done';
      reply(typeof result === 'string' ? { content: [{ type: 'text', text: result }] } : result);
    } catch (error) {
      reply({ content: [{ type: 'text', text: error.message }], isError: true });
    }
  };
}

/** `calls` lists the tool calls that ran, and `requests` every message with its headers. `token` demands a Bearer key. */
export async function startMcpServer(options = {}) {
  const calls = [];
  const requests = [];
  const sessions = new Set();
  const respond = responder(options, calls);
  const server = createServer(async (request, response) => {
    const { headers } = request;
    if (options.token && headers.authorization !== `Bearer ${options.token}`) {
      return response.writeHead(401).end(`Not a key: ${headers.authorization}`);
    }
    if (request.method === 'DELETE') sessions.delete(headers['mcp-session-id']);
    if (request.method !== 'POST') return response.writeHead(request.method === 'DELETE' ? 200 : 405).end();
    const message = await json(request).catch(() => ({}));
    requests.push({ method: message.method, headers });
    if (message.method === 'initialize') {
      const session = randomUUID();
      sessions.add(session);
      response.setHeader('mcp-session-id', session);
    } else if (!sessions.has(headers['mcp-session-id'])) return response.writeHead(404).end('No such session');
    if (message.id === undefined) return response.writeHead(202).end();
    response.writeHead(200, { 'content-type': 'text/event-stream' }).flushHeaders();
    const send = (data) => response.write(`data: ${JSON.stringify(data)}\n\n`);
    await respond(message, send, () => response.destroy());
    response.end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `http://127.0.0.1:${server.address().port}/mcp`,
    calls,
    requests,
    sessions,
    /** As a restart would. */
    forgetSessions: () => sessions.clear(),
    close: () => new Promise((resolve) => server.close(resolve).closeAllConnections()),
  };
}

/** Serves on this process's stdin and stdout. */
export function serveStdio(options) {
  const respond = responder(options);
  const send = (data) => process.stdout.write(`${JSON.stringify(data)}\n`);
  createInterface({ input: process.stdin }).on('line', (line) => {
    const message = JSON.parse(line);
    if (message.id !== undefined) respond(message, send, () => process.exit(1));
  });
}

/**
 * An entry for `mcp_servers` that starts a stdio server. `makeOptions` is an arrow function, maybe async, that gives the
 * options above. Its source runs in the child, so it cannot use variables from around it: pass them in `env`.
 */
export function stdioMcpServer(makeOptions, env = {}) {
  const script = `import { serveStdio } from ${JSON.stringify(import.meta.url)}; serveStdio(await (${makeOptions})());`;
  return { command: process.execPath, args: ['--input-type=module', '--eval', script], env };
}
