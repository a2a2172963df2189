import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';

const require = createRequire(import.meta.url);

/** The path of a file shipped with Weir, whether this code runs from source or from the bundle. */
export function packagePath(...parts: string[]): string {
  return join(dirname(require.resolve('weir/package.json')), ...parts);
}

export function packageVersion(): string {
  return (require('weir/package.json') as { version: string }).version;
}
