import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { WeirError } from '../base/errors.ts';
import { packagePath } from '../base/package.ts';

export interface PageFiles {
  html: string;
  script: string;
  style: string;
}

/** The built page, which is three files. */
export async function readPage(folder = packagePath('dist', 'ui')): Promise<PageFiles> {
  const read = (name: string): Promise<string> => readFile(join(folder, name), 'utf8');
  try {
    const [html, script, style] = await Promise.all([read('index.html'), read('page.js'), read('page.css')]);
    return { html, script, style };
  } catch (cause) {
    throw new WeirError('setup', `The web page is missing from ${folder}. Build it with "npm run build".`, { cause });
  }
}
