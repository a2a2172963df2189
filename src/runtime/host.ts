import type { JobFunction } from '../agent/job.ts';
import type { Workbench } from '../agent/workbench.ts';
import type { Machines } from '../engine/machine.ts';
import type { ApprovalRequest, RunEvent } from '../journal/events.ts';
import type { Journal, OwnedRun } from '../journal/types.ts';
import type { RunView } from '../journal/view.ts';

/** The state machines and jobs of some kinds of run. */
export interface Kinds {
  machines: Machines;
  jobs: Record<string, JobFunction>;
}

/** `always` also covers such calls for the rest of the run, where the request has `standing`. Nothing: leave it open. */
export type ApprovalAnswer = boolean | 'always' | undefined;

/** How a caller follows and steers a run. */
export interface Watch {
  /** Stops the run, resumably, once side effects under way have ended. */
  signal?: AbortSignal;
  /** Called once the run is stored, with a view that is kept up to date from then on. */
  onStart?(run: { id: string; view: RunView }): void;
  /** Called with each event, once it is committed and the view shows it. */
  onEvent?(event: RunEvent, view: RunView): void;
  /** Asked for each request while other tasks go on. `signal` aborts when the answer is no longer needed. */
  onApproval?(request: ApprovalRequest, signal: AbortSignal): ApprovalAnswer | Promise<ApprovalAnswer>;
}

/** A run that has been taken up, ready for a host. */
export interface Sitting {
  journal: Journal;
  log: OwnedRun;
  bench: Workbench;
  kinds: Kinds;
  /** The history so far. The host keeps it current. */
  view: RunView;
  watch: Watch;
}

/** Carries a run forward until it ends, waits or is stopped. It writes `run_ended`, and releases the log. */
export type Host = (sitting: Sitting) => Promise<void>;

/** Stores a person's answer to a request. */
export function recordAnswer(
  journal: Journal,
  runId: string,
  request: ApprovalRequest,
  answer: boolean | 'always',
): Promise<void> {
  const ids = answer === 'always' && request.standing ? [request.id, request.standing] : [request.id];
  return journal.answer(runId, ids, answer !== false);
}

export function timeLimitReason(seconds: number): string {
  return `The run has used its time limit of ${seconds} s. Resume it with a higher --max-time.`;
}
