// One sample, in a process of its own: one engine does one work. Prints its figures as JSON.
import { existsSync, readFileSync } from 'node:fs';
import { openProse } from './prose.mjs';
import { WORKS } from './works.mjs';

const settings = JSON.parse(process.argv[2]);
const { warmUp, run, check, boundMs } = WORKS[settings.work]({ ...settings, passage: openProse(settings.prose) });
const { open } = await import(`./engines/${settings.engine}.mjs`);
const engine = await open(settings);
await warmUp?.(engine);

const cpuBefore = process.threadCpuUsage();
const start = performance.now();
const result = await run(engine);
const ms = performance.now() - start;
const { user, system } = process.threadCpuUsage(cpuBefore);
const memoryMb = peakKilobytes() / 1024;

check(result);
await engine.close();
const overBound = boundMs && ms / boundMs;
process.stdout.write(JSON.stringify({ ms, cpuMs: (user + system) / 1000, memoryMb, overBound }), () => process.exit());

/** On Linux, `maxRSS` starts from the size of the parent. */
function peakKilobytes() {
  if (!existsSync('/proc/self/status')) return process.resourceUsage().maxRSS;
  return Number(/VmHWM:\s*(\d+)/.exec(readFileSync('/proc/self/status', 'utf8'))[1]);
}
