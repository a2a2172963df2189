import { topologyOf, type Vertex } from './topology.ts';
import type { Workflow } from './types.ts';

export const CANVAS = 10_000;

const COLUMN = 320;
const ROW = 160;

/** Gives a position to each node that has none: one column for each step, drawn closer where the canvas is too small. */
export function layOut(workflow: Workflow): Workflow {
  const { vertices, order } = topologyOf(workflow);
  const depths = new Map<Vertex, number>();
  for (const vertex of order) {
    depths.set(vertex, Math.max(0, ...vertex.in.map(({ from }) => (depths.get(from) ?? 0) + 1)));
  }
  const heights = new Map<number, number>();
  const cells = vertices.map((vertex) => {
    const column = depths.get(vertex) ?? 0;
    const row = heights.get(column) ?? 0;
    heights.set(column, row + 1);
    return { node: vertex.node, column, row };
  });
  const across = Math.min(COLUMN, CANVAS / heights.size);
  const down = Math.min(ROW, CANVAS / Math.max(...heights.values()));
  const nodes = cells.map(({ node, column, row }) => {
    const middle = ((heights.get(column) ?? 1) - 1) / 2;
    const position = node.position ?? { x: Math.round(column * across), y: Math.round((row - middle) * down) };
    return { ...node, position };
  });
  return { ...workflow, nodes };
}
