import type { Machine } from '../engine/machine.ts';
import { run, runAll, type Script, scriptMachine } from '../engine/script.ts';

export interface ImproveShape {
  cycles: number;
}

/** The records of one cycle, so far. */
export interface CycleRefs {
  survey: string;
  audits: string[];
  fixes: string[];
}

/** What every job after `prepare` is told. */
export interface Progress {
  /** The record that names the branch's newest commit: that of `prepare`, or of the last fix that was kept. */
  head: string;
  prepare: string;
  cycles: CycleRefs[];
}

/** One entry of a list that a `survey` or `plan` job made. */
export interface EntryInput extends Omit<Progress, 'cycles'> {
  list: string;
  index: number;
}

export interface ListFacts {
  length: number;
}

export interface FixFacts {
  committed: boolean;
}

export function improveMachine(shape: ImproveShape): Machine {
  return scriptMachine(improve(shape));
}

function* improve(shape: ImproveShape): Script {
  const { ref: prepare } = yield* run({ task: 'prepare', kind: 'prepare', input: null });
  const cycles: CycleRefs[] = [];
  let head = prepare;
  let previous = ['prepare'];
  let blindAt: string | undefined;

  function* next<Facts>(task: string, kind: string, input: unknown = snapshot({ head, prepare, cycles })) {
    const done = yield* run<Facts>({ task, kind, input, dependsOn: previous });
    previous = [task];
    return done;
  }

  for (let cycle = 1, before = ''; cycle <= shape.cycles && head !== before; cycle++) {
    before = head;
    const survey = yield* next<ListFacts>(`survey[${cycle}]`, 'survey');
    const orders = Array.from({ length: survey.facts?.length ?? 0 }, (_, index) => {
      const input: EntryInput = { head, prepare, list: survey.ref, index };
      return { task: `audit[${cycle}.${index + 1}]`, kind: 'audit', input, dependsOn: previous, mayFail: true };
    });
    const audits = yield* runAll(orders);
    const fixes: string[] = [];
    cycles.push({ survey: survey.ref, audits: audits.map(({ ref }) => ref), fixes });
    if (orders.length > 0) previous = orders.map(({ task }) => task);
    if (cycle === 1 && audits.every(({ status }) => status !== 'completed')) blindAt = orders[0]?.task;

    const plan = yield* next<ListFacts>(`plan[${cycle}]`, 'plan');
    // One at a time: each fix is written for, and tested on, the commit before it.
    for (let index = 0; index < (plan.facts?.length ?? 0); index++) {
      const input: EntryInput = { head, prepare, list: plan.ref, index };
      const fix = yield* next<FixFacts>(`fix[${cycle}.${index + 1}]`, 'fix', input);
      fixes.push(fix.ref);
      if (fix.facts?.committed) head = fix.ref;
    }
  }
  const { ref } = yield* next('report', 'improve_report');
  // "Nothing to improve" would be a false result if no file could be examined.
  if (blindAt) return { status: 'failed', ref, reason: `the task "${blindAt}" did not complete` };
  return { status: 'completed', ref };
}

/** A job's input must not change after it has been given. */
function snapshot(progress: Progress): Progress {
  return { ...progress, cycles: progress.cycles.map((cycle) => ({ ...cycle, fixes: [...cycle.fixes] })) };
}
