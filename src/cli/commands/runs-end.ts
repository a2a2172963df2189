import { counted } from '../figures.ts';
import type { RunFlags } from '../flags.ts';
import type { Terminal } from '../terminal.ts';
import { withRunner } from '../with-runner.ts';

export async function cancelRun(id: string, flags: RunFlags, terminal: Terminal): Promise<void> {
  const result = await withRunner(flags, terminal, ({ runs }) => runs.cancel(id));
  terminal.result(result, () => {
    if (result.status === 'cancelled') return `Cancelled ${id}.`;
    return result.status === 'completed'
      ? `${id} completed before it could be cancelled.`
      : `${id} is cancelled once the calls that change things have ended.`;
  });
}

export async function pruneRuns(
  flags: RunFlags & { olderThan?: number; all?: boolean },
  terminal: Terminal,
): Promise<void> {
  const { olderThan = 0, all } = flags;
  const deleted = await withRunner(flags, terminal, ({ runs }) => runs.prune({ olderThanMs: olderThan * 1000, all }));
  terminal.result({ deleted }, () => `Deleted ${counted(deleted.length, 'run')}.`);
}
