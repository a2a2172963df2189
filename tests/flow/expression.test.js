import { describe, expect, test } from 'vitest';
import { evaluate, render, showTemplate } from '../../src/flow/expression.ts';
import { defineFlow } from '../../src/flow/load.ts';
import { problemsOf, task } from './support.js';

const output = JSON.parse('{"n":3,"half":0.5,"list":[1,2,3],"none":null,"constructor":"c","__proto__":"p"}');
const scope = {
  params: { limit: 2 },
  tasks: { a: { status: 'completed', output }, b: { status: 'skipped' } },
  item: { name: 'x' },
  index: 1,
};

test.each([
  ['tasks.a.output.n + 1', 4],
  ['tasks.a.output.n / 2', 1.5],
  ['tasks.a.output.n % 2 == 1 && tasks.a.output.half < 1', true],
  ['size(tasks.a.output.list) > params.limit', true],
  ['size(tasks.a.output.list) == tasks.a.output.n', true],
  ['tasks.a.output.n in [1, 3]', true],
  ['tasks.a.output.list.filter(n, n >= 2).map(n, {"twice": n * 2})', [{ twice: 4 }, { twice: 6 }]],
  ['tasks.a.output.list[index] + index', 3],
  ['tasks.a.output.none == null', true],
  ['tasks.a.output.constructor + tasks.a.output["__proto__"]', 'cp'],
  ['has(item.toString)', false],
  ['tasks.b.?output.orValue("none")', 'none'],
])('%s is %j', async (expression, value) => {
  expect(await evaluate(expression, scope)).toEqual(value);
});

test.each(['tasks.a.output.missing', 'item.constructor', 'tasks.a.output.n / 0', 'process.env', 'b"bytes"'])(
  '%s fails with an error that quotes it',
  async (expression) => {
    await expect(evaluate(expression, scope)).rejects.toThrow(`The expression ${JSON.stringify(expression)} failed`);
  },
);

test('a template is filled once, with text as it is and other values as JSON', async () => {
  const mandate = '{{ index + 1 }}. {{ item }} and {{ item.name }} up to {{ limit }}';
  const [loaded] = defineFlow({
    parameters: { limit: { default: 2 } },
    tasks: [task('a', { for_each: [1], mandate })],
  }).tasks;
  expect(showTemplate(loaded.mandate)).toBe('{{ index + 1 }}. {{ item }} and {{ item.name }} up to 2');
  expect(await render(loaded.mandate, { item: { name: '{{ index }}' }, index: 0 })).toBe(
    '1. {"name":"{{ index }}"} and {{ index }} up to 2',
  );
});

test('a written list is the list that for_each runs over', async () => {
  const list = ['a"\\\n\u0001é😀', -1.5, 1e21, null, { k: [true] }];
  expect(await evaluate(defineFlow({ tasks: [task('a', { for_each: list })] }).tasks[0].for_each, {})).toEqual(list);
});

test('an item that would lose digits as a number is a mistake, and in quotes it is kept', () => {
  const problems = (list) => problemsOf(`tasks:\n  - { id: a, specialist: analyst, mandate: x, for_each: ${list} }`);
  expect(problems('[3.9, 3.10]')).toMatch(/^2:63: error: 3.10 would be read as 3.1\. Put it in quotes/);
  expect(problems('[{ agent: 007 }]')).toContain('007 would be read as 7.');
  expect(problems('[123e456]')).toContain('123e456 would be read as Infinity. Put it in quotes to keep it.');
  expect(problems('[+4915112345]')).toContain('+4915112345 would be read as 4915112345.');
  expect(problems('[12345678901234567890]')).toContain('would be read as 12345678901234567000.');
  expect(problems('["3.10", "007", 0, 10, 1.0, 0.5, -2, 1e3, True, null]')).toBe('');
});

describe('before a run', () => {
  const output_schema = { type: 'object', properties: { risky: { type: 'boolean' } } };
  const check = (more) =>
    problemsOf({
      parameters: { mode: { default: 'a' } },
      tasks: [
        task('typed', { output_schema }),
        task('plain-text'),
        task('other'),
        task('z', { depends_on: ['typed', 'plain-text'], ...more }),
      ],
    });

  test.each([
    { when: 'tasks.typed.output.risky && params.mode == "a"' },
    { when: '{{ tasks.typed.output.risky }}' },
    { when: false },
    { when: '[1].exists(item, item > 0) && tasks["plain-text"].status == "completed"' },
  ])('%j is sound', (more) => {
    expect(check(more)).toBe('');
  });

  test.each([
    [{ when: 'tasks.typed.output.riksy' }, 'Did you mean "risky"?'],
    [{ when: 'tasks.other.status == "completed"' }, '"other" is not in this task\'s "depends_on"'],
    [{ when: 'tasks.plain-text.output == ""' }, 'is written tasks["plain-text"]'],
    [{ when: 'tasks["plain-text"].output.ok' }, 'is text'],
    [{ when: 'tasks.typed.result' }, '"output" and "status"'],
    [{ when: 'params.mdoe == "a"' }, 'Did you mean "mode"?'],
    [{ when: 'mode == "a"' }, 'write params.mode'],
    [{ when: 'params.mode = "a"' }, 'CEL writes =='],
    [{ when: '"yes"' }, 'must be true or false'],
    [{ when: 'item', for_each: [1] }, '"item" exists only'],
    [{ when: 'launch()' }, 'launch'],
    [{ for_each: '3' }, 'must be a list'],
    [{ mandate: '{{ tasks.other.output }}' }, 'is not in this task'],
    [{ output_schema: { type: 'object', requried: ['a'] } }, 'unknown keyword: "requried"'],
    [{ output_schema: { type: 'text' } }, 'not a valid JSON Schema'],
  ])('%j is refused', (more, message) => {
    expect(check(more)).toContain(message);
  });

  const closed = (properties) => ({ type: 'object', properties, additionalProperties: false });

  test('declassify takes booleans and enums in closed objects', () => {
    const schema = closed({ ok: { type: 'boolean' }, inner: closed({ size: { enum: ['s', 'l'] } }) });
    expect(check({ declassify: 'public', output_schema: schema })).toBe('');
  });

  test.each([
    undefined,
    {},
    output_schema,
    closed({ note: { type: 'string' } }),
    closed({ any: true }),
    closed({ n: { type: ['boolean', 'string'] } }),
    closed({ bits: { type: 'array', items: { type: 'boolean' } } }),
    { ...closed({}), patternProperties: { '.*': { type: 'boolean' } } },
    { properties: {}, additionalProperties: false },
  ])('declassify refuses %j, which could carry more', (schema) => {
    expect(check({ declassify: 'public', output_schema: schema })).toContain('allows only booleans and enums');
  });
});

test('an expression pays only for the parts of an output that it names', async () => {
  const output = {
    rule: 'Be brief.',
    get list() {
      throw new Error('The list was read.');
    },
  };
  expect(await evaluate('tasks.a.output.rule', { tasks: { a: { status: 'completed', output } } })).toBe('Be brief.');
  expect(await evaluate('cel.bind(item, item.rule, item)', { item: output })).toBe('Be brief.');
});
