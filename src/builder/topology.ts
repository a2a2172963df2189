import { canonicalHandle } from './registry.ts';
import type { Workflow, WorkflowNode } from './types.ts';

/** A node with its connections. */
export interface Vertex {
  node: WorkflowNode;
  /** Its place in the file. */
  index: number;
  /** Its place in running order; -1 on or after a cycle. */
  rank: number;
  out: Link[];
  in: Link[];
  /** The innermost loop whose body it is in. */
  within?: Vertex;
  /** One bit for each node upstream of it, by rank. */
  upstream: bigint;
}

export interface Link {
  from: Vertex;
  to: Vertex;
  handle: string;
}

export interface Topology {
  vertices: Vertex[];
  /** Running order. Shorter than `vertices` when there is a cycle. */
  order: Vertex[];
}

/** Connects the nodes. It leaves out edges with an unknown end, and those that only close a loop's body. */
export function topologyOf({ nodes, edges }: Workflow): Topology {
  const vertices = nodes.map((node, index): Vertex => ({ node, index, rank: -1, out: [], in: [], upstream: 0n }));
  const byId = new Map(vertices.map((vertex) => [vertex.node.id, vertex]));
  const intoLoops: Link[] = [];
  const connect = (link: Link) => {
    link.from.out.push(link);
    link.to.in.push(link);
  };
  for (const edge of edges) {
    const [from, to] = [byId.get(edge.source), byId.get(edge.target)];
    if (!from || !to) continue;
    const link = { from, to, handle: canonicalHandle(from.node, edge.sourceHandle) };
    if (edge.targetHandle === 'loop_in') intoLoops.push(link);
    else connect(link);
  }
  for (const link of intoLoops) if (!bodyOf(link.to).has(link.from)) connect(link);
  return { vertices, order: sort(vertices) };
}

/** The loop that a link leads into or stays in; undefined outside all loops. */
export function scopeAfter({ from, handle }: Link): Vertex | undefined {
  return handle === 'iteration' ? from : from.within;
}

export function isUpstream(earlier: Vertex, later: Vertex): boolean {
  return ((later.upstream >> BigInt(earlier.rank)) & 1n) === 1n;
}

/** The loops around a node, innermost first. */
export function loopsAround(vertex: Vertex): Vertex[] {
  const loops = [];
  for (let loop = vertex.within; loop; loop = loop.within) loops.push(loop);
  return loops;
}

/** One cycle among the nodes that could not be ordered, in the direction of its edges. */
export function findCycle({ vertices }: Topology): Vertex[] {
  const seen = new Set<Vertex>();
  let vertex = vertices.find(({ rank }) => rank < 0);
  while (vertex && !seen.has(vertex)) {
    seen.add(vertex);
    vertex = vertex.in.find(({ from }) => from.rank < 0)?.from;
  }
  const trail = [...seen];
  return vertex ? [vertex, ...trail.slice(trail.indexOf(vertex)).reverse()] : [];
}

function bodyOf(loop: Vertex): Set<Vertex> {
  const body = new Set(loop.out.filter(({ handle }) => handle === 'iteration').map(({ to }) => to));
  for (const vertex of body) for (const { to } of vertex.out) body.add(to);
  return body;
}

function sort(vertices: Vertex[]): Vertex[] {
  const waiting = new Map(vertices.map((vertex) => [vertex, vertex.in.length]));
  const order = vertices.filter((vertex) => vertex.in.length === 0);
  for (const [rank, vertex] of order.entries()) {
    vertex.rank = rank;
    vertex.within = vertex.in[0] && scopeAfter(vertex.in[0]);
    const known = vertex.upstream | (1n << BigInt(rank));
    for (const { to } of vertex.out) {
      to.upstream |= known;
      const left = (waiting.get(to) ?? 0) - 1;
      waiting.set(to, left);
      if (left === 0) order.push(to);
    }
  }
  return order;
}
