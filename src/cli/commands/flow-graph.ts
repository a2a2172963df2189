import { isWorkflowFile, readWorkflowFile } from '../../builder/file.ts';
import { workflowGraph } from '../../builder/graph.ts';
import { toMermaid, toSvg } from '../../flow/draw.ts';
import { flowGraph, type Graph } from '../../flow/graph.ts';
import { checkFlowFile, FlowError } from '../../flow/load.ts';
import type { Terminal } from '../terminal.ts';

interface GraphFlags {
  format: 'mermaid' | 'svg';
  param?: Record<string, string>;
}

export async function drawFlow(name: string, { format, param }: GraphFlags, terminal: Terminal): Promise<void> {
  const graph = isWorkflowFile(name)
    ? workflowGraph((await readWorkflowFile(name)).workflow)
    : graphOfFlow(name, param);
  const drawing = format === 'svg' ? toSvg(graph) : toMermaid(graph);
  terminal.result({ format, drawing, graph }, () => drawing);
}

function graphOfFlow(name: string, params: GraphFlags['param']): Graph {
  const { flow, problems } = checkFlowFile(name, params);
  if (!flow) throw new FlowError(problems);
  return flowGraph(flow);
}
