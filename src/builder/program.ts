import { type Binding, bind } from './bindings.ts';
import { nameOf } from './names.ts';
import { descend, type Lookup } from './references.ts';
import { isTerminal, type Settings, settingsOf } from './registry.ts';
import { loopsAround, topologyOf, type Vertex } from './topology.ts';
import { NodeError, type Workflow } from './types.ts';
import type { Origin, WalkNode, WalkRead, WalkShape } from './walk.ts';

/** A checked workflow, ready to run. Both lists are in running order. */
export interface Program {
  shape: WalkShape;
  nodes: ProgramNode[];
}

export type ProgramNode = Settings & { reads: { reference: string; input: boolean; fields: string[] }[] };

/** What a step leaves for later ones. */
export interface NodeValue {
  outputs: Record<string, unknown>;
  variables?: Record<string, unknown>;
}

/** The workflow must have passed `checkWorkflow`. */
export function programOf(workflow: Workflow): Program {
  const topology = topologyOf(workflow);
  const { bound } = bind(workflow, topology);
  const inOrder = new Set<Vertex>();
  for (const [vertex, bindings] of bound) {
    const carriers = [...bindings.values()].flatMap((binding) => (binding.from === 'nodes' ? binding.carriers : []));
    for (const loop of loopsAround(vertex)) {
      if (isTerminal(vertex.node) || carriers.some((each) => loopsAround(each).includes(loop))) inOrder.add(loop);
    }
  }
  return {
    shape: [...bound].map(([vertex, bindings]) => ({
      name: nameOf(vertex.node),
      within: vertex.within?.rank,
      inputs: vertex.in.length,
      out: vertex.out.map(({ handle, to }) => ({ handle, to: to.rank })),
      reads: [...bindings.values()].map(readOf),
      role: roleOf(vertex),
      inOrder: inOrder.has(vertex) || undefined,
    })),
    nodes: [...bound].map(([{ node }, bindings]) => ({
      ...settingsOf(node),
      reads: [...bindings].map(([reference, { from, fields }]) => ({ reference, input: from === 'input', fields })),
    })),
  };
}

/** Answers a step's references from the workflow's inputs and the values of the steps at `origins`. */
export function lookupFor(
  node: ProgramNode,
  origins: Origin[],
  inputs: Record<string, unknown>,
  valueAt: (step: string) => NodeValue | undefined,
): Lookup {
  return (reference) => {
    const place = node.reads.findIndex((read) => read.reference === reference);
    const [read, origin] = [node.reads[place], origins[place]];
    if (read?.input) return descend(inputs, read.fields, reference);
    const value = origin && valueAt(origin.step);
    if (!read || !value) throw new NodeError(`"${reference}" has no value on this path.`);
    const { index } = origin;
    const holder = index === undefined ? value : { index, item: (value.outputs.items as unknown[])[index] };
    return descend(holder, read.fields, reference);
  };
}

/** The value that stands for a step as a whole: the answer, or a loop's result for one pass. */
export function mainOutput(value: NodeValue | undefined): unknown {
  return Object.values(value?.outputs ?? {})[0];
}

function readOf(binding: Binding): WalkRead {
  if (binding.from === 'input') return { input: true };
  if (binding.from === 'pass') return { loop: binding.loop.rank };
  return { writers: binding.writers.map(({ rank }) => rank), carriers: binding.carriers.map(({ rank }) => rank) };
}

function roleOf({ node }: Vertex): WalkNode['role'] {
  if (isTerminal(node)) return 'terminal';
  if (node.type === 'loop') return 'loop';
  return node.type === 'if_else' || node.type === 'decision_tree' ? 'branch' : 'value';
}
