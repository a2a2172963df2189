import { describe, expect, test } from 'vitest';
import { makeConfig } from '../../src/config/load.ts';
import { diagnoseModels } from '../../src/models/diagnose.ts';
import { hello, modelServer, never, registry, stoppedOrigin } from './harness.js';

const echo = () => modelServer((body, { request }) => `${body.model} ${request.headers.authorization ?? 'no key'}`);
const heard = async (models, choice) => (await (await models.resolve(choice)).generate(hello, never)).text;
const at = (server, more) => ({ type: 'openai-compatible', base_url: server.url, ...more });
const object = (name, more) => ({ name, generate: async () => ({ text: name, toolCalls: [], usage: {} }), ...more });

describe('names', () => {
  test('a prefix picks the provider, an alias is followed, and a bare name goes where the default model is', async () => {
    const models = registry({
      providers: { corp: at(await echo(), { api_key: 'k1' }) },
      models: { default: { model: 'fast' }, fast: { model: 'corp/meta/small' } },
    });
    expect(await heard(models, { name: 'corp/big' })).toBe('big Bearer k1');
    expect(await heard(models, { name: 'auto' })).toBe('meta/small Bearer k1');
    expect(await heard(models, { name: 'constructor' })).toBe('constructor Bearer k1');
    expect(models.names()).toEqual(['default', 'fast']);
  });

  test('--base-url takes every call, whatever provider or URL the flow names, with its own key alone', async () => {
    const [mine, flows] = [await echo(), await echo()];
    const models = registry({ baseUrl: mine.url, env: { WEIR_API_KEY: 'mine\n', OPENAI_API_KEY: 'theirs' } });
    expect(await heard(models, { name: 'openai/gpt-oss' })).toBe('openai/gpt-oss Bearer mine');
    expect(await heard(models, { name: 'm', url: flows.url, apiKey: '${UNSET}' })).toBe('m Bearer mine');
    expect(await heard(models, {})).toBe('test-model Bearer mine');
  });

  test('--model wins over the name, URL, key and window in the flow', async () => {
    const models = registry({ providers: { corp: at(await echo()) }, model: 'corp/chosen' });
    const choice = { name: 'other', url: await stoppedOrigin(), apiKey: 'flow', contextWindow: 10 };
    expect(await heard(models, choice)).toBe('chosen no key');
    expect((await models.resolve(choice)).contextWindow).toBe(Infinity);
  });

  test('library users give models by name, or one for everything', async () => {
    const named = { default: object('usual'), judge: object('strict'), alias: 'corp/m' };
    const models = registry({ named, providers: { corp: at(await echo()) } });
    const replies = await Promise.all(
      [{}, { name: 'judge' }, { name: 'alias' }].map((choice) => heard(models, choice)),
    );
    expect(replies).toEqual(['usual', 'strict', 'm no key']);
    expect(await heard(registry({ named, model: object('only') }), { name: 'judge' })).toBe('only');
  });

  test('a URL without its scheme gets a message', async () => {
    await expect(registry({ baseUrl: 'localhost:8080/v1' }).resolve({})).rejects.toThrow('must begin with http://');
  });
});

describe('keys', () => {
  test("a flow's URL gets the flow's key, and no other", async () => {
    const { url } = await echo();
    const models = registry({ env: { MINE: 'flow', WEIR_API_KEY: 'a', OPENAI_API_KEY: 'b' } });
    expect(await heard(models, { name: 'm', url, apiKey: '${MINE}' })).toBe('m Bearer flow');
    expect(await heard(models, { name: 'openai/m', url })).toBe('openai/m no key');
    await expect(models.resolve({ url, apiKey: '${UNSET}' })).rejects.toThrow('UNSET');
  });

  test("a service's key in the environment does not go to another URL", async () => {
    const models = registry({
      providers: { openai: at(await echo(), { type: 'openai' }) },
      env: { OPENAI_API_KEY: 'b' },
    });
    expect(await heard(models, { name: 'openai/m' })).toBe('m no key');
  });

  test.each([
    ['openai', 'OPENAI_API_KEY'],
    ['anthropic', 'ANTHROPIC_API_KEY'],
    ['google', 'GEMINI_API_KEY'],
    ['asksage', 'ASKSAGE_API_KEY'],
  ])('%s needs %s, and is then hosted, with 16 slots and no assumed price', async (provider, variable) => {
    const choice = { name: `${provider}/m` };
    await expect(registry().resolve(choice)).rejects.toThrow(`Set ${variable}`);
    const model = await registry({ env: { [variable]: 'key' } }).resolve(choice);
    expect(model).toMatchObject({ provider, hosted: true, concurrency: 16, clearance: 'sensitive', price: undefined });
  });

  test('an unset variable troubles only a run that uses its provider', async () => {
    const providers = { corp: { type: 'openai-compatible', base_url: '${NO_URL}', api_key: '${NO_KEY}' } };
    const config = makeConfig({ providers, models: { default: 'corp/m' } }, {});
    expect(await heard(registry({ config, baseUrl: (await echo()).url }), {})).toBe('test-model no key');
    await expect(registry({ config }).resolve({})).rejects.toThrow(/NO_URL|NO_KEY/);
  });
});

describe('clearance', () => {
  const clearance = async (models, choice) => (await models.resolve(choice)).clearance;

  test("comes from the model's entry under any of its names, then from its provider", async () => {
    const models = registry({
      providers: { default: at(await echo(), { clearance: 'public' }) },
      models: { 'default/a': { clearance: 'secret' }, b: { clearance: 'sensitive' } },
    });
    const names = ['a', 'default/a', 'default/b', 'c'];
    expect(await Promise.all(names.map((name) => clearance(models, { name })))).toEqual([
      'secret',
      'secret',
      'sensitive',
      'public',
    ]);
  });

  test('that the config raised does not follow a name to another server', async () => {
    const [trusted, other] = [await echo(), await echo()];
    const config = {
      providers: { corp: at(trusted, { clearance: 'secret' }) },
      models: { default: { model: 'corp/m', clearance: 'secret' }, 'corp/m': { clearance: 'secret' } },
    };
    for (const choice of [{}, { name: 'corp/m' }]) {
      expect(await clearance(registry({ ...config, baseUrl: other.url }), choice)).toBe('sensitive');
      expect(await clearance(registry(config), { ...choice, url: other.url })).toBe('sensitive');
    }
  });

  test("that the config lowered holds when a flow gives the provider's URL", async () => {
    const server = await echo();
    const models = registry({ providers: { corp: at(server, { clearance: 'public' }) } });
    expect(await clearance(models, { name: 'm', url: `${server.url}/` })).toBe('public');
  });
});

describe('limits', () => {
  test('models at one endpoint share one lane, which a cluster can supply', async () => {
    const made = [];
    const { url } = await echo();
    const models = registry({ baseUrl: url, lane: (...given) => ({ number: made.push(given) }) });
    const [a, b] = await Promise.all(['a', 'b'].map((name) => models.resolve({ name })));
    expect(a.lane).toBe(b.lane);
    expect(made).toEqual([[url, 2]]);
    expect(await models.resolve({ name: 'a' })).toBe(a);
  });

  test('--concurrency wins over the config, which wins over the server', async () => {
    const server = await modelServer(() => '', { props: { total_slots: 6 } });
    const slots = async (more, options) =>
      (await registry({ providers: { default: at(server, more) }, ...options }).resolve({})).concurrency;
    expect(await slots()).toBe(6);
    expect(await slots({ concurrency: 3 })).toBe(3);
    expect(await slots({ concurrency: 3 }, { concurrency: 1 })).toBe(1);
    expect(await slots({}, { model: object('m') })).toBe(Infinity);
    expect(await slots({}, { model: object('m', { concurrency: 4 }) })).toBe(4);
  });
});

test('the diagnosis tries each model, and says how to fix those that fail', async () => {
  const config = makeConfig(
    {
      providers: { good: at(await echo()), locked: at(await modelServer(() => ({ status: 401 }))) },
      models: { a: 'good/m', b: 'locked/m', c: 'embedded/missing.gguf' },
    },
    {},
  );
  const checks = await diagnoseModels({
    config,
    home: import.meta.dirname,
    env: { OLLAMA_HOST: await stoppedOrigin() },
  });
  expect(checks).toEqual([
    { name: 'default model', ok: true, detail: expect.stringMatching(/No running Ollama.*first run downloads/) },
    { name: 'model a', ok: true, detail: expect.stringContaining('good/m answers') },
    { name: 'model b', ok: false, detail: expect.stringContaining('providers.locked.api_key') },
    { name: 'model c', ok: false, detail: expect.stringContaining('missing.gguf') },
  ]);
});
