// Weir beside its peers. docs/performance.md has the method.
//   --lines a,b  --engines a,b  --samples N  --quick  --json FILE
//   --cpu            compare the main thread's CPU time, not wall time, which helps on a busy machine
//   --profile FOLDER write a CPU profile of each sample
import { execFile } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { parseArgs, promisify } from 'node:util';
import Database from 'better-sqlite3';
import { ENGINES, PEERS, TRIALS } from './lines.mjs';
import { chosen, machine, median, shown, table } from './report.mjs';
import { stage } from './stage.mjs';
import { startSwarmServer } from './swarm-server.mjs';

if (!process.threadCpuUsage) throw new Error('This benchmark needs Node 22.19 or later.');

const [string, boolean] = [{ type: 'string' }, { type: 'boolean' }];
const { values: options } = parseArgs({
  options: {
    lines: string,
    engines: string,
    samples: string,
    json: string,
    profile: string,
    quick: boolean,
    cpu: boolean,
  },
});
const fromCaller = (path) => resolve(process.env.INIT_CWD ?? '.', path);
const engines = chosen(options.engines, ENGINES);
const trials = chosen(options.lines, TRIALS);
const rounds = Number(options.samples ?? (options.quick ? 3 : 7));
if (!Number.isInteger(rounds) || rounds < 1) throw new Error('--samples takes a whole number from 1 up.');
const { folder, weir, prose, passage, env } = stage();

const samples = {};
const leftOut = [];
for (const name of trials) {
  const { settings, engines: able = engines, slow = [] } = TRIALS[name];
  const skipped = options.quick ? slow : [];
  const running = engines.filter((engine) => able.includes(engine) && !skipped.includes(engine));
  leftOut.push(...skipped.map((engine) => `${ENGINES[engine]} on ${name}`));
  samples[name] = Object.fromEntries(running.map((engine) => [engine, []]));
  const server = ['swarm', 'oneCall'].includes(settings.work) && (await startSwarmServer(settings.size, passage));
  for (let round = 0; round < rounds; round++) {
    console.error(`${name}: round ${round + 1} of ${rounds}`);
    // Each round starts with another engine.
    for (const place of running.keys()) {
      const engine = running[(place + round) % running.length];
      samples[name][engine].push(await sample({ ...settings, engine, seed: round }, server));
    }
  }
  if (server) server.close();
}

const lines = trials.flatMap((name) => TRIALS[name].lines.map((line) => judged(line, samples[name])));
const method = `Medians of ${rounds}${options.cpu ? ", the main thread's CPU time" : ''}. ${machine()}. ${versions()}.`;
console.log(
  table(['', ...engines.map((engine) => ENGINES[engine]), 'Best peer ÷ Weir', 'Goal', 'Met'], lines.map(row)),
);
console.log(`\n${method}${leftOut.length > 0 ? ` Left out as far from the best: ${leftOut.join(', ')}.` : ''}`);
if (options.json) writeFileSync(fromCaller(options.json), JSON.stringify({ method, leftOut, lines, samples }, null, 2));

async function sample(settings, server) {
  const home = mkdtempSync(join(folder, 'sample-'));
  const database = join(home, 'runs.db');
  const flags = options.profile
    ? ['--cpu-prof', '--cpu-prof-interval=200', `--cpu-prof-dir=${fromCaller(options.profile)}`]
    : [];
  const given = JSON.stringify({ ...settings, weir, prose, database, url: server.url });
  const inProcessOfItsOwn = async () => {
    const start = performance.now();
    const args = [...flags, join(import.meta.dirname, 'sample.mjs'), given];
    const { stdout } = await promisify(execFile)(process.execPath, args, { env, cwd: home });
    const processMs = performance.now() - start;
    if (server) server.check(settings.work);
    return { ...JSON.parse(stdout), processMs };
  };
  // A whole process is timed on a database that has its tables, as on any day but the first.
  if (settings.work === 'oneCall') await inProcessOfItsOwn();
  const figures = await inProcessOfItsOwn();
  new Database(database).exec('PRAGMA wal_checkpoint(TRUNCATE)').close();
  figures.databaseMb = statSync(database).size / 2 ** 20;
  rmSync(home, { recursive: true });
  return figures;
}

function judged(line, byEngine) {
  const figure = options.cpu && line.figure === 'ms' ? 'cpuMs' : line.figure;
  const medians = Object.fromEntries(
    Object.entries(byEngine).map(([engine, all]) => [engine, median(all.map((one) => one[figure]))]),
  );
  const peers = PEERS.flatMap((peer) => medians[peer] ?? []);
  const ratio = medians.weir && peers.length > 0 ? Math.min(...peers) / medians.weir : undefined;
  const met = line.within ? medians.weir && medians.weir <= line.within : ratio && ratio >= line.times;
  return { ...line, medians, ratio, met };
}

function row({ title, figure, medians, ratio, times, within, met }) {
  const cell = (value) => (value === undefined ? '' : figure === 'overBound' ? value.toFixed(3) : shown(value));
  const verdict = met === undefined ? '' : met ? 'yes' : '**no**';
  const goal = times ? `${times}×` : `≤ ${within}`;
  return [title, ...engines.map((engine) => cell(medians[engine])), ratio ? `${ratio.toFixed(2)}×` : '', goal, verdict];
}

function versions() {
  const of = (name) =>
    JSON.parse(readFileSync(join(import.meta.dirname, 'node_modules', name, 'package.json'))).version;
  return `LangGraph ${of('@langchain/langgraph')}, Mastra ${of('@mastra/core')}`;
}
