import { formatProblem, readFlow } from '../../flow/load.ts';
import type { StartFlags, WorkspaceFlags } from '../flags.ts';
import { followRun } from '../follow-run.ts';
import { readInput } from '../read-input.ts';
import { checkSarif, writeSarif } from '../sarif-file.ts';
import type { Terminal } from '../terminal.ts';
import { withRunner } from '../with-runner.ts';

export interface FlowRunFlags extends StartFlags, WorkspaceFlags {
  param?: Record<string, string>;
  input?: string;
  sarif?: string;
  dryRun?: boolean;
}

export async function runFlow(name: string, flags: FlowRunFlags, terminal: Terminal): Promise<void> {
  const { param: params = {}, workspace, allow, keepTranscripts, runId } = flags;
  const { flow, file, warnings } = readFlow(name, params);
  for (const warning of warnings) terminal.note(formatProblem(warning));
  checkSarif(flags.sarif, flow);
  const { text: input, late } = await readInput(flags.input, flow.kind === 'handoff' && !flags.dryRun, terminal);
  const given = { input, workspace, allow, keepTranscripts, runId, source: { file, params } };
  const result = await withRunner(flags, terminal, (runner) =>
    followRun(terminal, flags, (watch) => runner.runFlow(flow, { ...given, ...watch }), { signal: late }),
  );
  await writeSarif(flags.sarif, result, terminal);
}
