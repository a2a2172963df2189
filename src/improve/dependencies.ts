import { constants } from 'node:fs';
import { copyFile, mkdir, readdir, readFile, readlink, realpath, stat, symlink, writeFile } from 'node:fs/promises';
import { basename, dirname, join, relative, resolve } from 'node:path';
import { together } from '../agent/job.ts';
import { contains } from '../tools/workspace-path.ts';
import type { Git } from './git.ts';
import type { Site } from './spec.ts';

export interface Dependencies {
  /** Folders that were copied into the worktree, relative to its top. */
  folders: string[];
  /** Folders outside the checkout that links in them lead to. */
  linked: string[];
}

const INSTALLED = ['node_modules', '.venv', 'venv', 'vendor'];
const LEFT_BEHIND = ['.git', '.cache', '__pycache__'];
/** Where Python writes down the checkout's path: for an editable install, and in a program's first line. */
const NAMES_CHECKOUT = /\.(?:pth|egg-link)$|\/__editable__[^/]*\.py$|\/\.?venv\/bin\/[^/]+$/;

/** The same text with each path into the checkout leading into the worktree instead. */
export function relocated(text: string, { checkout, worktree }: Site): string {
  const path = checkout.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
  return text.replace(new RegExp(`(?<![\\w./-])${path}(?![\\w.-])`, 'g'), () => worktree);
}

/**
 * Copies installed packages and submodules. Links to them would be quicker, but tests write among their packages, and
 * a package that imports the project would get the checkout's code in place of the fix.
 */
export async function copyDependencies(site: Site, checkoutGit: Git): Promise<Dependencies> {
  const { checkout, worktree } = site;
  const untracked = (await checkoutGit.run('ls-files', '-z', '--others', '--directory')).split('\0');
  const tracked = (await checkoutGit.run('ls-tree', '-z', '-r', '-d', site.base)).split('\0');
  const candidates = [
    ...untracked.filter((path) => INSTALLED.includes(basename(path))).map((path) => path.replace(/\/$/, '')),
    ...tracked.filter((entry) => entry.startsWith('160000')).map((entry) => entry.slice(entry.indexOf('\t') + 1)),
  ];
  const isFolder = async (path: string) => (await stat(path).catch(() => undefined))?.isDirectory();
  const linked = new Set<string>();

  async function copy(from: string, to: string, top: { from: string; to: string }): Promise<void> {
    await mkdir(to, { recursive: true });
    const entries = (await readdir(from, { withFileTypes: true })).filter(({ name }) => !LEFT_BEHIND.includes(name));
    await together(
      entries.map(async (entry) => {
        const [source, copied] = [join(from, entry.name), join(to, entry.name)];
        if (entry.isDirectory()) await copy(source, copied, top);
        else if (entry.isFile()) await copyOne(source, copied, site);
        else if (entry.isSymbolicLink()) {
          const target = resolve(dirname(source), await readlink(source));
          const inside = contains(top.from, target) ? top : { from: checkout, to: worktree };
          const moves = contains(inside.from, target);
          if (!moves && (await isFolder(target))) linked.add(target);
          await symlink(moves ? join(inside.to, relative(inside.from, target)) : target, copied);
        }
      }),
    );
  }

  const folders: string[] = [];
  for (const folder of candidates) {
    if (!(await isFolder(join(checkout, folder)))) continue;
    const top = { from: await realpath(join(checkout, folder)), to: join(worktree, folder) };
    await copy(top.from, top.to, top);
    folders.push(folder);
  }
  return { folders, linked: [...linked] };
}

async function copyOne(from: string, to: string, site: Site): Promise<void> {
  await copyFile(from, to, constants.COPYFILE_FICLONE);
  const text = NAMES_CHECKOUT.test(to) ? await readFile(to, 'utf8') : '';
  if (text.includes(site.checkout) && !text.includes('\0')) await writeFile(to, relocated(text, site));
}
