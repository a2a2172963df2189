import { messageOf } from '../base/errors.ts';
import type { Surroundings } from './backend.ts';
import { defaultTarget } from './connect.ts';
import { DEFAULT_EMBEDDED, findModelFile, loadLibrary } from './embedded-files.ts';
import { type Directory, followAliases, locate, own } from './naming.ts';
import { createModels, type ModelsOptions, surroundingsFor } from './registry.ts';
import type { Models } from './types.ts';

export interface Check {
  name: string;
  ok: boolean;
  detail: string;
}

/** Enough for a model to load from disk. */
const ANSWER_MS = 120_000;

/**
 * Checks the default model and each one that the config names. Every model on a server gets one request for a few
 * tokens, since nothing else tests a key. An embedded model is neither downloaded nor loaded.
 */
export async function diagnoseModels(options: ModelsOptions): Promise<Check[]> {
  const around = surroundingsFor(options, new AbortController().signal);
  const directory: Directory = { config: options.config, env: around.env, baseUrl: options.baseUrl };
  const models = createModels(options);

  async function examine(name: string): Promise<string> {
    const given = options.model ?? own(options.named, followAliases(name, options.config.models).name) ?? name;
    if (typeof given !== 'string') return answers(models, name);
    const { target } = locate({ name: given === 'default' || given === 'auto' ? undefined : given }, directory);
    if (target) return target.provider.type === 'embedded' ? embedded(target.model, around) : answers(models, name);
    if ((await defaultTarget(directory, around)).provider.type !== 'embedded') return answers(models, name);
    const lead = 'No running Ollama has a chat model, so the embedded model is used.';
    const state = await embedded(undefined, around).catch((error: unknown) => {
      throw new Error(`${lead} ${messageOf(error)}`);
    });
    return `${lead} ${state}`;
  }

  const checks: Check[] = [];
  // One at a time, so that a local server is not made to load them all at once.
  for (const name of options.model === undefined ? models.names() : ['default']) {
    const outcome = await examine(name).then(
      (detail) => ({ ok: true, detail }),
      (error: unknown) => ({ ok: false, detail: messageOf(error) }),
    );
    checks.push({ name: name === 'default' ? 'default model' : `model ${name}`, ...outcome });
  }
  await Promise.all([models.close(), around.http.close()]);
  return checks;
}

async function answers(models: Models, name: string): Promise<string> {
  const model = await models.resolve({ name });
  const signal = AbortSignal.timeout(ANSWER_MS);
  try {
    await model.generate({ messages: [{ role: 'user', text: 'Say OK.' }], maxTokens: 16 }, signal);
  } catch (error) {
    throw signal.aborted ? new Error(`${model.name} did not answer in ${ANSWER_MS / 1000} s.`) : error;
  }
  const window = Number.isFinite(model.contextWindow) ? `${model.contextWindow} tokens` : 'unknown';
  const place = model.hosted ? 'hosted' : 'on this machine';
  return `${model.name} answers (${place}; window ${window}; clearance ${model.clearance}).`;
}

async function embedded(name = DEFAULT_EMBEDDED, { home }: Surroundings): Promise<string> {
  const file = await findModelFile(await loadLibrary(), name, home);
  if (file) return `Its file is ${file}.`;
  if (!name.startsWith('hf:')) throw new Error(`There is no model file "${name}".`);
  return `The first run downloads ${name}${name === DEFAULT_EMBEDDED ? ' (2.5 GB)' : ''}.`;
}
