import type { Graph } from '../flow/graph.ts';
import { nameOf } from './names.ts';
import { categoryNames, isTerminal, kindOf } from './registry.ts';
import { type Link, topologyOf } from './topology.ts';
import type { Workflow, WorkflowNode } from './types.ts';

/** The picture of a workflow, which need not be valid. */
export function workflowGraph(workflow: Workflow): Graph {
  const { vertices } = topologyOf(workflow);
  return {
    title: workflow.metadata?.name,
    nodes: vertices.map(({ node }) => ({
      id: nameOf(node),
      label: node.label ?? undefined,
      detail: kindOf(node)?.title ?? node.type,
      shape: shapeOf(node),
    })),
    edges: vertices
      .flatMap(({ out }) => out)
      .map((link) => ({ from: nameOf(link.from.node), to: nameOf(link.to.node), label: labelOf(link) })),
  };
}

function shapeOf(node: WorkflowNode): Graph['nodes'][number]['shape'] {
  if (isTerminal(node)) return 'terminal';
  if (node.type === 'loop') return 'many';
  return node.type === 'if_else' || node.type === 'decision_tree' ? 'decision' : 'step';
}

function labelOf({ from, handle }: Link): string | undefined {
  if (handle === 'out') return undefined;
  return handle.startsWith('cat_') ? categoryNames(from.node)[Number(handle.slice(4))] : handle;
}
