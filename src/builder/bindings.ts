import { nearest } from '../base/text.ts';
import { nameOf } from './names.ts';
import { isPath, mapReferences } from './references.ts';
import { configSchema, handlesOf, kindOf, variablesWritten } from './registry.ts';
import { isUpstream, loopsAround, type Topology, type Vertex } from './topology.ts';
import type { Workflow } from './types.ts';

/** Where the value of one reference comes from. `fields` lead from that place to the value. */
export type Binding =
  | { from: 'input'; fields: string[] }
  | { from: 'pass'; loop: Vertex; fields: string[] }
  | {
      from: 'nodes';
      /** Upstream nodes that give it, latest first. */
      writers: Vertex[];
      /** Nodes in a loop around the reader, which may have changed the variable on an earlier pass. */
      carriers: Vertex[];
      fields: string[];
    };

export interface Bindings {
  /** For each node, by reference. */
  bound: Map<Vertex, Map<string, Binding>>;
  faults: { vertex: Vertex; message: string }[];
}

/** `message` is always there, declared or not. */
export function inputNames(workflow: Workflow): string[] {
  return [...new Set(['message', ...(workflow.agent_config?.input_variables ?? []).map(({ name }) => name)])];
}

/** Finds what each reference means, and whether it has a value on every path. The graph must have no cycle. */
export function bind(workflow: Workflow, { order }: Topology): Bindings {
  const inputs = inputNames(workflow);
  const named = new Map(order.map((vertex) => [nameOf(vertex.node), vertex]));
  const variables = new Map<string, Vertex[]>();
  for (const vertex of order.toReversed()) {
    for (const name of new Set(variablesWritten(vertex.node))) {
      if (!variables.get(name)?.push(vertex)) variables.set(name, [vertex]);
    }
  }
  const likely = (name: string, known: string[]) => {
    const match = nearest(name, known);
    return match ? ` Did you mean "${match}"?` : '';
  };

  function fromNodes(reader: Vertex, all: Vertex[], fields: string[]): Binding | string {
    const writers = all.filter((writer) => isUpstream(writer, reader) || ranInEarlierLoop(writer, reader));
    const names = all.slice(0, 3).map(({ node }) => `"${nameOf(node)}"`);
    if (writers.length === 0) return `comes from ${names.join(' or ')}, which does not run before this node.`;
    if (canRunWithout(reader, writers, order)) {
      return (
        `has no value when the run gets here without passing ${names.join(' or ')}. ` +
        'Save one variable on every branch, and read that.'
      );
    }
    const loops = loopsAround(reader);
    const isCarrier = (writer: Vertex) => loopsAround(writer).some((loop) => loops.includes(loop));
    const settledInPass = writers.filter(({ within }) => within === reader.within);
    const carried = loops.length > 0 && canRunWithout(reader, settledInPass, order);
    return {
      from: 'nodes',
      writers,
      carriers: carried && fields[0] === 'variables' ? all.filter(isCarrier) : [],
      fields,
    };
  }

  function fromLoop(reader: Vertex, only: Vertex | undefined, fields: string[]): Binding | string {
    const matches = (loop: Vertex) => loop.node.type === 'loop' && (only ?? loop) === loop;
    const around = loopsAround(reader);
    if (fields[0] === 'item' || fields[0] === 'index') {
      const loop = around.find(matches);
      return loop ? { from: 'pass', loop, fields } : 'has a value only inside the loop, after its "iteration" handle.';
    }
    const done = order.filter((loop) => matches(loop) && !around.includes(loop) && isUpstream(loop, reader)).reverse();
    if (done.length === 0) return 'has a value only after the loop, from its "complete" handle.';
    return fromNodes(reader, done, ['outputs', 'results', ...fields.slice(1)]);
  }

  function resolve(reader: Vertex, reference: string): Binding | string {
    if (!isPath(reference)) return 'is not a reference. Write a dotted name, with no filter or expression.';
    const [root = '', ...fields] = reference.split('.');
    const field = fields[0] ?? '';
    const source = named.get(root);
    const outputs = source && kindOf(source.node)?.outputs;
    if (root === 'loop' && ['item', 'index', 'results'].includes(field)) {
      // The innermost loop wins over an outer one that is named "loop".
      const byName = source?.node.type === 'loop' && field === 'results';
      return fromLoop(reader, byName ? source : undefined, fields);
    }
    if (source && (outputs?.includes(field) ?? true)) {
      if (source.node.type === 'loop') return fromLoop(reader, source, fields);
      return fromNodes(reader, [source], ['outputs', ...fields]);
    }
    if (root === 'input') {
      if (inputs.includes(field)) return { from: 'input', fields };
      return `is not among agent_config.input_variables (${inputs.join(', ')}).${likely(field, inputs)}`;
    }
    const writers = variables.get(root);
    if (writers) return fromNodes(reader, writers, ['variables', root, ...fields]);
    if (source) return `is not an output of "${root}", which gives: ${outputs?.join(', ') || 'nothing'}.`;
    const readers = root === 'read_file' ? order.filter(({ node }) => node.type === root) : [];
    if (readers.length > 0 && field === 'content') return fromNodes(reader, readers.reverse(), ['outputs', ...fields]);
    const byId = order.find(({ node }) => node.id === root || node.slug === root);
    if (byId) return `must name the node as "${nameOf(byId.node)}".`;
    if (inputs.includes(root)) return `names no node or variable. Did you mean "input.${root}"?`;
    return `names no node or variable.${likely(root, [...named.keys(), ...variables.keys()])}`;
  }

  const result: Bindings = { bound: new Map(), faults: [] };
  for (const vertex of order) {
    const bindings = new Map<string, Binding>();
    for (const reference of referencesRead(vertex)) {
      const binding = resolve(vertex, reference);
      if (typeof binding === 'string') result.faults.push({ vertex, message: `{{${reference}}} ${binding}` });
      else bindings.set(reference, binding);
    }
    result.bound.set(vertex, bindings);
  }
  return result;
}

/** The references under a node's known keys, less those that an earlier operation of the same node answers. */
function referencesRead({ node }: Vertex): Set<string> {
  const found = new Set<string>();
  // Parsing drops unknown keys and fills in defaults. A config that does not parse is reported elsewhere.
  const config = kindOf(node) && configSchema(node.type).safeParse(node.config ?? {}).data;
  const steps = config?.transformations;
  const parts = Array.isArray(steps)
    ? steps.map((step) => ({ ...node, config: { transformations: [step] } }))
    : [{ ...node, config }];
  const own = new Set<string | undefined>();
  for (const part of parts) {
    mapReferences(part, (reference) => {
      if (!own.has(reference.split('.')[0])) found.add(reference);
      return reference;
    });
    for (const name of variablesWritten(part)) own.add(name);
  }
  return found;
}

function ranInEarlierLoop(writer: Vertex, reader: Vertex): boolean {
  const around = loopsAround(reader);
  return loopsAround(writer).some((loop) => !around.includes(loop) && isUpstream(loop, reader));
}

/**
 * Whether some choice of branches reaches `reader` while no writer runs. Going backwards, a node is doomed when all
 * its choices lead to a writer; the reader must then be reachable by choices that lead to no doomed node.
 */
function canRunWithout(reader: Vertex, writers: Vertex[], order: Vertex[]): boolean {
  const doomed = new Set(writers);
  // The usual case needs no search: every path passes a node that only writers lead to.
  for (let passed: Vertex | undefined = reader; passed?.in.length; passed = passed.dominator) {
    if (passed.in.every(({ from }) => doomed.has(from))) return false;
  }
  const earlier = order.slice(0, reader.rank);
  const doomedHandles = ({ out }: Vertex) => out.filter(({ to }) => doomed.has(to)).map(({ handle }) => handle);
  for (const vertex of earlier.toReversed()) {
    if (!vertex.out.some(({ to }) => doomed.has(to))) continue;
    const bad = doomedHandles(vertex);
    // A loop may have no items, but it always completes.
    const choices = vertex.node.type === 'loop' ? ['complete'] : handlesOf(vertex.node);
    if (choices.every((handle) => bad.includes(handle))) doomed.add(vertex);
  }
  const entries = earlier.filter((vertex) => vertex.in.length === 0);
  if (entries.some((entry) => doomed.has(entry))) return false;
  const reached = new Set(entries);
  for (const vertex of reached) {
    const bad = doomedHandles(vertex);
    for (const { to, handle } of vertex.out) if (to.rank <= reader.rank && !bad.includes(handle)) reached.add(to);
  }
  return reader.in.length === 0 || reached.has(reader);
}
