import { type Origin, type Step, type StepFacts, Walk, type WalkNode, type WalkShape } from '../builder/walk.ts';
import type { Command, Machine, Note, Outcome, TaskShape } from '../engine/machine.ts';

/** A step as its job gets it, with records in place of step ids. */
export interface NodeJobInput {
  node: number;
  after: string[];
  origins: Origin[];
  gathers?: string[];
}

/** Runs an Agent Builder workflow. A node is one task; in a loop's body it is one task a pass. */
export function workflowMachine(shape: WalkShape): Machine {
  const refs = new Map<string, string>();
  const open = new Map<string, Step>();
  const unfinished = new Set<string>();
  let failed: { step: Step; key: string }[] = [];
  let round = 1;
  let commands: Command[] = [];

  const note = (entry: Note): unknown => commands.push({ type: 'note', note: entry });
  const nodeAt = (index: number) => shape[index] as WalkNode;
  const refOf = (step: string) => refs.get(step) as string;
  /** A loop's two steps are one task. */
  const taskOf = (step: string) => step.replace(/\[all\]$/, '');

  function add(tasks: TaskShape[]): void {
    for (const { id } of tasks) unfinished.add(id);
    note({ type: 'tasks_added', tasks });
  }

  function end(task: string, { status, ref, reason }: Outcome): void {
    if (status !== 'failed') unfinished.delete(task);
    note({ type: 'task_state', task, status, ref, reason });
  }

  function issue(step: Step, retries?: string): void {
    const [key, task] = [`${step.id}#${round}`, taskOf(step.id)];
    const input: NodeJobInput = {
      node: step.node,
      after: step.after.map(refOf),
      origins: step.origins.map((origin) => origin && { ...origin, step: refOf(origin.step) }),
      gathers: step.gathers?.map(refOf),
    };
    open.set(key, step);
    note({ type: 'task_state', task, status: 'running' });
    commands.push({ type: 'run', job: { key, task, kind: 'workflow_node', input, retries } });
  }

  const walk = new Walk(shape, {
    start(step) {
      const { id, parent, after, gathers } = step;
      if (parent && !gathers) add([{ id, parent, dependsOn: after.filter((each) => each !== parent).map(taskOf) }]);
      issue(step);
    },
    skip({ id, parent }) {
      if (!parent) end(id, { status: 'skipped', reason: 'its branch was not taken' });
    },
  });

  function begin(): void {
    const tasks = shape.map(({ name }): TaskShape => ({ id: name, dependsOn: [] }));
    for (const { name, out } of shape) for (const { to } of out) tasks[to]?.dependsOn.push(name);
    add(tasks.filter((_, index) => nodeAt(index).within === undefined));
    walk.begin();
  }

  function settle(key: string, step: Step, outcome: Outcome): void {
    open.delete(key);
    const opensLoop = nodeAt(step.node).role === 'loop' && !step.gathers;
    if (outcome.status !== 'completed') {
      failed.push({ step, key });
      end(taskOf(step.id), { ...outcome, status: 'failed' });
      return;
    }
    refs.set(step.id, outcome.ref as string);
    if (!opensLoop) end(taskOf(step.id), outcome);
    walk.settle(step.id, outcome.facts as StepFacts | undefined);
  }

  function finish(): void {
    const answer = walk.answer();
    const failures = new Set(failed.map(({ step }) => taskOf(step.id)));
    const reason = answer ? `the run ended at "${answer}"` : `the task "${[...failures][0]}" did not complete`;
    for (const task of unfinished) {
      if (!failures.has(task)) note({ type: 'task_state', task, status: 'skipped', reason });
    }
    commands.push({
      type: 'finish',
      ending: answer ? { status: 'completed', ref: refOf(answer) } : { status: 'failed', reason },
    });
  }

  function retry(): void {
    round++;
    for (const task of unfinished) note({ type: 'task_state', task, status: 'pending' });
    for (const { step, key } of failed) issue(step, key);
    failed = [];
  }

  return (signal) => {
    commands = [];
    if (signal.type === 'start') begin();
    else if (signal.type === 'retry') retry();
    else {
      const step = open.get(signal.job);
      if (!step) return commands;
      settle(signal.job, step, signal.outcome);
    }
    if (open.size === 0) finish();
    return commands;
  };
}
