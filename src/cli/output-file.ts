import { accessSync, constants, existsSync, realpathSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { messageOf, WeirError } from '../base/errors.ts';

const REASONS: Record<string, string> = {
  ENOENT: 'its folder does not exist',
  EACCES: 'permission is denied',
};

/** Refuses a file that could not be written at the end of a run, before anything is spent. It changes no file. */
export function checkWritable(file: string): void {
  try {
    if (!existsSync(file)) {
      // Only making it tells: permissions say nothing of a name that is too long, or of a link that leads nowhere.
      writeFileSync(file, '', { flag: 'a' });
      rmSync(realpathSync(file));
    } else if (statSync(file).isDirectory()) throw new Error('it is a folder');
    else accessSync(file, constants.W_OK);
  } catch (cause) {
    const reason = REASONS[(cause as NodeJS.ErrnoException).code ?? ''] ?? messageOf(cause);
    throw new WeirError('input', `${file} cannot be written: ${reason}.`, { cause });
  }
}
