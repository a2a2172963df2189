import { WeirError } from '../base/errors.ts';
import { packagePath } from '../base/package.ts';

/** Loads an optional peer. If it is missing, the error gives the command that adds `packages`. */
export async function loadPeer<T>(load: () => Promise<T>, user: string, packages: string[]): Promise<T> {
  try {
    return await load();
  } catch (error) {
    if ((error as { code?: string }).code !== 'ERR_MODULE_NOT_FOUND') throw error;
    throw new WeirError(
      'setup',
      `${user} needs more than is installed. Add it beside Weir (${packagePath()}), with -g if Weir is global:\n` +
        `  npm install ${packages.join(' ')}`,
      { cause: error },
    );
  }
}
