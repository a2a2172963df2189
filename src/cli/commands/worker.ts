import type { Command } from 'commander';
import { WeirError } from '../../base/errors.ts';
import { type ClusterFlags, duration, repeated, type SharedFlags, wholeNumber, withClusterFlags } from '../flags.ts';
import { interruptible } from '../interrupt.ts';
import { modelNotices } from '../model-notices.ts';
import type { Terminal } from '../terminal.ts';

interface WorkerFlags extends SharedFlags, ClusterFlags {
  workspace?: string[];
  jobs?: number;
  concurrency?: number;
  deadAfter?: number;
}

/** Trouble with a server meets every job at once, and one line says it for all. */
const QUIET_MS = 10_000;

export function define(command: Command, terminal: Terminal): void {
  withClusterFlags(command)
    .option('--config <file>', 'read this config file')
    .option('--model <name>', 'the model for a task and a run that name none')
    .option(
      '--workspace <dir>',
      'serve this folder and all below it; repeat it for more (default: the current one)',
      repeated,
    )
    .option('--jobs <n>', 'tasks at once (default: 64)', wholeNumber)
    .option('--concurrency <n>', 'model calls in flight at each endpoint, from all workers together', wholeNumber)
    .option('--dead-after <time>', 'silence after which its tasks go to other workers (default: 20s)', duration)
    .action((flags: WorkerFlags) => work(flags, terminal));
}

async function work(flags: WorkerFlags, terminal: Terminal): Promise<void> {
  const { temporal, database, model, baseUrl, concurrency, jobs, deadAfter } = flags;
  if (!temporal || !database) throw new WeirError('input', 'A worker needs --temporal HOST:PORT and --database URL.');
  const { loadWorkerSdk, runWorker } = await import('../../cluster/worker.ts');
  let last = { message: '', at: 0 };
  const onWarning = (message: string): void => {
    if (message === last.message && Date.now() - last.at < QUIET_MS) return;
    last = { message, at: Date.now() };
    terminal.warn(message);
  };
  const [{ DefaultLogger, Runtime }] = await loadWorkerSdk();
  Runtime.install({
    logger: new DefaultLogger('ERROR', ({ message }) => onWarning(`Temporal: ${message}`)),
    telemetryOptions: { logging: { filter: { core: 'ERROR', other: 'ERROR' }, forward: {} } },
    shutdownSignals: [],
  });
  await interruptible(terminal, (signal) =>
    runWorker({
      ...{ temporal, database, model, baseUrl, concurrency, jobs, deadAfter, signal, onWarning },
      ...modelNotices(terminal),
      configFile: flags.config,
      workspaces: flags.workspace,
      onReady: ({ name, queue, models, workspaces }) =>
        terminal.result(
          { status: 'ready', worker: name, queue, models, workspaces },
          () =>
            `The worker ${name} is ready.\nModels: ${models.join(', ') || 'the default one'}\nWorkspaces: ${workspaces.join(', ')}`,
        ),
    }),
  );
}
