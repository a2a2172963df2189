import {
  Background,
  type Edge,
  type EdgeProps,
  getViewportForBounds,
  Handle,
  type Node,
  type NodeProps,
  Panel,
  Position,
  ReactFlow,
  ReactFlowProvider,
  useReactFlow,
} from '@xyflow/react';
import { type FocusEvent, type ReactNode, useEffect, useMemo, useState } from 'react';
import { type Drawing, draw, type Outline, type Size } from '../model/layout.ts';
import { Icon, type IconName } from './icon.tsx';
import { useSize } from './use-size.ts';

export interface DiagramNode extends Size {
  id: string;
  content: ReactNode;
}

const TONES = ['plain', 'possible', 'live', 'fired'] as const;

export interface DiagramEdge {
  from: string;
  to: string;
  label?: string;
  tone: (typeof TONES)[number];
}

interface DiagramProps {
  nodes: DiagramNode[];
  edges: DiagramEdge[];
  onBackgroundClick?(): void;
  children?: ReactNode;
}

const LONGEST_LABEL = 26;
const clipped = (text: string): string => (text.length > LONGEST_LABEL ? `${text.slice(0, LONGEST_LABEL - 1)}…` : text);
const labelWidth = (text?: string): number => (text ? clipped(text).length * 6.2 + 16 : 0);

const nodeTypes = {
  box: ({ data }: NodeProps<Node<{ content: ReactNode }>>) => (
    <>
      <Handle type="target" position={Position.Top} />
      {data.content}
      <Handle type="source" position={Position.Bottom} />
    </>
  ),
};

type LineData = Drawing['edges'][number] & { text?: string; tone: string };

const edgeTypes = {
  line({ data }: EdgeProps<Edge<LineData>>) {
    const { path, label, text, tone } = data as LineData;
    const width = labelWidth(text);
    return (
      <g className="line" data-tone={tone}>
        <path d={path} markerEnd={`url(#arrow-${tone})`} />
        {text && (
          <g transform={`translate(${label.x} ${label.y})`}>
            <title>{text}</title>
            <rect x={-width / 2} y={-10} width={width} height={20} rx={10} />
            <text>{clipped(text)}</text>
          </g>
        )}
      </g>
    );
  },
};

/** Boxes and arrows, laid out. It keeps the whole in view until the person pans or zooms. */
export function Diagram(props: DiagramProps) {
  const [ref, room] = useSize();
  return (
    <div className="diagram" ref={ref}>
      <svg className="markers" aria-hidden="true">
        {TONES.map((tone) => (
          <marker
            key={tone}
            id={`arrow-${tone}`}
            data-tone={tone}
            viewBox="0 0 8 8"
            refX="7"
            refY="4"
            markerWidth="8"
            markerHeight="8"
            markerUnits="userSpaceOnUse"
            orient="auto"
          >
            <path d="M1 0.5L8 4L1 7.5z" />
          </marker>
        ))}
      </svg>
      {room.height > 0 && props.nodes.length > 0 && (
        <ReactFlowProvider>
          <Canvas {...props} room={room} />
        </ReactFlowProvider>
      )}
    </div>
  );
}

function Canvas({ nodes, edges: given, room, onBackgroundClick, children }: DiagramProps & { room: Size }) {
  const flow = useReactFlow();
  const [following, setFollowing] = useState(true);
  const places = new Map(nodes.map(({ id }, place) => [id, place]));
  const edges = given.filter(({ from, to }) => places.has(from) && places.has(to));
  const placeOf = (id: string) => places.get(id) as number;
  const outline = JSON.stringify({
    nodes: nodes.map(({ width, height }) => ({ width, height })),
    edges: edges.map(({ from, to, label }) => ({ from: placeOf(from), to: placeOf(to), label: labelWidth(label) })),
  } satisfies Outline);
  const drawing = useMemo(() => draw(JSON.parse(outline) as Outline, room), [outline, room]);
  const whole = useMemo(() => {
    const bounds = { x: 0, y: 0, width: drawing.width, height: drawing.height };
    return getViewportForBounds(bounds, room.width, room.height, 0.05, 1, '28px');
  }, [drawing, room]);
  useEffect(() => {
    if (following) flow.setViewport(whole);
  }, [following, whole, flow]);

  /** A box that the keyboard reaches is brought into view. */
  const onFocus = ({ target }: FocusEvent): void => {
    const node = flow.getNode(target.closest<HTMLElement>('.react-flow__node')?.dataset.id ?? '');
    if (!node || !target.matches(':focus-visible') || (following && whole.zoom > 0.5)) return;
    setFollowing(false);
    flow.setCenter(node.position.x + (node.width ?? 0) / 2, node.position.y + (node.height ?? 0) / 2, { zoom: 1 });
  };
  const control = (icon: IconName, title: string, follow: boolean, act?: () => void) => (
    <button
      type="button"
      className="icon-button"
      title={title}
      aria-label={title}
      onClick={() => {
        setFollowing(follow);
        act?.();
      }}
    >
      <Icon name={icon} />
    </button>
  );

  const flowNodes = nodes.map(({ id, width, height, content }, place) => ({
    id,
    type: 'box',
    position: drawing.nodes[place] ?? { x: 0, y: 0 },
    width,
    height,
    measured: { width, height },
    style: { pointerEvents: 'all' as const },
    data: { content },
  }));
  const flowEdges = edges.map(({ from, to, label, tone }, place) => ({
    id: `e${place}`,
    type: 'line',
    source: from,
    target: to,
    data: { ...(drawing.edges[place] as Drawing['edges'][number]), text: label, tone },
  }));
  return (
    <ReactFlow
      nodes={flowNodes}
      edges={flowEdges}
      nodeTypes={nodeTypes}
      edgeTypes={edgeTypes}
      defaultViewport={whole}
      minZoom={0.05}
      maxZoom={1.6}
      nodesDraggable={false}
      nodesConnectable={false}
      nodesFocusable={false}
      edgesFocusable={false}
      elementsSelectable={false}
      zoomOnDoubleClick={false}
      deleteKeyCode={null}
      panActivationKeyCode={null}
      proOptions={{ hideAttribution: true }}
      onMove={(event) => event && setFollowing(false)}
      onPaneClick={onBackgroundClick}
      onFocus={onFocus}
    >
      <Background gap={20} size={1.2} />
      <Panel position="bottom-left" className="zoom">
        {control('plus', 'Zoom in', false, flow.zoomIn)}
        {control('minus', 'Zoom out', false, flow.zoomOut)}
        {control('fit', 'Fit to view', true)}
      </Panel>
      {children && <Panel position="top-right">{children}</Panel>}
    </ReactFlow>
  );
}
