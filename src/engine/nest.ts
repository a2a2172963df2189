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
  /** Those of a sub-flow. The run's own are never cancelled or forgotten all at once, so it keeps neither. */
  calls: Set<Call>;
  tasks: Set<string>;
  cancelled?: boolean;
}

interface Call {
  frame: Frame;
  /** As its own machine knows it. */
  job: Job;
  key: string;
  inner?: Frame;
}

type CommandOf<Type> = Extract<Command, { type: Type }>;

/** The machine for a whole run. When a job `opens` a plan, that plan's machine runs in the job's place. */
export class Nest {
  /** The jobs that a host has been asked to run, and has not settled. */
  readonly open = new Map<string, Job>();
  /** The open jobs whose result is no longer wanted. */
  readonly cancelled = new Set<string>();
  ending?: Ending;
  private readonly root: Frame;
  /** The jobs that are in a sub-flow or wait for one. */
  private readonly nested = new Map<string, Call>();
  /** The latest sub-flow of each task. */
  private readonly subFlows = new Map<string, Frame>();
  private readonly failedSubFlows = new Map<string, Frame>();
  private commands: Command[] = [];
  private retrying = false;

  constructor(
    plan: Plan,
    private readonly machines: Machines,
  ) {
    this.root = this.createFrame(plan);
  }

  /** Takes in how a job ended. One that is not open changes nothing. */
  settle(key: string, outcome: Outcome): Command[] {
    this.commands = [];
    this.retrying = false;
    const call = this.callOf(key);
    if (!call || !this.open.delete(key)) return this.commands;
    if (this.cancelled.delete(key) || !outcome.opens) this.close(call, { ...outcome, ref: outcome.ref ?? key });
    else {
      const task = call.frame.taskPrefix + call.job.task;
      this.forget(task);
      const inner = this.createFrame(outcome.opens, call);
      this.subFlows.set(task, inner);
      this.enter(call, inner, 'start');
    }
    return this.commands;
  }

  protected setOff(type: 'start' | 'retry'): Command[] {
    this.commands = [];
    this.retrying = type === 'retry';
    this.ending = undefined;
    this.send(this.root, { type });
    return this.commands;
  }

  private createFrame({ machine, shape }: Plan, caller?: Call): Frame {
    const build = this.machines[machine];
    if (!build) throw new Error(`There is no state machine named "${machine}".`);
    return {
      machine: build(shape as never),
      keyPrefix: caller ? `${caller.key}/` : '',
      taskPrefix: caller ? `${caller.frame.taskPrefix}${caller.job.task}/` : '',
      scope: caller?.key,
      caller,
      calls: new Set(),
      tasks: new Set(),
    };
  }

  private callOf(key: string): Call | undefined {
    const job = this.open.get(key);
    return this.nested.get(key) ?? (job && { frame: this.root, job, key });
  }

  private send(frame: Frame, signal: Signal): void {
    frame.machine(signal).forEach((command) => {
      if (command.type === 'run') this.start(frame, command);
      else if (command.type === 'note') this.tell(frame, command);
      else if (command.type === 'cancel') this.cancel(this.callOf(frame.keyPrefix + command.job));
      else this.conclude(frame, command);
    });
  }

  private start(frame: Frame, command: CommandOf<'run'>): void {
    const { job } = command;
    const call: Call = { frame, job, key: frame.keyPrefix + job.key };
    const retries = job.retries && frame.keyPrefix + job.retries;
    const inner = retries ? this.failedSubFlows.get(retries) : undefined;
    if (frame.caller) {
      this.nested.set(call.key, call);
      frame.calls.add(call);
    }
    if (inner) this.enter(call, inner, 'retry');
    else if (frame.caller) {
      const task = frame.taskPrefix + job.task;
      const priority = (job.priority ?? 0) + (frame.caller.job.priority ?? 0);
      this.issue({ type: 'run', job: { ...job, key: call.key, task, priority, retries, scope: frame.scope } });
    } else this.issue(command);
  }

  private issue(command: CommandOf<'run'>): void {
    this.open.set(command.job.key, command.job);
    this.commands.push(command);
  }

  private enter(call: Call, inner: Frame, type: 'start' | 'retry'): void {
    this.nested.set(call.key, call);
    call.inner = inner;
    inner.caller = call;
    this.send(inner, { type });
  }

  private cancel(call: Call | undefined): void {
    if (call?.inner) {
      call.inner.cancelled = true;
      for (const inner of call.inner.calls) this.cancel(inner);
    } else if (call) {
      this.cancelled.add(call.key);
      this.commands.push({ type: 'cancel', job: call.key });
    }
  }

  private tell(frame: Frame, command: CommandOf<'note'>): void {
    const { note } = command;
    if (frame.caller && note.type === 'tasks_added') for (const task of note.tasks) frame.tasks.add(task.id);
    this.commands.push(frame.caller ? { type: 'note', note: prefixed(note, frame.taskPrefix) } : command);
    if (this.subFlows.size === 0) return;
    if (note.type === 'tasks_removed') for (const task of note.tasks) this.forget(frame.taskPrefix + task);
    if (note.type === 'task_state' && note.status === 'pending' && !this.retrying)
      this.forget(frame.taskPrefix + note.task);
  }

  /** A task that runs again from the start leaves none of its sub-flow's results behind. */
  private forget(task: string): void {
    const frame = this.subFlows.get(task);
    this.subFlows.delete(task);
    if (frame) this.tell(frame, { type: 'note', note: { type: 'tasks_removed', tasks: [...frame.tasks] } });
  }

  private conclude(frame: Frame, command: CommandOf<'finish'>): void {
    const { ending } = command;
    if (frame.caller) {
      if (ending.status === 'failed') this.failedSubFlows.set(frame.caller.key, frame);
      this.close(frame.caller, ending);
    } else {
      this.ending = ending;
      this.commands.push(command);
    }
  }

  private close(call: Call, outcome: Outcome): void {
    const { frame } = call;
    if (this.nested.delete(call.key)) frame.calls.delete(call);
    if (!frame.cancelled) this.send(frame, { type: 'settled', job: call.job.key, outcome });
    else if (frame.calls.size === 0 && frame.caller) this.close(frame.caller, { status: 'cancelled' });
  }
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
