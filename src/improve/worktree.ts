import { existsSync } from 'node:fs';
import { readFile, rename, rm, writeFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { cached, type Workbench } from '../agent/workbench.ts';
import { messageOf, WeirError } from '../base/errors.ts';
import { copyDependencies, type Dependencies } from './dependencies.ts';
import { Git } from './git.ts';
import type { Site } from './spec.ts';

export const siteOf = (bench: Workbench): Site => bench.spec.data as Site;

/** Where git keeps the worktree's index and HEAD. Naming it means that the worktree's own `.git` is never believed. */
const recordOf = ({ repository, worktree }: Site): string => join(repository, 'worktrees', basename(worktree));

const checkoutGit = (bench: Workbench): Git => new Git(['-C', siteOf(bench).checkout], bench.env);

/** The run's worktree. Any method may be cut short by a kill and called again. */
export class Worktree {
  private constructor(
    readonly site: Site,
    readonly git: Git,
    readonly dependencies: Dependencies,
  ) {}

  /** Makes it, with the branch at `head`, unless a whole one is there. A sitting starts with the files of `head`. */
  static open(bench: Workbench, head: string): Promise<Worktree> {
    return cached(bench, Worktree, () =>
      Worktree.make(bench, head).catch((error: unknown) => {
        throw error instanceof WeirError
          ? error
          : new WeirError('setup', `No worktree could be made: ${messageOf(error)}`);
      }),
    );
  }

  private static async make(bench: Workbench, head: string): Promise<Worktree> {
    const site = siteOf(bench);
    const { worktree, branch } = site;
    const record = recordOf(site);
    const marker = join(record, 'weir-dependencies.json');
    const whole = existsSync(marker) && existsSync(worktree);
    // One process owns the run, so these locks can only be left over from a kill.
    const locks = [join(record, 'index'), join(record, 'HEAD'), join(site.repository, 'refs/heads', branch)];
    for (const file of locks) await rm(`${file}.lock`, { force: true });
    const outer = await checkoutGit(bench).disarm();
    if (!whole) {
      await deleteFolders(site);
      if (!(await tipOf(outer, site))) await outer.run('update-ref', `refs/heads/${branch}`, head, '');
      await outer.run('worktree', 'add', '--no-checkout', worktree, branch);
    }
    const git = await new Git(['-C', worktree, `--git-dir=${record}`, `--work-tree=${worktree}`], bench.env).disarm();
    if (!whole) {
      await git.run('read-tree', '--reset', '-u', head);
      await writeFile(`${marker}.new`, JSON.stringify(await copyDependencies(site, outer)));
      await rename(`${marker}.new`, marker);
    }
    const made = new Worktree(site, git, JSON.parse(await readFile(marker, 'utf8')) as Dependencies);
    // After a power cut, it may hold an edit that the journal knows nothing of.
    if (whole) await made.restore(head);
    return made;
  }

  /** Deletes the worktree, and the branch too if it has no commit of its own. */
  static async remove(bench: Workbench): Promise<void> {
    const site = siteOf(bench);
    bench.cache.delete(Worktree);
    await deleteFolders(site);
    const git = await checkoutGit(bench).disarm();
    const ref = `refs/heads/${site.branch}`;
    const inUse = (await git.run('worktree', 'list', '--porcelain')).split('\n').includes(`branch ${ref}`);
    if (!inUse) await git.ask('update-ref', '-d', ref, site.base);
  }

  /** Whether a path from the top is in an installed package or a submodule. */
  isDependency(path: string): boolean {
    return this.dependencies.folders.some((folder) => `${path}/`.startsWith(`${folder}/`));
  }

  /** Leaves exactly the files of a commit or tree, and the dependencies: stale build output could pass for a fix. */
  async restore(treeish: string): Promise<void> {
    const kept = this.dependencies.folders.map((folder) => `/${folder.replace(/[\\*?[ ]/g, '\\$&')}`);
    // Cargo knows for itself what is stale, and takes minutes to build from nothing.
    if (existsSync(join(this.site.checkout, 'Cargo.toml'))) kept.push('/target');
    await this.git.run('read-tree', '--reset', '-u', treeish);
    await this.git.run('clean', '-ffdxq', ...kept.map((pattern) => `--exclude=${pattern}`));
  }

  /** The tree that these files make, as they are now, with the rest as last restored. Nothing if git refuses one. */
  async snapshot(paths: string[]): Promise<string | undefined> {
    if ((await this.git.ask('update-index', '--add', '--', ...paths)) === undefined) return undefined;
    return this.git.run('write-tree');
  }

  diff(from: string, to: string): Promise<string> {
    return this.git.run('diff-tree', '--patch', '--text', '--no-ext-diff', '--no-textconv', from, to);
  }

  /** A commit that no branch has yet. */
  commit(tree: string, parent: string, message: string): Promise<string> {
    return this.git.run('commit-tree', '--no-gpg-sign', '-p', parent, '-m', message, tree);
  }

  /** Moves the branch, unless it is there already. */
  async advance(from: string, to: string): Promise<void> {
    const { branch } = this.site;
    const tip = await tipOf(this.git, this.site);
    if (tip === to) return;
    if (tip !== from) {
      throw new WeirError(
        'setup',
        `Something else has moved the branch "${branch}". To go on, put it back at ${from}.`,
      );
    }
    await this.git.run('update-ref', '-m', 'weir improve', `refs/heads/${branch}`, to, from);
  }
}

const tipOf = (git: Git, { branch }: Site) => git.ask('rev-parse', '--verify', `refs/heads/${branch}`);

/** Not `git worktree remove`, which refuses one that is half made, nor `prune`, which would take the person's too. */
async function deleteFolders(site: Site): Promise<void> {
  for (const folder of [recordOf(site), site.worktree])
    await rm(folder, { recursive: true, force: true, maxRetries: 3 });
}
