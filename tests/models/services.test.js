import { createAnthropic } from '@ai-sdk/anthropic';
import { describe, expect, test } from 'vitest';
import { events, sendJson } from '../support/model-server.js';
import { hello, httpServer, never, registry, withTools } from './harness.js';

const KEY = 'very-secret-key';

/** A stand-in for a service. It gives the replies in turn: a list of events, or `{ status, body, headers }`. */
async function service(type, replies, list = {}) {
  const seen = [];
  const { origin } = await httpServer((request, response, body) => {
    if (request.url.endsWith('models')) return sendJson(response, 200, list);
    seen.push({ url: request.url, headers: request.headers, body });
    const reply = replies[Math.min(seen.length, replies.length) - 1];
    if (!Array.isArray(reply)) return sendJson(response, reply.status ?? 200, reply.body, reply.headers);
    response.writeHead(200, { 'content-type': 'text/event-stream' }).end(events(reply));
  });
  const model = await registry({ providers: { s: { type, base_url: origin, api_key: KEY } } }).resolve({ name: 's/m' });
  return { seen, origin, ask: (request = hello) => model.generate(request, never) };
}

/** Asks with tools, stores the reply as the journal would, and sends it back with a result. */
async function roundTrip(ask) {
  const reply = JSON.parse(JSON.stringify(await ask(withTools)));
  const result = { role: 'tool', callId: reply.toolCalls[0].id, name: 'file_read', text: 'its text' };
  await ask({ ...withTools, messages: [...hello.messages, { role: 'assistant', ...reply }, result] });
  return reply;
}

describe('Anthropic', () => {
  const block = (index, content_block, ...deltas) => [
    { type: 'content_block_start', index, content_block },
    ...deltas.map((delta) => ({ type: 'content_block_delta', index, delta })),
    { type: 'content_block_stop', index },
  ];
  const message = (stop_reason, ...blocks) => [
    {
      type: 'message_start',
      message: { id: 'msg', model: 'm', usage: { input_tokens: 10, cache_read_input_tokens: 90 } },
    },
    ...blocks.flat(),
    { type: 'message_delta', delta: { stop_reason }, usage: { output_tokens: 7 } },
    { type: 'message_stop' },
  ];
  const hi = block(0, { type: 'text', text: '' }, { type: 'text_delta', text: 'Hi' });
  const failure = (status, type, text) => ({ status, body: { type: 'error', error: { type, message: text } } });

  test('a call goes back with its signed reasoning, and cached tokens count as input', async () => {
    const thinking = block(
      0,
      { type: 'thinking', thinking: '' },
      { type: 'thinking_delta', thinking: 'Hm.' },
      { type: 'signature_delta', signature: 'signed' },
    );
    const call = block(
      1,
      { type: 'tool_use', id: 't1', name: 'file_read', input: {} },
      { type: 'input_json_delta', partial_json: '{"path":"a"}' },
    );
    const { ask, seen } = await service('anthropic', [message('tool_use', thinking, call)]);
    expect((await roundTrip(ask)).usage).toEqual({ input: 100, output: 7, cached: 90 });
    expect(seen[1]).toMatchObject({ url: '/v1/messages', headers: { 'x-api-key': KEY } });
    expect(seen[1].body.messages.slice(1).map(({ content }) => content)).toMatchObject([
      [
        { thinking: 'Hm.', signature: 'signed' },
        { type: 'tool_use', id: 't1', input: { path: 'a' } },
      ],
      [{ tool_use_id: 't1', content: 'its text', cache_control: { type: 'ephemeral' } }],
    ]);
  });

  test.each([
    ['an overloaded service', { ...failure(529, 'overloaded_error', 'Overloaded'), headers: { 'retry-after': '0' } }],
    [
      'an error in the stream',
      [...message('end_turn', hi).slice(0, 3), failure(0, 'overloaded_error', 'Overloaded').body],
    ],
    ['a stream that ends early', message('end_turn', hi).slice(0, 3)],
  ])('%s is retried', async (_fault, first) => {
    const { ask, seen } = await service('anthropic', [first, message('end_turn', hi)]);
    expect((await ask()).text).toBe('Hi');
    expect(seen).toHaveLength(2);
  });

  test('a reply that hit its limit is truncated', async () => {
    expect((await (await service('anthropic', [message('max_tokens', hi)])).ask()).defect).toBe('truncated');
  });

  test.each([
    [
      failure(401, 'authentication_error', `invalid x-api-key ${KEY}`),
      { code: 'setup', message: expect.not.stringContaining(KEY) },
    ],
    [failure(404, 'not_found_error', 'model: m'), { code: 'setup', message: expect.stringContaining('It has other') }],
    [
      failure(400, 'invalid_request_error', 'prompt is too long: 9 tokens > 8 maximum'),
      { overflow: { window: 8, prompt: 9 } },
    ],
  ])('a failure is sorted by who must act (%#)', async (reply, expected) => {
    await expect((await service('anthropic', [reply], { data: [{ id: 'other' }] })).ask()).rejects.toMatchObject(
      expected,
    );
  });

  test('the key does not follow a redirect', async () => {
    const other = await service('anthropic', [message('end_turn', hi)]);
    const { ask } = await service('anthropic', [{ status: 307, headers: { location: `${other.origin}/v1/messages` } }]);
    await expect(ask()).rejects.toMatchObject({ code: 'setup' });
    expect(other.seen).toEqual([]);
  });

  test("a library user's own AI SDK model is a model", async () => {
    const { origin } = await service('anthropic', [message('end_turn', hi)]);
    const model = await registry({ model: createAnthropic({ baseURL: origin, apiKey: KEY })('m') }).resolve({});
    expect(model).toMatchObject({ name: 'anthropic/m', hosted: true, clearance: 'sensitive' });
    expect((await model.generate(hello, never)).text).toBe('Hi');
  });
});

describe('Google', () => {
  const answer = (...parts) => [
    {
      candidates: [{ content: { role: 'model', parts }, finishReason: 'STOP' }],
      usageMetadata: {
        promptTokenCount: 100,
        candidatesTokenCount: 5,
        thoughtsTokenCount: 2,
        cachedContentTokenCount: 90,
      },
    },
  ];

  test('a call goes back with its thought signature, and thoughts count as output', async () => {
    const call = { functionCall: { name: 'file_read', args: { path: 'a' } }, thoughtSignature: 'signed' };
    const { ask, seen } = await service('google', [answer(call)]);
    expect((await roundTrip(ask)).usage).toEqual({ input: 100, output: 7, cached: 90 });
    expect(seen[1]).toMatchObject({
      url: '/v1beta/models/m:streamGenerateContent?alt=sse',
      headers: { 'x-goog-api-key': KEY },
    });
    expect(seen[1].body.contents[1].parts).toMatchObject([call]);
  });

  test('a reply that Gemini broke off for a reason of its own is asked for again', async () => {
    const broken = [
      { candidates: [{ content: { role: 'model', parts: [{ text: 'Half a' }] }, finishReason: 'OTHER' }] },
    ];
    const { ask } = await service('google', [broken, answer({ text: 'Whole.' })]);
    expect((await ask()).text).toBe('Whole.');
  });

  test('a schema asks for JSON', async () => {
    const { ask, seen } = await service('google', [answer({ text: '[]' })]);
    expect((await ask({ ...hello, schema: { type: 'array', items: { type: 'string' } } })).text).toBe('[]');
    expect(seen[0].body.generationConfig.responseMimeType).toBe('application/json');
  });

  test('a bad key, which comes as a 400, stops the run', async () => {
    const body = {
      error: { code: 400, message: 'API key not valid. Please pass a valid API key.', status: 'INVALID_ARGUMENT' },
    };
    await expect((await service('google', [{ status: 400, body }])).ask()).rejects.toMatchObject({ code: 'setup' });
  });
});

describe('Ask Sage', () => {
  const usage = { model_tokens: { prompt_tokens: 12, completion_tokens: 3 } };
  const answer = (message, more) => ({ body: { status: 200, response: 'OK', message, usage, ...more } });

  test("tools go in the prompt, and the account's data stays out of it", async () => {
    const call = '<tool_call>{"name":"file_read","arguments":{"path":"a"}}</tool_call>';
    const { ask, seen } = await service('asksage', [answer(call)]);
    expect((await roundTrip(ask)).usage).toEqual({ input: 12, output: 3 });
    expect(seen[1]).toMatchObject({
      url: '/server/query',
      headers: { 'x-access-tokens': KEY },
      body: {
        dataset: 'none',
        system_prompt: expect.stringContaining('file_read'),
        message: [
          { user: 'me', message: 'Hello' },
          { user: 'gpt', message: call },
          { user: 'me', message: expect.stringContaining('its text') },
        ],
      },
    });
  });

  test.each([
    [{ body: { response: 'Token is invalid [2]', status: 400 } }, 'Check providers.s.api_key'],
    [{ body: { response: 'Token is invalid [2]', status: '400' } }, 'Check providers.s.api_key'],
    [answer('Sorry, this model is no longer available.', { usage: null, type: 'teach' }), 'It has other'],
  ])('a failure that comes as HTTP 200 is not an answer (%#)', async (reply, fix) => {
    const { ask } = await service('asksage', [reply], { response: ['other'] });
    await expect(ask()).rejects.toMatchObject({ code: 'setup', message: expect.stringContaining(fix) });
  });
});

describe('a model of AI SDK 5', () => {
  const usage = { inputTokens: 9, outputTokens: 1, cachedInputTokens: 4 };
  const says = (delta, finish) => [
    { type: 'text-delta', id: '0', delta },
    { type: 'finish', finishReason: 'stop', usage, ...finish },
  ];
  async function replyTo(...streams) {
    const doStream = async () => ({ stream: ReadableStream.from(streams.shift()) });
    const given = { specificationVersion: 'v2', provider: 'p', modelId: 'm', doStream };
    return (await registry({ model: given }).resolve({})).generate(hello, never);
  }

  test('is read too', async () => {
    expect(await replyTo(says('Hi'))).toEqual({ text: 'Hi', toolCalls: [], usage: { input: 9, output: 1, cached: 4 } });
  });

  test("has Anthropic's cached tokens added to its input, since that package leaves them out", async () => {
    const providerMetadata = { anthropic: { cacheCreationInputTokens: 20 } };
    const reply = await replyTo(says('Hi', { usage: { ...usage, cachedInputTokens: 900 }, providerMetadata }));
    expect(reply.usage).toEqual({ input: 929, output: 1, cached: 900 });
  });

  test('is asked again when its stream ends with neither a reason nor a count', async () => {
    const cut = says('Half a', { finishReason: 'unknown', usage: {} });
    expect((await replyTo(cut, says('Whole.', { finishReason: 'unknown' }))).text).toBe('Whole.');
  });
});
