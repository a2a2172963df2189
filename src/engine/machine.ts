/**
 * The contract between the state machines, which decide, and the hosts, which act. Everything here is small plain JSON
 * that names text and never holds it, so the cost of deciding does not depend on what models write.
 */

/** One agent's piece of work. */
export interface Job<Input = unknown> {
  /** Unique in the run, and the same on replay. The job's record is stored under it, so it is also the reference. */
  key: string;
  /** The task that it is shown under. */
  task: string;
  /** Picks the function that does it. */
  kind: string;
  input: Input;
  /** Higher goes first where jobs compete for a model. */
  priority?: number;
  /** Jobs of one line and scope begin with a call to the same model, and do nothing that shows before it. */
  line?: string;
  /** Inside a sub-flow, the job that opened it. */
  scope?: string;
  /** The failed job that this one tries again, with the same inputs. */
  retries?: string;
}

export interface Outcome<Facts = unknown> {
  status: 'completed' | 'failed' | 'skipped' | 'cancelled';
  /** What the machine needs to know: conditions met, tasks planned. */
  facts?: Facts;
  /** The record that holds the result. Machines refer to results by this, never by a key that they made. */
  ref?: string;
  /** Why a sub-flow failed, in its machine's words. */
  reason?: string;
  /** The job's result is that of this machine, which now has to run. */
  opens?: Plan;
}

export type Signal =
  | { type: 'start' }
  | { type: 'settled'; job: string; outcome: Outcome }
  /** A failed run is resumed: what failed gets a new attempt. */
  | { type: 'retry' };

export type TaskStatus = 'pending' | 'running' | 'waiting' | 'completed' | 'failed' | 'skipped' | 'cancelled';

export interface TaskShape {
  id: string;
  dependsOn: string[];
  /** The planner, `for_each` task, sub-flow task or stage that it belongs to. */
  parent?: string;
}

/** What a machine tells observers. Reasons are the machine's own words; a job's error is in the record at `ref`. */
export type Note =
  | { type: 'tasks_added'; tasks: TaskShape[] }
  /** Their planner runs again, so they are no longer part of the run. */
  | { type: 'tasks_removed'; tasks: string[] }
  | { type: 'task_state'; task: string; status: TaskStatus; reason?: string; ref?: string }
  | { type: 'loop_fired'; from: string; to: string; iteration: number }
  | { type: 'handoff'; from: string; to: string };

export interface Ending {
  status: 'completed' | 'failed';
  /** The record that holds the run's output. */
  ref?: string;
  reason?: string;
}

export type Command =
  | { type: 'run'; job: Job }
  /** The host still settles the job, once any side effect that it started has ended. */
  | { type: 'cancel'; job: string }
  | { type: 'note'; note: Note }
  /** No job is open. Only `retry` may follow. */
  | { type: 'finish'; ending: Ending };

/** No clock, I/O or randomness: the same signals always give the same commands. */
export type Machine = (signal: Signal) => Command[];

/** What a machine is built from: a flow's shape, without its text. */
export interface Plan<Shape = unknown> {
  machine: string;
  shape: Shape;
}

/** Machines by name. Each takes the shape that its own plans carry. */
export type Machines = Record<string, (shape: never) => Machine>;
