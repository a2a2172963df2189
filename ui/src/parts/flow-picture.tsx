import type { Graph } from '../../../src/flow/graph.ts';
import { plural } from '../model/format.ts';
import { Empty } from './badges.tsx';
import { Diagram } from './diagram.tsx';

const LIMITS = { nodes: 120, edges: 300 };

/** A flow or workflow as written, before any run. */
export function FlowPicture({ graph }: { graph: Graph }) {
  if (graph.nodes.length > LIMITS.nodes || graph.edges.length > LIMITS.edges) {
    return <Empty icon="flows" title={`${plural(graph.nodes.length, 'step')}: too many to draw one by one`} />;
  }
  const nodes = graph.nodes.map(({ id, label = id, detail, shape = 'step' }) => ({
    id,
    width: shape === 'terminal' ? 150 : 184,
    height: detail ? 56 : 40,
    content: (
      <div className="node" data-shape={shape} title={detail}>
        <span className="node-name">{label}</span>
        {detail && <span className="node-note">{detail}</span>}
      </div>
    ),
  }));
  const edges = graph.edges.map((edge) => ({
    ...edge,
    tone: edge.dashed ? ('possible' as const) : ('plain' as const),
  }));
  return <Diagram nodes={nodes} edges={edges} />;
}
