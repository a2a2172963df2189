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
  const { temporal, database } = flags;
  if (temporal !== undefined && database === undefined)
    throw new WeirError('input', '--temporal needs --database too: the PostgreSQL URL that the workers use.');
  const cluster =
    database === undefined
      ? undefined
      : await (await import('../cluster/index.ts')).openCluster({ database, temporal });
  let traces: Promise<unknown> | undefined;
  const runner = new Runner({
    model: flags.model,
    baseUrl: flags.baseUrl,
    configFile: flags.config,
    concurrency: flags.concurrency,
    budget: { tokens: flags.maxTokens, cost: flags.maxCost, seconds: flags.maxTime },
    kinds: allKinds,
    journal: cluster?.journal,
    host: cluster?.host,
    waitLater(sent) {
      traces = Promise.allSettled([traces, sent]).then(() => {});
    },
    ...modelNotices(terminal),
    ...more,
  });
  try {
    return await work(runner);
  } finally {
    await runner.close();
    await cluster?.close();
    await traces;
  }
}
