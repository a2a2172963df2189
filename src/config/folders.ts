import { homedir } from 'node:os';
import { isAbsolute, join, resolve } from 'node:path';
import envPaths from 'env-paths';

export type Environment = Readonly<Record<string, string | undefined>>;

const platformFolders = () => envPaths('weir', { suffix: '' });

const within = (base = '') => (isAbsolute(base) ? join(base, 'weir') : undefined);

/** Where runs and downloaded models are kept. The folder may not exist yet. */
export function dataFolder(env: Environment = process.env): string {
  if (env.WEIR_HOME) return resolve(env.WEIR_HOME);
  return within(env.XDG_DATA_HOME) ?? platformFolders().data;
}

/** Where `config.yaml` is looked for. The folder may not exist. */
export function configFolder(env: Environment = process.env): string {
  // A relative path would lead into whatever folder is being examined.
  return within(env.XDG_CONFIG_HOME) ?? resolve(homedir(), platformFolders().config);
}
