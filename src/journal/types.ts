import type { Persona } from '../config/types.ts';
import type { Plan } from '../engine/machine.ts';
import type { FlowDefinition } from '../flow/types.ts';
import type { Operation } from '../trust/capabilities.ts';
import type { Label } from '../trust/label.ts';
import type { JobRecord, RunEvent, RunStatus } from './events.ts';

export interface Budget {
  tokens?: number;
  /** US dollars. */
  cost?: number;
  /** Seconds during which a process was running it. */
  seconds?: number;
}

/** What the person chose when starting a run. Resuming keeps each unless it is given again. It holds no key. */
export interface RunSettings {
  model?: string;
  baseUrl?: string;
  concurrency?: number;
  configFile?: string;
  budget?: Budget;
}

/** A run's own copy of all that defines it. Plain JSON. */
export interface RunSpec<Data = unknown> {
  name: string;
  /** `dag`, `handoff`, `iterative`, or the kind that another user of the engine gives its runs. */
  kind: string;
  plan: Plan;
  flow?: FlowDefinition;
  /** Where the flow was read from, with the parameters that the person passed. */
  source?: { file: string; params: Record<string, unknown> };
  /** Whatever the jobs of this kind of run need besides. */
  data?: Data;
  input?: { text: string; label: Label };
  /** Earlier turns of a chat. The input's label covers them. */
  history?: { role: 'user' | 'assistant'; text: string }[];
  workspace: string;
  personas: Record<string, Persona>;
  allow: Operation[];
  keepTranscripts: boolean;
  /** Results of that run are reused where they still hold, except from the task `from`. */
  rerunOf?: { run: string; from?: string };
}

export interface RunSummary {
  id: string;
  name: string;
  kind: string;
  /** A run whose owner died reads as `interrupted`. */
  status: RunStatus;
  createdAt: number;
  updatedAt: number;
  settings: RunSettings;
  /** False once the transcripts of a finished run have been deleted. */
  hasTranscripts: boolean;
}

/** One finished effect or outside read of a job. */
export interface Step<Result = unknown> {
  job: string;
  /** Its place in the job. */
  key: string;
  /** A digest of what was asked. */
  request: string;
  result: Result;
}

export interface Cells<Value> {
  get(key: string): Value | undefined;
  set(key: string, value: Value): void;
  delete(key: string): void;
  entries(): [string, Value][];
}

/**
 * A run's journal, as its jobs use it. Writes are committed in order, in groups, without being asked for; those made
 * in one synchronous stretch commit together. Once a commit has failed, nothing more is written.
 */
export interface RunLog {
  append(event: RunEvent): void;
  appendStep(step: Step): void;
  /** Resolves when all that was written so far would survive a kill; with `sync`, a power cut too. */
  committed(options?: { sync?: boolean }): Promise<void>;
  record(ref: string): Promise<JobRecord | undefined>;
  /** What an unfinished job has recorded, oldest first. */
  steps(job: string): Promise<Step[]>;
  /** The history so far. */
  events(): Promise<RunEvent[]>;
  /**
   * Runs `work` alone on a small space of state that jobs share, such as a mailbox. Its changes commit together with
   * what it appends. Values are plain JSON, and are replaced rather than changed in place.
   */
  exclusive<Value, Result>(space: string, work: (cells: Cells<Value>) => Result): Promise<Result>;
  /** Resolves when the space may have changed. */
  changed(space: string): Promise<void>;
  /** What people have said from outside. */
  inbox(): Promise<Inbox>;
}

export interface Inbox {
  /** By request id: whether it was approved. */
  answers: Map<string, boolean>;
  cancelled: boolean;
}

/** The log in the hands of the one process that owns the run. */
export interface OwnedRun extends RunLog {
  /** Called with each group of events once it is committed. */
  onCommit?: (events: RunEvent[]) => void;
  /** Commits what is left, with the status. The run is given up even if that fails. */
  release(ending?: { status: RunStatus; dropTranscripts?: boolean }): Promise<void>;
}

/** Every method throws a `WeirError`: `input` for an unknown run, `conflict` for a taken one, else `storage`. */
export interface Journal {
  /** Stores a new run, owned by the caller. */
  create(id: string, spec: RunSpec, settings: RunSettings): Promise<OwnedRun>;
  /** Takes up a stored run. With `settings`, it is marked as running under them. */
  claim(id: string, settings?: RunSettings): Promise<OwnedRun>;
  /** Newest first. `incomplete` leaves out completed and cancelled runs. */
  list(filter?: { incomplete?: boolean; limit?: number; offset?: number }): Promise<RunSummary[]>;
  summary(id: string): Promise<RunSummary>;
  spec(id: string): Promise<RunSpec>;
  /** The events after a cursor, with the cursor to pass next time. */
  events(id: string, after?: number): Promise<{ events: RunEvent[]; cursor: number }>;
  /** The recorded steps of a task's jobs, oldest first. */
  steps(id: string, task: string): Promise<Step[]>;
  /** Answers are final: an id that has one keeps it. */
  answer(id: string, requests: string[], approved: boolean): Promise<void>;
  requestCancel(id: string): Promise<void>;
  inbox(id: string): Promise<Inbox>;
  /** Deletes runs, and gives the ids of those deleted. A run with a living owner stays. */
  remove(ids: string[]): Promise<string[]>;
  close(): Promise<void>;
}
