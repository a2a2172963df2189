import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { compileOutline } from '../../src/builder/compile.ts';
import { exportWorkflow, upgradeWorkflow } from '../../src/builder/identity.ts';
import { workflowSpec } from '../../src/pipeline/workflow-run.ts';
import { scriptedModel } from '../../src/testing.ts';
import {
  llm,
  looping,
  node,
  outlines,
  rejoining,
  respond,
  save,
  test,
  transform,
  workflow,
} from '../builder/workflows.js';
import { latch, setUp, tempFolder } from '../support/runs.js';

const echo = ({ prompt }) => `<${prompt}>`;

function rig(script = echo, options = {}) {
  const parts = setUp(script, options);
  const start = async (value, given, watch) =>
    parts.runner.start(
      await workflowSpec(value, typeof given === 'string' ? { input: given } : given, parts.runner),
      watch,
    );
  return { ...parts, start };
}

const withInputs = (value, ...input_variables) => ({ ...value, agent_config: { input_variables } });

describe('running a workflow', () => {
  it('takes one branch, skips the other and joins, in either version', async () => {
    const { start } = rig();
    const urgent = await start(rejoining(), 'URGENT {{input.message}} $&');
    expect(urgent).toMatchObject({ status: 'completed', output: 'Verdict: <Hurry: URGENT {{input.message}} $&>' });
    const calm = await start(upgradeWorkflow(rejoining()), 'calm');
    expect(calm.output).toBe('Verdict: It can wait.');
    expect(calm.tasks).toMatchObject({ fast: { status: 'skipped' }, keep_slow: { status: 'completed' } });
    expect(calm.usage.model_calls).toBe(0);
  });

  it('sends an llm node’s prompt and settings as written, to the default model', async () => {
    const { start, model } = rig();
    const settings = {
      model: 'gpt-4.1-mini',
      system_prompt: 'Be brief.',
      temperature: 0.3,
      max_tokens: 50,
      is_terminal: true,
    };
    await start(workflow([llm('a', 'Say {{input.message}}', settings)]), 'hi');
    const messages = [
      { role: 'system', text: 'Be brief.' },
      { role: 'user', text: 'Say hi' },
    ];
    expect(model.requests).toMatchObject([{ messages, temperature: 0.3, maxTokens: 50 }]);
  });

  it('uses a node’s own model when the person has set that name up', async () => {
    const { start } = rig(echo, { named: { 'gpt-4.1-mini': scriptedModel(['from the named one']) } });
    const result = await start(workflow([llm('a', 'x', { model: 'gpt-4.1-mini', is_terminal: true })]), '');
    expect(result.output).toBe('from the named one');
  });

  const tree = (config) =>
    workflow(
      [
        node('sort', 'decision_tree', config),
        respond('one', '1 {{sort.category}} {{sort.confidence}}'),
        respond('two', '2 {{sort.category}}'),
      ],
      ...['sort:cat_0>one', 'sort:cat_1>two'],
    );

  it('classifies by model, and asks again when the answer is no category', async () => {
    const { start } = rig([
      { json: { category: 'lunch', confidence: 1 } },
      { json: { category: 'billing', confidence: 80 } },
    ]);
    expect((await start(tree({ categories: ['billing', 'other'] }), 'x')).output).toBe('1 billing 0.8');
  });

  it('classifies by keyword or pattern, with a catch-all, and fails when nothing matches', async () => {
    const { start } = rig();
    const keywords = tree({ method: 'keyword', categories: [{ name: 'money', keywords: ['bill'] }, 'other'] });
    expect((await start(keywords, 'My BILL!')).output).toBe('1 money 1');
    expect((await start(keywords, 'A billion')).output).toBe('2 other');
    const patterns = tree({
      method: 'regex',
      categories: [
        { name: 'a', pattern: '^(a+)+$' },
        { name: 'n', pattern: '\\d' },
      ],
    });
    expect((await start(patterns, 'x7')).output).toBe('2 n');
    expect((await start(patterns, 'x')).error).toMatch(/No category matches/);
    expect((await start(patterns, `${'a'.repeat(60)}!`)).error).toMatch(/took over/);
  });

  it.each([
    ['equals', ' Yes\n', 'yes', 'if'],
    ['equals', '7.0', 7, 'if'],
    ['not_equals', 'a', 'a', 'else'],
    ['not_contains', 'abc', 'B', 'else'],
    ['greater_than', '10', '9', 'if'],
    ['less_or_equal', '10', 9, 'else'],
    ['is_empty', ' ', undefined, 'if'],
    ['greater_than', 'many', 9, null],
  ])('tests %s on %j and %j', async (operator, input, value, output) => {
    const nodes = [test('gate', 'input.message', operator, value), respond('a', 'if'), respond('b', 'else')];
    expect((await rig().start(workflow(nodes, 'gate:if>a', 'gate:else>b'), input)).output).toBe(output);
  });

  it('transforms values, and answers with JSON that stays valid', async () => {
    const reshape = transform(
      'reshape',
      { operation: 'parse_json', source: 'input.message', output: 'order' },
      { operation: 'pick', source: 'order', field: 'lines.0', output: 'line' },
      { operation: 'split', source: 'line', separator: ',', output: 'parts' },
      { operation: 'join', source: 'parts', separator: '+', output: 'sum' },
      { operation: 'template', template: '"{{sum}}"', output: '__proto__' },
    );
    const value = workflow([reshape, respond('end', { parts: '{{parts}}', text: 'is {{__proto__}}' })], 'reshape>end');
    const { output } = await rig().start(value, '```json\n{"lines":["a, b"]}\n```');
    expect(JSON.parse(output)).toEqual({ parts: ['a', 'b'], text: 'is "a+b"' });
  });

  it('runs a loop’s passes side by side, and gathers them in order', async () => {
    const second = latch();
    const { start } = rig(async ({ prompt }) => {
      if (prompt === 'Item b') second.open();
      else await second;
      return prompt;
    });
    const result = await start(looping(), '["a","b"]');
    expect(result.output).toBe('["Item a","Item b"]');
    expect(Object.keys(result.tasks)).toEqual(['each', 'done', 'work[0]', 'work[1]']);
    expect((await start(looping(), '[]')).output).toBe('[]');
    expect((await start(looping(), 'a, b')).error).toMatch(/must be a list/);
    expect((await start(looping(), JSON.stringify(Array(1001).fill(0)))).error).toMatch(/at most 1000/);
  });

  it('carries a variable from pass to pass, through nested loops', async () => {
    const nodes = [
      save('begin', 'sum', '>'),
      node('rows', 'loop', { items: 'input.message' }),
      node('cells', 'loop', { items: 'rows.item' }),
      save('add', 'sum', '{{sum}}{{rows.index}}{{loop.item}}'),
      respond('end', '{{sum}}'),
    ];
    const value = workflow(nodes, 'begin>rows', 'rows:iteration>cells', 'cells:iteration>add', 'rows:complete>end');
    expect((await rig().start(value, '[["a","b"],[],["c"]]')).output).toBe('>0a0b2c');
  });

  it('filters items with an unconnected branch, and stops at a terminal inside a loop', async () => {
    const search = (found) =>
      workflow(
        [
          node('each', 'loop', { items: 'input.message' }),
          test('big', 'loop.item', 'greater_than', 5),
          found,
          respond('end', '{{loop.results}}'),
        ],
        ...['each:iteration>big', 'big:if>found', 'each:complete>end'],
      );
    const { start } = rig();
    expect((await start(search(save('found', 'kept', 'loop.item')), '[1,7,2,9]')).output).toBe('[7,9]');
    const first = await start(search(respond('found', 'first {{loop.item}}')), '[1,7,2,9]');
    expect(first.output).toBe('first 7');
    expect(first.tasks['big[2]']).toBeUndefined();
  });

  it('fails at a failed node, and a resume repeats no finished call', async () => {
    const { start, again } = rig(({ prompt }) => (prompt === 'Item b' ? '' : prompt));
    const failed = await start(looping(), '["a","b"]');
    expect(failed).toMatchObject({
      status: 'failed',
      error: expect.stringMatching(/work\[1\].*empty/),
      tasks: { done: { status: 'skipped' } },
    });
    const { runner, model } = again({}, echo);
    const resumed = await runner.resume(failed.run_id);
    expect(resumed.output).toBe('["Item a","<Item b>"]');
    expect(Object.values(resumed.tasks).map(({ status }) => status)).toEqual(Array(4).fill('completed'));
    expect(model.requests).toHaveLength(1);
  });

  const reading = (...nodes) =>
    withInputs(workflow([node('read', 'read_file', { file: 'input.doc' }), ...nodes]), { name: 'doc', type: 'file' });

  it('reads the file that the person gave, and keeps it, and what it decides, from a model that is not cleared', async () => {
    const files = { doc: join(tempFolder({ 'a.csv': 'x,y\n1,2\n' }), 'a.csv') };
    const edges = workflow([], 'read>gate', 'gate:if>ask', 'gate:else>ask').edges;
    const valueWith = (prompt) => ({
      ...reading(test('gate', 'read.content', 'is_empty'), llm('ask', prompt, { is_terminal: true })),
      edges,
    });
    const cleared = await rig().start(valueWith('{{read_file.content}}'), { files });
    expect(cleared).toMatchObject({ output: '<x,y\n1,2\n>', taint: { confidentiality: 'sensitive' } });
    const { start, model } = rig(echo, { modelSettings: { clearance: 'public' } });
    expect((await start(valueWith('No data here'), { files })).error).toMatch(/sensitive data from workspace/);
    expect(model.requests).toEqual([]);
  });

  it('refuses, before anything runs, what it cannot do', async () => {
    const { start } = rig();
    const reader = { ...reading(respond('end', '{{read.content}}')), edges: workflow([], 'read>end').edges };
    await expect(start(reader, { variables: { doc: '/etc/hosts' } })).rejects.toThrow(/--file doc=PATH/);
    await expect(start(reader, { variables: { dog: 'x' } })).rejects.toThrow(/Did you mean "doc"/);
    await expect(start(rejoining(), {})).rejects.toThrow(/--input/);
    await expect(start(workflow([llm('a', 'x')]), '')).rejects.toThrow(/no answer/);
    const speaking = workflow([node('say', 'text_to_speech', {}), respond('end', 'x')], 'say>end');
    await expect(start(speaking, '')).rejects.toThrow(/only Ask Sage/);
  });

  it('runs every compiled outline to an answer, and its export to the same one', async () => {
    const files = { document: join(tempFolder({ 'a.txt': 'text' }), 'a.txt') };
    const { start } = rig(({ prompt, schema }) => {
      const names = schema?.properties.category.enum;
      if (names) return { json: { category: names[prompt.length % names.length], confidence: 1 } };
      if (prompt.includes('YES or NO')) return prompt.length % 2 ? 'Yes.' : 'No.';
      return prompt.includes('JSON object') ? `{"n":${prompt.length}}` : `one\n${prompt.length}`;
    });
    const property = fc.asyncProperty(outlines, async (outline) => {
      const compiled = compileOutline(outline, { model: 'm', description: '', pattern: '' });
      const given = { input: 'hello', files: outline.input === 'file' ? files : {} };
      const { status, error, output } = await start(compiled, given);
      expect({ status, error }).toEqual({ status: 'completed', error: null });
      expect((await start(exportWorkflow(compiled), given)).output).toBe(output);
    });
    await fc.assert(property, { seed: 5, numRuns: 30 });
  });
});
