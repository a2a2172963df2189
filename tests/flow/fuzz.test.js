import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { stringify as toToml } from 'smol-toml';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { makeConfig } from '../../src/config/load.ts';
import { toMermaid } from '../../src/flow/draw.ts';
import { flowGraph } from '../../src/flow/graph.ts';
import { checkFlow, defineFlow } from '../../src/flow/load.ts';
import { dagSchema, handoffSchema } from '../../src/flow/schema.ts';
import { shippedFlows } from '../../src/flow/shipped.ts';
import { surveyFlow } from '../../src/flow/survey.ts';
import { problemsOf, task } from './support.js';

const catalogue = makeConfig();
const settings = { seed: Number(process.env.FUZZ_SEED ?? 7), numRuns: Number(process.env.FUZZ_RUNS ?? 300) };
const samples = shippedFlows().map(({ file }) => readFileSync(file, 'utf8'));
const objects = samples.map((text) => parse(text.replace('maxItems: {{ angles }}', '')));

/** Whatever the text, the loader gives a flow that is plain JSON and can be used, or an error with a place. */
function expectVerdict(text) {
  const { flow, problems } = checkFlow(text, {}, { catalogue });
  expect(problems.some(({ severity }) => severity === 'error')).toBe(flow === undefined);
  for (const { line, message } of problems) expect(line, message).toBeGreaterThan(0);
  if (!flow) return;
  expect(JSON.parse(JSON.stringify(flow))).toEqual(flow);
  expect(toMermaid(flowGraph(flow))).toContain('n0');
  expect(surveyFlow(flow, catalogue).endpoints).not.toEqual([]);
}

test('damaged text gives a flow or a placed error, never a crash', () => {
  const debris = fc.oneof(
    fc.constantFrom(...'{{ }} [ ] " \' : - # &a *a <<: ? | ! = --- \\ % ,'.split(' '), '\n', '\t', ': '),
    fc.string({ unit: 'binary', maxLength: 3 }),
  );
  const edits = fc.array(fc.tuple(fc.nat(), fc.nat(30), debris), { minLength: 1, maxLength: 3 });
  const damage = (text, [at, length, insert]) =>
    text.slice(0, at % text.length) + insert + text.slice((at % text.length) + length);
  const texts = fc.constantFrom(...samples, ...objects.map((object) => toToml(object)));
  fc.assert(
    fc.property(texts, edits, (text, changes) => expectVerdict(changes.reduce(damage, text))),
    settings,
  );
});

test('any value under any key gives a flow or a placed error, never a crash', () => {
  const shapes = [dagSchema().shape, handoffSchema().shape];
  const members = [shapes[0].tasks, shapes[1].nodes].map((list) => list.def.innerType.def.element.shape);
  const key = fc.constantFrom(
    ...[...shapes, ...members].flatMap(Object.keys),
    '__proto__',
    'constructor',
    'target',
    'default',
  );
  const leaf = fc.constantFrom(
    '{{ target_dir }}',
    '{{ question }}',
    'report',
    'constructor',
    '__proto__',
    '',
    null,
    true,
    1,
    [],
    {},
    [null],
  );
  const value = fc.oneof(leaf, fc.array(leaf), fc.dictionary(key, leaf, { maxKeys: 2 }), fc.jsonValue({ maxDepth: 2 }));
  const containers = (node) =>
    typeof node === 'object' && node ? [node, ...Object.values(node).flatMap(containers)] : [];
  const property = fc.property(fc.constantFrom(...objects), fc.nat(), key, value, (object, place, name, item) => {
    const copy = structuredClone(object);
    const all = containers(copy);
    const parent = all[place % all.length];
    Object.defineProperty(parent, Array.isArray(parent) ? 0 : name, { value: item, enumerable: true });
    expectVerdict(JSON.stringify(copy));
  });
  fc.assert(property, settings);
});

test('cycles and back-edges are judged as a plain search would judge them', () => {
  const graph = fc.array(fc.record({ needs: fc.array(fc.nat(), { maxLength: 2 }), target: fc.nat() }), {
    minLength: 1,
    maxLength: 70,
    size: 'max',
  });
  const property = fc.property(graph, fc.boolean(), (nodes, acyclic) => {
    const needs = nodes.map((node, index) =>
      acyclic && index === 0 ? [] : node.needs.map((n) => n % (acyclic ? index : nodes.length)),
    );
    const ancestors = needs.map((direct) => {
      const found = new Set(direct);
      for (const index of found) for (const next of needs[index]) found.add(next);
      return found;
    });
    const targets = nodes.map(({ target }) => target % nodes.length);
    const tasks = nodes.map((_, index) =>
      task(index, { depends_on: needs[index], back_edges: { target: targets[index] } }),
    );
    const problems = problemsOf({ tasks });
    const cyclic = ancestors.some((found, index) => found.has(index));
    expect(problems.includes('in a cycle')).toBe(cyclic);
    const stray = targets.flatMap((target, index) =>
      target === index || ancestors[index].has(target) ? [] : `"${index}" does not depend`,
    );
    if (!cyclic) expect(problems.match(/"\d+" does not depend/g) ?? []).toEqual(stray);
  });
  fc.assert(property, { ...settings, numRuns: settings.numRuns / 3 });
});

test('an object that contains itself is refused', () => {
  const output_schema = { type: 'object' };
  output_schema.properties = { self: output_schema };
  expect(() => defineFlow({ tasks: [task('a', { output_schema })] })).toThrow('nested more than 64 deep');
});
