import { execFile } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { promisify } from 'node:util';

/** What `npm run` adds to the environment would tie an install to this checkout. */
const FROM_NPM_RUN = /^npm_(package_|lifecycle_|config_(local_|global_)?prefix$|config_allow_scripts$)/;
const env = {
  ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !FROM_NPM_RUN.test(name))),
  PATH: process.env.PATH.split(delimiter)
    .filter((folder) => !folder.includes('node_modules'))
    .join(delimiter),
  // Where SQLite has to be compiled, this takes a fraction of the time.
  CFLAGS: '-O0',
  CXXFLAGS: '-O0',
};

/** Gives the program's stdout. It rejects with both streams if the program fails. */
export async function execute(program, args, { cwd, PATH = env.PATH } = {}) {
  try {
    return (await promisify(execFile)(program, args, { cwd, env: { ...env, PATH }, maxBuffer: 2 ** 26 })).stdout.trim();
  } catch (error) {
    throw new Error(`${error.message}\n${error.stdout}`);
  }
}

export function newProject(folder) {
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, 'package.json'), JSON.stringify({ name: 'consumer', private: true, type: 'module' }));
  return folder;
}

/** Fetches a release of Node, and gives a PATH on which it comes first. */
export async function pathWithNode(version, folder) {
  await execute('npm', ['install', `node@${version}`], { cwd: newProject(folder) });
  return join(folder, 'node_modules/node/bin') + delimiter + env.PATH;
}

/** Makes a repository of the working tree, as a fresh clone would be: nothing is installed or built. */
export async function copyAsRepository(folder) {
  const files = await execute('git', ['ls-files', '-z', '--cached', '--others', '--exclude-standard']);
  for (const file of files.split('\0').filter(existsSync)) cpSync(file, join(folder, file));
  const author = ['-c', 'user.name=Test', '-c', 'user.email=test@example.com', '-c', 'commit.gpgsign=false'];
  for (const args of [['init'], ['add', '--all'], [...author, 'commit', '--message', 'Weir']]) {
    await execute('git', args, { cwd: folder });
  }
  return folder;
}
