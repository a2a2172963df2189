import type { DagTask, TaskInput, TaskResultRef } from './dag-shape.ts';

export interface DagNode {
  id: string;
  task: DagTask;
  written: string;
  from?: TaskInput['from'];
  needs: readonly DagNode[];
  dependants: DagNode[];
  parent?: DagNode;
  children: readonly DagNode[];
  /** `expanded`: its own job is done, and it ends when its `for_each` items do. */
  state: 'pending' | 'running' | 'expanded' | TaskResultRef['status'];
  /** It and all the tasks that it added have ended, so its dependants may go. */
  closed: boolean;
  waitingFor: number;
  openChildren: number;
  /** Tasks on the longest path from here to the end. */
  height: number;
  /** Its dependants whose height is not yet known. */
  unmeasured: number;
  /** Transitions on the longest path from the start to here. */
  hops: number;
  ref?: string;
  /** The record that holds its `for_each` list. */
  listRef?: string;
  job?: string;
  retries?: string;
  feedback?: TaskInput['feedback'];
}

const NONE: readonly DagNode[] = [];

export function createNode(task: DagTask, parent?: DagNode, from?: TaskInput['from']): DagNode {
  return {
    id: task.id,
    task,
    written: parent?.written ?? task.id,
    from,
    needs: NONE,
    dependants: [],
    parent,
    children: NONE,
    state: 'pending',
    closed: false,
    waitingFor: 0,
    openChildren: 0,
    height: 0,
    unmeasured: 0,
    hops: 0,
    ref: undefined,
    job: undefined,
    retries: undefined,
  };
}

/** A task may read the plan that it came from, but it cannot wait for the planner to close: that waits for it. */
function waitsFor(node: DagNode, need: DagNode): boolean {
  return need !== node.parent;
}

export function link(node: DagNode, needs: DagNode[]): void {
  node.needs = needs;
  for (const need of needs) if (waitsFor(node, need)) need.dependants.push(node);
  countWaits(node);
}

export function unlink(removed: ReadonlySet<DagNode>): void {
  for (const need of new Set([...removed].flatMap(({ needs }) => needs)))
    need.dependants = need.dependants.filter((dependant) => !removed.has(dependant));
}

export function countWaits(node: DagNode): void {
  node.waitingFor = node.needs.filter((need) => waitsFor(node, need) && !need.closed).length;
}

/** Sets the height of new nodes, which form a DAG, above the `base` that follows them all. */
export function measureHeights(nodes: DagNode[], base: number): void {
  const ready = nodes.filter((node) => {
    node.unmeasured = node.dependants.length;
    return node.unmeasured === 0;
  });
  for (const node of ready) {
    node.height = Math.max(node.height, base) + (node.task.expands ? 2 : 1);
    for (const need of node.needs) {
      if (need.unmeasured === 0) continue;
      need.height = Math.max(need.height, node.height);
      if (--need.unmeasured === 0) ready.push(need);
    }
  }
}

/** A node and every task that it added, at any depth. */
export function family(node: DagNode): DagNode[] {
  const members = [node];
  for (const member of members) for (const child of member.children) members.push(child);
  return members;
}

const isChildless = (node: DagNode): boolean => node.children.length === 0;

/** The nodes whose results a node receives. A planner stands for its tasks too; a `for_each` task gathers its own. */
export function sources(node: DagNode): readonly DagNode[] {
  if (node.needs.every(isChildless)) return node.needs;
  const found = new Set<DagNode>();
  for (const need of node.needs) {
    found.add(need);
    if (!need.listRef && waitsFor(node, need)) for (const member of family(need)) found.add(member);
  }
  return [...found];
}

/**
 * What goes stale when `roots` run again: `redo` starts afresh, and `reopen` keeps its own result but waits once more
 * for a task that it added.
 */
export function staleAfter(roots: DagNode[]): { redo: Set<DagNode>; reopen: Set<DagNode> } {
  const redo = new Set(roots);
  const reopen = new Set<DagNode>();
  for (const node of redo) {
    for (const dependant of node.dependants) redo.add(dependant);
    for (let above = node.parent; above && !reopen.has(above); above = above.parent) {
      reopen.add(above);
      for (const dependant of above.dependants) redo.add(dependant);
    }
  }
  for (const node of redo) reopen.delete(node);
  return { redo, reopen };
}

export function resultRef({ id, state, ref }: DagNode): TaskResultRef {
  return { task: id, status: state as TaskResultRef['status'], ref };
}

export const hasFailed = (node: DagNode): boolean => node.state === 'failed' || node.state === 'skipped';

/** Whether any input gave a result. A planner's own success is none to work from when all its tasks failed. */
export function hasUsableInput(inputs: readonly DagNode[], anyFailed: boolean): boolean {
  return inputs.some((input) =>
    input.children.length > 0 && (input.listRef ? hasFailed(input) : anyFailed)
      ? input.children.some((child) => child.state === 'completed')
      : input.state === 'completed',
  );
}

/** How many planners are above a node. */
export function depthOf(node: DagNode): number {
  return node.parent ? depthOf(node.parent) + 1 : 0;
}
