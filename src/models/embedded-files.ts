import { existsSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { messageOf, WeirError } from '../base/errors.ts';
import { packagePath } from '../base/package.ts';
import { excerpt } from '../base/text.ts';
import type { Surroundings } from './backend.ts';
import { unknownModel } from './faults.ts';

export type LlamaLibrary = typeof import('node-llama-cpp');

/**
 * Apache-2.0 and 2.5 GB. It was trained to call tools in the form that prompted-tools.ts asks for, and it answers
 * without a long stretch of reasoning, which a laptop's processor would take minutes over.
 */
export const DEFAULT_EMBEDDED = 'hf:unsloth/Qwen3-4B-Instruct-2507-GGUF/Qwen3-4B-Instruct-2507-Q4_K_M.gguf';

export async function loadLibrary(): Promise<LlamaLibrary> {
  try {
    return await import('node-llama-cpp');
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'ERR_MODULE_NOT_FOUND') throw error;
    throw new WeirError(
      'setup',
      `The embedded model needs the package node-llama-cpp. Add it with:\n  ${installCommand()}\n` +
        'Or start Ollama, or name another model with --model or --base-url.',
    );
  }
}

/** The package has to land where Weir's own imports find it. */
function installCommand(): string {
  const root = packagePath();
  if (/[\\/](lib|npm)[\\/]node_modules[\\/]weir$/.test(root)) return 'npm install -g node-llama-cpp';
  const project = root.replace(/[\\/]node_modules[\\/].*$/, '');
  return project === root
    ? `npm install --prefix "${root}" --include=dev`
    : `npm install --prefix "${project}" node-llama-cpp`;
}

/** The GGUF file that `name` stands for, if it is on this machine: a path, a file in the data folder, or an `hf:` reference. */
export async function findModelFile(library: LlamaLibrary, name: string, home: string): Promise<string | undefined> {
  const directory = join(home, 'models');
  if (name.startsWith('hf:')) {
    return library.resolveModelFile(name, { directory, download: false, cli: false }).catch(() => undefined);
  }
  return [resolve(name.replace(/^~(?=[\\/])/, homedir())), join(directory, name)].find((path) => existsSync(path));
}

export async function fetchModelFile(library: LlamaLibrary, name: string, around: Surroundings): Promise<string> {
  const found = await findModelFile(library, name, around.home);
  if (found) return found;
  const directory = join(around.home, 'models');
  if (!name.startsWith('hf:')) {
    const known = (await readdir(directory).catch(() => [])).filter((file) => file.endsWith('.gguf'));
    throw new WeirError(
      'setup',
      `${unknownModel(name, directory, known)} After embedded/, give the path of a GGUF file, or hf:OWNER/REPO/FILE.gguf.`,
    );
  }
  try {
    return await library.resolveModelFile(name, {
      directory,
      cli: false,
      signal: around.closing,
      // An interrupted download carries on from where it stopped.
      deleteTempFileOnCancel: false,
      endpoints: { huggingFace: around.env.HF_ENDPOINT },
      onProgress: ({ downloadedSize, totalSize }) =>
        around.onDownload?.({ model: name, downloaded: downloadedSize, total: totalSize }),
    });
  } catch (error) {
    throw new WeirError(
      'setup',
      `Could not download ${name}: ${excerpt(messageOf(error), 300)}\n` +
        'Try again, or use a file that you have (--model embedded/FILE.gguf), or Ollama, or a server (--base-url).',
    );
  }
}
