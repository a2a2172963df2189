import { stat } from 'node:fs/promises';
import { join } from 'node:path';
import type { FileRead } from '../journal/events.ts';
import type { Tool } from '../tools/types.ts';
import { type Label, workspaceLabel } from '../trust/label.ts';
import type { Agent } from './agent.ts';
import { splitText } from './condense.ts';
import type { JobContext } from './job.ts';
import type { Section } from './thread.ts';
import { cached, type Workbench } from './workbench.ts';

interface OpenWorkspace {
  tools: Tool[];
  list(path?: string): Promise<string[]>;
  read(path: string): Promise<{ text: string; label: Label } | { problem: string }>;
  isCredential(path: string): boolean;
}

/** A swarm asks for thousands of files at once, and a process may hold only so many open. */
const OPEN_FILES = 16;

/** The run's workspace. A flow that never touches it does not pay for loading the tools. */
export function workspaceOf(bench: Workbench): Promise<OpenWorkspace> {
  return cached(bench, workspaceOf, async (): Promise<OpenWorkspace> => {
    const [{ workspaceTools }, files, { enginePaths }] = await Promise.all([
      import('../tools/files.ts'),
      import('../tools/workspace.ts'),
      import('../tools/credentials.ts'),
    ]);
    const { config, env, secretPaths } = bench;
    const root = bench.spec.workspace;
    const credentials = new files.Credentials(root, [...enginePaths(env), ...secretPaths]);
    const turns: Promise<unknown>[] = Array(OPEN_FILES).fill(Promise.resolve());
    const inTurn = <T>(work: () => Promise<T>): Promise<T> => {
      const result = (turns.shift() as Promise<unknown>).then(work);
      turns.push(result.catch(() => {}));
      return result;
    };
    return {
      tools: workspaceTools({ root, config, env, secretPaths }),
      list: (path) => inTurn(() => files.listFiles(root, { path })),
      read: (path) => inTurn(() => files.readWorkspaceText(root, path, credentials)),
      isCredential: files.isCredentialFile,
    };
  });
}

export interface SourceFile {
  path: string;
  bytes: number;
}

const NOT_SOURCE =
  /(?:\.(?:png|jpe?g|gif|webp|avif|ico|bmp|tiff?|svg|pdf|docx?|xlsx?|pptx?|zip|gz|tgz|bz2|xz|zst|7z|tar|jar|class|pyc|wasm|exe|dll|so|dylib|[oa]|bin|db|sqlite3?|woff2?|[ot]tf|eot|mp[34]|mov|webm|wav|ogg|gguf|onnx|safetensors|parquet|lock|map|min\.(?:js|css))|(?:^|\/)(?:package-lock\.json|pnpm-lock\.yaml|go\.sum|\.DS_Store))$|(?:^|\/)node_modules\//i;
const LARGEST_SOURCE = 1_000_000;

/** The files worth a reader's time: no media, archives, lock files, credentials or files over 1 MB. Not a step. */
async function sourceFiles(bench: Workbench): Promise<SourceFile[]> {
  const workspace = await workspaceOf(bench);
  const paths = (await workspace.list()).filter((path) => !NOT_SOURCE.test(path) && !workspace.isCredential(path));
  const size = async (path: string): Promise<SourceFile> => ({
    path,
    bytes: (await stat(join(bench.spec.workspace, path)).catch(() => undefined))?.size ?? 0,
  });
  return (await Promise.all(paths.map(size))).filter(({ bytes }) => bytes > 0 && bytes <= LARGEST_SOURCE);
}

/** `sourceFiles` as a step of a job, which takes on the workspace's label. */
export function listSources(job: JobContext): Promise<SourceFile[]> {
  job.absorb(workspaceLabel());
  return job.step('files', '', () => sourceFiles(job.bench));
}

/** The files, or as deep a summary by folder as fits in `chars`. */
export function describeFiles(files: SourceFile[], chars: number): string {
  let listing = files.map(({ path }) => path).join('\n');
  for (let depth = 6; depth >= 0 && listing.length > chars; depth--) {
    const counts = new Map<string, number>();
    for (const { path } of files) {
      const folder = path.split('/').slice(0, -1).slice(0, depth).join('/') || '.';
      counts.set(folder, (counts.get(folder) ?? 0) + 1);
    }
    const folders = [...counts].map(([folder, count]) => `${folder}/ (${count} files)`);
    listing = `${files.length} files, summed up by folder:\n${folders.join('\n')}`;
  }
  return listing || 'There are no source files.';
}

interface Supplied {
  sections: Section[];
  labels: Label[];
  read: FileRead[];
}

/**
 * The text of files, with line numbers, for a prompt. Folders stand for their files. One step, under `key`.
 * With `required`, a path that cannot be read is an error rather than a note in the prompt.
 */
export async function supplyFiles(
  agent: Agent,
  key: string,
  paths: string[],
  part?: FileRead['part'],
  required = false,
): Promise<Section[]> {
  const { job } = agent;
  const supplied = await job.step<Supplied>(key, '', async () => {
    const workspace = await workspaceOf(job.bench);
    const result: Supplied = { sections: [], labels: [], read: [] };
    const queue = [...paths];
    for (const path of queue) {
      job.signal.throwIfAborted();
      const file = await workspace.read(path);
      const inside = 'problem' in file ? await workspace.list(path).catch(() => []) : [];
      const refusal = agent.refusal('problem' in file ? workspaceLabel(path) : file.label);
      const title = `File ${path}${part ? `, part ${part[0] + 1} of ${part[1]}` : ''}`;
      if (refusal) {
        job.audit({ action: 'file_read', decision: 'refused', reason: refusal });
        result.sections.push({ title, text: `Refused: ${refusal}` });
      } else if (!('problem' in file)) {
        result.sections.push({ title, text: partOf(numbered(file.text), part) });
        result.labels.push(file.label);
        result.read.push({ path, whole: !part, part });
      } else {
        result.labels.push(workspaceLabel(path));
        if (inside.length > 0 && !inside.includes(path)) queue.push(...inside.filter((name) => !NOT_SOURCE.test(name)));
        else if (required && paths.includes(path))
          throw new Error(`"files" names what cannot be read. ${file.problem}`);
        else result.sections.push({ title, text: file.problem });
      }
    }
    return result;
  });
  for (const label of supplied.labels) job.absorb(label);
  job.partial.files = [...(job.partial.files ?? []), ...supplied.read];
  return supplied.sections;
}

function numbered(text: string): string {
  return text
    .replace(/\r?\n$/, '')
    .split(/\r?\n/)
    .map((line, index) => `${index + 1}\t${line}`)
    .join('\n');
}

function partOf(text: string, part: FileRead['part']): string {
  if (!part) return text;
  const [index, of] = part;
  const pieces = splitText(text, Math.ceil(text.length / of / 3 / 8));
  return pieces
    .slice(Math.round((pieces.length * index) / of), Math.round((pieces.length * (index + 1)) / of))
    .join('');
}

/** Files for one agent to read in one go. */
export interface Batch {
  files: string[];
  part?: FileRead['part'];
}

/** The bytes of files that one prompt should hold. A very large window is not filled: models read the middle badly. */
export function batchBytes(window: number): number {
  return Math.floor(Math.min(window * 1.1, 60_000));
}

/** Packs files, in order, into batches of at most `bytes`. A larger file is shared among several. */
export function batchFiles(files: SourceFile[], bytes: number): Batch[] {
  const batches: Batch[] = [];
  let free = 0;
  for (const file of files) {
    const size = file.bytes + file.path.length + 16;
    if (file.bytes > bytes) {
      const of = Math.ceil(file.bytes / bytes);
      for (let index = 0; index < of; index++) batches.push({ files: [file.path], part: [index, of] });
      free = 0;
    } else if (size > free) {
      batches.push({ files: [file.path] });
      free = bytes - size;
    } else {
      batches.at(-1)?.files.push(file.path);
      free -= size;
    }
  }
  return batches;
}
