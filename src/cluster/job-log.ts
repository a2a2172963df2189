import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { taskOfJob } from '../journal/contract.ts';
import type { JobRecord, RunEvent } from '../journal/events.ts';
import type { Cells, Inbox, RunLog, Step } from '../journal/types.ts';
import { Batch, type Writer } from './batch.ts';
import { type Database, LOCKS } from './database.ts';
import type { HandBack } from './job-table.ts';
import { readInbox, readJson, readSpace } from './reads.ts';
import { keyOf } from './schema.ts';

/** How long a job waits before it looks at a space again. */
const SPACE_POLL_MS = 150;

export const spaceLock = (run: number, space: string): string => JSON.stringify([run, space]);

/** The journal as one job on a worker uses it. Every commit checks that the worker still holds the job. */
export class JobLog implements RunLog {
  private pending = new Batch();
  private serial = 0;
  /** The latest commit. Each waits for the one before, and fails if that did. */
  private last: Promise<unknown> = Promise.resolve();
  /** The commit that will take `pending`, if one is due. */
  private due?: Promise<void>;

  /** @param events The run's history, which the jobs on one worker share. */
  constructor(
    private readonly db: Database,
    private readonly writer: Writer,
    readonly events: () => Promise<RunEvent[]>,
  ) {}

  /** A job's end enters the history through the dispatcher, in the order in which the machine hears of it. */
  append(event: RunEvent): void {
    if (event.type === 'job_ended') this.pending.handBack = { state: 'ended', result: this.pending.addRecord(event) };
    else this.pending.addEvent(event);
    this.committed();
  }

  appendStep(step: Step): void {
    this.pending.addStep(step);
    this.committed();
  }

  /** Gives the job back unfinished. */
  handBack(back: HandBack): Promise<void> {
    this.pending.handBack = back;
    return this.committed();
  }

  /** Every commit is synced. This goes to the database even with nothing to write, since a call is about to start. */
  committed(): Promise<void> {
    this.due ??= this.inTurn(async () => {
      await nextTurn();
      this.due = undefined;
      await this.take().write(this.db.query, { ...this.writer, serial: ++this.serial });
    });
    return this.due;
  }

  /** `work` is run again if its transaction is lost, and then nothing that it appended the first time is kept. */
  exclusive<Value, Result>(space: string, work: (cells: Cells<Value>) => Result): Promise<Result> {
    const { run } = this.writer;
    return this.inTurn(async () => {
      const earlier = this.take();
      const writer = { ...this.writer, serial: ++this.serial };
      let kept: Result | undefined;
      await this.db.locked(LOCKS.space, spaceLock(run, space), async (query) => {
        const batch = earlier.copy();
        const cells = await readSpace<Value>(query, run, space, batch);
        const result = this.into(batch, () => work(cells));
        if (await batch.write(query, writer)) kept = result;
      });
      return kept as Result;
    });
  }

  changed(): Promise<void> {
    return sleep(SPACE_POLL_MS);
  }

  async record(ref: string): Promise<JobRecord | undefined> {
    const select = 'SELECT data FROM weir.records WHERE run = $1 AND ref = $2';
    return (await readJson<JobRecord>(this.db.query, select, [this.writer.run, keyOf(ref)]))[0];
  }

  steps(job: string): Promise<Step[]> {
    const select = 'SELECT data FROM weir.steps WHERE run = $1 AND task = $2 AND job = $3 ORDER BY place';
    return readJson(this.db.query, select, [this.writer.run, keyOf(taskOfJob(job)), keyOf(job)]);
  }

  inbox(): Promise<Inbox> {
    return readInbox(this.db.query, this.writer.run);
  }

  private inTurn<T>(commit: () => Promise<T>): Promise<T> {
    const result = this.last.then(commit);
    this.last = result;
    // Whoever acts next waits for a commit, and hears of the failure then.
    result.catch(() => {});
    return result;
  }

  private take(): Batch {
    const batch = this.pending;
    this.pending = new Batch();
    return batch;
  }

  private into<T>(batch: Batch, work: () => T): T {
    const { pending } = this;
    this.pending = batch;
    try {
      return work();
    } finally {
      this.pending = pending;
    }
  }
}
