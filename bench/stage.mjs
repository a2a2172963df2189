import { cpSync, existsSync, mkdirSync, mkdtempSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { openProse, writeProse } from './prose.mjs';

const root = join(import.meta.dirname, '..');

/**
 * A scratch folder with the prose and a copy of the built Weir, which uses the same SQLite binding as its peers. It lies
 * beside this file, since the system's temporary folder may be in memory, and is removed on exit.
 */
export function stage() {
  if (!existsSync(join(root, 'dist/index.js'))) throw new Error('Build Weir first: npm run build');
  const folder = mkdtempSync(join(import.meta.dirname, 'scratch-'));
  process.on('exit', () => rmSync(folder, { recursive: true, force: true }));
  process.on('SIGINT', () => process.exit(130));

  const weir = join(folder, 'weir');
  for (const name of ['package.json', 'dist', 'flows', 'personas'])
    cpSync(join(root, name), join(weir, name), { recursive: true });
  mkdirSync(join(weir, 'node_modules'));
  symlinkSync(join(import.meta.dirname, 'node_modules/better-sqlite3'), join(weir, 'node_modules/better-sqlite3'));
  symlinkSync(join(root, 'node_modules'), join(folder, 'node_modules'));

  const prose = join(folder, 'prose.txt');
  writeProse(prose);
  // No key, config or tracing setting of the user's reaches a sample.
  const env = { PATH: process.env.PATH, HOME: folder, MASTRA_TELEMETRY_DISABLED: '1' };
  return { folder, weir, prose, passage: openProse(prose), env };
}
