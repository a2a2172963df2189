import { WeirError } from '../base/errors.ts';
import { allKinds } from '../kinds/index.ts';
import { Runner, type RunnerOptions } from '../runtime/runner.ts';
import type { RunFlags } from './flags.ts';
import { modelNotices } from './model-notices.ts';
import type { Terminal } from './terminal.ts';

/** Makes the `Runner` that the flags describe, and closes it after `work`. `more` wins over the flags. */
export async function withRunner<T>(
  flags: RunFlags,
  terminal: Terminal,
  work: (runner: Runner) => Promise<T>,
  more: RunnerOptions = {},
): Promise<T> {
  if (flags.temporal !== undefined || flags.database !== undefined)
    throw new WeirError('input', 'This build cannot reach a cluster.');
  const runner = new Runner({
    model: flags.model,
    baseUrl: flags.baseUrl,
    configFile: flags.config,
    concurrency: flags.concurrency,
    budget: { tokens: flags.maxTokens, cost: flags.maxCost, seconds: flags.maxTime },
    kinds: allKinds,
    ...modelNotices(terminal),
    ...more,
  });
  try {
    return await work(runner);
  } finally {
    await runner.close();
  }
}
