import { describe, expect, test } from 'vitest';
import { ollamaUrl } from '../../src/models/ollama.ts';
import { sendJson } from '../support/model-server.js';
import { hello, httpServer, never, registry, stoppedOrigin, withTools } from './harness.js';

const TOOLS = ['completion', 'tools'];
const says = (content, last) => [
  { message: { content } },
  { done: true, done_reason: 'stop', prompt_eval_count: 20, eval_count: 3, ...last },
];

/** Ollama's native API. `chat` returns the lines of a reply, or `{ status, error }`. */
async function ollama(chat, installed = [{ name: 'm:latest', capabilities: TOOLS }], options = {}) {
  const chats = [];
  const { origin } = await httpServer((request, response, body) => {
    if (request.url === '/') return response.end('Ollama is running');
    if (request.url === '/api/tags') return sendJson(response, 200, { models: installed });
    if (request.url === '/api/ps') return sendJson(response, 200, { models: installed.filter(({ loaded }) => loaded) });
    const entry = installed.find(({ name }) => [body?.model, `${body?.model}:latest`].includes(name));
    if (!entry) return sendJson(response, 404, { error: 'not found' });
    const model_info = { 'general.architecture': 'x', 'x.context_length': entry.trained ?? 131_072 };
    if (request.url === '/api/show') return sendJson(response, 200, { ...entry, model_info });
    chats.push(body);
    const reply = chat(body);
    if (reply.error) return sendJson(response, reply.status, { error: reply.error });
    response.end(reply.map((line) => `${JSON.stringify(line)}\n`).join(''));
  });
  const models = registry({ env: { OLLAMA_HOST: origin, OPENAI_API_KEY: 'unused' }, ...options });
  const ask = async (request = hello, choice = {}) => (await models.resolve(choice)).generate(request, never);
  return { origin, chats, models, ask };
}

describe('the context size', () => {
  test('is set on every call, with truncation off, even when Ollama is named by its /v1 URL', async () => {
    const { ask, chats, origin } = await ollama(() => says('Hi'));
    expect(await ask()).toEqual({ text: 'Hi', toolCalls: [], usage: { input: 20, output: 3 } });
    await ask(hello, { name: 'm', url: `${origin}/v1` });
    const fixed = { truncate: false, shift: false, options: { num_ctx: 16_384 } };
    expect(chats).toMatchObject([fixed, fixed]);
  });

  test('is the same for tasks that ask for different sizes, and never more than the model was trained for', async () => {
    const { ask, chats, models } = await ollama(() => says('Hi'), [{ name: 'm', trained: 8192 }]);
    const choices = [{ contextWindow: 2048 }, { contextWindow: 99_999 }];
    const bound = await Promise.all(choices.map((choice) => models.resolve(choice)));
    for (const choice of choices) await ask(hello, choice);
    expect(bound.map((model) => model.contextWindow)).toEqual([2048, 8192]);
    expect(chats.map((body) => body.options.num_ctx)).toEqual([8192, 8192]);
  });

  test('comes from the config even when Weir chose the model', async () => {
    const { ask, chats } = await ollama(() => says('Hi'), undefined, { models: { m: { context_window: 32_768 } } });
    await ask();
    expect(chats[0].options.num_ctx).toBe(32_768);
  });

  test.each([
    ['refuses it', { status: 400, error: 'the input length exceeds the context length' }],
    ['cuts it to the window', says('Invented', { prompt_eval_count: 16_387 })],
    ['drops its early messages', says('Invented', { prompt_eval_count: 900 })],
  ])('a long prompt is an overflow when the server %s', async (_how, reply) => {
    const { ask } = await ollama(() => reply);
    const messages = [{ role: 'user', text: 'word '.repeat(20_000) }];
    await expect(ask({ messages })).rejects.toMatchObject({ overflow: { window: 16_384 } });
  });
});

test('the tokens that Ollama took from its cache are counted as cached', async () => {
  const { ask } = await ollama(() => says('Hi', { prompt_eval_cached_count: 15 }));
  expect((await ask()).usage).toEqual({ input: 20, output: 3, cached: 15 });
});

describe('the default model', () => {
  const chosen = async (...installed) => (await (await ollama(() => [], installed)).models.resolve({})).name;
  const entry = (name, year, more) => ({ name, capabilities: TOOLS, modified_at: `${year}-01-01T00:00:00Z`, ...more });

  test('calls tools if any does, then is the loaded one, then the newest', async () => {
    expect(await chosen(entry('plain', 2026, { capabilities: ['completion'], loaded: true }), entry('a', 2024))).toBe(
      'ollama/a',
    );
    expect(await chosen(entry('new', 2026), entry('a', 2024, { loaded: true }))).toBe('ollama/a');
    expect(await chosen(entry('old', 2024), entry('a', 2026))).toBe('ollama/a');
  });

  test('is never an embedding model or one that runs in the cloud', async () => {
    const unfit = [
      entry('e', 2026, { capabilities: ['embedding'] }),
      entry('big', 2026, { remote_host: 'https://cloud.invalid' }),
    ];
    expect(await chosen(...unfit, entry('a', 2020, { capabilities: ['completion'] }))).toBe('ollama/a');
  });
});

test('a missing model gets a list of what is there', async () => {
  const { ask } = await ollama(() => []);
  await expect(ask(hello, { name: 'granite3.3:8b' })).rejects.toMatchObject({
    code: 'setup',
    message: expect.stringMatching(/It has m:latest.*ollama pull granite3.3:8b/),
  });
});

test('a model that Ollama cannot load stops the run, and is not tried again', async () => {
  const { ask, chats } = await ollama(() => ({ status: 500, error: 'llama runner process has terminated: exit 2' }));
  await expect(ask()).rejects.toMatchObject({ code: 'setup', message: expect.stringContaining('cannot load') });
  expect(chats).toHaveLength(1);
});

test('a bare name with no Ollama running says where it was looked for', async () => {
  const models = registry({ env: { OLLAMA_HOST: await stoppedOrigin() } });
  await expect(models.resolve({ name: 'granite' })).rejects.toThrow(/looked for in Ollama.*--model/);
});

test('calls and thinking go back in the native form', async () => {
  const tool_calls = [{ function: { name: 'file_read', arguments: { path: 'a' } } }];
  const { ask, chats } = await ollama(() => [{ message: { thinking: 'Hm.', tool_calls } }, ...says('')]);
  const { text, toolCalls, opaque } = await ask(withTools);
  const result = { role: 'tool', callId: toolCalls[0].id, name: 'file_read', text: 'its text' };
  await ask({ ...withTools, messages: [{ role: 'assistant', text, toolCalls, opaque }, result] });
  expect(chats[1].messages).toMatchObject([
    { thinking: 'Hm.', tool_calls },
    { tool_name: 'file_read', content: 'its text' },
  ]);
});

test.each([[['completion']], [undefined]])(
  'a model with no tool calling gets tools in its prompt (capabilities %j)',
  async (capabilities) => {
    const call = '<tool_call>{"name":"file_read","arguments":{"path":"a"}}</tool_call>';
    const chat = (body) => (body.tools ? { status: 400, error: 'library/m does not support tools' } : says(call));
    const { ask } = await ollama(chat, [{ name: 'm', capabilities }]);
    expect((await ask(withTools)).toolCalls).toMatchObject([{ arguments: { path: 'a' } }]);
  },
);

test.each([
  [undefined, 'http://127.0.0.1:11434/'],
  ['0.0.0.0', 'http://127.0.0.1:11434/'],
  [':9000', 'http://127.0.0.1:9000/'],
  ['box:80', 'http://box/'],
  ['[::1]', 'http://[::1]:11434/'],
  [' "https://box/ollama" ', 'https://box/ollama'],
])('OLLAMA_HOST=%s means %s', (setting, url) => {
  expect(ollamaUrl(setting).href).toBe(url);
});
