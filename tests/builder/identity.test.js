import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { checkWorkflow } from '../../src/builder/check.ts';
import { exportWorkflow, upgradeWorkflow } from '../../src/builder/identity.ts';
import { isUuid } from '../../src/builder/names.ts';
import { llm, rejoining, respond, save, test, workflow } from './workflows.js';

const slugs = ({ nodes }) => nodes.map(({ slug }) => slug);

describe('identity repair', () => {
  it('gives UUIDs, keys and slugs, and points the edges at the UUIDs', () => {
    const { nodes, edges } = upgradeWorkflow(rejoining());
    expect(nodes.every(({ id, key }) => isUuid(id) && key === '')).toBe(true);
    expect(slugs({ nodes })).toEqual(['gate', 'fast', 'keep_fast', 'keep_slow', 'answer']);
    expect(edges[0]).toMatchObject({ source: nodes[0].id, target: nodes[1].id, sourceHandle: 'if' });
  });

  it('rewrites braced and bare references when a name changes', () => {
    const first = { ...llm('step-1', 'x'), label: 'Find Risks' };
    const nodes = [first, test('gate', 'step-1.response', 'is_empty'), respond('end', '{{ step-1.response }} step-1')];
    const upgraded = upgradeWorkflow(workflow(nodes, 'step-1>gate', 'gate:if>end', 'gate:else>end'));
    expect(upgraded.nodes[1].config.conditions[0].variable).toBe('find_risks.response');
    expect(upgraded.nodes[2].config.template).toBe('{{ find_risks.response }} step-1');
  });

  it('numbers clashing slugs, and never takes a name that means something else', () => {
    const labelled = (id, label) => ({ ...llm(id, 'x'), label });
    const nodes = [
      labelled('A', 'Draft'),
      llm('draft', 'x'),
      labelled('B', 'Draft'),
      labelled('C', 'Input'),
      labelled('D', '要約'),
    ];
    expect(slugs(upgradeWorkflow(workflow(nodes)))).toEqual(['draft_2', 'draft', 'draft_3', 'input_2', 'd']);
  });

  it('leaves a variable alone that shares its old name with a node', () => {
    const nodes = [{ ...save('Total', 'Total', 'a b'), label: 'Keep' }, respond('end', '{{Total}} {{Total.value}}')];
    expect(upgradeWorkflow(workflow(nodes, 'Total>end')).nodes[1].config.template).toBe('{{Total}} {{keep.value}}');
  });

  it('keeps unknown keys at every level, and does not change its argument', () => {
    const text = JSON.stringify({ ...rejoining(), viewport: { zoom: 2 } })
      .replace('"type":"llm"', '"type":"llm","__proto__":{"width":3}')
      .replace('"prompt_template"', '"__proto__":{"dataset":"d"},"prompt_template"')
      .replace('"targetHandle"', '"animated":true,"targetHandle"');
    const value = JSON.parse(text);
    expect(exportWorkflow(upgradeWorkflow(value))).toEqual(JSON.parse(text));
    expect(JSON.stringify(exportWorkflow(value))).toMatch(/"width":3.*"dataset":"d".*"animated":true.*"zoom":2/);
    expect(JSON.stringify(value)).toBe(text);
  });

  it('refuses two nodes with one id, since it cannot know which an edge means', () => {
    expect(() => upgradeWorkflow(workflow([llm('a', 'x'), llm('a', 'y')]))).toThrow(/Two nodes have the id "a"/);
  });

  it('is repeatable, stable on a second pass, and keeps each reference on its node', () => {
    const name = fc.oneof(fc.constantFrom('a', 'A', 'a_2', 'a-2', 'input', 'loop', 'constructor', 'é', '7'), fc.uuid());
    const specs = fc.uniqueArray(fc.record({ id: name, label: name }), { minLength: 2, selector: ({ id }) => id });
    const property = fc.property(specs, (list) => {
      const nodes = list.map(({ id, label }, index) => ({
        ...llm(id, index ? `{{${list[index - 1].id}.response}}` : 'x', { is_terminal: index === list.length - 1 }),
        label,
      }));
      const value = workflow(nodes, ...list.slice(1).map(({ id }, index) => `${list[index].id}>${id}`));
      const upgraded = upgradeWorkflow(value);
      expect(JSON.stringify(upgradeWorkflow(upgraded))).toBe(JSON.stringify(upgradeWorkflow(value)));
      expect([...checkWorkflow(upgraded), ...checkWorkflow(exportWorkflow(upgraded))]).toEqual([]);
      const prompts = upgraded.nodes.slice(1).map(({ config }) => config.prompt_template);
      expect(prompts).toEqual(
        slugs(upgraded)
          .slice(0, -1)
          .map((slug) => `{{${slug}.response}}`),
      );
    });
    fc.assert(property, { seed: 3, numRuns: 200 });
  });
});

describe('export', () => {
  it('writes version 1 with today’s handles, edge ids and positions', () => {
    const value = rejoining();
    value.edges[0] = { source: 'gate', target: 'fast', sourceHandle: 'true' };
    delete value.nodes[1].position;
    const { nodes, edges } = exportWorkflow(upgradeWorkflow(value));
    expect(Object.keys(nodes[0])).toEqual(['id', 'type', 'label', 'position', 'config']);
    expect(nodes[1].position.x).toBeGreaterThan(0);
    expect(edges[0]).toEqual({
      id: 'edge_gate_to_fast',
      source: 'gate',
      target: 'fast',
      sourceHandle: 'if',
      targetHandle: 'in',
    });
  });
});
