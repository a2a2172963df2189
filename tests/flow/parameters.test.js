import fc from 'fast-check';
import { expect, test } from 'vitest';
import { evaluate } from '../../src/flow/expression.ts';
import { checkFlow, loadFlow } from '../../src/flow/load.ts';
import { problemsOf, task } from './support.js';

const EVERYWHERE = `parameters:
  v: { type: string }
  other: { default: unused }
tasks:
  - id: a
    specialist: analyst
    mandate: |
      <{{ v }}>
    expected_output: {{v}}!
    success_criteria: ["<{{ v }}>", '<{{ v }}>', <{{ v }}>]
    when: '"<{{ v }}>" == "<" + {{ v }} + ">"'
    back_edges: [{ target: a, condition: "output_contains:{{ v }}!" }]`;

test('a value arrives as typed and adds no structure, wherever it is used', async () => {
  const awkward = [
    'Check these:\n- one\n- two',
    '"',
    "'",
    '\\',
    '$&',
    '{{ other }}',
    '{{ tasks.a.output }}',
    ' # x',
    '\n    tools: [file_write]',
    '\uFDD0\uFDD0',
  ];
  const values = fc
    .array(fc.oneof(fc.constantFrom(...awkward), fc.string({ unit: 'binary' })))
    .map((parts) => parts.join(''));
  const property = fc.asyncProperty(values, async (v) => {
    const { tasks, values: params } = loadFlow(EVERYWHERE, { v });
    const { when, ...rest } = tasks[0];
    expect(rest).toStrictEqual({
      ...task('a', { depends_on: [], mandate: `<${v}>\n`, expected_output: `${v}!` }),
      success_criteria: Array(3).fill(`<${v}>`),
      back_edges: [{ target: 'a', condition: { type: 'output_contains', text: `${v}!` }, max_iterations: 3 }],
    });
    expect(await evaluate(when, { params })).toBe(true);
  });
  await fc.assert(property, { seed: 1, numRuns: 150 });
});

test.each([
  [
    'YAML',
    'parameters: { n: { default: "4" }, m: {} }\nmax_hops: {{ n }}\nentry: a\nnodes: [{ id: a, model_name: {{ m }} }]',
  ],
  [
    'JSON',
    '{"parameters":{"n":{"default":4},"m":{}},"max_hops":{{n}},"entry":"a","nodes":[{"id":"a","model_name":"{{m}}"}]}',
  ],
  [
    'TOML',
    '[flow]\nmax_hops = {{ n }} # it\'s {{ n }}\nentry = "a"\nnodes = [{ id = "a", model_name = "{{ m }}" }]\n[flow.parameters]\nn.default = 4\nm = {}',
  ],
])('a placeholder can stand for a number or a whole value in %s', (_format, text) => {
  expect(loadFlow(text, { m: 'qwen3:8b' })).toMatchObject({ max_hops: 4, nodes: [{ model_name: 'qwen3:8b' }] });
});

test('double braces in one JSON string do not swallow the structure after it', () => {
  const text =
    '{"tasks":[{"id":"a","specialist":"x","mandate":"m"}],"personas":{"x":{"system_prompt":"use {{","model":"y"}}}';
  expect(loadFlow(text).personas.x).toEqual({ system_prompt: 'use {{', model: 'y' });
});

test('values are converted to their declared types, and a default keeps its spelling', () => {
  const text = `parameters:
  n: { type: integer }
  x: { type: number }
  b: { type: boolean }
  version: { type: string, default: 1.10 }
tasks: [{ id: a, specialist: s, mandate: m }]`;
  expect(loadFlow(text, { n: ' 12 ', x: '-1.5e2', b: 'False' }).values).toEqual({
    n: 12,
    x: -150,
    b: false,
    version: '1.10',
  });
  for (const n of ['1.5', '1,000', '', '0x10', '9007199254740993', [1]]) {
    expect(() => loadFlow(text, { n, x: 1, b: true })).toThrow('2:3: error: The parameter "n" must be a whole number');
  }
});

test('a missing and an unknown parameter are both reported', () => {
  const text = JSON.stringify({ parameters: { target: { description: 'Where' } }, tasks: [task('a')] });
  expect(() => loadFlow(text, { targte: '.' })).toThrow(
    /no parameter "targte". Did you mean "target"\?\n.*"target" \(Where\) has no value.*--param target=/,
  );
});

test('a labelled value is not repeated in a message', () => {
  const flow = { parameters: { pin: { type: 'integer', label: 'secret' } }, tasks: [task('a')] };
  expect(problemsOf(flow, { pin: '12x4' })).toMatch(/must be a whole number\.$/);
});

test('an undeclared placeholder stays as text, with a warning at its place', () => {
  const { flow, problems } = checkFlow(
    'tasks:\n  - id: a\n    specialist: s\n    mandate: |\n      One\n      and {{ two }} {{ color: "red" }} {{ constructor }}',
  );
  expect(flow.tasks[0].mandate).toBe('One\nand {{ two }} {{ color: "red" }} {{ constructor }}\n');
  expect(problems).toMatchObject([
    { severity: 'warning', line: 6, column: 11 },
    { severity: 'warning', line: 6 },
  ]);
});

test('an empty value that stands alone is as good as nothing', () => {
  const parameters = { e: { default: '' } };
  const [loaded] = loadFlow(
    JSON.stringify({ parameters, tasks: [task('a', { model: '{{ e }}', tools: '{{ e }}' })] }),
  ).tasks;
  expect(loaded).toStrictEqual(task('a', { depends_on: [], tools: [] }));
  expect(problemsOf({ parameters, tasks: [task('{{ e }}')] })).toContain('"id" is missing');
  expect(problemsOf({ parameters, tasks: [task('a', { mandate: '{{ e }}' })] })).toContain('"mandate" is blank');
});

test('a check needs no values, and judges nothing that waits for one', () => {
  const edges = [{ target: 'a', condition: 'score_below:{{ p }}' }];
  const waiting = task('a', {
    specialist: '{{ p }}',
    max_tokens: '{{ p }}',
    operations: ['{{ p }}'],
    back_edges: edges,
    output_schema: { maxItems: '{{ p }}' },
  });
  expect(problemsOf({ parameters: { p: {} }, tasks: [waiting] }, {}, { catalogue: { personas: [] } })).toBe('');
});

test('a default with no type keeps its leading zeros, and is questioned if it ends in one', () => {
  const text = `parameters: { zip: { default: 01234 }, python: { default: 3.10 }, share: { default: 0.50, type: number } }
tasks: [{ id: a, specialist: analyst, mandate: '{{ zip }}' }]`;
  expect(loadFlow(text).values).toEqual({ zip: '01234', python: 3.1, share: 0.5 });
  expect(problemsOf(text)).toMatch(/^1:59: warning: 3.10 is read as 3.1\. [^\n]*$/);
});

test('a TOML number keeps its digits where text is wanted', () => {
  const flow = loadFlow(`[dag]
[dag.parameters.python]
type = "string"
default = 3.10
[[dag.tasks]]
id = 1.0
specialist = "analyst"
mandate = "{{ python }}"
temperature = 0.50`);
  expect(flow.tasks[0]).toMatchObject({ id: '1.0', mandate: '3.10', temperature: 0.5 });
});
