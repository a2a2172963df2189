import { randomBytes } from 'node:crypto';
import { realpathSync, statSync } from 'node:fs';
import { hostname } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import type { NativeConnection as Connection } from '@temporalio/worker';
import { messageOf, WeirError } from '../base/errors.ts';
import { packagePath, packageVersion } from '../base/package.ts';
import { digest } from '../base/text.ts';
import { allKinds } from '../kinds/index.ts';
import { Runner, type RunnerOptions } from '../runtime/runner.ts';
import { Dispatcher } from './dispatcher.ts';
import { JobDesk } from './job-desk.ts';
import { loadPeer } from './peers.ts';
import { PerSitting } from './per-sitting.ts';
import { PostgresJournal } from './postgres-journal.ts';
import { readDefinition } from './reads.ts';
import { type Profile, report, sweep } from './roster.ts';
import { controlQueue, temporalError, temporalSettings } from './temporal.ts';
import type { Site } from './worker-bench.ts';
import type { Activities } from './workflow.ts';

export interface WorkerOptions extends Omit<RunnerOptions, 'journal' | 'host' | 'budget' | 'lane'> {
  /** `HOST:PORT`. */
  temporal: string;
  /** A PostgreSQL URL. */
  database: string;
  /** The model for a task and a run that name none. */
  model?: RunnerOptions['model'];
  /** The folders that its jobs may work in, with all below them. The current one by default. */
  workspaces?: string[];
  /** Jobs at once. 64 by default. */
  jobs?: number;
  /** Seconds of silence after which its jobs go to other workers. 20 by default. */
  deadAfter?: number;
  /** Hands its jobs back and ends, once side effects under way have. */
  signal?: AbortSignal;
  onReady?(profile: Profile): void;
  /** Hears of trouble that the worker outlasts, such as a database that is restarting. */
  onWarning?(message: string): void;
}

/** How often a worker asks whether its jobs are still wanted. */
const CHECK_MS = 200;

type Sdk = [typeof import('@temporalio/worker'), typeof import('@temporalio/activity')];

export const loadWorkerSdk = (): Promise<Sdk> =>
  loadPeer(() => Promise.all([import('@temporalio/worker'), import('@temporalio/activity')]), 'A worker', [
    'pg',
    ...['client', 'worker', 'workflow', 'activity'].map((name) => `@temporalio/${name}`),
  ]);

/** Does jobs for the cluster until `signal` aborts. */
export async function runWorker(options: WorkerOptions): Promise<void> {
  const { model, named, workspaces = ['.'], jobs = 64, deadAfter = 20, onWarning } = options;
  const runner = new Runner({
    kinds: allKinds,
    ...options,
    model: undefined,
    named: { ...named, ...(model && { default: model }) },
  });
  const temporal = temporalSettings(options.temporal, runner.env);
  const offer = { models: modelsOf(runner), workspaces: workspaces.map(existingFolder).sort() };
  const deadAfterMs = Math.round(deadAfter * 1000);
  // The roster forgets a worker after a day.
  if (!(deadAfter >= 2 && deadAfter <= 86_400)) throw new WeirError('input', '--dead-after must be from 2s to 24h.');
  const [{ NativeConnection, Worker }, activity] = await loadWorkerSdk();

  const id = randomBytes(8).toString('hex');
  const journal = await PostgresJournal.open(options.database, {
    name: `weir ${id}`,
    patienceMs: Number.POSITIVE_INFINITY,
    silenceMs: deadAfterMs,
    onOutage: (error) => onWarning?.(error.message),
  });
  const control = controlQueue(journal.id);
  const queue = `${control}-${digest(JSON.stringify([offer, packageVersion()])).slice(0, 10)}`;
  const { namespace } = temporal;
  const profile: Profile = { ...offer, name: `${process.pid}@${hostname()}`, namespace, queue, jobs, deadAfterMs };
  const site: Site = { id, profile, journal, runner };
  const failure = new AbortController();
  const desk = new JobDesk(site, (error) => failure.abort(error));
  const { dispatch, work } = activitiesOf(site, desk, activity, onWarning);

  let connection: Connection | undefined;
  try {
    const start = async () => {
      connection = await NativeConnection.connect(temporal);
      await connection.workflowService.describeNamespace({ namespace });
      const both = { connection, namespace, identity: profile.name, maxHeartbeatThrottleInterval: deadAfterMs / 4 };
      const deciding = await Worker.create({
        ...both,
        taskQueue: control,
        workflowsPath: packagePath('dist', 'workflow.js'),
        activities: { dispatch },
        enableNonLocalActivities: false,
        stickyQueueScheduleToStartTimeout: Math.ceil(deadAfterMs / 4),
      });
      const doing = await Worker.create({
        ...both,
        taskQueue: queue,
        activities: { work },
        maxConcurrentActivityTaskExecutions: jobs,
      });
      return [deciding, doing];
    };
    const workers = await start().catch((error: unknown) => Promise.reject(temporalError(temporal, error)));
    await serve(site, desk, workers, failure, options);
    if (failure.signal.aborted) {
      const error: unknown = failure.signal.reason;
      throw error instanceof WeirError ? error : temporalError(temporal, error);
    }
  } finally {
    await Promise.allSettled([desk.close(), connection?.close()]);
    await journal.close();
  }
}

/** Keeps the worker on the roster and its jobs in check, from when it starts polling until its last job is back. */
async function serve(
  { id, profile, journal: { db } }: Site,
  desk: JobDesk,
  workers: { run(): Promise<void>; shutdown(): void; getState(): string }[],
  failure: AbortController,
  { signal, onReady, onWarning }: WorkerOptions,
): Promise<void> {
  const stop = AbortSignal.any([failure.signal, ...(signal ? [signal] : [])]);
  const stopped = new Promise((resolve) => (stop.aborted ? resolve(0) : stop.addEventListener('abort', resolve)));
  const done = new AbortController();
  const every = async (ms: number, chore: () => Promise<void>): Promise<void> => {
    while (await sleep(ms, true, done).catch(() => false))
      await chore().catch((error: unknown) => onWarning?.(messageOf(error)));
  };
  const beat = (): Promise<void> => report(db.urgently, id, profile, stop.aborted ? 'leaving' : 'ready');

  await beat();
  const running = workers.map((worker) => worker.run().catch((error: unknown) => failure.abort(error)));
  const chores = [
    every(profile.deadAfterMs / 5, beat),
    every(profile.deadAfterMs, () => sweep(db.urgently)),
    every(CHECK_MS, () => desk.check()),
  ];
  onReady?.(profile);
  await stopped;
  db.patienceMs = profile.deadAfterMs;
  desk.leave();
  for (const worker of workers) if (worker.getState() === 'RUNNING') worker.shutdown();
  await Promise.allSettled([beat(), ...running]);
  done.abort();
  await Promise.all(chores);
  await report(db.query, id, profile, 'gone').catch(() => {});
}

/** Whatever an activity throws enters Temporal's history, so the real cause goes to the worker's own log. */
function activitiesOf(
  { journal: { db }, profile, runner }: Site,
  desk: JobDesk,
  { ApplicationFailure, Context }: Sdk[1],
  onWarning?: (message: string) => void,
): Activities {
  const conceal = (error: unknown): never => {
    onWarning?.(messageOf(error));
    throw ApplicationFailure.retryable('See the log of the worker.');
  };
  const dispatchers = new PerSitting(2 * profile.deadAfterMs, async (at) => {
    const definition = await readDefinition(db.query, at.run);
    return definition && new Dispatcher(db, profile, at, definition, await runner.kindsFor(definition.spec.kind));
  });
  return {
    dispatch: (at, seen) => dispatchers.use(at, async (dispatcher) => dispatcher?.turn(seen) ?? 'over').catch(conceal),
    async work(at, ticket) {
      // Temporal's cancellation is ignored: the database says who holds a job, and a job outlasts continue-as-new.
      const context = Context.current();
      const beating = setInterval(() => context.heartbeat(), profile.deadAfterMs / 5);
      const ticketIs = await desk
        .work(at, ticket)
        .catch(conceal)
        .finally(() => clearInterval(beating));
      if (ticketIs === 'busy')
        throw ApplicationFailure.create({ message: 'The job is for another worker.', category: 'BENIGN' });
    },
  };
}

function modelsOf({ config, options }: Runner): string[] {
  const providers = Object.keys(config.providers).map((name) => (name === 'default' ? name : `${name}/`));
  const given = [...Object.keys(options.named ?? {}), ...(options.baseUrl ? ['default'] : [])];
  return [...new Set([...Object.keys(config.models), ...given, ...providers])].sort();
}

function existingFolder(path: string): string {
  if (statSync(path, { throwIfNoEntry: false })?.isDirectory()) return realpathSync(path);
  throw new WeirError('input', `The workspace ${path} is not a folder.`);
}
