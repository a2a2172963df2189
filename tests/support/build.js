import { execFileSync } from 'node:child_process';
import { readdirSync, statSync } from 'node:fs';

const changedAt = (file) => statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0;

/** Vitest's global setup: the tests of the command drive dist/weir.js, so it must not be older than the source. */
export default function buildIfStale() {
  const sources = readdirSync('src', { recursive: true }).map((file) => `src/${file}`);
  const built = changedAt('dist/weir.js');
  if ([...sources, 'package.json', 'scripts/build.mjs'].some((file) => changedAt(file) >= built))
    execFileSync(process.execPath, ['scripts/build.mjs', '--quick'], { stdio: 'inherit' });
}
