import fc from 'fast-check';
import { expect, test } from 'vitest';
import { schemaProblem, toolArguments } from '../../src/tools/schema-check.ts';

const properties = {
  path: { type: 'string' },
  limit: { type: 'integer' },
  deep: { type: 'boolean' },
  mode: { enum: ['a', 'b'] },
  ids: { type: 'array', items: { type: 'number' } },
  note: { type: ['string', 'null'] },
  size: { anyOf: [{ type: 'integer' }, { type: 'null' }] },
};
const parameters = { type: 'object', properties, required: ['path'], additionalProperties: false };
const tool = { name: 'find', description: '', parameters };

test('slips with one reading are put right in a copy', async () => {
  const sent = Object.freeze({ path: 7, limit: '10', deep: 'True', mode: null, ids: '["1.5"]', note: null, size: '3' });
  expect(await toolArguments(tool, sent)).toEqual({
    args: { path: '7', limit: 10, deep: true, ids: [1.5], note: null, size: 3 },
  });
});

test.each([
  [{}, '"path" is required'],
  [{ path: 1.1 }, '"path" must be of type string, not 1.1'],
  [{ path: '', limit: '1.5' }, '"limit" must be of type integer'],
  [{ path: '', limit: '12345678901234567890' }, '"limit" must be of type integer'],
  [{ path: '', deep: 'yes' }, '"deep" must be of type boolean'],
  [{ path: '', mode: 'c' }, '"mode" must be one of ["a","b"], not "c"'],
  [{ path: '', ids: [1, null] }, '"ids[1]" must be of type number'],
  [{ path: '', limt: 1 }, 'did you mean "limit"?'],
  [JSON.parse('{"path": "", "__proto__": {"limit": 1}}'), '"__proto__" is not allowed'],
  [[], 'must be a JSON object'],
])('%j is sent back with what to change', async (args, problem) => {
  expect((await toolArguments(tool, args)).problem).toContain(problem);
});

test("whatever is accepted fits the schema, and the caller's object is never changed", async () => {
  const value = fc.oneof(fc.jsonValue({ maxDepth: 1 }), fc.json({ maxDepth: 1 }));
  const sent = fc.dictionary(fc.constantFrom(...Object.keys(properties)), value, { maxKeys: 2 });
  let accepted = 0;
  const property = fc.asyncProperty(sent, async (extra) => {
    const args = { path: 'a', ...extra };
    const before = JSON.stringify(args);
    const result = await toolArguments(tool, args);
    expect(JSON.stringify(args)).toBe(before);
    if (result.args && ++accepted) expect(await schemaProblem(parameters, result.args)).toBeUndefined();
  });
  await fc.assert(property, { seed: 1, numRuns: 400 });
  expect(accepted).toBeGreaterThan(50);
});

test.each([
  [{ $schema: 'http://json-schema.org/draft-07/schema#', items: [{ type: 'string' }] }, ['a'], [1]],
  [{ items: [{ type: 'string' }] }, ['a'], [1]],
  [{ $schema: 'https://json-schema.org/draft/2020-12/schema', prefixItems: [{ type: 'string' }] }, ['a'], [1]],
  [{ $defs: { n: { type: 'number' } }, items: { $ref: '#/$defs/n' } }, [1], ['1']],
  [{ type: 'array', items: { $ref: '#' } }, [[]], [[1]]],
  [{ type: 'string', format: 'date' }, '2026-01-31', 'soon'],
  [{ type: 'string', pattern: '^a\\_b$', format: 'unheard-of' }, 'a_b', 'ab'],
  [{ $async: true, type: 'boolean' }, true, 'true'],
  [{ required: ['constructor'] }, { constructor: 1 }, {}],
])('%j is enforced', async (schema, good, bad) => {
  expect(await schemaProblem(schema, good)).toBeUndefined();
  expect(await schemaProblem(schema, bad)).toEqual(expect.any(String));
});

test('a broken schema is an input error, not a pass', async () => {
  await expect(schemaProblem({ type: 'text' }, 'a')).rejects.toMatchObject({ code: 'input' });
  expect((await toolArguments({ name: 'odd', parameters: { type: 'text' } }, {})).problem).toContain('cannot be used');
});
