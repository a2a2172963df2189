import { loadConfig } from '../../config/load.ts';
import { FlowError, formatProblem, readFlow } from '../../flow/load.ts';
import type { FlowDefinition } from '../../flow/types.ts';
import { type FlowInput, withAbsoluteTarget } from '../../runtime/flow-spec.ts';
import type { StartFlags, WorkspaceFlags } from '../flags.ts';
import { followRun } from '../follow-run.ts';
import { readInput } from '../read-input.ts';
import { checkSarif, writeSarif } from '../sarif-file.ts';
import type { Terminal } from '../terminal.ts';
import { withRunner } from '../with-runner.ts';
import { workflowHint } from '../workflow-hint.ts';

export interface FlowRunFlags extends StartFlags, WorkspaceFlags {
  param?: Record<string, string>;
  input?: string;
  sarif?: string;
  dryRun?: boolean;
}

export async function runFlow(name: string, flags: FlowRunFlags, terminal: Terminal): Promise<void> {
  const { flow, given } = await flowToRun(name, flags, terminal);
  checkSarif(flags.sarif, flow);
  const { text: input, late } = await readInput(flags.input, flow.kind === 'handoff' && !flags.dryRun, terminal);
  if (flags.dryRun) return (await import('./flow-dry-run.ts')).showDryRun(flow, { ...given, input }, flags, terminal);
  const options = { ...given, input, runId: flags.runId };
  const result = await withRunner(flags, terminal, (runner) =>
    followRun(terminal, flags, (watch) => runner.runFlow(flow, { ...options, ...watch }), { signal: late }),
  );
  await writeSarif(flags.sarif, result, terminal);
}

/** Reads a flow against the config, so that every mistake comes at once with its line, and shows its warnings. */
export async function flowToRun(
  name: string,
  flags: FlowRunFlags,
  terminal: Terminal,
): Promise<{ flow: FlowDefinition; given: FlowInput }> {
  const { param = {}, workspace, allow, keepTranscripts } = flags;
  const params = workspace === undefined ? withAbsoluteTarget(param) : param;
  const catalogue = { ...loadConfig({ file: flags.config }), tools: [] };
  try {
    const { flow, file, warnings } = readFlow(name, params, { catalogue });
    for (const warning of warnings) terminal.note(formatProblem(warning));
    return { flow, given: { workspace, allow, keepTranscripts, source: { file, params } } };
  } catch (error) {
    const hint = await workflowHint(name, 'run');
    throw hint ? new FlowError(hint) : error;
  }
}
