/** Real servers and workers on loopback. Nothing here needs the test runner, so the benchmark uses it too. */
import { execFileSync, spawn } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { chownSync, existsSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { Client, Connection } from '@temporalio/client';
import pg from 'pg';

const WEIR = fileURLToPath(new URL('../../dist/weir.js', import.meta.url));
const NOBODY = 65534;
export const PASSWORD = 'the-password-of-the-database';

export function program(name) {
  const { WEIR_CLUSTER_PREFIX: prefix, PATH } = process.env;
  const folders = [...(prefix ? [join(prefix, 'bin')] : []), ...PATH.split(delimiter)];
  const found = folders.map((folder) => join(folder, name)).find((path) => existsSync(path));
  if (!found) throw new Error(`"${name}" is neither in WEIR_CLUSTER_PREFIX/bin nor on the PATH. See docs/cluster.md.`);
  return found;
}

/** Below the ports that the system hands out, of which Temporal takes several before it binds the one it was given. */
export async function freePort() {
  const port = randomInt(20_000, 32_000);
  const server = createServer().listen(port, '127.0.0.1');
  const taken = await once(server, 'listening').then(
    () => false,
    (error) => error.code === 'EADDRINUSE' || Promise.reject(error),
  );
  await new Promise((resolve) => server.close(resolve));
  return taken ? freePort() : port;
}

export const newFolder = () => realpathSync(mkdtempSync(join(tmpdir(), 'weir-cluster-')));
export const removeFolder = (folder) => rmSync(folder, { recursive: true, force: true, maxRetries: 5 });

/** Starts a process and waits until `isReady` gives something true. */
async function launch(command, args, options, isReady) {
  const child = spawn(command, args, { stdio: ['ignore', 'pipe', 'pipe'], ...options });
  const running = { child, output: '', exited: once(child, 'exit') };
  running.stop = async (signal) => {
    child.kill(signal);
    return (await running.exited)[0];
  };
  for (const stream of [child.stdout, child.stderr]) {
    stream.on('data', (data) => {
      running.output += data;
    });
  }
  for (const deadline = Date.now() + 180_000; !(await isReady(running).catch(() => false)); await sleep(100)) {
    if (child.exitCode === null && child.signalCode === null && Date.now() < deadline) continue;
    child.kill('SIGKILL');
    throw new Error(`${command} did not start:\n${running.output}`);
  }
  return running;
}

/** `crash` ends it with no checkpoint, and `start` brings it back on the same port and data. */
function server(folder, begin, crashSignal) {
  let running;
  const crash = async () => {
    await running?.stop(crashSignal);
  };
  return {
    crash,
    async start() {
      running = await begin();
    },
    async stop() {
      await crash();
      removeFolder(folder);
    },
  };
}

export async function sql(url, text, values) {
  const client = new pg.Client(url).on('error', () => {});
  await client.connect();
  return client
    .query(text, values)
    .then(({ rows }) => rows)
    .finally(() => client.end());
}

export async function startPostgres() {
  const folder = newFolder();
  // PostgreSQL refuses to run as root.
  const user = process.getuid() === 0 ? { uid: NOBODY, gid: NOBODY } : {};
  if (user.uid) chownSync(folder, NOBODY, NOBODY);
  const options = { ...user, cwd: folder, env: { LC_ALL: 'C' } };
  writeFileSync(join(folder, 'password'), PASSWORD, { mode: 0o644 });
  const setUp = ['-D', 'data', '-U', 'weir', '-A', 'scram-sha-256', '--pwfile', 'password', '-E', 'UTF8', '--no-sync'];
  execFileSync(program('initdb'), setUp, options);
  const port = await freePort();
  const urlOf = (name) => `postgres://weir:${PASSWORD}@127.0.0.1:${port}/${name}`;
  const args = ['-D', 'data', '-h', '127.0.0.1', '-p', String(port), '-k', ''];
  const begin = () => launch(program('postgres'), args, options, () => sql(urlOf('postgres'), 'SELECT 1'));
  const postgres = server(folder, begin, 'SIGQUIT');
  await postgres.start();
  let count = 0;
  /** The URL of a new, empty database. */
  const newDatabase = async () => {
    const name = `test${++count}`;
    await sql(urlOf('postgres'), `CREATE DATABASE ${name}`);
    return urlOf(name);
  };
  return { ...postgres, port, newDatabase };
}

export async function startTemporal() {
  const folder = newFolder();
  const address = `127.0.0.1:${await freePort()}`;
  const args = ['server', 'start-dev', '--headless', '--ip', '127.0.0.1', '--port', address.split(':')[1]];
  args.push('--db-filename', join(folder, 'temporal.db'), '--log-level', 'error');
  args.push('--sqlite-pragma', 'journal_mode=WAL', '--sqlite-pragma', 'synchronous=NORMAL');
  const withClient = async (work) => {
    const connection = await Connection.connect({ address, connectTimeout: 5000 });
    return work(new Client({ connection })).finally(() => connection.close());
  };
  const isReady = () => withClient((client) => client.workflowService.describeNamespace({ namespace: 'default' }));
  const temporal = server(
    folder,
    () => launch(program('temporal'), args, { env: { HOME: folder } }, isReady),
    'SIGKILL',
  );
  await temporal.start();

  /** The history of each execution of the run's first workflow, in order, following continue-as-new. */
  const histories = (database, id) =>
    withClient(async (client) => {
      const [row] = await sql(database, 'SELECT f.id, number FROM weir.format f, weir.runs r WHERE r.id = $1', [id]);
      const workflowId = `weir/${id}/${row.id}.${row.number}.1`;
      const found = [];
      for (let runId; runId !== ''; ) {
        found.unshift((await client.workflow.getHandle(workflowId, runId).fetchHistory()).events);
        runId = found[0][0].workflowExecutionStartedEventAttributes.continuedExecutionRunId ?? '';
      }
      return found;
    });
  return { ...temporal, address, withClient, histories };
}

/** `weir worker` in a folder of its own. `config` is its config file. Stop it with `close`. */
export async function startWorker({ temporal, database, config = {}, args = [], env }) {
  const folder = newFolder();
  writeFileSync(join(folder, 'config.json'), JSON.stringify(config));
  const flags = ['worker', '--temporal', temporal, '--database', database, '--config', 'config.json', ...args];
  const options = {
    cwd: folder,
    env: { PATH: process.env.PATH, HOME: folder, WEIR_HOME: join(folder, 'data'), ...env },
  };
  const remove = () => removeFolder(folder);
  const isReady = async ({ output }) => output.includes('is ready');
  const worker = await launch(process.execPath, [WEIR, ...flags], options, isReady).catch((error) => {
    remove();
    throw error;
  });
  return Object.assign(worker, { close: () => worker.stop('SIGKILL').then(remove) });
}
