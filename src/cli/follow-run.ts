import type { RunView } from '../journal/view.ts';
import type { Watch } from '../runtime/host.ts';
import type { RunResult } from '../runtime/result.ts';
import { noticeLine, progressLine } from './event-lines.ts';
import { EXIT_FOR_RUN } from './exit-status.ts';
import type { RunFlags } from './flags.ts';
import { interruptible } from './interrupt.ts';
import type { Presentation } from './presenters.ts';
import { nextSteps, outputText, runsCommand, summaryLine } from './run-report.ts';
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
  terminal.note([terminal.live ? '\n' : '', lines([summaryLine(result), ...nextSteps(result, flags)])]);
  process.exitCode = shown?.exitStatus ?? EXIT_FOR_RUN[result.status];
  return result;
}

/** The part of `followRun` that lasts while the run does: progress, approvals and Ctrl-C. `brief` leaves only notices behind. */
export async function watchRun(
  terminal: Terminal,
  flags: RunFlags,
  start: (watch: Watch) => Promise<RunResult>,
  { signal, brief }: { signal?: AbortSignal; brief?: boolean } = {},
): Promise<{ result: RunResult; view?: RunView }> {
  let run: { id: string; view: RunView } | undefined;
  const lineFor = brief ? noticeLine : progressLine;
  const watch: Watch = {
    onStart(started) {
      run = started;
      if (!brief) terminal.note(`run: ${run.id}`);
    },
    onEvent(event, view) {
      const line = lineFor(event, view);
      if (line) terminal.note(line);
    },
  };
  const sayHowToResume = (): void => run && terminal.note(`Resume it with: ${runsCommand('resume', run.id, flags)}`);
  try {
    const result = await interruptible(
      terminal,
      (stop) => start({ ...watch, signal: signal ? AbortSignal.any([stop, signal]) : stop }),
      () => {
        if (terminal.json) terminal.printJson({ run_id: run?.id, status: 'interrupted' });
        sayHowToResume();
      },
    );
    return { result, view: run?.view };
  } catch (error) {
    sayHowToResume();
    throw error;
  }
}
