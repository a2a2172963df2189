// Times the engine's share of a scan, with a model that answers at once: npm run build && node bench/iterative.mjs
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { IterativeExecutor } from '../dist/index.js';

const finding = {
  evidence: 'eval(input)',
  line: 1,
  description: 'Runs input.',
  category: 'injection',
  severity: 'high',
};
const model = {
  name: 'instant',
  contextWindow: 4096,
  async generate({ messages, schema }) {
    const findings = messages.at(-1).text.includes(finding.evidence) ? [finding] : [];
    return { text: schema ? JSON.stringify({ findings }) : 'Notes.', toolCalls: [], usage: { input: 1, output: 1 } };
  },
};

for (const count of [200, 2000, 8000]) {
  const root = mkdtempSync(join(tmpdir(), 'weir-bench-'));
  const workspace = join(root, 'project');
  try {
    const code = 'export function add(a, b) {\n  return a + b;\n}\n'.repeat(40);
    for (let n = 0; n < count; n++) {
      mkdirSync(join(workspace, `module-${n % 50}`), { recursive: true });
      writeFileSync(join(workspace, `module-${n % 50}`, `file-${n}.js`), n % 10 ? code : `${code}eval(input);\n`);
    }
    const executor = new IterativeExecutor({ model, home: join(root, 'data'), config: {} });
    const timed = async (name, work) => {
      const [start, cpu] = [performance.now(), process.cpuUsage()];
      const { status, data, usage } = await work();
      const { user, system } = process.cpuUsage(cpu);
      const time = `${(performance.now() - start).toFixed(0)} ms (CPU ${((user + system) / 1000).toFixed(0)})`;
      console.log(`${count} files, ${name}: ${status}, ${data.read} read, ${usage.model_calls} calls, ${time}`);
    };
    await timed('scan', () => executor.run({ mandate: 'Find flaws.' }, { workspace, runId: 'scan' }));
    await timed('rerun', () => executor.rerun('scan'));
  } finally {
    rmSync(root, { recursive: true });
  }
}
console.log(`Peak memory: ${(process.resourceUsage().maxRSS / 1024).toFixed(0)} MB`);
