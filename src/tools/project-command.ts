import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { mkdtemp, realpath, rm } from 'node:fs/promises';
import { constants, tmpdir } from 'node:os';
import { join } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import { WeirError } from '../base/errors.ts';
import type { Environment } from '../config/folders.ts';
import type { Config } from '../config/types.ts';
import { enginePaths } from './credentials.ts';
import { safeEnvironment, startGroup } from './process-group.ts';
import { findProgram, inSandbox, sandboxAvailable } from './sandbox.ts';
import { sandboxView } from './sandbox-view.ts';

export { sandboxAvailable } from './sandbox.ts';

export interface ProjectRun {
  /** The only folder that the command may change. */
  root: string;
  /** The program and its arguments. No shell reads them. */
  command: readonly string[];
  timeoutSeconds: number;
  /** The engine's environment, of which only paths and locale are passed on. */
  env?: Environment;
  signal?: AbortSignal;
  /** A folder inside `root`. */
  cwd?: string;
  /** By default, whether one is available. Where none is, the caller must have the person's agreement. */
  sandbox?: boolean;
  /** More folders to see, without their credential files. A git worktree sees its main checkout without this. */
  readable?: readonly string[];
  /** More files and folders to hide. */
  secretPaths?: readonly string[];
  /** Longer output loses its middle, and says so. 100,000 by default. */
  maxChars?: number;
}

export interface ProjectResult {
  /** Never 0 for a command that timed out. 128 plus the number of a signal that ended it. */
  exitCode: number;
  /** Both streams, without terminal escapes. */
  output: string;
  timedOut: boolean;
}

/** Variables that say where a toolchain is installed. */
const TOOLCHAIN_VARIABLES =
  /^((CARGO|RUSTUP|JAVA|VOLTA|PNPM|COREPACK)_HOME|RUSTUP_TOOLCHAIN|GO(ROOT|PATH|MODCACHE)|VIRTUAL_ENV|CONDA_PREFIX|PYENV_(ROOT|VERSION)|PYTHONPATH|NVM_DIR|LD_LIBRARY_PATH|PKG_CONFIG_PATH|CC|CXX|SDKROOT|DEVELOPER_DIR)$/;

const PYTHON_PROJECT_FILES = ['pytest.ini', 'pyproject.toml', 'setup.py', 'setup.cfg', 'tox.ini', 'conftest.py'];

/** The project's own command, as program and arguments: the config's, else what the files in `root` point to. */
export function projectCommand(
  root: string,
  which: 'build' | 'test',
  config: Pick<Config, 'commands'>,
): string[] | undefined {
  const configured = config.commands[which];
  if (configured) return configured;
  const has = (name: string): boolean => existsSync(join(root, name));
  const text = (name: string): string =>
    statSync(join(root, name), { throwIfNoEntry: false })?.isFile() ? readFileSync(join(root, name), 'utf8') : '';

  if (hasScript(text('package.json'), which)) return ['npm', 'run', which];
  if (has('Cargo.toml')) return ['cargo', which];
  if (has('go.mod')) return ['go', which, './...'];
  const pytest = [['./.venv/bin/python', './venv/bin/python'].find(has) ?? 'python3', '-m', 'pytest'];
  if (which === 'test' && PYTHON_PROJECT_FILES.some(has)) return pytest;
  const makefile = ['GNUmakefile', 'makefile', 'Makefile'].map(text).find(Boolean);
  if (makefile) {
    const targets = which === 'test' ? ['test', 'check'] : ['build'];
    const target = targets.find((name) => new RegExp(`^${name} *:(?!=)`, 'm').test(makefile));
    if (target || which === 'build') return target ? ['make', target] : ['make'];
  }
  return which === 'test' && ['.', 'tests', 'test'].some((name) => hasPythonTests(join(root, name)))
    ? pytest
    : undefined;
}

function hasPythonTests(folder: string): boolean {
  if (!statSync(folder, { throwIfNoEntry: false })?.isDirectory()) return false;
  return readdirSync(folder).some((name) => /^test_.*\.py$|_test\.py$/.test(name));
}

function hasScript(manifest: string, name: string): boolean {
  if (!manifest) return false;
  try {
    const script: unknown = JSON.parse(manifest.trim())?.scripts?.[name];
    return typeof script === 'string' && !script.includes('no test specified');
  } catch {
    // npm explains a broken package.json better than "no command" would.
    return true;
  }
}

/** Runs a project's code and leaves no process behind. Throws a `setup` error if the program is not installed. */
export async function runProjectCommand(run: ProjectRun): Promise<ProjectResult> {
  const { env: engineEnv = process.env, sandbox = sandboxAvailable(engineEnv), command, signal } = run;
  const root = await realpath(run.root);
  const cwd = run.cwd ? await realpath(run.cwd) : root;
  if (!findProgram(command[0] ?? '', engineEnv, cwd)) {
    throw new WeirError('setup', `${command[0]} is not installed. Install it, or set "commands" in the config.`);
  }
  const scratch = await realpath(await mkdtemp(join(tmpdir(), 'weir-build-')));
  try {
    const env = { ...safeEnvironment(engineEnv, TOOLCHAIN_VARIABLES), TMPDIR: scratch, CI: 'true', NO_COLOR: '1' };
    const secretPaths = [...enginePaths(engineEnv), ...(run.secretPaths ?? [])];
    const view = sandbox && (await sandboxView({ root, scratch, env, secretPaths, readable: run.readable ?? [] }));
    signal?.throwIfAborted();
    const group = await startGroup(view ? inSandbox(view, cwd, command, env) : command, { cwd, env });
    group.child.stdin.end();
    const output = new Ends(run.maxChars ?? 100_000);
    for (const stream of [group.child.stdout, group.child.stderr]) {
      stream.setEncoding('utf8').on('data', (text: string) => output.add(text));
    }

    let timedOut = false;
    const timer = setTimeout(
      () => {
        timedOut = true;
        void group.stop();
      },
      Math.min(run.timeoutSeconds * 1000, 2 ** 31 - 1),
    );
    signal?.addEventListener('abort', group.stop);
    if (signal?.aborted) void group.stop();
    const end = await group.ended;
    clearTimeout(timer);
    signal?.removeEventListener('abort', group.stop);
    signal?.throwIfAborted();
    const status = end.code ?? 128 + constants.signals[end.signal ?? 'SIGKILL'];
    return { exitCode: timedOut ? status || 124 : status, output: output.text(), timedOut };
  } finally {
    await rm(scratch, { recursive: true, force: true }).catch(() => {});
  }
}

/** The start and the end of a stream of any length: compilers put the first error early, test runners sum up last. */
class Ends {
  #start = '';
  #end = '';
  #total = 0;

  constructor(private readonly limit: number) {}

  add(text: string): void {
    this.#total += text.length;
    const room = Math.floor(this.limit / 3) - this.#start.length;
    this.#start += text.slice(0, room);
    this.#end = (this.#end + text.slice(room)).slice(this.#start.length - this.limit);
  }

  text(): string {
    const dropped = this.#total - this.#start.length - this.#end.length;
    const gap = dropped > 0 ? `\n[${dropped} characters left out]\n` : '';
    // Going through bytes mends a character that was cut in half.
    return stripVTControlCharacters(Buffer.from(this.#start + gap + this.#end).toString());
  }
}
