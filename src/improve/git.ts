import { execFile } from 'node:child_process';
import { devNull } from 'node:os';
import { parse } from 'node:path';
import { WeirError } from '../base/errors.ts';
import type { Environment } from '../config/folders.ts';
import { safeEnvironment } from '../tools/process-group.ts';

/** Who the person is and where their settings are. Never `GIT_DIR` and its like, which a hook's environment has. */
const PERSONAL = /^(XDG_CONFIG_HOME|EMAIL|GIT_(AUTHOR|COMMITTER)_(NAME|EMAIL)|GIT_CONFIG_(GLOBAL|SYSTEM|NOSYSTEM))$/;

const PLAIN: Record<string, string> = {
  'core.hooksPath': devNull,
  'core.fsmonitor': 'false',
  'core.sparseCheckout': 'false',
  'core.quotePath': 'false',
  'core.fsync': 'committed,reference',
  'submodule.recurse': 'false',
};

/** git, with all that could make it start another program turned off. Only its plumbing commands are safe to pass. */
export class Git {
  private readonly settings = { ...PLAIN };

  /** @param place The options that name the repository. */
  constructor(
    private readonly place: string[],
    private readonly env: Environment,
  ) {}

  /** Must come before any command that reads or writes files: no single setting turns off filters or named hooks. */
  async disarm(): Promise<this> {
    const names = (await this.run('config', '-z', '--name-only', '--list')).split('\0');
    for (const name of names) {
      const [, section, driver] = /^(filter|hook)\.(.+)\.[^.]+$/s.exec(name) ?? [];
      const off = section === 'hook' ? { enabled: 'false' } : { clean: '', smudge: '', process: '', required: 'false' };
      if (section) for (const [key, value] of Object.entries(off)) this.settings[`${section}.${driver}.${key}`] = value;
    }
    if (!names.includes('user.name')) this.settings['user.name'] = 'Weir';
    if (!names.includes('user.email')) this.settings['user.email'] = this.env.EMAIL ?? 'weir@localhost';
    return this;
  }

  /** The output, less its last line end. Throws a `setup` error, which stops a run resumably. */
  async run(...args: string[]): Promise<string> {
    const { output, complaint } = await this.call(args);
    if (complaint !== undefined) throw new WeirError('setup', `git ${args[0]} failed: ${complaint}`);
    return output;
  }

  /** For a command whose failure is an answer. */
  async ask(...args: string[]): Promise<string | undefined> {
    const { output, complaint } = await this.call(args);
    return complaint === undefined ? output : undefined;
  }

  private call(args: string[]): Promise<{ output: string; complaint?: string }> {
    const settings = Object.entries(this.settings);
    const env: Record<string, string | undefined> = {
      ...safeEnvironment(this.env, PERSONAL),
      GIT_OPTIONAL_LOCKS: '0',
      GIT_TERMINAL_PROMPT: '0',
      GIT_CONFIG_COUNT: String(settings.length),
    };
    for (const [index, [key, value]] of settings.entries()) {
      Object.assign(env, { [`GIT_CONFIG_KEY_${index}`]: key, [`GIT_CONFIG_VALUE_${index}`]: value });
    }
    // Not started in the project, where a relative folder on PATH could hold another "git".
    const options = { env, cwd: parse(process.execPath).root, maxBuffer: Number.POSITIVE_INFINITY };
    return new Promise((resolve, reject) => {
      execFile('git', [...this.place, ...args], options, (error, stdout, stderr) => {
        if (error?.code === 'ENOENT') reject(new WeirError('setup', 'git is not installed, or not on PATH.'));
        // Ctrl-C reaches git too, and that is no answer.
        else if (error && typeof error.code !== 'number')
          reject(new WeirError('setup', `git ${args[0]} was cut short: ${error.signal ?? error.code}.`));
        else
          resolve({ output: stdout.replace(/\n$/, ''), complaint: error ? stderr.trim() || error.message : undefined });
      });
    });
  }
}
