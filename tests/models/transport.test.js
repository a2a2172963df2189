import { once } from 'node:events';
import { createServer } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, onTestFinished, test } from 'vitest';
import { events, sendJson } from '../support/model-server.js';
import { hello, httpServer, modelServer, never, registry, served, stoppedOrigin } from './harness.js';

const chunk = (content, finish_reason) => ({ choices: [{ delta: { content }, finish_reason }] });
const raw =
  (text) =>
  (_body, { response }) =>
    void response.end(text);

describe('replies', () => {
  test('usage is reported, with cached tokens', async () => {
    const { ask } = await served({ text: 'Hi', usage: { input: 30, output: 2, cached: 20 } });
    expect(await ask()).toEqual({ text: 'Hi', toolCalls: [], usage: { input: 30, output: 2, cached: 20 } });
  });

  test.each([
    ['plain JSON', JSON.stringify({ choices: [{ message: { content: 'né' } }] }, null, 2)],
    [
      'a stream with comments and CRLF',
      `: wait\n\n${events([chunk('n'), chunk('é', 'stop'), '[DONE]'])}`.replaceAll('\n', '\r\n'),
    ],
    ['a stream with no [DONE] and no last blank line', events([chunk('né', 'stop')]).trim()],
    ['a stream with no finish reason', events([chunk('né'), '[DONE]'])],
    ['content in parts', events([chunk([{ type: 'text', text: 'né' }], 'stop')])],
  ])('%s is read, one byte at a time, and usage is estimated', async (_kind, text) => {
    const { ask } = await served(async (_body, { response }) => {
      for (const byte of Buffer.from(text)) await new Promise((done) => response.write(Buffer.of(byte), done));
      response.end();
    });
    const reply = await ask();
    expect(reply.text).toBe('né');
    expect(reply.usage.input).toBeGreaterThan(0);
  });

  test('a stream that stays open after [DONE] is not waited for', async () => {
    const { ask } = await served((_body, { response }) => void response.write(events([chunk('Hi', 'stop'), '[DONE]'])));
    expect((await ask()).text).toBe('Hi');
  });

  test('calls in a row share one connection', async () => {
    const { ask } = await served((_body, { request }) => String(request.socket.remotePort));
    expect((await ask()).text).toBe((await ask()).text);
  });

  test('a filtered reply is an error, not an answer', async () => {
    await expect((await served({ text: 'Half', finish: 'content_filter' })).ask()).rejects.toThrow('content filter');
  });
});

describe('retries', () => {
  test.each([
    ['a 500', { status: 500 }],
    ['a dropped connection', (_body, { response }) => void response.destroy()],
    [
      'a stream that breaks',
      (_body, { response }) => void response.write(events([chunk('Ha')]), () => response.destroy()),
    ],
    ['a stream that ends early', raw(events([chunk('Ha')]))],
    ['a damaged event', raw(events([chunk('Ha'), '{"choi', chunk('lf', 'stop'), '[DONE]']))],
    ['an error inside a stream', raw(events([chunk('Ha'), { error: { message: 'Overloaded' } }, '[DONE]']))],
  ])('%s is retried, and none of its text is kept', async (_fault, first) => {
    const notices = [];
    const { ask } = await served([first, 'Whole'], { onRetry: (notice) => notices.push(notice) });
    expect((await ask()).text).toBe('Whole');
    expect(notices).toMatchObject([{ model: 'test-model' }]);
  });

  test.each([
    [() => ({ 'retry-after': '40' }), 40_000, 40_000],
    [() => ({ 'retry-after': '40', 'retry-after-ms': '39500' }), 39_500, 39_500],
    [() => ({ 'retry-after': new Date(Date.now() + 600_000).toUTCString() }), 500_000, 600_000],
  ])('the wait that a 429 names is honoured, and can be cancelled (%#)', async (headers, least, most) => {
    const controller = new AbortController();
    const { ask } = await served(() => ({ status: 429, headers: headers() }), {
      onRetry: (notice) => controller.abort(notice),
    });
    const { waitMs } = await ask(hello, controller.signal).catch((reason) => reason);
    expect(waitMs).toBeGreaterThanOrEqual(least);
    expect(waitMs).toBeLessThanOrEqual(most);
  });

  test('a 429 pauses calls to other models at the endpoint too', async () => {
    const arrivals = [];
    const server = await modelServer(() =>
      arrivals.push(performance.now()) === 1 ? { status: 429, headers: { 'retry-after-ms': '300' } } : 'ok',
    );
    let second;
    const models = registry({
      baseUrl: server.url,
      onRetry: () => queueMicrotask(() => (second = b.generate(hello, never))),
    });
    const [a, b] = await Promise.all(['a', 'b'].map((name) => models.resolve({ name })));
    await a.generate(hello, never);
    await second;
    expect(arrivals).toHaveLength(3);
    expect(arrivals[1] - arrivals[0]).toBeGreaterThanOrEqual(299);
  });

  test('retries end', async () => {
    const { ask, server } = await served({ status: 503, headers: { 'retry-after': '0' } });
    await expect(ask()).rejects.toMatchObject({ name: 'ModelError', message: expect.stringContaining('9 times') });
    expect(server.requests).toHaveLength(9);
  });

  test('a field that the server rejects by name is left out from then on', async () => {
    const { ask, server } = await served((body) => {
      const field = ['max_tokens', 'temperature', 'stream_options'].find((name) => name in body);
      return field ? { status: 400, error: `Unsupported parameter: '${field}'` } : 'ok';
    });
    await ask({ ...hello, maxTokens: 9, temperature: 0 });
    await ask({ ...hello, maxTokens: 9, temperature: 0 });
    expect(server.requests).toHaveLength(5);
    expect(server.requests[4].max_completion_tokens).toBe(9);
  });
});

describe('time limits', () => {
  test('a slow start is held to the first-byte limit, not to the idle limit', async () => {
    const slow = async (_body, { response }) => {
      response.flushHeaders();
      await sleep(600);
      response.end(events([chunk('Late', 'stop'), '[DONE]']));
    };
    expect((await (await served(slow, { limits: { model_idle_timeout: 0.3 } })).ask()).text).toBe('Late');
  });

  test.each([
    ['model_first_byte_timeout', () => {}],
    ['model_idle_timeout', (_body, { response }) => void response.write(events([chunk('Ha')]))],
  ])('silence past %s fails the call and names the setting', async (limit, handler) => {
    const server = await modelServer(handler);
    const model = await registry({ baseUrl: server.url, limits: { [limit]: 0.1 } }).resolve({ name: 'm' });
    await expect(model.generate(hello, never)).rejects.toThrow(limit);
  });

  test('cancelling a call closes its connection, so that the server stops working on it', async () => {
    const controller = new AbortController();
    let closed;
    const { ask } = await served((_body, { response }) => {
      closed = once(response, 'close');
      response.write(events([chunk('Ha')]), () => controller.abort('stop'));
    });
    await expect(ask(hello, controller.signal)).rejects.toBe('stop');
    await closed;
  });
});

describe('faults', () => {
  test.each([
    [401, 'Incorrect API key provided: sk-very-secret', /Check WEIR_API_KEY.*\[hidden\]/],
    [404, 'The model `test-modle` does not exist', /Did you mean "test-model"\? It has test-model, other/],
    [429, 'insufficient_quota', /out of credit/],
  ])('a %i that would fail every call stops the run and gives the fix', async (status, error, message) => {
    const options = {
      model: 'test-modle',
      env: { WEIR_API_KEY: 'sk-very-secret' },
      server: { models: ['test-model', 'other'] },
    };
    const { ask, server } = await served({ status, error }, options);
    const fault = await ask().catch((thrown) => thrown);
    expect(fault).toMatchObject({ code: 'setup', message: expect.stringMatching(message) });
    expect(fault.stack).not.toContain('very-secret');
    expect(server.requests).toHaveLength(1);
  });

  test('a server that is down is a fault of the set-up, and is found once it is up', async () => {
    const origin = await stoppedOrigin();
    const models = registry({ baseUrl: `${origin}/v1` });
    await expect(models.resolve({ name: 'm' })).rejects.toMatchObject({
      code: 'setup',
      message: expect.stringContaining(origin),
    });
    const server = createServer((_request, response) => sendJson(response, 404, {}));
    await once(server.listen(new URL(origin).port, '127.0.0.1'), 'listening');
    onTestFinished(() => void server.close());
    expect((await models.resolve({ name: 'm' })).name).toBe('m');
  });

  test.each([
    [
      {
        message: "This model's maximum context length is 4096 tokens. However, your messages resulted in 5000 tokens.",
      },
    ],
    [{ message: 'the request exceeds the available context size', n_prompt_tokens: 5000, n_ctx: 4096 }],
    [{ message: 'prompt is too long: 5000 tokens > 4096 maximum' }],
    [{ message: 'The input token count (5000) exceeds the maximum number of tokens allowed (4096).' }],
  ])('an overflow gives its sizes: %j', async (error) => {
    const { ask } = await served({ status: 400, body: { error } });
    await expect(ask()).rejects.toMatchObject({ name: 'ModelError', overflow: { window: 4096, prompt: 5000 } });
  });

  test('a redirect is followed within the origin, and never out of it', async () => {
    const other = await modelServer(() => 'leaked');
    const moved = (location) => ({ status: 307, headers: { location } });
    const { ask } = await served([moved('/v1/chat/completions?x'), 'ok', moved(`${other.url}/chat/completions`)]);
    expect((await ask()).text).toBe('ok');
    await expect(ask()).rejects.toMatchObject({ code: 'setup' });
    expect(other.requests).toEqual([]);
  });
});

describe('proxies', () => {
  test('a remote server is reached through the proxy in the environment, and a local one is not', async () => {
    const inner = createServer((request, response) => {
      if (request.method === 'GET') sendJson(response, 404, {});
      else
        response.end(
          events([chunk(request.headers.authorization ?? `by proxy to ${request.headers.host}`, 'stop'), '[DONE]']),
        );
    });
    inner.on('connect', (_request, socket) => {
      socket.write('HTTP/1.1 200 OK\r\n\r\n');
      inner.emit('connection', socket);
    });
    await once(inner.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void inner.close());
    const models = registry({ env: { HTTP_PROXY: `http://127.0.0.1:${inner.address().port}` } });
    const ask = async (url) => (await (await models.resolve({ name: 'm', url })).generate(hello, never)).text;
    expect(await ask('http://models.invalid/v1')).toBe('by proxy to models.invalid');
    expect(await ask('http://ann:p%40ss@models.invalid/v1')).toBe(`Basic ${btoa('ann:p@ss')}`);
    expect(await ask((await modelServer(() => 'direct')).url)).toBe('direct');
  });
});

test('a llama-server that is still loading is waited for, and then gives its limits', async () => {
  let asked = 0;
  const { origin } = await httpServer((_request, response) =>
    asked++ === 0
      ? sendJson(response, 503, { error: { message: 'Loading model' } })
      : sendJson(response, 200, { total_slots: 5, default_generation_settings: { n_ctx: 4096 } }),
  );
  expect(await registry({ baseUrl: `${origin}/v1` }).resolve({ name: 'm' })).toMatchObject({
    concurrency: 5,
    contextWindow: 4096,
  });
});
