import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { Place } from './workspace-path.ts';

/** Starts the name of a file that is still being written. */
export const DRAFT_PREFIX = '.weir-draft-';

/** ripgrep could not start its search, such as for a pattern that does not parse. */
export class RipgrepError extends Error {}

/** ripgrep's output as it comes. Leaving the loop ends the process. A file that cannot be read is passed over. */
export async function* ripgrep(cwd: string, args: string[], signal?: AbortSignal): AsyncGenerator<string> {
  const { rgPath } = await import('@vscode/ripgrep');
  const child = spawn(rgPath, ['--no-config', '--no-messages', ...args], {
    cwd,
    env: {},
    signal,
    stdio: ['ignore', 'pipe', 'pipe'],
  });
  const closed = once(child, 'close');
  closed.catch(() => {});
  let complaint = '';
  child.stderr.setEncoding('utf8').on('data', (text: string) => {
    complaint = (complaint + text).slice(0, 2000);
  });
  try {
    yield* child.stdout.setEncoding('utf8');
    const [code, killedBy] = await closed;
    if (killedBy) throw new Error(`ripgrep was ended by ${killedBy}.`);
    if (code === 2 && complaint) throw new RipgrepError(complaint.replace(/^rg: /, '').trim());
  } finally {
    child.kill();
  }
}

/** The paths that ripgrep prints for `args`, in no order. */
export async function ripgrepPaths(cwd: string, args: string[], signal?: AbortSignal): Promise<string[]> {
  let output = '';
  for await (const text of ripgrep(cwd, ['--null', '--path-separator=/', ...args], signal)) output += text;
  return output ? output.slice(0, -1).split('\0') : [];
}

/** The files under `place` that git would not ignore and that `args` selects, sorted, from the workspace's root. */
export async function selectFiles(place: Place, args: string[], signal?: AbortSignal): Promise<string[]> {
  const flags = [...WALK, ...(await ignoreFlags(place, signal)), ...args];
  // With no path, and stdin closed, ripgrep searches its folder and prints no "./".
  const start = place.relative === '.' ? [] : ['--', place.relative === '-' ? place.absolute : place.relative];
  const paths = await ripgrepPaths(place.root, [...flags, ...start], signal).catch((error: unknown) => {
    if (error instanceof RipgrepError && error.message.startsWith('No files were searched')) return [];
    throw error;
  });
  return (place.relative === '-' ? paths.map((path) => path.slice(place.root.length + 1)) : paths).sort();
}

/** Only git's ignore files count: a `.ignore` must not hide code from an audit. */
const WALK = [
  '--hidden',
  '--no-ignore-dot',
  '--no-ignore-global',
  '--no-ignore-messages',
  '--glob=!.git',
  `--glob=!${DRAFT_PREFIX}*`,
];

/** A repository's rules reach a workspace inside it, unless they hide all of it, as a home folder's `*` would. */
async function ignoreFlags({ root, relative }: Place, signal?: AbortSignal): Promise<string[]> {
  if (existsSync(join(root, '.git'))) return [];
  if (!folderAbove(root, '.gitignore')) return ['--no-require-git'];
  if (folderAbove(root, '.git')) {
    for await (const _file of ripgrep(root, [...WALK, '--files'], signal)) return [];
  }
  const own = relative !== '.' && existsSync(join(root, '.gitignore')) ? ['--ignore-file=.gitignore'] : [];
  return ['--no-require-git', '--no-ignore-parent', ...own];
}

/** The nearest folder above `path` that holds `name`. */
export function folderAbove(path: string, name: string): string | undefined {
  const parent = dirname(path);
  if (parent === path) return undefined;
  return existsSync(join(parent, name)) ? parent : folderAbove(parent, name);
}
