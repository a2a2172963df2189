import {
  countWaits,
  createNode,
  type DagNode,
  depthOf,
  family,
  hasFailed,
  hasUsableInput,
  link,
  measureHeights,
  resultRef,
  sources,
  staleAfter,
  unlink,
} from './dag-graph.ts';
import { Loops } from './dag-loops.ts';
import type { DagShape, GatherInput, PlannedTask, TaskFacts, TaskInput, TaskResultRef } from './dag-shape.ts';
import type { Command, Ending, Machine, Note, Outcome, Signal } from './machine.ts';

/** Starts each task the moment its own dependencies end. */
export function dagMachine(shape: DagShape): Machine {
  const dag = new Dag(shape);
  return (signal) => dag.receive(signal);
}

const byHeight = (a: DagNode, b: DagNode): number => b.height - a.height;

class Dag {
  private readonly nodes = new Map<string, DagNode>();
  private readonly written: DagNode[];
  /** Open jobs, with the node that each belongs to. A cancelled job stays until it settles. */
  private readonly jobs = new Map<string, DagNode>();
  /** Tasks with a cancelled job still open. They may not start again, since it may be in a side effect. */
  private readonly draining = new Set<string>();
  private readonly jobCounts = new Map<string, number>();
  private readonly loops = new Loops();
  private generated = 0;
  private concluding?: Ending;
  private ready: DagNode[] = [];
  private commands: Command[] = [];

  constructor(private readonly shape: DagShape) {
    this.written = shape.tasks.map((task) => createNode(task));
  }

  receive(signal: Signal): Command[] {
    this.commands = [];
    if (this.concluding && signal.type === 'settled') {
      const ending = {
        ...this.concluding,
        ref: signal.outcome.status === 'completed' ? signal.outcome.ref : this.concluding.ref,
      };
      this.concluding = undefined;
      return [{ type: 'finish', ending }];
    }
    if (signal.type === 'start') this.add(this.written, 0);
    else if (signal.type === 'retry') this.retry();
    else this.settle(signal.job, signal.outcome as Outcome<TaskFacts>);
    // Skipping a task makes others ready, so this list grows as it is read.
    if (this.ready.length > 0) {
      for (const node of this.ready.sort(byHeight)) this.consider(node);
      this.ready = [];
    }
    if (this.jobs.size === 0) this.finish();
    return this.commands;
  }

  private add(nodes: DagNode[], base: number): void {
    for (const node of nodes) this.nodes.set(node.id, node);
    for (const node of nodes) {
      const { dependsOn } = node.task;
      if (dependsOn.length > 0) {
        const needs = [...new Set(dependsOn)].flatMap((id) => this.nodes.get(id) ?? []);
        link(node, needs);
      }
      if (node.waitingFor === 0) this.ready.push(node);
    }
    measureHeights(nodes, base);
    const tasks = nodes.map(({ id, task, parent }) => ({ id, dependsOn: task.dependsOn, parent: parent?.id }));
    if (tasks.length > 0) this.note({ type: 'tasks_added', tasks });
  }

  private consider(node: DagNode): void {
    if (node.state !== 'pending' || node.waitingFor > 0 || this.draining.has(node.id)) return;
    // An item of a list sees the inputs of the task that it stands for.
    const owner = node.from?.kind === 'list' ? (node.parent as DagNode) : node;
    const inputs = sources(owner);
    const failed = inputs.find(hasFailed);
    const usable = hasUsableInput(inputs, !!failed);
    node.hops = node.parent ? node.parent.hops + (owner === node ? 1 : 0) : 0;
    for (const input of inputs) node.hops = Math.max(node.hops, input.hops + 1);
    const { maxHops = Infinity } = this.shape;

    if (failed && !(owner.task.tolerant && usable)) {
      const what = failed.state === 'failed' ? 'failed' : 'was skipped';
      this.end(node, 'skipped', `its dependency "${failed.id}" ${what}`);
    } else if (inputs.length > 0 && !usable) {
      this.end(node, 'not_taken', 'no branch that leads to it was taken');
    } else if (node.hops > maxHops) {
      this.end(node, 'failed', `it is ${node.hops} hops from the start, and max_hops is ${maxHops}`);
    } else {
      const input: TaskInput = {
        written: node.written,
        from: node.from,
        inputs: inputs.map(resultRef),
        feedback: node.feedback ?? owner.feedback,
        spentLoops: node.task.loops && this.loops.spent(node),
      };
      if (node.task.expands) input.room = { depth: depthOf(node), tasks: this.shape.generatedTasks - this.generated };
      this.note({ type: 'task_state', task: node.id, status: 'running' });
      this.run(node, 'task', input);
    }
  }

  private run(node: DagNode, kind: string, input: TaskInput | GatherInput): void {
    node.state = 'running';
    node.job = this.nextKey(node.id);
    this.jobs.set(node.job, node);
    const line = kind === 'task' ? node.task.line : undefined;
    const job = { key: node.job, task: node.id, kind, input, priority: node.height, line, retries: node.retries };
    this.commands.push({ type: 'run', job });
    node.retries = undefined;
  }

  private nextKey(id: string): string {
    const count = (this.jobCounts.get(id) ?? 0) + 1;
    this.jobCounts.set(id, count);
    return `${id}#${count}`;
  }

  private settle(key: string, { status, facts, ref, reason }: Outcome<TaskFacts>): void {
    const node = this.jobs.get(key);
    if (!node) return;
    this.jobs.delete(key);
    if (node.job !== key) {
      this.draining.delete(node.id);
      const successor = this.nodes.get(node.id);
      if (successor) this.ready.push(successor);
      return;
    }
    node.ref = ref;
    if (status !== 'completed') {
      this.end(node, facts?.notTaken ? 'not_taken' : status === 'skipped' ? status : 'failed', reason);
    } else if (facts?.firedLoop !== undefined && this.loops.mayFire(node, facts.firedLoop)) {
      this.fire(node, facts.firedLoop);
    } else if (facts?.items !== undefined) {
      this.expandList(node, facts.items);
    } else if (facts?.planned && this.generated + facts.planned.length > this.shape.generatedTasks) {
      this.end(node, 'failed', `its plan would pass the limit of ${this.shape.generatedTasks} generated tasks a run`);
    } else {
      if (facts?.planned) this.expandPlan(node, facts.planned);
      this.end(node, 'completed');
    }
  }

  private expandPlan(planner: DagNode, planned: PlannedTask[]): void {
    this.generated += planned.length;
    const suffixes = new Map<string, number>();
    const taken = new Set<string>();
    const ids = planned.map(({ id }) => {
      let unique = id;
      while (this.nodes.has(unique) || taken.has(unique)) {
        suffixes.set(id, (suffixes.get(id) ?? 1) + 1);
        unique = `${id}-${suffixes.get(id)}`;
      }
      taken.add(unique);
      return unique;
    });
    const children = planned.map(({ dependsOn, expands, line }, index) => {
      const needs = dependsOn.map((need) => (typeof need === 'number' ? (ids[need] as string) : need));
      const task = { id: ids[index] as string, dependsOn: needs, expands, line: line && `${planner.ref}\n${line}` };
      return createNode(task, planner, { kind: 'plan', ref: planner.ref as string, index });
    });
    this.adopt(planner, children);
  }

  private expandList(node: DagNode, length: number): void {
    node.listRef = node.ref;
    node.state = 'expanded';
    node.job = undefined;
    const children = Array.from({ length }, (_item, index) => {
      const task = { id: `${node.id}[${index}]`, dependsOn: [], loops: node.task.loops, line: node.ref };
      return createNode(task, node, { kind: 'list', ref: node.ref as string, index });
    });
    this.adopt(node, children);
    this.close(node);
  }

  private adopt(parent: DagNode, children: DagNode[]): void {
    parent.children = children;
    parent.openChildren = children.length;
    this.add(children, parent.height - 2);
  }

  private end(node: DagNode, state: TaskResultRef['status'], reason?: string): void {
    node.state = state;
    node.retries = node.job;
    node.job = undefined;
    const status = state === 'not_taken' ? 'skipped' : state;
    this.note({ type: 'task_state', task: node.id, status, reason, ref: node.ref });
    this.close(node);
  }

  private close(node: DagNode): void {
    if (node.openChildren > 0) return;
    if (node.state === 'expanded') {
      this.run(node, 'gather', { ref: node.listRef as string, parts: node.children.map(resultRef) });
      return;
    }
    node.closed = true;
    for (const dependant of node.dependants) if (--dependant.waitingFor === 0) this.ready.push(dependant);
    if (node.parent && --node.parent.openChildren === 0) this.close(node.parent);
  }

  private fire(node: DagNode, index: number): void {
    const { to, iteration } = this.loops.fire(node, index);
    const target = this.nodes.get(to) as DagNode;
    this.note({ type: 'loop_fired', from: node.id, to, iteration });
    const feedback = { task: node.id, ref: node.ref as string };
    node.job = undefined;
    this.reset([target], `"${node.id}" sent the work back to "${target.id}"`);
    target.feedback = feedback;
  }

  private retry(): void {
    // A task with a failed input is tried again through that input, and a list through its failed items.
    const causes = [...this.nodes.values()].filter((node) => hasFailed(node) && !node.children.some(hasFailed));
    const before = causes.map((node) => ({ node, retries: node.retries, feedback: node.feedback }));
    this.reset(causes, 'the run was resumed');
    for (const { node, retries, feedback } of before) {
      if (node.waitingFor === 0) Object.assign(node, { retries, feedback });
    }
  }

  private reset(roots: DagNode[], reason: string): void {
    const { redo, reopen } = staleAfter(roots);
    const removed = new Set([...redo].flatMap((node) => family(node).slice(1)));
    for (const node of [...redo, ...removed, ...reopen]) {
      node.closed = false;
      if (!node.job) continue;
      this.commands.push({ type: 'cancel', job: node.job });
      this.draining.add(node.id);
      node.job = undefined;
    }
    for (const node of removed) {
      this.nodes.delete(node.id);
      redo.delete(node);
      reopen.delete(node);
    }
    unlink(removed);
    if (removed.size > 0) this.note({ type: 'tasks_removed', tasks: [...removed].map((node) => node.id) });
    for (const node of redo) {
      if (node.state !== 'pending') this.note({ type: 'task_state', task: node.id, status: 'pending', reason });
      Object.assign(node, { state: 'pending', children: [], openChildren: 0 });
      node.ref = node.listRef = node.retries = node.feedback = undefined;
      countWaits(node);
      if (node.waitingFor === 0) this.ready.push(node);
    }
    for (const node of reopen) {
      node.openChildren = node.children.filter((child) => !child.closed).length;
      if (!node.listRef || node.state === 'expanded') continue;
      node.state = 'expanded';
      node.retries = undefined;
      this.note({ type: 'task_state', task: node.id, status: 'running' });
    }
  }

  private finish(): void {
    const all = [...this.nodes.values()];
    const failed = all.find((node) => node.state === 'failed') ?? all.find(hasFailed);
    const completed = this.written.filter((node) => node.state === 'completed');
    const last = completed.findLast((node) => node.dependants.length === 0) ?? (failed ? undefined : completed.at(-1));
    const ending: Ending = failed
      ? { status: 'failed', ref: last?.ref, reason: `the task "${failed.id}" did not complete` }
      : { status: 'completed', ref: last?.ref };
    if (!this.shape.coverage || !last?.ref) {
      this.commands.push({ type: 'finish', ending });
      return;
    }
    this.concluding = ending;
    const input: GatherInput = { ref: last.ref, parts: all.map(resultRef) };
    this.commands.push({ type: 'run', job: { key: this.nextKey(last.id), task: last.id, kind: 'coverage', input } });
  }

  private note(note: Note): void {
    this.commands.push({ type: 'note', note });
  }
}
