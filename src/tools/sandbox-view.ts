import { existsSync, readdirSync, readFileSync, realpathSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, delimiter, dirname, isAbsolute, join, relative, resolve, sep } from 'node:path';
import type { Environment } from '../config/folders.ts';
import { findCredentials, isCredentialFile, KEY_FILE_START, PACKAGE_FOLDERS } from './credentials.ts';
import { folderAbove, ripgrepPaths } from './ripgrep.ts';
import { contains } from './workspace-path.ts';

/** What a build may do with a path and all under it, unless a longer path says otherwise. The rest is read-only. */
export interface Rule {
  path: string;
  access: 'write' | 'read' | 'hide';
}

/** Where people's files, and the sockets of services such as Docker and ssh-agent, are kept. */
const PRIVATE_FOLDERS = ['/home', '/Users', '/root', '/tmp', '/var/tmp', '/run', '/mnt', '/media', '/Volumes'];
const SYSTEM_SECRETS = ['/etc/shadow', '/etc/ssh', '/etc/ssl/private'];

/** What builds need from the home folder, besides what the environment points to. */
const HOME_TOOLCHAINS = [
  ...['.rustup', '.cargo', 'go/pkg/mod', '.nvm', '.volta', '.bun', '.pyenv', '.rbenv', '.asdf', '.tool-versions'],
  ...['.local/lib', '.local/share/uv/python', '.local/share/mise', '.local/share/pnpm', '.local/share/fnm'],
  ...['.cache/node/corepack', '.cache/ms-playwright', '.cache/pypoetry/virtualenvs', '.m2/repository'],
];

export interface ViewRequest {
  root: string;
  scratch: string;
  env: Environment;
  readable: readonly string[];
  secretPaths: readonly string[];
}

/**
 * The rules for one build, shortest path first. The home folder is hidden whole and toolchains are let back in, since
 * no list of credential files would cover a browser's cookies or another project's `.env`.
 */
export async function sandboxView({ root, scratch, env, readable, secretPaths }: ViewRequest): Promise<Rule[]> {
  const rules = new Map<string, Rule['access']>();
  const set = (access: Rule['access'], paths: readonly string[]): void => {
    for (const path of real(paths)) if (path !== '/') rules.set(path, access);
  };
  const home = env.HOME ?? homedir();
  const hidden = real([...PRIVATE_FOLDERS, home, homedir()]);
  const narrow = (path: string): boolean => !hidden.some((folder) => contains(path, folder));
  set('hide', [...hidden, ...SYSTEM_SECRETS]);

  const tools = toolchains(home, env).filter((path) => narrow(path) && !contains(root, path));
  const needed = tools.filter((path) => hidden.some((folder) => contains(folder, path)));
  set('read', needed);
  set('hide', tools.flatMap(credentialsAtTop));

  const checkouts = real([...readable, ...repositoriesOf(root)]).filter(narrow);
  set('read', checkouts);
  set('write', [root, scratch]);

  const secretByPlace = real(secretPaths).filter((path) => path !== root);
  const projects = [root, ...checkouts];
  for (const project of projects.filter((path) => !projects.some((other) => other !== path && contains(other, path)))) {
    const [{ files, folders, gitFolders }, keys] = await Promise.all([findCredentials(project), keyFiles(project)]);
    // A hook or a setting written there would run outside the sandbox, at the person's next git command.
    set(
      'read',
      gitFolders.filter((path) => real([path])[0] === path),
    );
    set('hide', [
      ...files.keys(),
      ...folders,
      ...keys,
      ...gitFolders.map((folder) => join(folder, 'config')).filter(holdsToken),
    ]);
    secretByPlace.push(...folders, ...[...files.keys()].filter((path) => !isCredentialFile(basename(path))));
  }
  set('hide', secretByPlace);

  // A folder with a rule of its own cannot be renamed, which would take a file such as .kube/config out of its place.
  for (const path of secretByPlace.filter((each) => contains(root, each))) {
    let folder = root;
    for (const name of relative(root, dirname(path)).split(sep)) {
      folder = join(folder, name);
      if ((rules.get(folder) ?? 'write') !== 'write') break;
      rules.set(folder, 'write');
    }
  }
  return [...rules].map(([path, access]) => ({ path, access })).sort((a, b) => a.path.length - b.path.length);
}

function real(paths: readonly string[]): string[] {
  return [...new Set(paths.filter((path) => existsSync(path)).map((path) => realpathSync(path)))];
}

/** The folders on PATH with their installations, and those that variables such as GOPATH name. */
function toolchains(home: string, { HOME: _home, TMPDIR: _scratch, ...env }: Environment): string[] {
  const named = Object.values(env).flatMap((value) => value?.split(delimiter).filter(isAbsolute) ?? []);
  const installations = real(named)
    .filter((path) => /^(bin|\.bin|shims)$/.test(basename(path)) && basename(dirname(path)) !== '.local')
    .map(dirname)
    .filter(
      (path) => basename(path) === 'node_modules' || (existsSync(join(path, 'lib')) && !existsSync(join(path, '.git'))),
    );
  return real([...named, ...installations, ...HOME_TOOLCHAINS.map((path) => join(home, path))]);
}

function credentialsAtTop(folder: string): string[] {
  try {
    return readdirSync(folder, { withFileTypes: true })
      .filter((entry) => !entry.isDirectory() && isCredentialFile(`${basename(folder)}/${entry.name}`))
      .map((entry) => join(folder, entry.name));
  } catch {
    // A file, or a folder that the build could not read either.
    return [];
  }
}

/** The repository around `root`, and the main checkout if that is a worktree: installed dependencies live there. */
function repositoriesOf(root: string): string[] {
  const top = existsSync(join(root, '.git')) ? root : folderAbove(root, '.git');
  if (!top) return [];
  const link = /^gitdir: (.+)/.exec(smallText(join(top, '.git')))?.[1];
  const [record] = real(link ? [resolve(top, link)] : []);
  // A build can write a `.git` file, but not the record outside the workspace that points back to it.
  const confirmed =
    record &&
    !contains(root, record) &&
    real([resolve(record, smallText(join(record, 'gitdir')).trim())])[0] === join(top, '.git');
  const shared = confirmed ? resolve(record, '../..') : undefined;
  const main = shared && basename(shared) === '.git' ? dirname(shared) : shared;
  return [top, main].filter((path): path is string => path !== undefined && relative(path, root) !== '');
}

function smallText(path: string): string {
  const stats = existsSync(path) ? statSync(path) : undefined;
  return stats?.isFile() && stats.size < 1_000_000 ? readFileSync(path, 'utf8') : '';
}

function holdsToken(gitConfig: string): boolean {
  return /https?:\/\/[^/\s]+@|extraheader|password|token/i.test(smallText(gitConfig));
}

async function keyFiles(project: string): Promise<string[]> {
  const skipped = ['.git', ...PACKAGE_FOLDERS].map((name) => `--glob=!${name}`);
  const search = ['--files-with-matches', '--multiline', `--regexp=\\A${KEY_FILE_START}`];
  return ripgrepPaths(project, ['--hidden', '--no-ignore', '--max-filesize=64K', ...skipped, ...search, '--', project]);
}
