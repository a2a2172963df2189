import { constants, type Stats } from 'node:fs';
import { posix } from 'node:path';
import { WeirError } from '../base/errors.ts';
import { nearest } from '../base/text.ts';
import { credentialLabel, type Label, workspaceLabel } from '../trust/label.ts';
import { Credentials, HEAD_BYTES } from './credentials.ts';
import { openPinned, type PinnedFile } from './pinned-file.ts';
import { selectFiles } from './ripgrep.ts';
import { errorCode, type PathProblem, type Place, resolveInside } from './workspace-path.ts';

export { Credentials, isCredentialFile } from './credentials.ts';
export { resolveInside } from './workspace-path.ts';

export const LARGEST_FILE = 16 * 1024 * 1024;

/** What the tools of one run share. */
export interface Workspace {
  root: string;
  credentials: Credentials;
}

export interface FileContent {
  stats: Stats;
  /** Only the start, for a file over the size limit. */
  bytes: Buffer;
}

/** Sorted paths from `root`. Dotfiles are in; `.git`, links and what `.gitignore` names are out. */
export async function listFiles(root: string, options: { path?: string; signal?: AbortSignal } = {}) {
  const place = await resolveInside(root, options.path ?? '.');
  if ('problem' in place) throw new WeirError('input', place.problem);
  return selectFiles(place, ['--files'], options.signal);
}

/**
 * A file's whole text and its label, which the caller must put to the gate. When reading several files, pass one
 * `Credentials` to every call: making one walks the workspace.
 */
export async function readWorkspaceText(
  root: string,
  path: string,
  credentials = new Credentials(root),
): Promise<{ text: string; label: Label } | { problem: string }> {
  const place = await resolveInside(root, path);
  if ('problem' in place) return { problem: place.problem };
  const file = await readContent(place);
  if (!file) return { problem: `There is no file ${place.asked}.` };
  if ('problem' in file) return { problem: file.problem };
  const problem = textProblem(place, file);
  return problem ? { problem } : { text: textOf(file), label: await labelOf(credentials, place, file) };
}

export async function labelOf(credentials: Credentials, place: Place, file?: FileContent): Promise<Label> {
  return (await credentials.include(place, file)) ? credentialLabel(place.asked) : workspaceLabel(place.relative);
}

/** Gives nothing when no file is there. */
export async function readContent(place: Place, limit = LARGEST_FILE): Promise<FileContent | PathProblem | undefined> {
  const file = await openContent(place, limit);
  if (file && 'handle' in file) await file.handle.close();
  return file;
}

/** As `readContent`, but the caller closes the file. */
export async function openContent(
  place: Place,
  limit: number,
): Promise<(FileContent & PinnedFile) | PathProblem | undefined> {
  const mistake = (problem: string): PathProblem => ({ problem: `${place.asked} ${problem}`, error: 'mistake' });
  let file: PinnedFile | undefined;
  try {
    // Opening a named pipe would otherwise wait for ever.
    file = await openPinned(place.absolute, constants.O_RDONLY | constants.O_NONBLOCK | constants.O_NOFOLLOW);
    const stats = await file.handle.stat();
    if (!stats.isFile()) {
      await file.handle.close();
      return mistake(stats.isDirectory() ? 'is a folder. List it with file_tree.' : 'is not a regular file.');
    }
    if (stats.size <= limit) return { ...file, stats, bytes: await file.handle.readFile() };
    const { buffer, bytesRead } = await file.handle.read(Buffer.alloc(HEAD_BYTES));
    return { ...file, stats, bytes: buffer.subarray(0, bytesRead) };
  } catch (error) {
    await file?.handle.close();
    const code = errorCode(error) ?? '';
    if (code === 'ENOENT' || code === 'ENOTDIR') return undefined;
    if (/^(EACCES|EPERM|ENAMETOOLONG|ELOOP|ENXIO)$/.test(code)) return mistake(`cannot be opened (${code}).`);
    throw error;
  }
}

export function binaryProblem(place: Place, { bytes }: FileContent): string | undefined {
  return bytes.subarray(0, HEAD_BYTES).includes(0) ? `${place.asked} is binary or UTF-16, not UTF-8 text.` : undefined;
}

export function textProblem(place: Place, file: FileContent): string | undefined {
  if (file.stats.size <= LARGEST_FILE) return binaryProblem(place, file);
  return `${place.asked} has ${file.stats.size} bytes, over the limit of ${LARGEST_FILE}. Search it with file_grep.`;
}

export function textOf({ bytes }: FileContent): string {
  return new TextDecoder().decode(bytes);
}

/** Says that nothing is at `place`, and names what was probably meant. */
export async function notFound(place: Place, signal: AbortSignal): Promise<string> {
  const files = await listFiles(place.root, { signal });
  const paths = [...new Set(files.map(posix.dirname)), ...files];
  const name = posix.basename(place.asked).toLowerCase();
  const namesakes = paths.filter((path) => path.slice(path.lastIndexOf('/') + 1).toLowerCase() === name);
  const likely = namesakes.length > 0 ? namesakes.slice(0, 3).join(' or ') : nearest(place.asked.slice(0, 200), paths);
  return `There is no ${place.asked}. ${likely ? `Did you mean ${likely}?` : 'See what there is with file_tree.'}`;
}
