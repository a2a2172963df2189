import type { Command } from 'commander';
import { WeirError } from '../../base/errors.ts';
import type { ImproveInput } from '../../improve/spec.ts';
import { type StartFlags, wholeNumber, withStartFlags } from '../flags.ts';
import type { Terminal } from '../terminal.ts';

export function define(command: Command, terminal: Terminal): void {
  command
    .option('--target <dir>', 'a git checkout, or a folder in one', '.')
    .option('--cycles <n>', 'audit and fix at most this many times', wholeNumber, 1)
    .option('--branch <name>', 'the new branch for the fixes (default: weir/improve-…)');
  withStartFlags(command).action(async (flags: StartFlags & ImproveInput) => {
    if (flags.temporal !== undefined) {
      throw new WeirError(
        'input',
        "weir improve works in a git worktree on this machine, so a cluster's workers cannot run it.",
      );
    }
    const [{ improveSpec }, { followRun }, { withRunner }] = await Promise.all([
      import('../../improve/spec.ts'),
      import('../follow-run.ts'),
      import('../with-runner.ts'),
    ]);
    await withRunner(flags, terminal, async (runner) => {
      const spec = await improveSpec(flags, runner);
      await followRun(terminal, flags, (watch) => runner.start(spec, { runId: flags.runId, ...watch }));
    });
  });
}
