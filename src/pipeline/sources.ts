import { readFile, realpath, stat } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { messageOf, WeirError } from '../base/errors.ts';
import type { Runner } from '../runtime/runner.ts';
import { enginePaths } from '../tools/credentials.ts';
import { Credentials, listFiles } from '../tools/workspace.ts';
import { type Label, workspaceLabel } from '../trust/label.ts';
import { DocumentReader } from './document-reader.ts';
import { textOf } from './formats.ts';

export const SOURCE_LIMITS = { files: 10_000, fileBytes: 100_000_000, characters: 50_000_000 };

export interface SourceText {
  name: string;
  text: string;
  label: Label;
}

export interface ReadSources {
  sources: SourceText[];
  /** One sentence for each file in a folder that was left out. */
  skipped: string[];
}

/**
 * Reads files and folders. A file that was named must be readable. In a folder, one that cannot be read is left out and
 * reported; hidden files and what `.gitignore` names are not looked at.
 */
export async function readSources(paths: readonly string[], secretPaths?: readonly string[]): Promise<ReadSources> {
  const documents = new DocumentReader();
  return readAll(paths, secretPaths, documents).finally(() => documents.close());
}

async function readAll(
  paths: readonly string[],
  secretPaths: readonly string[] | undefined,
  documents: DocumentReader,
): Promise<ReadSources> {
  const result: ReadSources = { sources: [], skipped: [] };
  const seen = new Set<string>();
  let characters = 0;
  for (const path of paths) {
    const isFolder = (await stat(path).catch(() => undefined))?.isDirectory() === true;
    const inside = isFolder ? (await listFiles(path)).filter((file) => !/(^|\/)(\.|~\$)/.test(file)) : [];
    if (isFolder && inside.length === 0) throw new WeirError('input', `The folder ${path} has no files to read.`);
    if (seen.size + inside.length > SOURCE_LIMITS.files) {
      throw new WeirError('input', `There are more than ${SOURCE_LIMITS.files} source files. Name a smaller folder.`);
    }
    const credentials = isFolder ? new Credentials(path, secretPaths) : undefined;
    const skippedBefore = result.skipped.length;
    for (const file of isFolder ? inside.map((each) => join(path, each)) : [path]) {
      const real = await realpath(file).catch(() => file);
      if (seen.has(real)) continue;
      seen.add(real);
      try {
        const source = await readSource(file, { credentials, secretPaths, documents });
        result.sources.push(source);
        characters += source.text.length;
      } catch (error) {
        if (!isFolder) throw error;
        result.skipped.push(messageOf(error));
      }
      if (characters > SOURCE_LIMITS.characters) throw tooMuchText();
    }
    if (isFolder && result.skipped.length - skippedBefore === inside.length)
      throw new WeirError('input', `The folder ${path} has no files to read. ${result.skipped.at(-1)}`);
  }
  return result;
}

/** What a run's spec is made with. */
export type Setting = Pick<Runner, 'config' | 'env' | 'secretPaths'>;

/** Weir's own config and data, wherever this runner or its environment keeps them. */
export const secretsOf = ({ env, secretPaths }: Setting): string[] => [...enginePaths(env), ...secretPaths];

export function tooMuchText(): WeirError {
  return new WeirError('input', `The sources hold more than ${SOURCE_LIMITS.characters / 1e6} million characters.`);
}

/** One file's text, labelled as workspace data. A credential file is refused, since a run keeps a copy of its sources. */
export async function readSource(
  file: string,
  options: {
    credentials?: Credentials;
    secretPaths?: readonly string[];
    tablesAsWritten?: boolean;
    documents?: DocumentReader;
  } = {},
): Promise<SourceText> {
  const { documents = new DocumentReader() } = options;
  try {
    const stats = await stat(file);
    if (stats.size > SOURCE_LIMITS.fileBytes) throw new Error(`it is over ${SOURCE_LIMITS.fileBytes / 1e6} MB`);
    const bytes = await readFile(file);
    // A pipe, such as a shell's process substitution, has no real path.
    const absolute = await realpath(file).catch(() => file);
    const credentials =
      options.credentials ?? new Credentials(stats.isFile() ? absolute : dirname(file), options.secretPaths);
    const place = { root: dirname(absolute), absolute, relative: absolute, asked: basename(file) };
    if (await credentials.include(place, { stats, bytes })) throw new Error('it holds credentials');
    const text = await textOf(file, bytes, documents, options.tablesAsWritten);
    return { name: file, text, label: workspaceLabel(file) };
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    const cause = code === 'ENOENT' ? 'there is no such file' : messageOf(error).replace(/\.$/, '');
    throw new WeirError('input', `${file} cannot be read: ${cause}.`, { cause: error });
  } finally {
    if (!options.documents) documents.close();
  }
}
