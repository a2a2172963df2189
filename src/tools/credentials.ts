import type { Stats } from 'node:fs';
import { readdir, realpath, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { configFolder, dataFolder, type Environment } from '../config/folders.ts';
import { contains, type Place } from './workspace-path.ts';

const anyName = (...patterns: RegExp[]): RegExp =>
  new RegExp(`^(?:${patterns.map(({ source }) => source).join('|')})$`, 'is');

const SECRET_NAME = anyName(
  /\.env(?:[._-].*)?|.+\.env|\.envrc|\.dev\.vars/,
  /id_(?:rsa|dsa|ecdsa|ed25519)(?:[_-][^.]*)?|.+\.(?:pem|key|p8|p12|pfx|ppk|jks|keystore|kdbx)/,
  /\.npmrc|[._]netrc|\.pypirc|\.pgpass|\.my\.cnf|\.htpasswd|\.git-credentials|\.dockercfg|\.vault-token|\.s3cfg|\.boto/,
  /\.?credentials\.(?:json|toml|ya?ml|csv|tfrc\.json)|application_default_credentials\.json|kubeconfig/,
  /(?:service[_-]?account|client_secret).*\.json|\.?secrets\.(?:json|toml|ya?ml)|.+\.tfstate(?:\.backup)?/,
);
const HARMLESS_NAME = anyName(
  /(?:.*[._-])?(?:example|sample|template)(?:\.env)?|\.env\.(?:dist|schema|d\.ts)/,
  /(?:ca|cacert|cert|chain|fullchain|public)\.pem/,
);
/** Folders and files that are secret because of where they are. */
const SECRET_PLACE =
  /(?:^|\/)(?:\.ssh|\.aws|\.azure|\.gnupg|\.kube|\.config\/(?:gcloud|gh)|\.docker\/config\.json|\.(?:cargo|gem)\/credentials)(?:\/|$)/i;
/** What editors and people add to a copy. */
const BACKUP_SUFFIX = /(?:~|\.(?:bak|old|orig|backup|save|swp))$/i;

const PEM_BLOCKS = /(?:\s*-----BEGIN [A-Z ]+-----[^-]*-----END [A-Z ]+-----)*\s*/.source;
const SERVICE_ACCOUNT = /\s*\{[^{}]*"private_key"\s*:\s*"/.source;
/**
 * How a file that is a private key or a cloud service account begins, whatever its name. Source code with a key in it
 * does not match, since finding that is an audit's job. The syntax suits both JavaScript and ripgrep.
 */
export const KEY_FILE_START = `(?:${PEM_BLOCKS}|${SERVICE_ACCOUNT})-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----`;
const KEY_FILE = new RegExp(`^${KEY_FILE_START}`);
/** How much of a file is enough to tell a key, or binary data. */
export const HEAD_BYTES = 8192;

/** Installed packages hold other people's test keys, and most of a project's files. */
export const PACKAGE_FOLDERS = ['node_modules', 'site-packages'];

/** Whether a file's path marks it as holding credentials: `.env` does, `.env.example` does not. */
export function isCredentialFile(path: string): boolean {
  const slashed = path.replaceAll('\\', '/');
  const name = slashed.slice(slashed.lastIndexOf('/') + 1).replace(BACKUP_SUFFIX, '');
  return SECRET_PLACE.test(slashed) || (SECRET_NAME.test(name) && !HARMLESS_NAME.test(name));
}

const OWN_FILES = ['config.yaml', 'config.yml', 'weir.db', 'weir.db-wal', 'weir.db-shm', 'insights'];

/** Weir's own config and data, which hold keys and other runs' secret data. */
export function enginePaths(env: Environment): string[] {
  const paths = [configFolder(env), dataFolder(env), dataFolder({}), env.WEIR_CONFIG];
  return [...new Set(paths)].filter((path): path is string => Boolean(path));
}

export interface CredentialSearch {
  /** By real path, so a link named `.env` gives its target. Hard links to them are included. */
  files: Map<string, Stats>;
  /** Where links such as `.aws` lead. */
  folders: string[];
  gitFolders: string[];
}

/** Walks all of `root`, ignored files included. Not ripgrep, which cannot list links without following them. */
export async function findCredentials(root: string): Promise<CredentialSearch> {
  const found: CredentialSearch = { files: new Map(), folders: [], gitFolders: [] };
  const others: string[] = [];
  const statOf = (path: string) => stat(join(root, path)).catch(() => undefined);
  const keep = async (path: string): Promise<void> => {
    const [stats, real] = await Promise.all([statOf(path), realpath(join(root, path)).catch(() => undefined)]);
    if (!stats || !real) return;
    if (stats.isFile()) found.files.set(real, stats);
    // Not every folder: a link named `.env` can lead to a Python environment.
    else if (stats.isDirectory() && SECRET_PLACE.test(path) && !contains(real, root)) found.folders.push(real);
  };
  const walk = async (folder: string): Promise<void> => {
    const entries = await readdir(join(root, folder), { withFileTypes: true }).catch(() => []);
    const pending: Promise<unknown>[] = [];
    for (const entry of entries) {
      const path = folder + entry.name;
      if (entry.name === '.git') found.gitFolders.push(join(root, path));
      else if (entry.isDirectory()) {
        if (!PACKAGE_FOLDERS.includes(entry.name)) pending.push(walk(`${path}/`));
      } else if (isCredentialFile(path)) pending.push(keep(path));
      else if (entry.isFile()) others.push(path);
    }
    await Promise.all(pending);
  };
  await walk('');

  const linked = new Set([...found.files.values()].filter(({ nlink }) => nlink > 1).map(identity));
  for (const path of linked.size > 0 ? others : []) {
    const stats = await statOf(path);
    if (stats && linked.has(identity(stats))) found.files.set(join(root, path), stats);
  }
  return found;
}

/** Knows a workspace's credential files by more than their names, so that a link or a rename does not disguise one. */
export class Credentials {
  #known?: Promise<{ paths: Set<string>; identities: Set<string>; folders: string[] }>;

  /** `secretPaths`: files and folders that are secret whatever they are called. */
  constructor(
    private readonly root: string,
    private readonly secretPaths: readonly string[] = enginePaths(process.env),
  ) {}

  /** Walks the workspace, once. */
  load() {
    this.#known ??= (async () => {
      const root = await realpath(this.root);
      const named = await Promise.all(this.secretPaths.map((path) => realpath(path).catch(() => path)));
      const { files, folders } = await findCredentials(root);
      const places = await Promise.all(named.map((path) => secretsAt(path, root)));
      return {
        paths: new Set(files.keys()),
        identities: new Set([...files.values()].map(identity)),
        folders: [...folders, ...places.flat()],
      };
    })();
    return this.#known;
  }

  /** `file` is absent for a path where nothing exists yet. */
  async include(place: Place, file?: { stats: Stats; bytes: Buffer }): Promise<boolean> {
    if (isCredentialFile(place.asked) || isCredentialFile(place.absolute)) return true;
    if (file && KEY_FILE.test(file.bytes.toString('utf8', 0, HEAD_BYTES))) return true;
    const { paths, identities, folders } = await this.load();
    // Remembered by path from here on, since an edit replaces the file and so its identity.
    if (file && identities.has(identity(file.stats))) paths.add(place.absolute);
    return paths.has(place.absolute) || folders.some((folder) => contains(folder, place.absolute));
  }

  /** The files and folders that a build must not see, beyond those that it finds by name. */
  async paths(): Promise<string[]> {
    const { paths, folders } = await this.load();
    return [...this.secretPaths, ...folders, ...paths];
  }
}

/** A folder that the workspace is, or lies in, cannot be secret as a whole. What Weir keeps there still is. */
async function secretsAt(path: string, root: string): Promise<string[]> {
  const holdsRoot = contains(path, root) && (await stat(path)).isDirectory();
  return holdsRoot ? OWN_FILES.map((name) => join(path, name)) : [path];
}

/** The same after a rename and for every hard link. The time tells a new file that was given a freed inode. */
function identity({ dev, ino, birthtimeMs }: Stats): string {
  return `${dev}:${ino}:${birthtimeMs}`;
}
