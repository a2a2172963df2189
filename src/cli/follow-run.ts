import type { RunView } from '../journal/view.ts';
import type { Watch } from '../runtime/host.ts';
import type { RunResult } from '../runtime/result.ts';
import { EXIT_FOR_RUN } from './exit-status.ts';
import type { RunFlags } from './flags.ts';
import { interruptible } from './interrupt.ts';
import type { Presentation } from './presenters.ts';
import { progressFor } from './progress.ts';
import { concerns, nextSteps, outputText, runsCommand, summaryLine } from './run-report.ts';
import { lines } from './styled-text.ts';
import type { Terminal } from './terminal.ts';

export interface Following {
  /** Called for every outcome, also a failed, waiting or interrupted run. The view is absent if nothing was left to run. */
  present?(result: RunResult, view?: RunView): Presentation | Promise<Presentation>;
  /** Stops the run as Ctrl-C does. */
  signal?: AbortSignal;
}

/** Shows a run as it goes, prints its result and what to do next, and sets the exit status. */
export async function followRun(
  terminal: Terminal,
  flags: RunFlags,
  start: (watch: Watch) => Promise<RunResult>,
  { present, signal }: Following = {},
): Promise<RunResult> {
  const { result, view } = await watchRun(terminal, flags, start, { signal });
  const shown = await present?.(result, view);
  terminal.result(shown?.json ?? result, () => shown?.text ?? outputText(result));
  const gap = terminal.live && process.stdout.isTTY && (terminal.json || shown?.text || result.output) ? '\n' : '';
  terminal.note([gap, lines([summaryLine(result), ...nextSteps(result, flags)])]);
  process.exitCode = shown?.exitStatus ?? EXIT_FOR_RUN[result.status];
  return result;
}

/** The part of `followRun` that lasts while the run does: progress, approvals and Ctrl-C. `brief` leaves only notices behind. */
export async function watchRun(
  terminal: Terminal,
  flags: RunFlags,
  start: (watch: Watch) => Promise<RunResult>,
  { signal, brief = false }: { signal?: AbortSignal; brief?: boolean } = {},
): Promise<{ result: RunResult; view?: RunView }> {
  let run: { id: string; view: RunView } | undefined;
  const progress = await progressFor(terminal, brief);
  const prompts =
    terminal.interactive && !process.stdin.readableEnded ? await import('./approval-prompt.ts') : undefined;
  const watchUntil = (stop: AbortSignal): Watch => ({
    signal: stop,
    onStart(started) {
      run = started;
      progress.begin(run.id, run.view);
      const refusals = run.view.audit.filter(({ decision }) => decision === 'refused');
      for (const line of concerns({ warnings: run.view.warnings, refusals })) terminal.note(line);
    },
    onEvent: (event, view) => progress.show(event, view),
    onApproval: prompts?.approvalPrompt(terminal, stop),
  });
  const leave = (): void => {
    progress.end();
    if (run) terminal.note(`Resume it with: ${runsCommand('resume', run.id, flags)}`);
  };
  try {
    const result = await interruptible(
      terminal,
      (stop) => start(watchUntil(signal ? AbortSignal.any([stop, signal]) : stop)),
      () => {
        leave();
        if (terminal.json) terminal.printJson({ run_id: run?.id, status: 'interrupted' });
      },
    );
    progress.end();
    if (!run) for (const line of concerns(result)) terminal.note(line);
    return { result, view: run?.view };
  } catch (error) {
    leave();
    throw error;
  }
}
