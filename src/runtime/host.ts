import type { JobFunction } from '../agent/job.ts';
import type { Workbench } from '../agent/workbench.ts';
import { WeirError } from '../base/errors.ts';
import type { Job, Machines } from '../engine/machine.ts';
import type { ApprovalRequest, EventBody, RunEvent } from '../journal/events.ts';
import type { Budget, Inbox, Journal, OwnedRun } from '../journal/types.ts';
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

export function isAnswered({ id, standing }: ApprovalRequest, answers: Inbox['answers']): boolean {
  return answers.has(id) || (!!standing && answers.has(standing));
}

export function jobFunction(kinds: Kinds, { kind }: Job): JobFunction {
  return (
    kinds.jobs[kind] ?? (() => Promise.reject(new WeirError('setup', `This program has no job of the kind "${kind}".`)))
  );
}

/** Shows committed events to the view and the caller. `fault` hears what the caller's code throws. */
export function announce({ view, watch }: Sitting, events: RunEvent[], fault: (error: unknown) => void): void {
  for (const event of events) {
    view.apply(event);
    try {
      watch.onEvent?.(event, view);
    } catch (error) {
      fault(error);
    }
  }
}

/** Milliseconds until the run reaches its time limit. */
export function timeLeft({ bench, view }: Sitting): number {
  return (bench.budget.seconds ?? Infinity) * 1000 - view.activeMs;
}

/** How a sitting ends. */
export type Ended = Omit<Extract<EventBody, { type: 'run_ended' }>, 'type'>;

export const CANCELLED: Ended = { status: 'cancelled', reason: 'The run was cancelled.' };
export const INTERRUPTED: Ended = { status: 'interrupted', reason: 'The run was interrupted.' };

export function outOfTime({ seconds }: Budget): Ended {
  const reason = `The run has used its time limit of ${seconds} s. Resume it with a higher --max-time.`;
  return { status: 'waiting', reason };
}

/** The end of a sitting in which every open job is suspended. */
export function waitingFor(suspensions: { message: string; requests: ApprovalRequest[] }[]): Ended {
  const forBudget = suspensions.find(({ requests }) => requests.length === 0);
  return { status: 'waiting', reason: forBudget?.message ?? 'The run waits for a person.' };
}
