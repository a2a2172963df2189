import { evaluateNode, needsModel } from './evaluate.ts';
import { lookupFor, type NodeValue, type Program, type ProgramNode, programOf } from './program.ts';
import { NODE_KINDS } from './registry.ts';
import { NodeError, type Workflow } from './types.ts';
import { type Step, Walk, type WalkNode } from './walk.ts';

export interface DryRun {
  /** How many times the workflow was walked to take every branch. */
  walks: number;
  branches: number;
  /** Empty when every node ran in some walk, and every walk ended in an answer. */
  faults: string[];
}

/**
 * Walks a checked workflow until each way out of each node has been taken, with the scheduler of a real run and no
 * model. Nodes whose values are all known do their real work; what depends on an input or a model stays unknown.
 */
export function dryRun(workflow: Workflow): DryRun {
  const program = programOf(workflow);
  const { shape } = program;
  const arrivals = new Map<number, [number, string]>();
  const untaken = shape.map(({ role, out }, node) => {
    for (const { to, handle } of out) if (!arrivals.has(to)) arrivals.set(to, [node, handle]);
    return new Set(role === 'branch' ? out.map(({ handle }) => handle) : []);
  });
  const branches = untaken.reduce((sum, handles) => sum + handles.size, 0);
  const ran = new Set<number>();
  const faults = new Set<string>();
  let walks = 0;

  const walkWith = (steering: Map<number, string>) => {
    walks++;
    const fault = walkOnce(program, (node) => {
      const handle = steering.get(node) ?? [...(untaken[node] ?? [])][0] ?? shape[node]?.out[0]?.handle;
      ran.add(node);
      untaken[node]?.delete(handle ?? '');
      return handle;
    });
    if (fault) faults.add(fault);
  };

  walkWith(new Map());
  for (const [node, handles] of untaken.entries()) {
    for (const handle of handles) {
      const steering = new Map([[node, handle]]);
      for (let step = arrivals.get(node); step; step = arrivals.get(step[0])) steering.set(...step);
      walkWith(steering);
    }
  }
  if (faults.size === 0) {
    for (const { name } of shape.filter((_, node) => !ran.has(node))) {
      faults.add(`Node "${name}": never runs, because the run always ends before it.`);
    }
  }
  return { walks, branches, faults: [...faults] };
}

/** `visit` hears of each node that runs, and picks the handle of a branch. Returns what went wrong, if anything did. */
function walkOnce({ shape, nodes }: Program, visit: (node: number) => string | undefined): string | undefined {
  const queue: Step[] = [];
  const known = new Map<string, NodeValue>();
  const walk = new Walk(shape, { start: (step) => queue.push(step), skip: () => {} });

  function rehearse({ id, origins, gathers }: Step, node: ProgramNode): void {
    if (gathers) return;
    const lookup = lookupFor(node, origins, {}, (step) => known.get(step));
    const unknown = node.reads.filter(({ reference, input }, place) => {
      const origin = origins[place];
      if (input || (origin && !known.has(origin.step))) return true;
      lookup(reference);
      return false;
    });
    if (unknown.length > 0 || needsModel(node) || NODE_KINDS[node.type].remote) return;
    const { value } = evaluateNode(node, lookup);
    // A loop gets one pass whatever its list, so its item stays unknown.
    if (node.type !== 'loop') known.set(id, value);
  }

  walk.begin();
  for (const step of queue) {
    const { name, role } = shape[step.node] as WalkNode;
    try {
      rehearse(step, nodes[step.node] as ProgramNode);
    } catch (error) {
      if (error instanceof NodeError) return `Node "${name}": ${error.message}`;
      throw error;
    }
    const handle = visit(step.node);
    walk.settle(step.id, { items: 1, handle: role === 'branch' ? handle : undefined });
  }
  return walk.answer() ? undefined : 'A path through the workflow ends with no answer.';
}
