import type { Watch } from '../../runtime/host.ts';
import type { RunResult } from '../../runtime/result.ts';
import type { Runner } from '../../runtime/runner.ts';
import type { StartFlags } from '../flags.ts';
import { followRun } from '../follow-run.ts';
import { presentStored } from '../presenters.ts';
import type { Terminal } from '../terminal.ts';
import { withRunner } from '../with-runner.ts';

export interface ResumeFlags extends StartFlags {
  param?: Record<string, string>;
}

export function resumeRun(id: string, flags: ResumeFlags, terminal: Terminal): Promise<void> {
  return follow(flags, terminal, (runner, watch) => runner.resume(id, { params: flags.param, ...watch }));
}

export function rerun(id: string, flags: ResumeFlags & { from?: string }, terminal: Terminal): Promise<void> {
  const { param: params, from, runId } = flags;
  return follow(flags, terminal, (runner, watch) => runner.rerun(id, { params, from, runId, ...watch }));
}

async function follow(
  flags: ResumeFlags,
  terminal: Terminal,
  start: (runner: Runner, watch: Watch) => Promise<RunResult>,
): Promise<void> {
  await withRunner(flags, terminal, (runner) =>
    followRun(terminal, flags, (watch) => start(runner, watch), {
      present: (result) => presentStored(result, runner.runs),
    }),
  );
}
