import { Graph, layout } from '@dagrejs/dagre';

export interface Size {
  width: number;
  height: number;
}

export interface Point {
  x: number;
  y: number;
}

export interface Outline {
  nodes: Size[];
  /** Ends are places in `nodes`. `label` is the width to keep free for one. */
  edges: { from: number; to: number; label: number }[];
}

export interface Drawing extends Size {
  /** Top left corners. */
  nodes: Point[];
  edges: { path: string; label: Point }[];
}

/** A longer label needs the place that the layout keeps for it. */
const SHORT_LABEL = 90;

const middleOf = (points: Point[]): Point => points[points.length >> 1] ?? { x: 0, y: 0 };

/** Top to bottom, unless left to right fits the room much better. */
export function draw(outline: Outline, room: Size): Drawing {
  const fit = ({ width, height }: Size): number => Math.min(1, room.width / width, room.height / height);
  const down = drawDown(outline, false);
  if (fit(down) > 0.6) return down;
  const across = drawDown(outline, true);
  return fit(across) > fit(down) * 1.25 ? across : down;
}

/** A drawing from left to right is one from top to bottom, with x and y swapped going in and coming out. */
function drawDown({ nodes, edges }: Outline, across: boolean): Drawing {
  const turn = ({ width, height }: Size): Size => (across ? { width: height, height: width } : { width, height });

  const gap = across ? 64 : 46;
  const graph = new Graph({ multigraph: true }).setGraph({
    nodesep: across ? 14 : 20,
    ranksep: gap,
    edgesep: 24,
  });
  for (const [index, size] of nodes.entries()) graph.setNode(`n${index}`, turn(size));
  for (const [index, { from, to, label }] of edges.entries()) {
    const room = label > 0 ? { ...turn({ width: label, height: 20 }), labelpos: 'c' } : {};
    graph.setEdge(`n${from}`, `n${to}`, room, `e${index}`);
  }
  layout(graph);
  const box = (index: number) => graph.node(`n${index}`) as Size & Point;
  const size = graph.graph() as Size;
  // dagre often puts a row's boxes last to first.
  const lean = nodes.reduce(
    (sum, _size, n) => sum + (n > 0 && box(n).y === box(n - 1).y ? Math.sign(box(n).x - box(n - 1).x) : 0),
    0,
  );
  const place = (point: Point): Point => {
    const [x, y] = [lean < 0 ? size.width - point.x : point.x, point.y];
    return across ? { x: y, y: x } : { x, y };
  };
  const write = (...points: Point[]): string => points.map((point) => `${place(point).x} ${place(point).y}`).join(' ');

  const drawn = edges.map(({ from, to, label }, index) => {
    const [source, target] = [box(from), box(to)];
    const { points, ...middle } = graph.edge(`n${from}`, `n${to}`, `e${index}`) as Point & { points: Point[] };
    if (from === to) {
      const side = (dx: number, dy: number): Point => ({ x: source.x + source.width / 2 + dx, y: source.y + dy });
      const path = `M${write(side(0, -14))}C${write(side(48, -26), side(48, 26), side(2, 14))}`;
      return { path, label: place(side(38, 0)) };
    }
    const way = Math.sign(target.y - source.y);
    const inner: Point[] = points.slice(1, -1);
    // An edge that runs backwards keeps to one side, clear of the edge that it answers.
    const side = way > 0 ? 0 : Math.sign(middleOf(inner).x - (source.x + target.x) / 2) || 1;
    const port = (node: Size & Point, edge: number): Point => ({
      x: node.x + side * node.width * 0.34,
      y: node.y + edge * (node.height / 2 + (node === target ? 2 : 0)),
    });
    const [start, end] = [port(source, way), port(target, -way)];
    const direct = inner.length === 1 && (way < 0 || label <= SHORT_LABEL);
    // A long edge takes the whole gap between two rows to bend in.
    const eased = inner.map(({ x, y }, n) => {
      const near = inner.length < 3 ? undefined : n === 0 ? start : n === inner.length - 1 ? end : undefined;
      return { x, y: near ? y + way * (near === start ? 1 : -1) * (gap / 2) : y };
    });
    const stops = [start, ...(direct ? [] : eased), end];
    const halfway = {
      x: (start.x + end.x) / 2 + (across ? 0 : side * Math.max(0, label / 2 - 52)),
      y: (start.y + end.y) / 2,
    };
    const curves = stops.slice(1).map((next, before) => {
      const last = stops[before] as Point;
      const y = (last.y + next.y) / 2;
      return `C${write({ x: last.x, y }, { x: next.x, y }, next)}`;
    });
    return { path: `M${write(start)}${curves.join('')}`, label: place(direct ? halfway : middle) };
  });
  const corners = nodes.map(({ width, height }, index) => {
    const { x, y } = place(box(index));
    return { x: x - width / 2, y: y - height / 2 };
  });
  return { ...turn(size), nodes: corners, edges: drawn };
}
