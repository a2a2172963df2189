// Times file_tree and file_grep against ripgrep alone, on 50,000 files: node bench/file-tools.mjs
import { execFile } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { rgPath } from '@vscode/ripgrep';
import { build } from 'rolldown';

const RUNS = 9;
const bundle = join(import.meta.dirname, 'file-tools.bundle.mjs');
const input = join(import.meta.dirname, '../src/tools/files.ts');
await build({ input, platform: 'node', external: /^[@\w][^:]*$/, output: { file: bundle, codeSplitting: false } });
const { workspaceTools } = await import(pathToFileURL(bundle)).finally(() => rmSync(bundle));

const root = mkdtempSync(join(tmpdir(), 'weir-bench-'));
try {
  const code = 'export function add(a, b) {\n  return a + b;\n}\n'.repeat(40);
  for (let n = 0; n < 50_000; n++) {
    const folder = join(root, `package-${n % 50}`, `module-${n % 2500}`);
    mkdirSync(folder, { recursive: true });
    writeFileSync(join(folder, `file-${n}.js`), n % 499 === 0 ? `${code}eval(input);\n` : code);
  }

  const context = { signal: new AbortController().signal, maxChars: 20_000, refusal: () => undefined };
  const make = () => workspaceTools({ root, config: {} });
  const tools = make();
  const call = (name, args, from = tools) => from.find((tool) => tool.name === name).call(args, context);
  const rg = (...args) => promisify(execFile)(rgPath, ['--hidden', ...args, '.'], { cwd: root, maxBuffer: 2 ** 30 });
  const cases = [
    ['file_tree', () => call('file_tree', {}), () => rg('--files')],
    ['file_tree, depth 1', () => call('file_tree', { depth: 1 }), () => rg('--files')],
    ['file_grep, 101 files match', () => call('file_grep', { pattern: 'eval' }), () => rg('-n', 'eval')],
    ["the same, a run's first", () => call('file_grep', { pattern: 'eval' }, make()), () => rg('-n', 'eval')],
    ['file_grep, all match', () => call('file_grep', { pattern: 'return' }), () => rg('-l', 'return')],
  ];
  const median = (times) => times.sort((a, b) => a - b)[times.length >> 1];
  for (const [name, ...contenders] of cases) {
    const times = [[], []];
    for (let run = 0; run < RUNS * 2; run++) {
      const start = performance.now();
      await contenders[run % 2]();
      times[run % 2].push(performance.now() - start);
    }
    const [weir, alone] = times.map(median);
    console.log(`${name}: ${weir.toFixed(0)} ms, ripgrep ${alone.toFixed(0)} ms, ${(weir / alone).toFixed(2)}x`);
  }
} finally {
  rmSync(root, { recursive: true });
}
