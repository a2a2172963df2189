import type { DagNode } from './dag-graph.ts';

const MOST_FIRINGS = 1000;

/** Counts the firings of a flow's back-edges against their limits. */
export class Loops {
  private readonly firings = new Map<string, number>();
  private total = 0;

  mayFire(node: DagNode, index: number): boolean {
    const { counter, limit } = loopOf(node, index);
    return this.total < MOST_FIRINGS && (this.firings.get(counter) ?? 0) < limit;
  }

  /** The indexes of a node's back-edges that may not fire again. */
  spent(node: DagNode): number[] {
    return (node.task.loops ?? []).flatMap((_loop, index) => (this.mayFire(node, index) ? [] : index));
  }

  /** Counts a firing. Gives the id of the task that runs again, and which firing of its edge this is. */
  fire(node: DagNode, index: number): { to: string; iteration: number } {
    const { to, counter } = loopOf(node, index);
    const iteration = (this.firings.get(counter) ?? 0) + 1;
    this.firings.set(counter, iteration);
    this.total++;
    return { to, iteration };
  }
}

/** An item of a list loops on itself with a count of its own; its loops to earlier tasks share one. */
function loopOf(node: DagNode, index: number): { to: string; counter: string; limit: number } {
  const { target, limit } = node.task.loops?.[index] ?? { target: node.written, limit: 0 };
  const own = target === node.written;
  return { to: own ? node.id : target, counter: `${own ? node.id : node.written}#${index}`, limit };
}
