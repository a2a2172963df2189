import { USUAL_TURNS } from '../agent/conversation.ts';
import { needsJudge, passesNeeded } from '../flow/agent-rules.ts';
import type { Task } from '../flow/types.ts';

/** Model calls, if nothing fails, is retried or has to be condensed. `max` is null where only a run can tell. */
export interface CallRange {
  min: number;
  max: number | null;
}

export const sumOf = (ranges: CallRange[]): CallRange =>
  ranges.reduce((a, b) => ({ min: a.min + b.min, max: a.max === null || b.max === null ? null : a.max + b.max }), {
    min: 0,
    max: 0,
  });

export function times(a: CallRange, b: CallRange): CallRange {
  if (a.max === 0 || b.max === 0) return { min: 0, max: 0 };
  return { min: a.min * b.min, max: a.max === null || b.max === null ? null : a.max * b.max };
}

/** One turn of a task: its agent, its judge and its verifiers. A planner's range takes in the tasks that it adds. */
export function callsOfTask(task: Task, hasTools: boolean): CallRange {
  // An agent with tools may get one more turn, without them, to put its answer in the right form.
  const conversation = (turns: number, typed: boolean): CallRange => ({
    min: 1,
    max: hasTools ? turns + Number(typed) : 1,
  });
  const parts = [conversation(task.max_iterations ?? USUAL_TURNS.task, !!task.output_schema)];
  if (needsJudge(task)) parts.push({ min: 1, max: 1 });
  if (task.verification) {
    const verifiers = { min: passesNeeded(task.verification), max: task.verification.agents };
    parts.push(times(conversation(USUAL_TURNS.task, true), verifiers));
  }
  if (task.generates_tasks) parts.push({ min: 0, max: null });
  return sumOf(parts);
}
