import { expect, test } from 'vitest';
import { toMermaid, toSvg } from '../../src/flow/draw.ts';
import { flowGraph } from '../../src/flow/graph.ts';
import { defineFlow } from '../../src/flow/load.ts';
import { task } from './support.js';

const planned = flowGraph(
  defineFlow({
    tasks: [
      task('plan', { generates_tasks: true }),
      task('end', { depends_on: 'plan', back_edges: { target: 'end', condition: 'score_below:70' } }),
    ],
  }),
);

test("a planner's dependants hang from its planned tasks, and a loop is dashed", () => {
  expect(toMermaid(planned)).toBe(`flowchart TD
  n0["plan<br/>analyst"]
  n1[["planned tasks"]]
  n2["end<br/>analyst"]
  n0 --> n1
  n1 --> n2
  n2 -.->|"score_below#58;70, up to 3×"| n2
`);
});

test('the picture puts each task below what it depends on', () => {
  const svg = toSvg(planned);
  const heights = ['plan', 'planned tasks', 'end'].map((label) =>
    Number(new RegExp(`y="([\\d.]+)">${label}<`).exec(svg)[1]),
  );
  expect(heights).toEqual(heights.toSorted((a, b) => a - b));
  expect(svg.match(/<path class="edge/g)).toHaveLength(3);
  expect(svg).not.toMatch(/NaN|undefined|Infinity/);
});

test('text stays text in both formats', () => {
  const text = '"]\n<script>&`%%{init}\u001b\ud800';
  const graph = {
    title: text,
    nodes: [{ id: text, detail: text }, { id: '__proto__' }],
    edges: [{ from: text, to: '__proto__', label: text }],
  };
  expect(toMermaid(graph).split('\n')).toHaveLength(5);
  expect(toMermaid(graph).replaceAll('<br/>', '')).not.toMatch(/[<&`%{]/);
  expect(toSvg(graph)).toContain('&#60;script&#62;&#38;');
  expect(toSvg(graph).replaceAll('\n', '')).not.toMatch(/<script|[\p{Cc}\p{Cs}]/u);
});

test('a graph too large to lay out is refused, and Mermaid still takes it', () => {
  const graph = { nodes: Array.from({ length: 201 }, (_, index) => ({ id: `t${index}` })), edges: [] };
  expect(() => toSvg(graph)).toThrow('Use the Mermaid format');
  expect(toMermaid(graph)).toContain('n200["t200"]');
});
