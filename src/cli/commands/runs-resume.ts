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
  out?: string;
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
    const spec = async () => (await runs.journal()).spec(id);
    if (flags.sarif) checkSarif(flags.sarif, (await spec()).flow);
    const writeOut =
      flags.out === undefined
        ? undefined
        : (await import('./auto-run.ts')).storedOut(flags.out, await spec(), runs, terminal);
    const present = (ended: RunResult) => presentStored(ended, runs);
    const result = await followRun(terminal, flags, (watch) => start(runner, watch), { present });
    await writeSarif(flags.sarif, result, terminal);
    await writeOut?.(result);
  });
}
