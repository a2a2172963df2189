import type { Watch } from '../../runtime/host.ts';
import type { RunResult } from '../../runtime/result.ts';
import type { Runner } from '../../runtime/runner.ts';
import type { StartFlags } from '../flags.ts';
import { followRun } from '../follow-run.ts';
import { presentStored } from '../presenters.ts';
import { checkSarif, writeSarif } from '../sarif-file.ts';
import type { Terminal } from '../terminal.ts';
import { withRunner } from '../with-runner.ts';

export interface ResumeFlags extends StartFlags {
  param?: Record<string, string>;
  sarif?: string;
}

export function resumeRun(id: string, flags: ResumeFlags, terminal: Terminal): Promise<void> {
  return follow(id, flags, terminal, (runner, watch) => runner.resume(id, { params: flags.param, ...watch }));
}

export function rerun(id: string, flags: ResumeFlags & { from?: string }, terminal: Terminal): Promise<void> {
  const { param: params, from, runId } = flags;
  return follow(id, flags, terminal, (runner, watch) => runner.rerun(id, { params, from, runId, ...watch }));
}

async function follow(
  id: string,
  flags: ResumeFlags,
  terminal: Terminal,
  start: (runner: Runner, watch: Watch) => Promise<RunResult>,
): Promise<void> {
  await withRunner(flags, terminal, async (runner) => {
    const { runs } = runner;
    if (flags.sarif) checkSarif(flags.sarif, (await (await runs.journal()).spec(id)).flow);
    const present = (ended: RunResult) => presentStored(ended, runs);
    await writeSarif(
      flags.sarif,
      await followRun(terminal, flags, (watch) => start(runner, watch), { present }),
      terminal,
    );
  });
}
