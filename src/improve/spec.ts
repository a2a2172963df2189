import { randomBytes } from 'node:crypto';
import { mkdir, realpath } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { messageOf, WeirError } from '../base/errors.ts';
import type { RunSpec } from '../journal/types.ts';
import { baseSpec } from '../runtime/flow-spec.ts';
import type { Runner } from '../runtime/runner.ts';
import { Git } from './git.ts';
import type { ImproveShape } from './machine.ts';

export interface ImproveInput {
  /** A git checkout, or a folder in one. */
  target: string;
  cycles: number;
  /** A branch that does not exist yet. */
  branch?: string;
  keepTranscripts?: boolean;
}

/** The `data` of an improve run's spec. Its `workspace` is the target's counterpart in the worktree. */
export interface Site {
  /** The top of the person's checkout. */
  checkout: string;
  /** The `.git` folder that all worktrees of the repository share. */
  repository: string;
  worktree: string;
  branch: string;
  /** The commit that the branch starts from. */
  base: string;
}

/** Checks the request and makes its run's spec. The repository is only read. */
export async function improveSpec(input: ImproveInput, { config, env, home }: Runner): Promise<RunSpec<Site>> {
  const { target, cycles, keepTranscripts } = input;
  const common = baseSpec({ workspace: target, keepTranscripts }, config);
  const git = new Git(['-C', common.workspace], env);
  // Older ones ignore the settings that turn off hooks and filters.
  if ((await git.ask('config', 'core.fsmonitor')) !== 'false') {
    throw new WeirError('setup', 'weir improve needs git 2.31 or later.');
  }
  const checkout = await git.run('rev-parse', '--show-toplevel').catch((error: unknown) => {
    throw new WeirError('input', `${target} is not in a git checkout. ${messageOf(error)}`);
  });
  const base = await git.ask('rev-parse', '--verify', 'HEAD^{commit}');
  if (!base) throw new WeirError('input', `${target} has no commit yet. Commit the project first.`);
  const prefix = await git.run('rev-parse', '--show-prefix');
  if ((await git.ask('cat-file', '-e', `${base}:${prefix}`)) === undefined) {
    throw new WeirError('input', `Nothing in ${target} is committed. Commit it first.`);
  }

  const name = `improve-${randomBytes(4).toString('hex')}`;
  const { branch = `weir/${name}` } = input;
  if ((await git.ask('check-ref-format', '--branch', branch)) !== branch) {
    throw new WeirError('input', `${JSON.stringify(branch)} is not a valid name for a branch.`);
  }
  const branches = (await git.run('for-each-ref', '--format=%(refname:strip=2)', 'refs/heads')).split('\n');
  const clash = branches.find((other) => `${other}/`.startsWith(`${branch}/`) || branch.startsWith(`${other}/`));
  if (clash) throw new WeirError('input', `The branch "${clash}" exists already. Choose another name with --branch.`);

  await mkdir(join(home, 'worktrees'), { recursive: true, mode: 0o700 });
  const worktree = join(await realpath(home), 'worktrees', name);
  const repository = await git.run('rev-parse', '--path-format=absolute', '--git-common-dir');
  return {
    ...common,
    name: 'improve',
    kind: 'improve',
    plan: { machine: 'improve', shape: { cycles } satisfies ImproveShape },
    workspace: resolve(worktree, prefix),
    data: { checkout, repository, worktree, branch, base },
  };
}
