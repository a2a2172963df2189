import { dropHolds } from '../agent/budget.ts';
import type { Job } from '../engine/machine.ts';
import type { EventBody } from '../journal/events.ts';
import type { Cells } from '../journal/types.ts';
import { Course, notesIn } from '../runtime/course.ts';
import { CANCELLED, type Ended, isAnswered, type Kinds, outOfTime, waitingFor } from '../runtime/host.ts';
import { Backlog } from './backlog.ts';
import { Batch, type Epoch } from './batch.ts';
import { type Database, LOCKS, lockOn, type Query } from './database.ts';
import { spaceLock } from './job-log.ts';
import { cancelJobs, deleteJobs, type Issue, issueJobs, type JobRow, readJobs, revokeJobs } from './job-table.ts';
import { HAS_OWNER } from './owner-lock.ts';
import { type Definition, readInbox, readSpace } from './reads.ts';
import { type Member, type Profile, readRoster } from './roster.ts';
import { needsIn, Router } from './routing.ts';
import type { Ticket, Turn } from './workflow.ts';

/** A job that this many workers have died on is more likely the cause than unlucky. */
const MOST_LOSSES = 5;

interface RunRow {
  cancelled: boolean;
  stop: string | null;
  left_ms: number | null;
  passed: string[] | null;
}

/** The machine, as of the event `cursor`. */
interface Known {
  course: Course;
  backlog: Backlog;
  cursor: number;
}

/** What one turn works with. */
interface Table {
  query: Query;
  batch: Batch;
  roster: Member[];
  rows: JobRow[];
  stopped?: Ended;
}

const isOut = ({ state }: JobRow): boolean => state === 'issued' || state === 'held';

/**
 * Carries one sitting forward for its workflow: tells the machine of the jobs that have ended, and issues those that it
 * asks for. A turn is one transaction and starts from what is stored, so any worker can take the next.
 */
export class Dispatcher {
  /** Built again after a turn that did not commit. */
  private known?: Known;

  constructor(
    private readonly db: Database,
    private readonly worker: Profile,
    private readonly at: Epoch,
    private readonly definition: Definition,
    private readonly kinds: Kinds,
  ) {}

  /** @param seen The highest ticket that the workflow has started. */
  async turn(seen: number): Promise<Turn | 'over'> {
    let next: Known | undefined;
    const turn = await this.db.locked(LOCKS.dispatch, String(this.at.run), async (query) => {
      const [run] = await query<RunRow>(
        `SELECT cancel_requested AS cancelled, stop, passed, 1000 * extract(epoch FROM deadline - now())::float8 AS left_ms
         FROM weir.runs WHERE number = $1 AND epoch = $2 AND lease IS NOT NULL`,
        [this.at.run, this.at.epoch],
      );
      if (!run) return 'over';
      next = await this.catchUp(query);
      return this.play(query, run, next, seen);
    });
    if (turn !== 'over') this.known = next;
    return turn;
  }

  private async catchUp(query: Query): Promise<Known> {
    const known = this.known ?? {
      course: new Course(this.definition.spec.plan, this.kinds.machines),
      backlog: new Backlog(needsIn(this.definition)),
      cursor: 0,
    };
    this.known = undefined;
    const events = await query<{ place: number; data: string }>(
      `SELECT place, data FROM weir.events
       WHERE run = $1 AND place > $2 AND type IN ('run_started', 'job_ended', 'retry') ORDER BY place`,
      [this.at.run, known.cursor],
    );
    // The machine has heard of the jobs that this process settled, and takes no notice of them a second time.
    for (const { data } of events) known.backlog.add(known.course.recall(JSON.parse(data) as EventBody));
    known.cursor = events.at(-1)?.place ?? known.cursor;
    return known;
  }

  private async play(query: Query, run: RunRow, { course, backlog }: Known, seen: number): Promise<Turn | 'over'> {
    const { spec, settings } = this.definition;
    const timeIsUp = run.left_ms !== null && run.left_ms <= 0;
    const table: Table = {
      query,
      batch: new Batch(),
      rows: await readJobs(query, this.at.run),
      roster: await readRoster(query, this.worker.namespace),
      stopped: run.cancelled ? CANCELLED : (JSON.parse(run.stop ?? 'null') ?? undefined),
    };
    if (timeIsUp) table.stopped ??= outOfTime(settings.budget ?? {});
    await this.reclaim(table);
    await this.settle(table, course, backlog);
    const tickets: Ticket[] = table.rows.filter((row) => isOut(row) && row.ticket > seen);
    const issued = table.stopped ? [] : await this.issue(table, course, backlog);

    const busy = issued.length > 0 || table.rows.some(isOut);
    const ended = busy ? undefined : (course.ending ?? table.stopped ?? (await this.waiting(table, course, run)));
    const { deadAfterMs } = this.worker;
    if (ended) {
      await deleteJobs(query, table.rows);
      table.batch.addEvent({ type: 'run_ended', ...ended, at: Date.now() });
      table.batch.ending = { ...ended, dropTranscripts: ended.status === 'completed' && !spec.keepTranscripts };
    }
    await table.batch.write(query, this.at);
    if (ended) return 'over';
    await query(
      `UPDATE weir.runs SET lease = now() + $2::float8 * interval '1 ms', stop = coalesce($3, stop) WHERE number = $1`,
      [this.at.run, 2 * deadAfterMs, table.stopped && JSON.stringify(table.stopped)],
    );
    const stopping = table.stopped && table.rows.some(({ state }) => state === 'issued');
    return {
      tickets: [...tickets, ...issued].map(({ ticket, queue }) => ({ ticket, queue })),
      deadAfterMs,
      waitMs: stopping ? 0 : Math.min(deadAfterMs / 2, timeIsUp ? Infinity : (run.left_ms ?? Infinity)),
    };
  }

  /** Takes back the jobs of lost workers, and those in a queue where they would never start. */
  private async reclaim(table: Table): Promise<void> {
    const { query, batch, roster, rows } = table;
    const { run } = this.at;
    const live = new Set(roster.flatMap(({ id, live }) => (live ? id : [])));
    const hasTaker = ({ queue, declined }: JobRow): boolean =>
      roster.some((worker) => worker.ready && worker.queue === queue && !declined.includes(worker.id));
    const lost = rows.filter(({ state, worker }) => state === 'held' && !live.has(worker as string));
    const stranded = rows.filter((row) => row.state === 'issued' && (table.stopped || !hasTaker(row)));
    if (lost.length > 0) {
      const exclusive = async <Value, Result>(space: string, work: (cells: Cells<Value>) => Result) => {
        await query(lockOn(LOCKS.space, spaceLock(run, space)));
        return work(await readSpace<Value>(query, run, space, batch));
      };
      await dropHolds(
        { exclusive },
        lost.map(({ key }) => key),
      );
    }
    if (lost.length + stranded.length === 0) return;
    await revokeJobs(query, [...lost, ...stranded]);
    table.rows = await readJobs(query, run);
  }

  /** Each job's end and what the machine says to it commit together, as they do on one machine. */
  private async settle(table: Table, course: Course, backlog: Backlog): Promise<void> {
    const { query, batch, rows } = table;
    const at = Date.now();
    for (const row of rows) {
      if (row.state === 'broken') table.stopped ??= { status: 'failed', reason: row.result };
      if (row.state !== 'ended') continue;
      const commands = course.settle(row.key, row.result.record.outcome);
      batch.addEvent(row.result);
      for (const note of notesIn(commands)) batch.addEvent({ ...note, at });
      backlog.add(commands);
    }
    await deleteJobs(
      query,
      rows.filter(({ state }) => state === 'ended'),
    );
    table.rows = rows.filter(({ state }) => state !== 'ended');
    await cancelJobs(
      query,
      table.rows.filter((row) => isOut(row) && !row.cancelled && course.cancelled.has(row.key)),
    );
  }

  private async issue(table: Table, course: Course, backlog: Backlog): Promise<Ticket[]> {
    const { query, roster, rows } = table;
    const router = new Router(
      roster,
      rows.flatMap((row) => (isOut(row) ? row.queue : [])),
    );
    const issues: Issue[] = [];
    const place = (job: Job, declined?: string[]) => {
      const route = router.route(backlog.needsOf(job), declined);
      if (typeof route === 'object') issues.push({ job, ...route, cancelled: course.cancelled.has(job.key) });
      return route;
    };
    const fail = (reason: string): Ticket[] => {
      table.stopped = { status: 'failed', reason };
      return [];
    };
    const inbox = rows.some(({ state }) => state === 'parked') ? await readInbox(query, this.at.run) : undefined;
    for (const row of rows.filter((each) => !isOut(each))) {
      const job = course.open.get(row.key) as Job;
      if (row.state === 'parked') {
        const answered = row.result.requests.some((request) => inbox && isAnswered(request, inbox.answers));
        if (!answered && !course.cancelled.has(row.key)) continue;
        Object.assign(row, { state: 'returned' });
      }
      if (row.losses >= MOST_LOSSES)
        return fail(`${MOST_LOSSES} workers were lost while running the task "${job.task}".`);
      if (place(job, row.declined) !== 'never') continue;
      const why = typeof row.result === 'string' ? row.result : 'The last one that could has gone.';
      return fail(`No worker can run the task "${job.task}". ${why}`);
    }
    const given = new Set(rows.map(({ key }) => key));
    backlog.offer((job) => !course.open.has(job.key) || given.has(job.key) || typeof place(job) === 'object');
    return issueJobs(query, this.at.run, issues);
  }

  /** The ending, if every open job is parked and nobody is being asked about any of them. */
  private async waiting({ query, rows }: Table, course: Course, { passed }: RunRow): Promise<Ended | undefined> {
    const parked = rows.flatMap((row) => (row.state === 'parked' ? row.result : []));
    if (parked.length < course.open.size) return undefined;
    const left = new Set(passed);
    const asking = passed && parked.some(({ requests }) => requests.some(({ id }) => !left.has(id)));
    const [caller] = asking
      ? await query(`SELECT FROM weir.runs WHERE number = $1 AND ${HAS_OWNER}`, [this.at.run])
      : [];
    return caller ? undefined : waitingFor(parked);
  }
}
