import type { Command, Ending, Job, Machine, Machines, Note, Outcome, Plan, Signal } from './machine.ts';

/** One running machine: the run's own, or a sub-flow's. */
interface Frame {
  machine: Machine;
  /** What its job keys and task ids begin with, outside it. */
  keyPrefix: string;
  taskPrefix: string;
  /** The job that opened it, whose record its jobs read. */
  scope?: string;
  /** The job that waits for it. After a retry this is no longer the one that opened it. */
  caller?: Call;
  open: Set<Call>;
  tasks: Set<string>;
  cancelled?: boolean;
}

interface Call {
  frame: Frame;
  /** As its own machine knows it. */
  job: Job;
  key: string;
  inner?: Frame;
  cancelled?: boolean;
}

/** The machine for a whole run. When a job `opens` a plan, that plan's machine runs in the job's place. */
export function createMachine(plan: Plan, machines: Machines): Machine {
  const calls = new Map<string, Call>();
  /** The latest sub-flow of each task. */
  const subFlows = new Map<string, Frame>();
  const failedSubFlows = new Map<string, Frame>();
  let commands: Command[] = [];

  function createFrame({ machine, shape }: Plan, caller?: Call): Frame {
    const build = machines[machine];
    if (!build) throw new Error(`There is no state machine named "${machine}".`);
    return {
      machine: build(shape as never),
      keyPrefix: caller ? `${caller.key}/` : '',
      taskPrefix: caller ? `${caller.frame.taskPrefix}${caller.job.task}/` : '',
      scope: caller?.key,
      caller,
      open: new Set(),
      tasks: new Set(),
    };
  }

  function send(frame: Frame, signal: Signal): void {
    for (const command of frame.machine(signal)) {
      if (command.type === 'run') start(frame, command.job);
      else if (command.type === 'cancel') cancel(calls.get(frame.keyPrefix + command.job));
      else if (command.type === 'note') tell(frame, command.note);
      else if (frame.caller) conclude(frame, frame.caller, command.ending);
      else commands.push(command);
    }
  }

  function start(frame: Frame, job: Job): void {
    const call: Call = { frame, job, key: frame.keyPrefix + job.key };
    calls.set(call.key, call);
    frame.open.add(call);
    const retries = job.retries && frame.keyPrefix + job.retries;
    const inner = retries ? failedSubFlows.get(retries) : undefined;
    if (inner) {
      call.inner = inner;
      inner.caller = call;
      send(inner, { type: 'retry' });
    } else if (frame.caller) {
      const task = frame.taskPrefix + job.task;
      const priority = (job.priority ?? 0) + (frame.caller.job.priority ?? 0);
      commands.push({ type: 'run', job: { ...job, key: call.key, task, priority, retries, scope: frame.scope } });
    } else commands.push({ type: 'run', job });
  }

  function cancel(call: Call | undefined): void {
    if (!call) return;
    call.cancelled = true;
    if (!call.inner) commands.push({ type: 'cancel', job: call.key });
    else {
      call.inner.cancelled = true;
      for (const inner of call.inner.open) cancel(inner);
    }
  }

  function tell(frame: Frame, note: Note): void {
    if (note.type === 'tasks_added' && frame.caller) for (const task of note.tasks) frame.tasks.add(task.id);
    commands.push({ type: 'note', note: frame.caller ? prefixed(note, frame.taskPrefix) : note });
    if (subFlows.size === 0) return;
    if (note.type === 'tasks_removed') for (const task of note.tasks) forget(frame.taskPrefix + task);
    if (note.type === 'task_state' && note.status === 'pending' && !retrying) forget(frame.taskPrefix + note.task);
  }

  /** A task that runs again from the start leaves none of its sub-flow's results behind. */
  function forget(task: string): void {
    const frame = subFlows.get(task);
    subFlows.delete(task);
    if (frame) tell(frame, { type: 'tasks_removed', tasks: [...frame.tasks] });
  }

  function conclude(frame: Frame, caller: Call, ending: Ending): void {
    if (ending.status === 'failed') failedSubFlows.set(caller.key, frame);
    settle(caller, ending);
  }

  function settle(call: Call, outcome: Outcome): void {
    const { frame } = call;
    calls.delete(call.key);
    frame.open.delete(call);
    if (!frame.cancelled) send(frame, { type: 'settled', job: call.job.key, outcome });
    else if (frame.open.size === 0 && frame.caller) settle(frame.caller, { status: 'cancelled' });
  }

  const root = createFrame(plan);
  let retrying = false;
  return (signal) => {
    commands = [];
    retrying = signal.type === 'retry';
    const call = signal.type === 'settled' ? calls.get(signal.job) : undefined;
    if (signal.type !== 'settled') send(root, signal);
    else if (call && signal.outcome.opens && !call.cancelled) {
      const task = call.frame.taskPrefix + call.job.task;
      forget(task);
      call.inner = createFrame(signal.outcome.opens, call);
      subFlows.set(task, call.inner);
      send(call.inner, { type: 'start' });
    } else if (call) settle(call, { ...signal.outcome, ref: signal.outcome.ref ?? call.key });
    return commands;
  };
}

function prefixed(note: Note, prefix: string): Note {
  const outer = (id: string): string => prefix + id;
  switch (note.type) {
    case 'tasks_added':
      return {
        ...note,
        tasks: note.tasks.map(({ id, dependsOn, parent }) => ({
          id: outer(id),
          dependsOn: dependsOn.map(outer),
          parent: parent === undefined ? prefix.slice(0, -1) : outer(parent),
        })),
      };
    case 'tasks_removed':
      return { ...note, tasks: note.tasks.map(outer) };
    case 'task_state':
      return { ...note, task: outer(note.task) };
    default:
      return { ...note, from: outer(note.from), to: outer(note.to) };
  }
}
