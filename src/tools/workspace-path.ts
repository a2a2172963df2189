import { readlink, realpath } from 'node:fs/promises';
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from 'node:path';
import { WeirError } from '../base/errors.ts';

/** A path inside the workspace. Nothing need exist there. */
export interface Place {
  /** The workspace's own real path. */
  root: string;
  /** With every link resolved. */
  absolute: string;
  /** `absolute` from the root, with `/`. The root itself is `.`. */
  relative: string;
  /** The path from the root before links were resolved. */
  asked: string;
}

/** Why a path cannot be used, for the model. `refused` is policy; `mistake` is the model's. */
export interface PathProblem {
  problem: string;
  error: 'mistake' | 'refused';
}

const LONGEST_PATH = 4096;
const MOST_LINKS = 40;

export function contains(folder: string, path: string): boolean {
  const way = relative(folder, path);
  return way !== '..' && !way.startsWith(`..${sep}`) && !isAbsolute(way);
}

export function errorCode(error: unknown): string | undefined {
  return (error as NodeJS.ErrnoException | undefined)?.code;
}

/** Resolves a relative or absolute path, links included, and refuses one that ends outside `root` or under `.git`. */
export async function resolveInside(root: string, path: string): Promise<Place | PathProblem> {
  if (path.includes('\0') || path.length > LONGEST_PATH) return { problem: 'That is not a path.', error: 'mistake' };
  const realRoot = await realpath(root).catch((cause) => {
    throw new WeirError('input', `The workspace ${root} cannot be opened (${errorCode(cause)}).`, { cause });
  });
  const written = resolve(realRoot, path);
  const absolute = await followLinks(written, { left: MOST_LINKS });
  if (absolute === undefined) return { problem: `${path} is a link that leads back to itself.`, error: 'mistake' };
  if (!contains(realRoot, absolute)) {
    return {
      problem: `${path} is outside the workspace. Give a path relative to it, such as "." or "src/main.c".`,
      error: 'refused',
    };
  }
  const fromRoot = (to: string): string => relative(realRoot, to).replaceAll(sep, '/') || '.';
  const place = { root: realRoot, absolute, relative: fromRoot(absolute), asked: fromRoot(written) };
  if (/(^|\/)\.git[. ]*(\/|$)/i.test(`${place.relative}/${place.asked}`)) {
    return { problem: `${path} is part of .git, which the file tools do not touch.`, error: 'refused' };
  }
  return place;
}

/** `realpath` for a path whose end may not exist yet. A dangling link gives the place that a write would create. */
async function followLinks(path: string, links: { left: number }): Promise<string | undefined> {
  const real = await realpath(path).catch(() => undefined);
  if (real !== undefined || dirname(path) === path) return real ?? path;
  const folder = await followLinks(dirname(path), links);
  if (folder === undefined) return undefined;
  const joined = join(folder, basename(path));
  const target = await readlink(joined).catch(() => undefined);
  if (target === undefined) return joined;
  return links.left-- > 0 ? followLinks(resolve(folder, target), links) : undefined;
}
