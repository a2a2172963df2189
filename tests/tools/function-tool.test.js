import { expect, test } from 'vitest';
import { z } from 'zod';
import { defineTool } from '../../src/tools/function-tool.ts';

const context = { signal: new AbortController().signal, callKey: 'run/task/1' };
const base = { name: 'refund', description: 'Refund an order.', execute: () => {} };

test('by default a tool changes things, takes sensitive data and gives untrusted results', async () => {
  const tool = defineTool(base);
  expect(tool).toMatchObject({
    effect: 'change',
    destination: { clearance: 'sensitive' },
    label: { confidentiality: 'sensitive', integrity: 'untrusted' },
  });
  expect(await tool.call({}, context)).toEqual({ text: 'Done.' });
});

test('a zod schema describes the tool, fills in defaults and applies its own checks', async () => {
  const tool = defineTool({
    ...base,
    parameters: z.object({ cents: z.number().refine((n) => n > 0, 'must be positive'), note: z.string().default('-') }),
    execute: (args, { idempotencyKey }) => ({ ...args, idempotencyKey, id: 1n }),
  });
  expect(tool.parameters).toMatchObject({ type: 'object', required: ['cents'] });
  const { text } = await tool.call({ cents: 5 }, context);
  expect(JSON.parse(text)).toEqual({ cents: 5, note: '-', idempotencyKey: 'run/task/1', id: '1' });
  expect(await tool.call({ cents: -5 }, context)).toEqual({
    error: 'mistake',
    text: 'Wrong arguments for refund: "cents": must be positive.',
  });
});

test('a function that acted is not reported as failed because of its result', async () => {
  const loop = {};
  loop.self = loop;
  expect(await defineTool({ ...base, execute: () => loop }).call({}, context)).toEqual({
    text: expect.stringMatching(/^Done, but/),
  });
});

test.each([
  [{ name: 'two words' }, 'needs a name'],
  [{ name: 'file_read' }, 'built-in'],
  [{ label: 'Secret' }, 'use public, sensitive or secret'],
  [{ effect: 'write' }, 'use one of'],
  [{ execute: undefined }, '"execute"'],
  [{ parameters: { cents: z.number() } }, 'of type "object"'],
  [{ parameters: z.object({ when: z.date() }) }, 'cannot be given'],
])('a definition that cannot work is refused at once (%#)', (change, problem) => {
  expect(() => defineTool({ ...base, ...change })).toThrow(problem);
});
