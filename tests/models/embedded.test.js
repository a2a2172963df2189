import { mkdir, mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import * as library from 'node-llama-cpp';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { fetchModelFile } from '../../src/models/embedded-files.ts';
import { grammarFor } from '../../src/models/grammar.ts';
import { httpServer, never, registry } from './harness.js';

async function dataFolder() {
  const home = await mkdtemp(join(tmpdir(), 'weir-models-'));
  onTestFinished(() => rm(home, { recursive: true }));
  return home;
}

describe('model files', () => {
  test('a file is downloaded once, with progress, into the data folder', async () => {
    const weights = Buffer.alloc(200_000, 'GGUF');
    const asked = [];
    const { origin } = await httpServer((request, response) => {
      asked.push(request.url);
      response.writeHead(200, { 'content-length': weights.length }).end(weights);
    });
    const progress = [];
    const home = await dataFolder();
    const around = { home, env: { HF_ENDPOINT: origin }, closing: never, onDownload: (step) => progress.push(step) };
    const name = 'hf:owner/repo/small.gguf';

    const file = await fetchModelFile(library, name, around);
    expect(file.startsWith(join(home, 'models'))).toBe(true);
    expect((await readFile(file)).equals(weights)).toBe(true);
    expect(asked[0]).toContain('/owner/repo/resolve/main/small.gguf');
    expect(progress.at(-1)).toEqual({ model: name, downloaded: weights.length, total: weights.length });

    asked.length = 0;
    expect(await fetchModelFile(library, name, around)).toBe(file);
    expect(asked).toEqual([]);
  });

  test('with no Ollama, the default is the embedded model, whatever keys are set; a failed download gives other ways', async () => {
    const { origin } = await httpServer((_request, response) => response.writeHead(403).end());
    const env = { HF_ENDPOINT: origin, OLLAMA_HOST: origin, OPENAI_API_KEY: 'k', ANTHROPIC_API_KEY: 'k' };
    await expect(registry({ home: await dataFolder(), env }).resolve({})).rejects.toMatchObject({
      code: 'setup',
      message: expect.stringMatching(/Could not download hf:.*Qwen3.*--base-url/s),
    });
  });

  test('a missing file gets a list of those that are there, and a damaged one is named', async () => {
    const home = await dataFolder();
    await mkdir(join(home, 'models'));
    await writeFile(join(home, 'models', 'mine.gguf'), 'not a model');
    const models = registry({ home });
    await expect(models.resolve({ name: 'embedded/mien.gguf' })).rejects.toThrow('Did you mean "mine.gguf"?');
    await expect(models.resolve({ name: 'embedded/mine.gguf' })).rejects.toThrow(
      /Could not load the model .*mine.gguf/,
    );
  });
});

describe("a schema's grammar, as llama.cpp reads it", () => {
  let llama;
  beforeAll(async () => {
    llama = await library.getLlama({ gpu: false, build: 'never' });
  });
  afterAll(() => llama.dispose());

  const optional = {
    type: 'object',
    properties: { a: { type: 'integer' }, b: { type: 'null' }, c: { type: 'boolean' } },
  };
  const tree = { type: 'object', properties: { kids: { type: 'array', items: { $ref: '#' } } }, required: ['kids'] };

  test.each([
    [
      optional,
      [{}, { a: 1 }, { b: null }, { a: -2, c: true }, { a: 0, b: null, c: false }],
      [{ a: 1.5 }, { d: 1 }, []],
    ],
    [{ ...optional, required: ['b'] }, [{ b: null }, { a: 1, b: null }, { b: null, c: true }], [{}, { a: 1, c: true }]],
    [{ enum: ['a "b"\n\\', 'é', 3] }, ['a "b"\n\\', 'é', 3], ['a', '3']],
    [{ anyOf: [{ const: false }, { type: ['string', 'null'], maxLength: 2 }] }, [false, null, 'ab'], [true, 'abc']],
    [
      { type: 'array', items: { type: 'number' }, minItems: 1, maxItems: 2 },
      [[1], [1.5, 1e21]],
      [[], [1, 2, 3], ['1']],
    ],
    [{ type: 'object', additionalProperties: { type: 'string' } }, [{}, { x: 'y', z: '' }], [{ x: 1 }]],
    [tree, [{ kids: [{ kids: [] }] }], [{ kids: [{}] }]],
    [{}, [{ any: [1, 'thing', null] }], []],
  ])('allows what the schema allows, and no more: %j', async (schema, allowed, refused) => {
    const grammar = await llama.createGrammar({ grammar: grammarFor(schema) });
    const takes = (value) => grammar._testText(JSON.stringify(value));
    expect(allowed.filter(takes)).toEqual(allowed);
    expect(refused.filter(takes)).toEqual([]);
  });
});
