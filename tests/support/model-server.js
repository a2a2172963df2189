import { once } from 'node:events';
import { createServer } from 'node:http';
import { text as readText } from 'node:stream/consumers';

/** An HTTP server on a free loopback port. `handle(request, response, body)` gets the parsed JSON body, if any. */
export async function startHttpServer(handle) {
  const server = createServer(async (request, response) => {
    try {
      const text = await readText(request);
      await handle(request, response, text ? JSON.parse(text) : undefined);
    } catch (error) {
      if (response.headersSent) response.destroy();
      else sendJson(response, 400, { error: { message: `The test's handler threw: ${error.stack}` } });
    }
  });
  server.listen(0, '127.0.0.1');
  await once(server, 'listening');
  return {
    origin: `http://127.0.0.1:${server.address().port}`,
    close() {
      const closed = new Promise((resolve) => server.close(() => resolve()));
      server.closeAllConnections();
      return closed;
    },
  };
}

export function sendJson(response, status, body, headers = {}) {
  response.writeHead(status, { 'content-type': 'application/json', ...headers });
  response.end(JSON.stringify(body));
}

/** Server-sent events, one for each item. Strings go as they are. */
export function events(items) {
  return items.map((item) => `data: ${typeof item === 'string' ? item : JSON.stringify(item)}\n\n`).join('');
}

/**
 * An OpenAI-compatible server. `handler(body, { request, response })` answers each chat completion with a string or with
 * - `text`, `toolCalls: [{ name, arguments, id? }]`, `finish`, `usage: { input, output, cached? }`;
 * - `deltas`: the exact deltas to stream, in place of `text` and `toolCalls`;
 * - `status`, with `error` (a message) or `body`, and `headers`: a failure;
 * or it writes to `response` itself and returns nothing.
 *
 * `requests` holds the body of each chat completion, and `headers` their headers. `models` is what /v1/models lists;
 * `props` is served as llama-server's /props, such as `{ total_slots: 8, default_generation_settings: { n_ctx: 4096 } }`.
 */
export async function startModelServer(handler, { models = ['test-model'], props } = {}) {
  const requests = [];
  const headers = [];
  let calls = 0;
  const { origin, close } = await startHttpServer(async (request, response, body) => {
    const path = request.url.split('?')[0];
    if (path === '/v1/models') return sendJson(response, 200, { data: models.map((id) => ({ id })) });
    if (path === '/props' && props) return sendJson(response, 200, props);
    if (path !== '/v1/chat/completions') return sendJson(response, 404, { error: { message: 'No such page' } });
    requests.push(body);
    headers.push(request.headers);
    const answer = await handler(body, { request, response });
    if (answer === undefined) return;
    const reply = typeof answer === 'string' ? { text: answer } : answer;
    if (reply.body || reply.status >= 300) {
      const failure = reply.body ?? { error: { message: reply.error ?? reply.text ?? 'A scripted failure' } };
      return sendJson(response, reply.status ?? 200, failure, reply.headers);
    }
    response.writeHead(200, { 'content-type': 'text/event-stream' });
    response.end(events([...chunks(reply, body, () => `call_${++calls}`), '[DONE]']));
  });
  return { url: `${origin}/v1`, requests, headers, close };
}

function chunks({ text = '', toolCalls = [], deltas, finish, usage }, body, nextId) {
  const half = Math.ceil(text.length / 2);
  const parts = deltas ?? [
    { role: 'assistant', content: text.slice(0, half) },
    { content: text.slice(half) },
    ...toolCalls.flatMap(({ id = nextId(), name, arguments: value = {} }, index) => [
      { tool_calls: [{ index, id, type: 'function', function: { name, arguments: '' } }] },
      { tool_calls: [{ index, function: { arguments: typeof value === 'string' ? value : JSON.stringify(value) } }] },
    ]),
  ];
  return [
    ...parts.map((delta) => ({ choices: [{ index: 0, delta }] })),
    { choices: [{ index: 0, delta: {}, finish_reason: finish ?? (toolCalls.length > 0 ? 'tool_calls' : 'stop') }] },
    {
      choices: [],
      usage: {
        prompt_tokens: usage?.input ?? Math.ceil(JSON.stringify(body.messages).length / 4),
        completion_tokens: usage?.output ?? Math.ceil((text.length + JSON.stringify(toolCalls).length) / 4),
        prompt_tokens_details: { cached_tokens: usage?.cached ?? 0 },
      },
    },
  ];
}
