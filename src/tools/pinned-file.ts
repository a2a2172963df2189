import { type FileHandle, open, readlink } from 'node:fs/promises';

export interface PinnedFile {
  handle: FileHandle;
  /** Leads to this very file or folder while the handle is open, for child processes too. */
  path: string;
}

/**
 * Opens a resolved path, and fails with ELOOP if that led anywhere else. A build that runs beside a file tool could
 * otherwise swap a folder for a link between the check of a path and its use. Only Linux can say where a handle leads.
 */
export async function openPinned(path: string, flags: number): Promise<PinnedFile> {
  const handle = await open(path, flags);
  const [self, opened] = await Promise.all([readlink('/proc/self'), readlink(`/proc/self/fd/${handle.fd}`)]).catch(
    () => [],
  );
  if (opened === undefined) return { handle, path };
  // A file that was replaced just now is marked deleted, and some mounts ignore case.
  if ([path, `${path} (deleted)`].some((each) => each.toLowerCase() === opened.toLowerCase())) {
    return { handle, path: `/proc/${self}/fd/${handle.fd}` };
  }
  await handle.close();
  throw Object.assign(new Error(`${path} was moved while it was being opened.`), { code: 'ELOOP' });
}
