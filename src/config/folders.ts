import { join, resolve } from 'node:path';
import envPaths from 'env-paths';

export type Environment = Readonly<Record<string, string | undefined>>;

const platformFolders = () => envPaths('weir', { suffix: '' });

/** Where runs and downloaded models are kept. The folder may not exist yet. */
export function dataFolder(env: Environment = process.env): string {
  if (env.WEIR_HOME) return resolve(env.WEIR_HOME);
  return env.XDG_DATA_HOME ? join(env.XDG_DATA_HOME, 'weir') : platformFolders().data;
}

/** Where `config.yaml` is looked for. The folder may not exist. */
export function configFolder(env: Environment = process.env): string {
  return env.XDG_CONFIG_HOME ? join(env.XDG_CONFIG_HOME, 'weir') : platformFolders().config;
}
