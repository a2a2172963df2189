// Times runs on real servers on loopback. Build first; docs/cluster.md says what it needs.
//   node bench/cluster.mjs scaling    one worker against two, with the model's latency as the limit
//   node bench/cluster.mjs large      10,000 tasks on two workers, with a model that answers at once
import { execFile } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { cpus, loadavg } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { newFolder, removeFolder, sql, startPostgres, startTemporal, startWorker } from '../tests/cluster/servers.js';
import { startModelServer } from '../tests/support/model-server.js';

const CASES = {
  scaling: [1, 2].map((workers) => ({ workers, jobs: 8, tasks: 320, latencyMs: 2000, bytes: 1000 })),
  large: [{ workers: 2, jobs: 64, tasks: 10_000, latencyMs: 0, bytes: 1000 }],
};
const cases = CASES[process.argv[2]];
if (!cases) throw new Error(`Name one of: ${Object.keys(CASES).join(', ')}.`);

async function measure({ postgres, temporal, folder }, { workers, jobs, tasks, latencyMs, bytes }) {
  const model = await startModelServer(() => sleep(latencyMs, 'x'.repeat(bytes)));
  const database = await postgres.newDatabase();
  const provider = { type: 'openai-compatible', base_url: model.url, concurrency: 1000 };
  const config = { providers: { test: provider }, models: { default: 'test/test-model' } };
  const settings = { temporal: temporal.address, database, config, args: ['--jobs', String(jobs)] };
  const started = await Promise.all(Array.from({ length: workers }, () => startWorker(settings)));
  try {
    const task = (_, index) => ({ id: `t${index}`, specialist: 'analyst', mandate: `Do part ${index}.`, tools: [] });
    const file = join(folder, 'flow.json');
    writeFileSync(file, JSON.stringify({ kind: 'dag', name: 'bench', tasks: Array.from({ length: tasks }, task) }));
    const flags = ['--run-id', 'bench', '--temporal', temporal.address, '--database', database, '--json'];
    const options = { env: { HOME: folder, WEIR_HOME: folder }, maxBuffer: 2 ** 30 };
    const { stdout } = await promisify(execFile)(
      process.execPath,
      ['dist/weir.js', 'flow', 'run', file, ...flags],
      options,
    );
    const seconds = JSON.parse(stdout).duration_ms / 1000;
    const histories = await temporal.histories(database, 'bench');
    const [{ size }] = await sql(database, 'SELECT pg_size_pretty(pg_database_size(current_database())) AS size');
    return {
      workers,
      tasks,
      calls: model.requests.length,
      seconds,
      perSecond: Number((tasks / seconds).toFixed(2)),
      executions: histories.length,
      events: histories.flat().length,
      database: size,
      load: Number(loadavg()[0].toFixed(1)),
    };
  } finally {
    await Promise.all([model, ...started].map(({ close }) => close()));
  }
}

const site = { postgres: await startPostgres(), folder: newFolder() };
try {
  site.temporal = await startTemporal();
  const rows = [];
  for (const each of cases) rows.push(await measure(site, each));
  console.log(`${cpus().length} cores, Node ${process.versions.node}`);
  console.table(rows);
  if (rows.length === 2)
    console.log(`Two workers: ${(rows[0].seconds / rows[1].seconds).toFixed(2)} times the throughput.`);
} finally {
  await Promise.all([site.postgres.stop(), site.temporal?.stop()]);
  removeFolder(site.folder);
}
