import { excerpt } from '../../base/text.ts';
import { listedRun } from '../../server/run-detail.ts';
import { table } from '../columns.ts';
import { showStatus } from '../event-lines.ts';
import { showDate } from '../figures.ts';
import type { RunFlags } from '../flags.ts';
import { dim } from '../styled-text.ts';
import type { Terminal } from '../terminal.ts';
import { withRunner } from '../with-runner.ts';

export async function listRuns(
  flags: RunFlags & { incomplete?: boolean; limit?: number },
  terminal: Terminal,
): Promise<void> {
  const { incomplete, limit } = flags;
  const runs = await withRunner(flags, terminal, (runner) => runner.runs.list({ incomplete, limit }));
  terminal.result(runs.map(listedRun), () => {
    if (runs.length === 0) return void terminal.note(`There are no ${incomplete ? 'incomplete ' : ''}runs.`);
    const rows = runs.map((run) => [run.id, showStatus(run.status), showDate(run.createdAt), excerpt(run.name, 80)]);
    return table([['RUN', 'STATUS', 'STARTED', 'NAME'].map(dim), ...rows]);
  });
}
