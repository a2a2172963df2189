import type { RunResult } from '../runtime/result.ts';
import type { Runs } from '../runtime/runs.ts';
import type { Text } from './styled-text.ts';

/** How a command shows the end of its run. Each part that is absent is shown as for a flow. */
export interface Presentation {
  /** The document for `--json`. */
  json?: unknown;
  /** What goes to stdout otherwise. */
  text?: Text;
  exitStatus?: number;
}

/** Called for every outcome, also for a failed, waiting or interrupted run. */
export type Presenter = (result: RunResult, runs: Runs) => Presentation | Promise<Presentation>;

/** By kind of run, so that a resumed run ends as the command that started it would have ended. */
const PRESENTERS: Record<string, () => Promise<Presenter>> = {
  pipeline: async () => (await import('./commands/auto-run.ts')).presentPipeline,
};

export async function presentStored(result: RunResult, runs: Runs): Promise<Presentation> {
  const present = Object.hasOwn(PRESENTERS, result.kind) ? await PRESENTERS[result.kind]?.() : undefined;
  return present?.(result, runs) ?? {};
}
