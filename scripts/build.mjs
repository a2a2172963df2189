// Bundles the command and the library into dist/. With --quick it leaves the type declarations and the web page as they are.
import { execFileSync } from 'node:child_process';
import { chmodSync, mkdirSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { build } from 'esbuild';

const { dependencies, peerDependencies } = JSON.parse(readFileSync('package.json', 'utf8'));

/** Nearly every command loads these, and they start several times faster as part of the bundle. */
const inlined = ['commander', 'env-paths', 'eventsource-parser', 'fastest-levenshtein', 'tinyqueue', 'yaml', 'zod'];

const quick = process.argv.includes('--quick');
const entryPoints = {
  weir: 'src/cli/main.ts',
  index: 'src/index.ts',
  testing: 'src/testing.ts',
  'document-process': 'src/pipeline/document-process.ts',
};

mkdirSync('dist', { recursive: true });
for (const name of readdirSync('dist')) if (!quick || name.endsWith('.js')) rmSync(`dist/${name}`, { recursive: true });
await build({
  entryPoints,
  outdir: 'dist',
  bundle: true,
  splitting: true,
  format: 'esm',
  platform: 'node',
  target: 'node20.19',
  external: Object.keys({ ...dependencies, ...peerDependencies }).filter((name) => !inlined.includes(name)),
  // Inlined CommonJS packages call require for Node's own modules.
  banner: {
    js: "import { createRequire as __require_ } from 'node:module'; const require = __require_(import.meta.url);",
  },
  logLevel: 'warning',
});
// A worker bundles this for Temporal's sandbox, which has none of Node's modules.
await build({ entryPoints: ['src/cluster/workflow.ts'], outdir: 'dist', format: 'esm', logLevel: 'warning' });
chmodSync('dist/weir.js', 0o755);

if (!quick) {
  const run = (script, ...args) => execFileSync(process.execPath, [script, ...args], { stdio: 'inherit' });
  // Checking is the job of `npm run types`, and would need the optional peers.
  run('node_modules/typescript/bin/tsc', '--noCheck');
  run('node_modules/vite/bin/vite.js', 'build', 'ui', '--logLevel', 'warn');
}
