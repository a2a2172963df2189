// Bundles the command and the library into dist/. With --quick it leaves the type declarations and the web page as they are.
import { execFileSync } from 'node:child_process';
import { chmodSync, mkdirSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { isBuiltin } from 'node:module';
import { join } from 'node:path';
import { build } from 'rolldown';

const { dependencies, peerDependencies } = JSON.parse(readFileSync('package.json', 'utf8'));

/** Nearly every command loads these, and they start several times faster as part of the bundle. */
const inlined = [
  'commander',
  'env-paths',
  'eventsource-parser',
  'fastest-levenshtein',
  'tinyqueue',
  'uuid',
  'yaml',
  'zod',
];

/**
 * Node spends about a millisecond on each file that it loads, so what is loaded together is one file. Each of these
 * takes its modules with all that they import, less what an earlier one took.
 */
const parts = {
  base: /src.(base|trust).[\w-]+\.ts|node_modules.env-paths./,
  runs: /src.runtime.runs\.ts/,
  sqlite: /src.journal.sqlite\.ts/,
  flow: /src.(flow|config).load\.ts/,
  engine: /src.runtime.runner\.ts/,
  workflows: /src.builder.(check|dry-run|identity)\.ts/,
  requests: /src.pipeline.(pipeline|render|workflow-run)\.ts/,
};
const groups = Object.entries(parts).map(([name, test]) => ({ name, test }));

/** An `import` of one of Node's modules reads every export, and so loads all that it would load only on demand. */
const builtInsOnDemand = {
  name: 'built-ins on demand',
  renderChunk: (code) =>
    code.replace(/^import ([\w$]+)?(?:, )?(\{[^}]*\})? from "(.+)";$/gm, (line, whole, names, id) => {
      const targets = [whole, names?.replaceAll(' as ', ': ')].filter(Boolean);
      const reads = targets.map((target) => `const ${target} = globalThis.process.getBuiltinModule("${id}");`);
      return isBuiltin(id) ? reads.join(' ') : line;
    }),
};

const quick = process.argv.includes('--quick');
const input = { weir: 'src/cli/main.ts', index: 'src/index.ts', testing: 'src/testing.ts' };

mkdirSync('dist', { recursive: true });
for (const name of readdirSync('dist')) if (!quick || name.endsWith('.js')) rmSync(`dist/${name}`, { recursive: true });
const outside = Object.keys({ ...dependencies, ...peerDependencies }).filter((name) => !inlined.includes(name));
const common = {
  external: (id) => outside.some((name) => id === name || id.startsWith(`${name}/`)),
  transform: { target: 'node20.19' },
};
await build({
  ...common,
  input,
  platform: 'node',
  // The build of yaml for Node prints a file's tokens when LOG_TOKENS is set.
  resolve: { alias: { yaml: join(process.cwd(), 'node_modules/yaml/browser/index.js') } },
  plugins: [builtInsOnDemand],
  output: {
    dir: 'dist',
    comments: { jsdoc: false },
    codeSplitting: { groups },
    // Names and lines stay, for stack traces. A single character beyond ASCII would double a file's size in memory.
    minify: { compress: false, mangle: false, codegen: { removeWhitespace: false, asciiOnly: true } },
  },
});
// Built alone, since sharing a part with the rest would have it load the whole engine, once in each of its threads.
await build({ ...common, input: 'src/pipeline/document-process.ts', platform: 'node', output: { dir: 'dist' } });
// A worker bundles this for Temporal's sandbox, which has none of Node's modules.
await build({ ...common, input: 'src/cluster/workflow.ts', platform: 'neutral', output: { dir: 'dist' } });
chmodSync('dist/weir.js', 0o755);

if (!quick) {
  const run = (script, ...args) => execFileSync(process.execPath, [script, ...args], { stdio: 'inherit' });
  // Checking is the job of `npm run types`, and would need the optional peers.
  run('node_modules/typescript/bin/tsc', '--noCheck');
  run('node_modules/vite/bin/vite.js', 'build', 'ui', '--logLevel', 'warn');
}
