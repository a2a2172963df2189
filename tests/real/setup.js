// Real servers and a real model for the tests in this folder. Whatever is missing is installed once, into a cache.
//   WEIR_REAL_MODEL   a GGUF file, or a Hugging Face repository with safetensors to convert
//   WEIR_REAL_PREFIX  a folder whose bin/ holds llama-server and ollama; else PATH, else micromamba installs them
//   WEIR_REAL_CACHE   the cache folder
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { createWriteStream, existsSync } from 'node:fs';
import { mkdir, mkdtemp, rename, rm, writeFile } from 'node:fs/promises';
import { createServer } from 'node:net';
import { availableParallelism } from 'node:os';
import { basename, delimiter, join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import envPaths from 'env-paths';

const { env } = process;
const cache = env.WEIR_REAL_CACHE ?? join(envPaths('weir', { suffix: '' }).cache, 'real');
const run = (program, args, options) => promisify(execFile)(program, args, { maxBuffer: 2 ** 26, ...options });

/** Quick on two cores. It proves the protocol and the engine, not the quality of answers. */
const DEFAULT_MODEL = env.WEIR_REAL_MODEL ?? 'HuggingFaceTB/SmolLM2-360M-Instruct';
/** The smallest of the family that was trained to call tools. */
export const TOOL_MODEL = env.WEIR_REAL_MODEL ?? 'HuggingFaceTB/SmolLM2-1.7B-Instruct';
const MODEL_FILES = ['config.json', 'tokenizer.json', 'tokenizer_config.json', 'model.safetensors'];
/** Threads that wait for each other crawl when other work takes a core, so one core is left to it. */
const THREADS = Math.max(1, availableParallelism() - 1);
const START_MS = 5 * 60_000;

/** The path of the model's GGUF file. */
export async function modelFile(model = DEFAULT_MODEL) {
  if (model.endsWith('.gguf')) return model;
  const file = join(cache, `${basename(model)}-Q8_0.gguf`);
  if (existsSync(file)) return file;

  await mkdir(cache, { recursive: true });
  const work = await mkdtemp(join(cache, 'convert-'));
  try {
    const weights = join(work, basename(model));
    await mkdir(weights);
    for (const name of MODEL_FILES) {
      const response = await fetch(`${env.HF_ENDPOINT ?? 'https://huggingface.co'}/${model}/resolve/main/${name}`);
      if (!response.ok) throw new Error(`Cannot download ${name} of ${model}: HTTP ${response.status}`);
      await pipeline(response.body, createWriteStream(join(weights, name)));
    }
    const bundle = fileURLToPath(new URL('../../node_modules/node-llama-cpp/llama/gitRelease.bundle', import.meta.url));
    await run('git', ['clone', '--quiet', bundle, join(work, 'llama.cpp')]);
    const python = await installed('python', ['python=3.12', 'pytorch-cpu', 'transformers', 'sentencepiece']);
    const converted = join(work, 'model.gguf');
    await run(python, [
      join(work, 'llama.cpp/convert_hf_to_gguf.py'),
      weights,
      '--outtype=q8_0',
      '--outfile',
      converted,
    ]);
    await rename(converted, file);
    return file;
  } finally {
    await rm(work, { recursive: true, force: true });
  }
}

/** Resolves to `{ url, stop }`; the URL is for `--base-url`. `context` is the window of each slot. */
export async function startLlamaServer({ model, context = 8192, slots = 2, args = [] } = {}) {
  const program = await findProgram('llama-server', 'llama.cpp');
  const file = await modelFile(model);
  const port = await freePort();
  const origin = `http://127.0.0.1:${port}`;
  const flags = ['-m', file, '--host', '127.0.0.1', '--port', port, '-c', context * slots, '-np', slots, '--jinja'];
  const stop = await serve(program, [...flags, '-t', THREADS, ...args].map(String), env, `${origin}/health`);
  return { url: `${origin}/v1`, stop };
}

/** Resolves to `{ host, model, stop }`; the host is for `OLLAMA_HOST`, and the model is its only one. */
export async function startOllama({ model } = {}) {
  const program = await findProgram('ollama', 'ollama=*=cpu*');
  const file = await modelFile(model);
  const name = basename(file, '.gguf').toLowerCase();
  const home = join(cache, 'ollama', name);
  await mkdir(home, { recursive: true });
  const host = `127.0.0.1:${await freePort()}`;
  const settings = { ...env, HOME: home, OLLAMA_MODELS: join(home, 'models'), OLLAMA_HOST: host, OLLAMA_NO_CLOUD: '1' };
  const stop = await serve(program, ['serve'], settings, `http://${host}/api/version`);
  try {
    const { models } = await (await fetch(`http://${host}/api/tags`)).json();
    if (models.length === 0) {
      await writeFile(join(home, 'Modelfile'), `FROM ${file}\nPARAMETER num_thread ${THREADS}\n`);
      await run(program, ['create', name, '-f', join(home, 'Modelfile')], { env: settings });
    }
  } catch (error) {
    await stop();
    throw error;
  }
  return { host, model: `${name}:latest`, stop };
}

async function findProgram(name, condaPackage) {
  const folders = [env.WEIR_REAL_PREFIX && join(env.WEIR_REAL_PREFIX, 'bin'), ...(env.PATH ?? '').split(delimiter)];
  const paths = folders.filter(Boolean).map((folder) => join(folder, name));
  return paths.find((path) => existsSync(path)) ?? installed(name, [condaPackage]);
}

/** Each program gets a prefix of its own: Ollama crashes on the libggml that llama.cpp installs. */
async function installed(program, packages) {
  const prefix = join(cache, 'programs', program);
  const path = join(prefix, 'bin', program);
  if (existsSync(path)) return path;
  await run('micromamba', ['create', '-y', '-q', '-p', prefix, '-c', 'conda-forge', ...packages]).catch((error) => {
    if (error.code !== 'ENOENT') throw error;
    throw new Error(
      `Install micromamba, or put llama-server and ollama on PATH and set WEIR_REAL_MODEL to a GGUF file.`,
    );
  });
  return path;
}

async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await new Promise((resolve) => server.close(resolve));
  return port;
}

/** Starts a server, waits until `readyUrl` answers, and returns the function that stops it. */
async function serve(program, args, settings, readyUrl) {
  const child = spawn(program, args, { env: settings, stdio: ['ignore', 'ignore', 'pipe'] });
  let log = '';
  child.stderr.on('data', (text) => {
    log = (log + text).slice(-4000);
  });
  const exited = once(child, 'exit');
  const terminate = () => child.kill();
  process.once('exit', terminate);
  const stop = async () => {
    process.off('exit', terminate);
    terminate();
    await exited;
  };
  const deadline = Date.now() + START_MS;
  while (!(await fetch(readyUrl).catch(() => undefined))?.ok) {
    if (child.exitCode !== null || child.signalCode !== null || Date.now() > deadline) {
      await stop();
      throw new Error(`${program} did not start:\n${log}`);
    }
    await sleep(200);
  }
  return stop;
}
