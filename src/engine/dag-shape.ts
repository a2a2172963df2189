/** What the DAG machine is built from, and what it exchanges with its jobs. */

export interface DagShape {
  tasks: DagTask[];
  maxHops?: number;
  /** Tasks that planners may add, in all. */
  generatedTasks: number;
  /** A last job adds to the output how much of the workspace was read. */
  coverage?: boolean;
}

export interface DagTask {
  id: string;
  dependsOn: string[];
  /** It runs if any input completed, though others failed. */
  tolerant?: boolean;
  /** It adds tasks, so the path through it is longer than it looks. */
  expands?: boolean;
  loops?: { target: string; limit: number }[];
  /** See `Job.line`. It holds among the tasks of one flow, plan or list. */
  line?: string;
}

export interface TaskResultRef {
  task: string;
  status: 'completed' | 'failed' | 'skipped' | 'not_taken';
  ref?: string;
}

/** The input of a `task` job. */
export interface TaskInput {
  /** The task in the flow file that this one is, or descends from. */
  written: string;
  /** Its place in a planner's plan or a `for_each` list, and the record that holds that. */
  from?: { kind: 'plan' | 'list'; ref: string; index: number };
  inputs: TaskResultRef[];
  /** The task whose back-edge sent the work here. */
  feedback?: { task: string; ref: string };
  /** The back-edges, by index, that may not fire again. */
  spentLoops?: number[];
  /** For a planner: how many planners are above it, and how many tasks the run may still add. */
  room?: { depth: number; tasks: number };
}

export interface PlannedTask {
  id: string;
  /** A number is the index of another task in the plan. */
  dependsOn: (string | number)[];
  expands?: boolean;
  line?: string;
}

export interface TaskFacts {
  /** Its `when` was false. */
  notTaken?: boolean;
  firedLoop?: number;
  planned?: PlannedTask[];
  /** The length of its `for_each` list. */
  items?: number;
}

/** The input of a `gather` job, which joins a `for_each` task's results, or of a `coverage` job. */
export interface GatherInput {
  ref: string;
  parts: TaskResultRef[];
}
