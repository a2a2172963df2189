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
  upstream: Uint32Array;
  /** The nearest node that every path to it passes. */
  dominator?: Vertex;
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
  const noBits = () => new Uint32Array(Math.ceil(nodes.length / 32));
  const vertices = nodes.map((node, index): Vertex => ({ node, index, rank: -1, out: [], in: [], upstream: noBits() }));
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
  return (((later.upstream[earlier.rank >> 5] ?? 0) >>> (earlier.rank & 31)) & 1) === 1;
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

function commonDominator(a: Vertex | undefined, b: Vertex | undefined): Vertex | undefined {
  while (a && b && a !== b) {
    if (a.rank > b.rank) a = a.dominator;
    else b = b.dominator;
  }
  return a && b;
}

function sort(vertices: Vertex[]): Vertex[] {
  const waiting = new Map(vertices.map((vertex) => [vertex, vertex.in.length]));
  const order = vertices.filter((vertex) => vertex.in.length === 0);
  for (const [rank, vertex] of order.entries()) {
    vertex.rank = rank;
    vertex.within = vertex.in[0] && scopeAfter(vertex.in[0]);
    vertex.dominator = vertex.in.reduce((shared, { from }) => commonDominator(shared, from), vertex.in[0]?.from);
    for (const { to } of vertex.out) {
      for (let word = 0; word <= rank >> 5; word++) {
        const own = word === rank >> 5 ? 1 << (rank & 31) : 0;
        to.upstream[word] = (to.upstream[word] ?? 0) | (vertex.upstream[word] ?? 0) | own;
      }
      const left = (waiting.get(to) ?? 0) - 1;
      waiting.set(to, left);
      if (left === 0) order.push(to);
    }
  }
  return order;
}
