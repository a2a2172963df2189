import { randomUUID } from 'node:crypto';
import { constants, renameSync, type Stats, statSync } from 'node:fs';
import { access, mkdir, open, rm } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { openPinned } from './pinned-file.ts';
import { DRAFT_PREFIX } from './ripgrep.ts';

/**
 * Puts `text` at `path` all at once and on disk, keeping the mode and owner. Gives false, changing nothing, if the file
 * is no longer the one that `before` describes.
 */
export async function replaceFile(path: string, text: string, before: Stats | undefined): Promise<boolean> {
  const folder = dirname(path);
  // A rename would replace a read-only file without complaint.
  if (before) await access(path, constants.W_OK);
  const firstMade = await mkdir(folder, { recursive: true });
  const pinned = await openPinned(folder, constants.O_RDONLY | constants.O_DIRECTORY);
  try {
    if (!(await swapIn(join(pinned.path, basename(path)), text, before))) return false;
  } finally {
    await pinned.handle.close();
  }
  const top = firstMade ? dirname(firstMade) : folder;
  for (let each = folder; each !== top && each !== dirname(each); each = dirname(each)) await syncFolder(each);
  await syncFolder(top);
  return true;
}

async function swapIn(path: string, text: string, before: Stats | undefined): Promise<boolean> {
  const draft = join(dirname(path), DRAFT_PREFIX + randomUUID());
  try {
    const handle = await open(draft, 'wx', before?.mode);
    try {
      await handle.writeFile(text);
      if (before) {
        // Only root may give a file away.
        await handle.chown(before.uid, before.gid).catch(() => {});
        await handle.chmod(before.mode);
      }
      await handle.sync();
    } finally {
      await handle.close();
    }
    // Synchronous, so that nothing in this process can come between the check and the rename.
    if (version(statSync(path, { throwIfNoEntry: false })) !== version(before)) return false;
    renameSync(draft, path);
    return true;
  } finally {
    await rm(draft, { force: true });
  }
}

function version(stats: Stats | undefined): string | undefined {
  return stats && `${stats.ino}:${stats.size}:${stats.mtimeMs}:${stats.ctimeMs}`;
}

/** The write has happened, so a file system that cannot sync a folder must not turn it into a failure. */
async function syncFolder(folder: string): Promise<void> {
  const handle = await open(folder, 'r').catch(() => undefined);
  await handle?.sync().catch(() => {});
  await handle?.close();
}
