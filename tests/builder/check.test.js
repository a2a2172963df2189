import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { checkWorkflow } from '../../src/builder/check.ts';
import { compileOutline } from '../../src/builder/compile.ts';
import { dryRun } from '../../src/builder/dry-run.ts';
import { exportWorkflow, upgradeWorkflow } from '../../src/builder/identity.ts';
import { workflowVersion } from '../../src/builder/names.ts';
import { llm, looping, node, outlines, rejoining, respond, save, test, transform, workflow } from './workflows.js';

const said = (value, severity = 'error') =>
  checkWorkflow(value)
    .filter((problem) => problem.severity === severity)
    .map(({ message }) => message)
    .join('\n');

const changed = (value, change) => {
  change(value);
  return value;
};

describe('checking a workflow', () => {
  it('accepts branches that rejoin, loops, and both versions', () => {
    for (const value of [rejoining(), looping()]) {
      expect(checkWorkflow(value)).toEqual([]);
      expect(checkWorkflow(upgradeWorkflow(value))).toEqual([]);
    }
  });

  it('tells a node that every path passes from one that a branch goes round, however far back it is', () => {
    const chain = Array.from({ length: 70 }, (_, place) => llm(`n${place}`, 'x'));
    const links = chain.slice(1).map(({ id }, place) => `n${place}>${id}`);
    const faultsReading = (place) => {
      const nodes = [test('gate', 'input.message', 'is_empty'), ...chain, respond('end', `{{n${place}.response}}`)];
      return said(workflow(nodes, ...links, 'gate:if>n0', 'gate:else>n40', 'n69>end'));
    };
    for (const place of [0, 30, 31, 39]) expect(faultsReading(place)).toMatch(/without passing/);
    for (const place of [40, 62, 63, 69]) expect(faultsReading(place)).toBe('');
  });

  it('lets a join read both of two nodes that run side by side', () => {
    const nodes = [llm('a', 'x'), llm('b', 'x'), llm('c', 'x'), respond('d', '{{b.response}} {{c.response}}')];
    expect(said(workflow(nodes, 'a>b', 'a>c', 'b>d', 'c>d'))).toBe('');
  });

  it('accepts older handles, and an edge that closes a loop', () => {
    const value = looping();
    value.edges[0].sourceHandle = 'loop_out';
    value.edges[1].sourceHandle = 'aggregated';
    value.edges.push({ source: 'work', target: 'each', sourceHandle: 'out', targetHandle: 'loop_in' });
    expect(said(value)).toBe('');
  });

  it.each([
    ['something that is no workflow', [], /expected object/],
    ['a missing list of edges', { nodes: [respond('a', 'x')] }, /edges: is missing/],
    ['an unknown type', workflow([node('a', 'lm', {})]), /Did you mean "llm"/],
    ['a type named after a property of every object', workflow([node('a', 'constructor', {})]), /is unknown/],
    ['a missing prompt', workflow([node('a', 'llm', { is_terminal: true })]), /prompt_template: is missing/],
    ['a repeated id', workflow([respond('a', 'x'), respond('a', 'y')]), /another node has the id/],
    ['an edge to nowhere', workflow([llm('a', 'x'), respond('done', 'x')], 'a>dome'), /Did you mean "done"/],
    ['a cycle', workflow([llm('a', 'x'), llm('b', 'x'), llm('c', 'x')], 'a>b', 'b>c', 'c>b'), /b -> c -> b/],
    ['an edge out of a terminal', workflow([respond('a', 'x'), respond('b', 'x')], 'a>b'), /no edge may leave/],
    ['a path with no answer', workflow([llm('a', 'x')]), /no answer/],
    ['a loose node', changed(rejoining(), (w) => w.nodes.push(respond('x', 'x'))), /connected to nothing/],
    ['a wrong handle', changed(rejoining(), (w) => (w.edges[0].sourceHandle = 'pass')), /handles are: if, else/],
    ['an unconnected branch', changed(rejoining(), (w) => w.edges.splice(2, 1)), /"else" leads nowhere/],
    ['a position off the canvas', changed(rejoining(), (w) => (w.nodes[0].position.x = 10001)), /within -10000/],
    ['braces in a condition', workflow([test('a', '{{input.message}}', 'is_empty')]), /without braces/],
    ['an unknown operator', workflow([test('a', 'input.message', 'eval', '1')]), /operator/],
    ['an undeclared input', workflow([respond('a', '{{input.mesage}}')]), /Did you mean "message"/],
    ['a filter', workflow([respond('a', '{{input.message | upper}}')]), /no filter/],
    ['an output that the node lacks', workflow([llm('a', 'x'), respond('b', '{{a.text}}')], 'a>b'), /gives: response/],
    [
      'a later node',
      workflow([llm('a', '{{b.response}}'), llm('b', 'x', { is_terminal: true })], 'a>b'),
      /not run before/,
    ],
    [
      'a value from one branch',
      changed(rejoining(), (w) => (w.nodes[4].config.template = '{{fast.response}}')),
      /every branch/,
    ],
    [
      'an item outside its loop',
      changed(looping(), (w) => (w.nodes[2].config.template = '{{loop.item}}')),
      /only inside/,
    ],
    [
      'results inside their loop',
      changed(looping(), (w) => (w.nodes[1].config.prompt_template = '{{each.results}}')),
      /only after/,
    ],
    [
      'a body node read after its loop',
      changed(looping(), (w) => (w.nodes[2].config.template = '{{work.response}}')),
      /no value/,
    ],
    [
      'a body that runs into what follows',
      changed(looping(), (w) => w.edges.push({ source: 'work', target: 'done' })),
      /inside and outside/,
    ],
    ['too many nodes', workflow(Array.from({ length: 5001 }, (_, i) => respond(`n${i}`, 'x'))), /5000/],
    ['deep nesting', JSON.parse(`${'{"a":'.repeat(100)}1${'}'.repeat(100)}`), /deeper than 64/],
  ])('names the cause of %s', (_, value, message) => {
    expect(said(value)).toMatch(message);
  });

  it('warns of what a run here would ignore', () => {
    const value = workflow([llm('a', 'x', { is_terminal: true, live_search: 1, temprature: 1 })]);
    expect(said(value)).toBe('');
    expect(said(value, 'warning')).toMatch(/Did you mean "temperature"[\s\S]*web search/);
  });

  it('never throws, whatever a config holds', () => {
    const types = fc.constantFrom('llm', 'loop', 'if_else', 'decision_tree', 'variable_transform', 'read_file');
    const keys = fc.constantFrom('categories', 'conditions', 'transformations', 'items', 'variable_name', 'file');
    const property = fc.property(types, fc.dictionary(keys, fc.jsonValue()), (type, config) => {
      const value = workflow([node('a', type, config), respond('b', '{{a.nothing}}')], 'a>b');
      expect(said(value)).not.toBe('');
      expect(exportWorkflow(value).nodes).toHaveLength(2);
    });
    fc.assert(property, { seed: 1, numRuns: 200 });
  });
});

describe('the dry run', () => {
  it('takes every branch', () => {
    expect(dryRun(rejoining())).toEqual({ walks: 2, branches: 2, faults: [] });
  });

  it('finds a fault that lies on a later branch only', () => {
    const value = workflow(
      [
        test('gate', 'input.message', 'is_empty'),
        respond('fine', 'ok'),
        save('keep', 'text', 'not JSON at all'),
        transform('parse', { operation: 'parse_json', source: 'text', output: 'data' }),
        respond('broken', '{{data}}'),
      ],
      ...['gate:if>fine', 'gate:else>keep', 'keep>parse', 'parse>broken'],
    );
    expect(said(value)).toBe('');
    expect(dryRun(value).faults).toEqual([expect.stringMatching(/"parse": text is not JSON/)]);
  });

  it('finds a node that can never run', () => {
    const nodes = [llm('a', 'x'), respond('early', 'x'), llm('b', 'x'), respond('late', 'x')];
    expect(dryRun(workflow(nodes, 'a>early', 'a>b', 'b>late')).faults).toEqual([
      expect.stringMatching(/"late": never/),
    ]);
  });
});

describe('compiling an outline', () => {
  const options = { model: 'm', description: 'd', pattern: 'multi_step' };

  it('gives a valid version 2 workflow that survives export, whatever the steps are named', () => {
    const property = fc.property(outlines, (outline) => {
      const compiled = compileOutline(outline, options);
      expect(checkWorkflow(compiled)).toEqual([]);
      expect(workflowVersion(compiled)).toBe(2);
      expect(dryRun(compiled).faults).toEqual([]);
      expect(upgradeWorkflow(exportWorkflow(compiled))).toEqual(compiled);
    });
    fc.assert(property, { seed: 2, numRuns: 150 });
  });

  it('links a placeholder to the step that it names, and leaves any other for the checks', () => {
    const steps = [
      { do: 'ask', name: 'First Draft', prompt: 'Write.' },
      { do: 'ask', name: 'Edit', prompt: 'Edit {{first_draft}} for {{reader}}.' },
    ];
    const compiled = compileOutline({ title: 't', input: 'text', steps }, options);
    expect(compiled.nodes[1].config.prompt_template).toContain('Edit {{first_draft.response}} for');
    expect(said(compiled)).toMatch(/\{\{reader\}\} names no node/);
  });
});
