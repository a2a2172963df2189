import { type EdgeLabel, Graph as Layout, layout, type NodeLabel } from '@dagrejs/dagre';
import stringWidth from 'string-width';
import { WeirError } from '../base/errors.ts';
import { excerpt } from '../base/text.ts';
import type { Graph, GraphEdge, GraphNode } from './graph.ts';

/** Laying out takes more than linear time, and nobody can read a larger picture. */
export const SVG_LIMITS = { nodes: 200, edges: 400 };

const MERMAID_SHAPES = { step: ['[', ']'], terminal: ['([', '])'], many: ['[[', ']]'], decision: ['{{', '}}'] };

/** The font is monospaced so that text can be measured without a browser. */
const COLUMN_WIDTH = 7.9;
const STYLE =
  'text{font:13px ui-monospace,Menlo,Consolas,monospace;fill:#1f2933;text-anchor:middle;dominant-baseline:central}' +
  '.minor{fill:#52606d}.box{fill:#f0f4f8;stroke:#486581}.edge{fill:none;stroke:#486581;marker-end:url(#arrow)}' +
  '.dashed{stroke-dasharray:5 4}';

/** One short line, without the characters that XML forbids or a terminal would act on. */
const line = (text: string) => excerpt(text, 60).replace(/[\p{Cc}\p{Cs}\uFFFE\uFFFF]/gu, '\uFFFD');
const linesOf = ({ id, label = id, detail }: GraphNode) => (detail ? [line(label), line(detail)] : [line(label)]);

/** Edges by the positions of their ends, so that no id reaches the drawing. One with a missing end is left out. */
function numbered({ nodes, edges }: Graph): (GraphEdge & { index: string })[] {
  const names = new Map(nodes.map(({ id }, position) => [id, `n${position}`]));
  return edges.flatMap((edge, index) => {
    const [from, to] = [names.get(edge.from), names.get(edge.to)];
    return from && to ? { ...edge, from, to, label: line(edge.label ?? ''), index: `e${index}` } : [];
  });
}

/** A Mermaid flowchart. */
export function toMermaid(graph: Graph): string {
  const safe = (text: string) =>
    text.replace(/[^\p{L}\p{M}\p{N} ,.…×_-]|\b_|_\b/gu, (mark) => `#${mark.codePointAt(0)};`);
  const nodes = graph.nodes.map((node, position) => {
    const [open, close] = MERMAID_SHAPES[node.shape ?? 'step'];
    return `  n${position}${open}"${linesOf(node).map(safe).join('<br/>') || ' '}"${close}`;
  });
  const edges = numbered(graph).map(
    ({ from, to, label, dashed }) => `  ${from} ${dashed ? '-.->' : '-->'}${label ? `|"${safe(label)}"|` : ''} ${to}`,
  );
  return `${['flowchart TD', ...nodes, ...edges].join('\n')}\n`;
}

/** A picture that stands alone: no script, and no outside font or image. Throws an `input` error past `SVG_LIMITS`. */
export function toSvg(graph: Graph): string {
  if (graph.nodes.length > SVG_LIMITS.nodes || graph.edges.length > SVG_LIMITS.edges) {
    throw new WeirError(
      'input',
      `This graph has ${graph.nodes.length} nodes and ${graph.edges.length} edges, and an SVG holds at most ` +
        `${SVG_LIMITS.nodes} and ${SVG_LIMITS.edges}. Use the Mermaid format.`,
    );
  }
  const placed = new Layout({ multigraph: true }).setGraph({ marginx: 16, marginy: 16, nodesep: 32, ranksep: 44 });
  const widthOf = (lines: string[]) => Math.max(...lines.map((text) => stringWidth(text))) * COLUMN_WIDTH;
  for (const [position, node] of graph.nodes.entries()) {
    const lines = linesOf(node);
    placed.setNode(`n${position}`, { width: widthOf(lines) + 32, height: lines.length * 18 + 18 });
  }
  const edges = numbered(graph);
  for (const { from, to, label, index } of edges) {
    placed.setEdge(from, to, label ? { width: widthOf([label]) + 12, height: 18, labelpos: 'c' } : {}, index);
  }
  layout(placed);
  const size = placed.graph();
  const [width, height] = [size.width, size.height].map((length) => (length > 0 ? Math.ceil(length) : 32));
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" viewBox="0 0 ${width} ${height}" role="img">`,
    `<title>${escapeXml(line(graph.title ?? 'Graph'))}</title>`,
    `<style>${STYLE}</style>`,
    '<marker id="arrow" viewBox="0 0 10 10" refX="10" refY="5" markerWidth="9" markerHeight="9" orient="auto"><path d="M0 0L10 5L0 10z" fill="#486581"/></marker>',
    '<rect width="100%" height="100%" fill="#fff"/>',
    ...edges.map((edge) => drawEdge(edge, placed.edge(edge.from, edge.to, edge.index), placed.node(edge.from))),
    ...graph.nodes.map((node, position) => drawNode(node, placed.node(`n${position}`))),
    '</svg>\n',
  ].join('\n');
}

const escapeXml = (text: string) => text.replace(/[<>&"]/g, (mark) => `&#${mark.charCodeAt(0)};`);
const at = (...lengths: number[]) => lengths.map((length) => Math.round(length * 10) / 10).join(' ');
const write = (text: string, x: number, y: number, minor: boolean) =>
  `<text x="${at(x)}" y="${at(y)}"${minor ? ' class="minor"' : ''}>${escapeXml(text)}</text>`;
const box = (x: number, y: number, width: number, height: number, more: string) =>
  `<rect x="${at(x - width / 2)}" y="${at(y - height / 2)}" width="${at(width)}" height="${at(height)}" ${more}/>`;

function drawNode(node: GraphNode, { x = 0, y = 0, width, height }: NodeLabel): string {
  const look = `class="box${node.shape === 'decision' ? ' dashed' : ''}" rx="${node.shape === 'terminal' ? height / 2 : 6}"`;
  const boxes = (node.shape === 'many' ? [4, 0] : [0]).map((shift) => box(x + shift, y + shift, width, height, look));
  const lines = linesOf(node).map((text, row, all) => write(text, x, y + 18 * row - 9 * (all.length - 1), row > 0));
  return `<g>${[...boxes, ...lines].join('')}</g>`;
}

function drawEdge(edge: GraphEdge, { points = [], x = 0, y = 0, width = 0 }: EdgeLabel, source: NodeLabel): string {
  const [side, middle] = [(source.x ?? 0) + source.width / 2, source.y ?? 0];
  // dagre keeps room beside a node for an edge to itself, but its points do not touch the node.
  const route =
    edge.from === edge.to
      ? `${at(side, middle - 8)}C${at(side + 34, middle - 24, side + 34, middle + 24, side, middle + 8)}`
      : points.map((point: { x: number; y: number }) => at(point.x, point.y)).join('L');
  const path = `<path class="edge${edge.dashed ? ' dashed' : ''}" d="M${route}"/>`;
  return edge.label ? `${path}${box(x, y, width, 18, 'fill="#fff"')}${write(edge.label, x, y, true)}` : path;
}
