import { dirname } from 'node:path';
import type { JobContext, JobResult } from '../agent/job.ts';
import { approvalId } from '../agent/job.ts';
import { cached } from '../agent/workbench.ts';
import { projectCommand, runProjectCommand, sandboxAvailable } from '../tools/project-command.ts';
import { workspaceLabel } from '../trust/label.ts';
import { relocated } from './dependencies.ts';
import { siteOf, Worktree } from './worktree.ts';

/** The project's tests. They are found once, before any edit, so that no fix can choose what judges it. */
export interface Suite {
  command: string[];
  cwd: string;
}

/** The `data` of the `prepare` job. */
export interface Prepared extends Suite {
  commit: string;
}

/** How the tests failed, in a sentence and in their own words. Absent when they passed. */
export type TestFailure = { verdict: string; output: string } | undefined;

const NO_SANDBOX =
  "weir improve runs the project's tests on code that a model has edited, and this machine has no working sandbox " +
  '(bubblewrap or sandbox-exec). That code could read and change your files, and reach the network.';

/** Makes the worktree, and shows that the tests pass in it. It calls no model. */
export async function prepareJob(job: JobContext): Promise<JobResult> {
  const { bench } = job;
  const { base, worktree: top } = siteOf(bench);
  if (bench.spec.rerunOf) throw new Error('An improve run cannot be rerun. Start another with "weir improve".');
  const giveUp = async (error: string): Promise<JobResult> => {
    await Worktree.remove(bench);
    return { status: 'failed', error };
  };
  if (!(await mayRunTests(job))) return giveUp('A person refused to let the tests run without a sandbox.');
  const worktree = await Worktree.open(bench, base);
  const suite = await job.step<Suite | null>('suite', '', () => {
    for (let cwd = bench.config.commands.test ? top : bench.spec.workspace; ; cwd = dirname(cwd)) {
      const command = projectCommand(cwd, 'test', bench.config);
      if (command || cwd === top) return command ? { command, cwd } : null;
    }
  });
  if (!suite) {
    return giveUp('The project has no test command, so no fix could be checked. Set "commands.test" in the config.');
  }
  const failure = await runTests(job, 'tests', { worktree, suite, tree: base, maxChars: 6000 });
  if (failure) {
    const where = `at ${base.slice(0, 12)}, without your uncommitted and ignored files`;
    return giveUp(
      `The tests must pass before anything is changed. ${failure.verdict} It ran ${where}.\n${failure.output}`,
    );
  }
  await worktree.restore(base);
  return { output: `${suite.command.join(' ')} passes.`, data: { ...suite, commit: base } satisfies Prepared };
}

const sandboxed = ({ bench }: JobContext): boolean =>
  cached(bench, sandboxAvailable, () => sandboxAvailable(bench.env));

/** One answer covers the run. Each sitting seeks it before its first test, since it may have lost its sandbox. */
async function mayRunTests(job: JobContext): Promise<boolean> {
  if (sandboxed(job)) return true;
  return cached(job.bench, mayRunTests, () =>
    job.ask({ id: approvalId('consent', 'improve'), task: job.task, kind: 'consent', reason: NO_SANDBOX }),
  );
}

/** Runs the tests on exactly `tree`, as one step. Only their exit status counts. */
export async function runTests(
  job: JobContext,
  key: string,
  { worktree, suite, tree, maxChars }: { worktree: Worktree; suite: Suite; tree: string; maxChars: number },
): Promise<TestFailure> {
  const { bench, task, signal } = job;
  const { site, dependencies } = worktree;
  const timeoutSeconds = bench.config.limits.build_timeout;
  const summary = suite.command.join(' ');
  job.absorb(workspaceLabel('build output'));
  const { failure } = await job.step<{ failure: TestFailure }>(key, tree, async () => {
    if (!(await mayRunTests(job)))
      return { failure: { verdict: `A person refused to let ${summary} run.`, output: '' } };
    await worktree.restore(tree);
    const started = bench.now();
    job.emit({ type: 'tool_started', task, tool: 'tests' });
    const { exitCode, output, timedOut } = await runProjectCommand({
      ...suite,
      root: site.worktree,
      timeoutSeconds,
      signal,
      maxChars,
      sandbox: sandboxed(job),
      env: Object.fromEntries(Object.entries(bench.env).map(([name, value = '']) => [name, relocated(value, site)])),
      readable: [site.repository, ...dependencies.linked],
      // With the checkout hidden, tests that would load its code in place of the fix fail at the start.
      secretPaths: [...bench.secretPaths, site.checkout],
    });
    const outcome = timedOut ? `was stopped after ${timeoutSeconds} s` : `failed with exit status ${exitCode}`;
    const error = exitCode === 0 ? undefined : `${summary} ${outcome}.`;
    job.emit({ type: 'tool_ended', task, tool: 'tests', summary, error, ms: bench.now() - started });
    return { failure: error === undefined ? undefined : { verdict: error, output: output.trim() } };
  });
  return failure;
}
