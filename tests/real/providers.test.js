import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Ajv } from 'ajv';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { makeConfig } from '../../src/config/load.ts';
import { createModels } from '../../src/models/registry.ts';
import { modelFile, startLlamaServer, startOllama, TOOL_MODEL } from './setup.js';

const WINDOW = 2048;
const never = new AbortController().signal;
const weather = {
  name: 'get_weather',
  description: 'Gets the weather in a city.',
  parameters: {
    type: 'object',
    properties: { city: { type: 'string', pattern: '\\w+', maxLength: 100_000 } },
    required: ['city'],
  },
};

const setups = {
  async 'llama-server'(model) {
    const { url, stop } = await startLlamaServer({ model, context: WINDOW });
    return { options: { baseUrl: url }, stop };
  },
  async Ollama(model) {
    const { host, stop } = await startOllama({ model });
    return { options: { env: { OLLAMA_HOST: host } }, choice: { contextWindow: WINDOW }, stop };
  },
  async 'the embedded model'(model) {
    const config = makeConfig({ providers: { embedded: { type: 'embedded', context_window: WINDOW } } }, {});
    return { options: { config, model: `embedded/${await modelFile(model)}` } };
  },
};

/** Serves a model for the tests of one suite, and returns the function that asks it. */
function serving(name, weights) {
  let setup;
  let home;
  let models;
  let model;
  const ask = (text, more, signal = never) =>
    model.generate({ messages: [{ role: 'user', text }], temperature: 0, maxTokens: 100, ...more }, signal);

  beforeAll(async () => {
    setup = await setups[name](weights);
    home = await mkdtemp(join(tmpdir(), 'weir-real-'));
    models = createModels({ config: makeConfig({}, {}), home, env: {}, ...setup.options });
    model = await models.resolve(setup.choice ?? {});
    expect(model).toMatchObject({ contextWindow: WINDOW, hosted: false });
  });

  afterAll(async () => {
    await models?.close();
    await setup?.stop?.();
    if (home) await rm(home, { recursive: true });
  });

  return ask;
}

describe.each(Object.keys(setups))('%s', (name) => {
  const ask = serving(name);

  test('answers in text, and counts the tokens', async () => {
    const reply = await ask('What is the capital of France? Answer in one word.');
    expect(reply.text).toContain('Paris');
    expect(reply.defect).toBeUndefined();
    expect(reply.usage.input).toBeGreaterThan(10);
    expect(reply.usage.output).toBeGreaterThan(0);
  });

  test('keeps calls made at once apart', async () => {
    const replies = await Promise.all(
      ['Japan', 'Italy', 'Spain'].map((land) => ask(`What is the capital of ${land}?`)),
    );
    expect(replies.map(({ text }) => /Tokyo|Rome|Madrid/.exec(text)?.[0])).toEqual(['Tokyo', 'Rome', 'Madrid']);
  });

  test('holds a reply to a schema', async () => {
    const schema = {
      type: 'object',
      properties: {
        note: { type: 'string', maxLength: 20 },
        verdict: { enum: ['zq-yes', 'zq-"no"'] },
        scores: { type: 'array', items: { $ref: '#/$defs/score' }, minItems: 1, maxItems: 2 },
      },
      required: ['verdict', 'scores'],
      additionalProperties: false,
      $defs: { score: { anyOf: [{ type: 'integer' }, { type: 'boolean' }] } },
    };
    const reply = await ask('Is the sky blue? Answer in JSON.', { schema });
    expect(new Ajv().validate(schema, JSON.parse(reply.text)), reply.text).toBe(true);
  });

  test('marks a reply that hit its limit', async () => {
    expect(await ask('Write a long story.', { maxTokens: 5 })).toMatchObject({ defect: 'truncated' });
  });

  test('refuses a prompt that does not fit, where it could have dropped the front', async () => {
    const turn = (role) => ({ role, text: 'one two three four five '.repeat(200) });
    const messages = ['user', 'assistant', 'user'].map(turn);
    await expect(ask('', { messages })).rejects.toMatchObject({ overflow: { window: WINDOW } });
  });

  test('stops when cancelled, and answers the next call', async () => {
    const signal = AbortSignal.timeout(300);
    await expect(ask('Write a long story.', { maxTokens: 1500 }, signal)).rejects.toMatchObject({
      name: 'TimeoutError',
    });
    expect((await ask('What is the capital of France?')).text).toContain('Paris');
  });
});

describe.each(Object.keys(setups))('%s, with a model that knows tools,', (name) => {
  const ask = serving(name, TOOL_MODEL);

  test('calls a tool, and answers from its result', async () => {
    const messages = [{ role: 'user', text: 'What is the weather in Lisbon?' }];
    const first = await ask('', { messages, tools: [weather] });
    expect(first.toolCalls, first.text).toMatchObject([{ name: 'get_weather', arguments: { city: 'Lisbon' } }]);
    messages.push(
      { role: 'assistant', text: first.text, toolCalls: first.toolCalls },
      { role: 'tool', callId: first.toolCalls[0].id, name: 'get_weather', text: 'Sunny, 31 degrees' },
    );
    expect((await ask('', { messages, tools: [weather] })).text).toContain('31');
  });
});
