import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { subFlowValues } from '../../src/flow/expression.ts';
import { needsKeys, withKeys, withoutKeys } from '../../src/flow/keys.ts';
import { defineFlow, readFlow } from '../../src/flow/load.ts';
import { tempFolder } from '../support/runs.js';
import { task } from './support.js';

const read = (files, params) => readFlow(join(tempFolder(files), 'main.json'), params).flow;
const inner = {
  parameters: { topic: {}, size: { type: 'integer' } },
  tasks: [task('write', { mandate: '{{ size }} lines on {{ topic }}' })],
};
const calling = (values, more) => ({ tasks: [{ id: 'sub', flow: 'parts/inner.json', with: values, ...more }] });

test('a sub-flow is embedded, with fixed values filled in and computed ones left as holes', async () => {
  const main = { parameters: { p: {} }, ...calling({ topic: '{{ p }}', size: '{{ item }}' }, { for_each: [1, 2] }) };
  const { flow } = read({ 'main.json': main, 'parts/inner.json': inner }, { p: '{{ size }}' }).tasks[0];
  expect(flow.definition.tasks[0].mandate).toEqual([{ expression: 'params["size"]' }, ' lines on {{ size }}']);
  expect(await subFlowValues(flow, { item: 2 })).toEqual({ topic: '{{ size }}', size: 2 });
  await expect(subFlowValues(flow, { item: 'many' })).rejects.toThrow('"size" must be a whole number');
});

test('a mistake is reported in the file that has it', () => {
  const broken = { ...inner, tasks: [task('write', { modle: 'm' })] };
  expect(() => read({ 'main.json': calling({ topic: 'x', szie: 1 }), 'parts/inner.json': broken })).toThrow(
    /main.json:1:\d+: error: The parameter "size" has no value. Give it under "with".\n.*main.json.*Did you mean "size"\?\n.*inner.json:1:\d+: error: Unknown key "modle"/,
  );
});

test("a model's output cannot choose a sub-flow's settings", () => {
  const files = {
    'main.json': calling({ topic: '{{ item }}' }, { for_each: ['a'] }),
    'parts/inner.json': { parameters: { topic: {} }, tasks: [task('a', { operations: '{{ topic }}' })] },
  };
  expect(() => read(files)).toThrow('is computed while running');
});

test("a task with a sub-flow takes none of an agent's settings", () => {
  expect(() => defineFlow({ tasks: [{ id: 'a', flow: 'review', verification: {} }] })).toThrow(
    '"verification" has no effect',
  );
});

test('cycles, deep nesting and exponential growth are refused', () => {
  const runs = (file, times = 1) => ({
    tasks: Array.from({ length: times }, (_, index) => ({ id: `t${index}`, flow: file })),
  });
  const tower = (height, times) => {
    const floors = Array.from({ length: height }, (_, floor) => [`${floor}.json`, runs(`${floor + 1}.json`, times)]);
    return { 'main.json': runs('0.json'), ...Object.fromEntries(floors), [`${height}.json`]: { tasks: [task('a')] } };
  };
  expect(() => read({ 'main.json': runs('b.json'), 'b.json': runs('main.json') })).toThrow(
    'b.json -> main.json -> b.json',
  );
  expect(read(tower(7, 1)).kind).toBe('dag');
  expect(() => read(tower(8, 1))).toThrow('nested more than 8 deep');
  expect(() => read(tower(7, 50))).toThrow('at most 50000 tasks');
});

describe('keys', () => {
  const desk = (api_key, model_url = 'http://localhost:1/v1') => ({
    entry: 'a',
    nodes: [
      { id: 'a', api_key, model_url },
      { id: 'b', api_key: '${KEY}' },
    ],
  });
  const nested = (...settings) =>
    read({ 'main.json': { tasks: [{ id: 'sub', flow: 'desk.json' }] }, 'desk.json': desk(...settings) });

  test('a literal key is left out of the stored copy, and comes back from the file', () => {
    const flow = nested('sk-literal');
    const stored = JSON.stringify(withoutKeys(flow));
    expect(stored).not.toContain('sk-literal');
    expect(stored).toContain('${KEY}');
    expect(needsKeys(JSON.parse(stored))).toBe(true);
    expect(needsKeys(flow)).toBe(false);
    expect(withKeys(JSON.parse(stored), flow)).toEqual(flow);
  });

  test('a key is not sent to the old server once the file names another', () => {
    expect(() => withKeys(withoutKeys(nested('sk-old')), nested('sk-new', 'http://localhost:2/v1'))).toThrow(
      'node "a"',
    );
  });

  test.each([
    [{ key: 'sk-given' }, '{{ key }}'],
    [{ key: 'given-in-part-only' }, 'sk-{{ key }}'],
    [{ key: 'given' }, 'sk-{{ key }}'],
    [{}, '{{ key }}'],
  ])('a key that a parameter supplies is not stored (%j)', (params, api_key) => {
    const flow = defineFlow({ parameters: { key: { default: 'sk-default' } }, ...desk(api_key) }, params);
    expect(JSON.stringify(withoutKeys(flow))).not.toMatch(/sk-|given/);
  });
});
