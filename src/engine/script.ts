import type { Command, Ending, Machine, Note, Outcome } from './machine.ts';

/** A job that a script asks for. Its task appears in the run the first time that it is named. */
export interface Order {
  task: string;
  kind: string;
  input: unknown;
  /** For the picture alone: the script decides when things run. */
  dependsOn?: string[];
  parent?: string;
  /** The script is given a failed outcome. Otherwise a failure fails the run, and resuming tries the job again. */
  mayFail?: boolean;
}

export type Done<Facts = unknown> = Outcome<Facts> & { ref: string };

/** A machine written as a sequence. Like any machine it uses no clock, I/O or randomness. */
export type Script<Result = Ending> = Generator<Order[] | Note, Result, Done[]>;

/** Runs jobs side by side, and goes on when all have ended. */
export function* runAll<Facts = unknown>(orders: Order[]): Script<Done<Facts>[]> {
  return (yield orders) as Done<Facts>[];
}

export function* run<Facts = unknown>(order: Order): Script<Done<Facts>> {
  return (yield* runAll<Facts>([order]))[0] as Done<Facts>;
}

export function scriptMachine(script: Script): Machine {
  const jobCounts = new Map<string, number>();
  const open = new Map<string, number>();
  let orders: Order[] = [];
  let outcomes: Done[] = [];
  let failed: { index: number; key: string }[] = [];
  let ending: Ending | undefined;
  let commands: Command[] = [];
  const note = (entry: Note): unknown => commands.push({ type: 'note', note: entry });

  function issue(index: number, retries?: string): void {
    const { task, kind, input } = orders[index] as Order;
    const count = (jobCounts.get(task) ?? 0) + 1;
    jobCounts.set(task, count);
    const key = `${task}#${count}`;
    open.set(key, index);
    note({ type: 'task_state', task, status: 'running' });
    commands.push({ type: 'run', job: { key, task, kind, input, retries } });
  }

  function advance(): void {
    while (open.size === 0 && !ending) {
      const next = script.next(outcomes);
      outcomes = [];
      if (next.done) ending = next.value;
      else if (!Array.isArray(next.value)) note(next.value);
      else {
        orders = next.value;
        const fresh = orders.filter((order) => !jobCounts.has(order.task));
        const tasks = fresh.map(({ task, dependsOn = [], parent }) => ({ id: task, dependsOn, parent }));
        if (tasks.length > 0) note({ type: 'tasks_added', tasks });
        for (const index of orders.keys()) issue(index);
      }
    }
    if (ending) commands.push({ type: 'finish', ending });
  }

  return (signal) => {
    commands = [];
    if (signal.type === 'settled') {
      const index = open.get(signal.job);
      if (index === undefined) return commands;
      open.delete(signal.job);
      const { task, mayFail } = orders[index] as Order;
      const { status, ref, reason } = signal.outcome;
      outcomes[index] = signal.outcome as Done;
      note({ type: 'task_state', task, status, ref, reason });
      if (status !== 'completed' && !mayFail) failed.push({ index, key: signal.job });
    } else if (signal.type === 'retry') {
      for (const { index, key } of failed) issue(index, key);
      failed = [];
    }
    if (open.size > 0) return commands;
    const task = failed[0] && orders[failed[0].index]?.task;
    if (task)
      commands.push({ type: 'finish', ending: { status: 'failed', reason: `the task "${task}" did not complete` } });
    else advance();
    return commands;
  };
}
