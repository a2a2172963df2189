import { spawnSync } from 'node:child_process';
import { existsSync, realpathSync, statSync } from 'node:fs';
import { delimiter, isAbsolute, join, resolve } from 'node:path';
import { WeirError } from '../base/errors.ts';
import type { Environment } from '../config/folders.ts';
import type { Rule } from './sandbox-view.ts';

/** Whether a sandbox really starts here. Many containers have bubblewrap but forbid the namespaces that it needs. */
export function sandboxAvailable(env: Environment = process.env): boolean {
  if (!sandboxProgram(env)) return false;
  const [program = '', ...args] = inSandbox([], '/', ['/bin/sh', '-c', 'exit 0'], env);
  return spawnSync(program, args, { env: {}, stdio: 'ignore', timeout: 20_000 }).status === 0;
}

/** The command line that runs `command` under `rules`, with no network. */
export function inSandbox(rules: Rule[], cwd: string, command: readonly string[], env: Environment): string[] {
  const program = sandboxProgram(env);
  if (!program) throw new WeirError('setup', 'There is no sandbox on this machine. Install bubblewrap.');
  if (process.platform === 'darwin') return [program, '-p', seatbeltProfile(rules), '--', ...command];
  return [
    program,
    // Root would otherwise keep the right to unmount what hides a file.
    ...['--unshare-all', '--die-with-parent', '--new-session', '--cap-drop', 'ALL'],
    ...['--ro-bind', '/', '/', '--dev', '/dev', '--proc', '/proc'],
    ...rules.flatMap(mount),
    ...['--setenv', 'PATH', realSearchPath(env), '--chdir', cwd, '--', ...command],
  ];
}

export function findProgram(name: string, env: Environment, cwd: string): string | undefined {
  const places = name.includes('/') ? [name] : (env.PATH ?? '').split(delimiter).map((folder) => join(folder, name));
  return places.map((path) => resolve(cwd, path)).find((path) => existsSync(path) && statSync(path).isFile());
}

function sandboxProgram(env: Environment): string | undefined {
  if (process.platform === 'darwin') return findProgram('/usr/bin/sandbox-exec', env, '/');
  // npm puts the project's own programs first on PATH, and a build can write those.
  const folders = (env.PATH ?? '')
    .split(delimiter)
    .filter((path) => isAbsolute(path) && !path.includes('node_modules'));
  const system = folders.includes('/usr/bin') ? ['/usr/bin'] : [];
  return process.platform === 'linux'
    ? findProgram('bwrap', { PATH: [...system, ...folders].join(delimiter) }, '/')
    : undefined;
}

/** Version managers put links on PATH, and a link in a hidden folder is not there to be followed. */
function realSearchPath(env: Environment): string {
  return (env.PATH ?? '')
    .split(delimiter)
    .map((folder) => (isAbsolute(folder) && existsSync(folder) ? realpathSync(folder) : folder))
    .join(delimiter);
}

/** A hidden folder is there but empty, and a hidden file reads as empty, so programs that look for one carry on. */
function mount({ path, access }: Rule): string[] {
  if (access !== 'hide') return [access === 'write' ? '--bind' : '--ro-bind', path, path];
  return statSync(path).isDirectory() ? ['--tmpfs', path] : ['--dev-bind', '/dev/null', path];
}

/** The last rule that matches wins. */
function seatbeltProfile(rules: Rule[]): string {
  const rule = ({ path, access }: Rule): string => {
    const quoted = `"${path.replace(/["\\]/g, '\\$&')}"`;
    return [
      `(${access === 'hide' ? 'deny' : 'allow'} file-read-data (subpath ${quoted}))`,
      `(${access === 'write' ? 'allow' : 'deny'} file-write* (subpath ${quoted}))`,
      `(deny file-write-unlink (literal ${quoted}))`,
    ].join('\n');
  };
  return [
    '(version 1) (allow default) (deny network*) (deny appleevent-send) (deny lsopen)',
    '(deny mach-lookup (global-name "com.apple.SecurityServer"))',
    '(deny file-write*) (allow file-write-data (subpath "/dev"))',
    ...rules.map(rule),
  ].join('\n');
}
