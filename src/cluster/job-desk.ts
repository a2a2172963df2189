import { randomUUID } from 'node:crypto';
import { Cancelled, runJob, Suspended } from '../agent/job.ts';
import { messageOf, WeirError } from '../base/errors.ts';
import type { Job } from '../engine/machine.ts';
import { closeBench } from '../runtime/bench.ts';
import { jobFunction } from '../runtime/host.ts';
import { type Epoch, Replaced } from './batch.ts';
import { JobLog } from './job-log.ts';
import { breakJob, type HandBack, type Standing, standingOf, takeJob } from './job-table.ts';
import { PerSitting } from './per-sitting.ts';
import { openWorkerBench, type Site, type WorkerBench } from './worker-bench.ts';

/** A run's models and MCP servers stay open for this long after its last job here. */
const IDLE_MS = 30_000;

/** Only this explains a refused write to a job that is still the worker's. */
const LOST_WRITES =
  'The database has lost writes that it had confirmed, as in a failover to a replica that lagged. ' +
  'A resume may repeat the latest calls.';

/** Does the jobs that reach one worker. */
export class JobDesk {
  private readonly held = new Map<number, AbortController>();
  private readonly benches: PerSitting<WorkerBench>;
  private leaving = false;

  /** @param onFault Hears of a job that could not even be handed back. The worker has to go, for another to get it. */
  constructor(
    private readonly site: Site,
    private readonly onFault: (error: unknown) => void,
  ) {
    this.benches = new PerSitting(
      IDLE_MS,
      ({ run }) => openWorkerBench(site, run),
      ({ bench }) => closeBench(bench),
    );
  }

  /** Takes the ticket's job and does it. `busy`: another worker holds it, or should. */
  async work(at: Epoch, ticket: number): Promise<'busy' | 'spent'> {
    const { db } = this.site.journal;
    const holder = { ticket, id: randomUUID() };
    const taken = this.leaving
      ? 'busy'
      : await takeJob(db.query, at, ticket, { worker: this.site.id, holder: holder.id });
    if (typeof taken === 'string') return taken;
    const controller = new AbortController();
    this.held.set(ticket, controller);
    this.heed(controller, taken);
    try {
      await this.benches.use(at, (shared) =>
        this.carryOut(taken.job, shared, new JobLog(db, { ...at, holder }, shared.events), controller.signal),
      );
    } catch (error) {
      await breakJob(db.query, holder, error instanceof Replaced ? LOST_WRITES : this.blame(error)).catch(this.onFault);
    } finally {
      this.held.delete(ticket);
    }
    return 'spent';
  }

  /** Aborts the jobs that have been cancelled, stopped or given to another worker. */
  async check(): Promise<void> {
    const held = [...this.held];
    if (held.length === 0) return;
    const standings = await standingOf(this.site.journal.db.query, [...this.held.keys()]);
    for (const [ticket, controller] of held) this.heed(controller, standings.get(ticket));
  }

  /** Gives every job back, once any side effect under way has ended. */
  leave(): void {
    this.leaving = true;
    for (const controller of this.held.values()) this.heed(controller, undefined);
  }

  close(): Promise<void> {
    return this.benches.close();
  }

  private heed(controller: AbortController, standing: Standing | undefined): void {
    if (!standing || standing.stopped || this.leaving) controller.abort(new Error('The worker gave the job up.'));
    else if (standing.cancelled) controller.abort(new Cancelled());
  }

  private async carryOut(job: Job, { bench, kinds }: WorkerBench, log: JobLog, signal: AbortSignal): Promise<void> {
    await runJob({ ...bench, log }, job, jobFunction(kinds, job), signal).then(
      () => log.committed(),
      (error: unknown) => log.handBack(this.reasonToReturn(error, signal)),
    );
  }

  private reasonToReturn(error: unknown, signal: AbortSignal): HandBack {
    if (error instanceof Suspended)
      return { state: 'parked', result: { message: error.message, requests: error.requests } };
    // Jobs share work such as listing a server's tools, so `Replaced` may be about another job.
    if (error === signal.reason || error instanceof Replaced) return { state: 'returned', result: null };
    return {
      state: error instanceof WeirError && error.code === 'setup' ? 'declined' : 'broken',
      result: this.blame(error),
    };
  }

  private blame(error: unknown): string {
    return `The worker ${this.site.profile.name} says: ${messageOf(error)}`;
  }
}
