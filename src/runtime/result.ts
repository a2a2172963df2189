import type { TaskStatus } from '../engine/machine.ts';
import type { ApprovalRequest, AuditEntry, RunStatus } from '../journal/events.ts';
import type { RunSpec } from '../journal/types.ts';
import type { RunView, TaskView, Usage } from '../journal/view.ts';
import { type Label, PUBLIC } from '../trust/label.ts';

export type Taint = Pick<Label, 'confidentiality' | 'integrity'>;

export interface TaskResult {
  status: TaskStatus;
  output: string | null;
  /** Why it failed, was skipped or was cancelled. */
  error: string | null;
  attempts: number;
  taint: Taint;
  usage: Usage;
  /** The output as a value, for a task with an `output_schema` or a `for_each`. */
  data?: unknown;
  score?: number;
  /** How often a back-edge sent the work to it. */
  iterations?: number;
  loop_exhausted?: boolean;
  /** In a rerun: whether the earlier result was taken over, and why or why not. */
  rerun?: { reused: boolean; reason: string };
}

/** What `--json` prints. */
export interface RunResult {
  run_id: string;
  name: string;
  kind: string;
  status: RunStatus;
  output: string | null;
  /** The output as a value, where it has one. */
  data?: unknown;
  /** Why the run is not complete. */
  error: string | null;
  taint: Taint;
  usage: Usage;
  duration_ms: number;
  tasks: Record<string, TaskResult>;
  path?: string[];
  hops?: number;
  /** What the run waits for a person to answer. */
  requests: ApprovalRequest[];
  refusals: Pick<AuditEntry, 'task' | 'action' | 'reason'>[];
  warnings: { task?: string; message: string }[];
}

const taintOf = ({ confidentiality, integrity }: Label): Taint => ({ confidentiality, integrity });

/** @param answered Requests that a person has answered since the run last looked. */
export function resultOf(
  run: { id: string; status: RunStatus; spec: Pick<RunSpec, 'name' | 'kind' | 'plan'> },
  view: RunView,
  answered: ReadonlyMap<string, boolean> = new Map(),
): RunResult {
  const { id, status, spec } = run;
  const record = view.outputRef === undefined ? undefined : view.records.get(view.outputRef);
  const entry = spec.kind === 'handoff' ? (spec.plan.shape as { entry: string }).entry : undefined;
  return {
    run_id: id,
    name: spec.name,
    kind: spec.kind,
    status,
    output: record?.output ?? null,
    data: record?.outcome.facts && 'planned' in (record.outcome.facts as object) ? undefined : record?.data,
    error: status === 'completed' || status === 'running' ? null : reasonOf(view),
    taint: taintOf(view.taint),
    usage: view.usage,
    duration_ms: view.activeMs,
    tasks: taskResults(view, status),
    ...(entry !== undefined && { path: [entry, ...view.handoffs.map(({ to }) => to)], hops: view.handoffs.length }),
    requests: [...view.approvals.values()].filter(
      (request) => !answered.has(request.id) && !answered.has(request.standing ?? ''),
    ),
    refusals: view.audit
      .filter(({ decision }) => decision === 'refused')
      .map(({ task, action, reason }) => ({ task, action, reason })),
    warnings: view.warnings,
  };
}

/** The machine names the task that failed, and the task's record says why. */
function reasonOf(view: RunView): string {
  if (view.status === 'running' || !view.reason) return 'The process that ran it ended before the run did.';
  const failed = view.tasks.get(/^the task "(.*)" did not complete$/s.exec(view.reason)?.[1] ?? '');
  const cause = failed?.record?.error ?? failed?.reason;
  return cause ? `The task "${failed?.id}" did not complete: ${cause}` : view.reason;
}

function taskResults(view: RunView, status: RunStatus): RunResult['tasks'] {
  // An object with no prototype takes thousands of keys several times faster, and `__proto__` as any other.
  const results: RunResult['tasks'] = Object.create(null);
  for (const task of view.tasks.values()) results[task.id] = taskResult(task, status);
  return Object.setPrototypeOf(results, Object.prototype);
}

function taskResult({ status, reason, record, usage, iterations }: TaskView, run: RunStatus): TaskResult {
  const result: TaskResult = {
    status: status === 'running' && run !== 'running' ? 'pending' : status,
    output: record?.output ?? null,
    error:
      status === 'failed' || status === 'skipped' || status === 'cancelled' ? (record?.error ?? reason ?? null) : null,
    attempts: record?.attempts ?? (usage.model_calls > 0 || status === 'completed' ? 1 : 0),
    taint: taintOf(record?.label ?? PUBLIC),
    usage,
  };
  if (record?.data !== undefined && record.outcome.facts === undefined) result.data = record.data;
  if (record?.score !== undefined) result.score = record.score;
  if (iterations > 0) result.iterations = iterations;
  if (record?.loopExhausted) result.loop_exhausted = true;
  if (record?.rerun) result.rerun = record.rerun;
  return result;
}
