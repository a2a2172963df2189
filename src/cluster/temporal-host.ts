import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf, WeirError } from '../base/errors.ts';
import { needsKeys, withoutKeys } from '../flow/keys.ts';
import type { ApprovalRequest } from '../journal/events.ts';
import { Course } from '../runtime/course.ts';
import { announce, CANCELLED, type Ended, INTERRUPTED, isAnswered, type Sitting, timeLeft } from '../runtime/host.ts';
import { Questions } from '../runtime/questions.ts';
import { Batch, type Epoch } from './batch.ts';
import { LOCKS, type Query } from './database.ts';
import { readJobs } from './job-table.ts';
import { WITH_WORKERS } from './owner-lock.ts';
import type { PostgresJournal } from './postgres-journal.ts';
import { readEvents } from './reads.ts';
import { ownNames, readRoster } from './roster.ts';
import type { Workflows } from './workflows.ts';

const POLL_MS = 100;

/** How long the caller waits for workers that have let the run's lease lapse. */
const PATIENCE_MS = 30_000;

const LITERAL_KEY =
  'The flow has an "api_key" written out. Keys are never stored, so no worker can get it. ' +
  'Write it as ${VARIABLE} and set that on the workers, or put the key in their config. Then start the run anew.';

const OWN_WORKTREE = 'An improve run works in a git worktree on one machine. Resume it there, without --temporal.';

const DESERTED: Ended = {
  status: 'failed',
  reason:
    'No worker is carrying the run forward. Check that Temporal is up, and that a worker runs with the same ' +
    '--temporal and --database. Then resume it.',
};

/** There is a row for as long as the workers have not ended the sitting. */
const STATE = `SELECT NOT ${WITH_WORKERS} AS deserted, cancel_requested AS cancelled,
    (SELECT count(*)::integer FROM weir.answers WHERE run = $1) AS answers,
    (SELECT count(*) || ' ' || sum(ticket) FROM weir.jobs WHERE run = $1 AND state = 'parked') AS parked
  FROM weir.runs WHERE number = $1 AND epoch = $2 AND lease IS NOT NULL`;

interface State {
  deserted: boolean;
  cancelled: boolean;
  answers: number;
  /** Changes whenever a job is parked. */
  parked: string | null;
}

/** Hands a run to the workers, and follows it in the journal. If this process dies, the run goes on without it. */
export class TemporalRun {
  private readonly at: Epoch;
  private readonly query: Query;
  private readonly questions: Questions;
  private readonly asked = new Map<string, ApprovalRequest>();
  /** Requests that `onApproval` is done with, and that the workers have yet to hear of. */
  private passed: string[] = [];
  private cursor = 0;
  private stopped?: Ended;
  private fault?: { error: unknown };

  constructor(
    private readonly sitting: Sitting,
    private readonly journal: PostgresJournal,
    private readonly workflows: Workflows,
  ) {
    const at = journal.epochOf(sitting.log);
    if (!at) throw new WeirError('input', 'The host of a cluster needs the journal of the same cluster.');
    this.at = at;
    this.query = journal.db.query;
    this.questions = new Questions(sitting, {
      over: ({ id }) => this.passed.push(id),
      fault: (error) => this.fail(error),
    });
  }

  async toEnd(): Promise<void> {
    const { log, bench, kinds, watch } = this.sitting;
    try {
      const history = await log.events();
      this.cursor = history.length;
      const refusal = (await log.inbox()).cancelled
        ? CANCELLED
        : watch.signal?.aborted
          ? INTERRUPTED
          : await this.obstacle();
      for (const event of new Course(bench.spec.plan, kinds.machines).begin(history, { retry: !refusal })) {
        log.append({ ...event, at: bench.now() });
      }
      await log.committed();
      const ended = refusal ?? (await this.handOver()) ?? (await this.follow());
      if (ended) await this.takeBack(ended);
      await this.show();
    } finally {
      this.questions.withdraw();
      await log.release();
    }
    if (this.fault) throw this.fault.error;
  }

  private async obstacle(): Promise<Ended | undefined> {
    const { flow, kind } = this.sitting.bench.spec;
    if (kind === 'improve') return { status: 'failed', reason: OWN_WORKTREE };
    if (flow && needsKeys(withoutKeys(flow))) return { status: 'failed', reason: LITERAL_KEY };
    const { namespace } = this.workflows.settings;
    if ((await readRoster(this.query, namespace)).some(({ ready }) => ready)) return undefined;
    const reason =
      `No worker is running for the database ${this.journal.db.label} and the namespace "${namespace}". ` +
      'Start one with "weir worker" and the same --temporal and --database, then resume the run.';
    return { status: 'failed', reason };
  }

  /** Gives an ending if the workflow could not be started. */
  private async handOver(): Promise<Ended | undefined> {
    const { watch, bench } = this.sitting;
    const leftMs = timeLeft(this.sitting);
    await this.query(
      `UPDATE weir.runs SET lease = now() + (SELECT 2 * max(dead_after) FROM weir.workers), passed = $4, models = $5,
         deadline = now() + $3::float8 * interval '1 ms' WHERE number = $1 AND epoch = $2`,
      [
        this.at.run,
        this.at.epoch,
        leftMs < 2 ** 40 ? leftMs : null,
        watch.onApproval && [],
        JSON.stringify(ownNames(bench.config)),
      ],
    );
    return this.workflows.start(bench.runId, this.at).then(
      () => undefined,
      (error: Error) => ({ status: 'failed', reason: error.message }),
    );
  }

  /** Returns when the workers have ended the sitting, or with an ending when they no longer can. */
  private async follow(): Promise<Ended | undefined> {
    const { watch, bench } = this.sitting;
    const { run, epoch } = this.at;
    let before: State = { deserted: false, cancelled: false, answers: 0, parked: null };
    let told: Ended | undefined;
    for (let desertedMs = 0; ; await sleep(POLL_MS)) {
      if (watch.signal?.aborted) this.stopped ??= INTERRUPTED;
      const [state] = await this.query<State>(STATE, [run, epoch]);
      if (!state) return undefined;
      await this.show();
      if (state.deserted && (state.cancelled || this.stopped)) return state.cancelled ? CANCELLED : this.stopped;
      desertedMs = state.deserted ? desertedMs + POLL_MS : 0;
      if (desertedMs > PATIENCE_MS) return DESERTED;

      const mail = state.answers !== before.answers || state.cancelled !== before.cancelled;
      if (watch.onApproval && (mail || state.parked !== before.parked)) await this.ask();
      before = state;
      const passed = this.passed.splice(0);
      if (!mail && passed.length === 0 && told === this.stopped) continue;
      told = this.stopped;
      await this.query(
        'UPDATE weir.runs SET passed = passed || $3::text[], stop = coalesce(stop, $4) WHERE number = $1 AND epoch = $2',
        [run, epoch, passed.length > 0 ? passed : null, told && JSON.stringify(told)],
      );
      this.workflows.wake(bench.runId, this.at);
    }
  }

  /** Asks about the jobs that are parked, and withdraws the questions that were answered elsewhere. */
  private async ask(): Promise<void> {
    const rows = await readJobs(this.query, this.at.run);
    const requests = rows.flatMap((row) => (row.state === 'parked' ? row.result.requests : []));
    const { answers } = await this.sitting.log.inbox();
    for (const request of requests) this.asked.set(request.id, request);
    this.questions.ask(requests.filter((request) => !isAnswered(request, answers)));
    this.questions.withdraw(
      [...this.asked.values()].flatMap((request) => (isAnswered(request, answers) ? request.id : [])),
    );
  }

  private async show(): Promise<void> {
    const events = await readEvents(this.query, this.at.run, this.cursor);
    this.cursor += events.length;
    announce(this.sitting, events, (error) => this.fail(error));
  }

  /** Ends the sitting here, unless the workers just have. No job of it can write afterwards. */
  private takeBack(ended: Ended): Promise<void> {
    const { run, epoch } = this.at;
    return this.journal.db.locked(LOCKS.dispatch, String(run), async (query) => {
      const [open] = await query(`SELECT FROM weir.runs WHERE number = $1 AND epoch = $2 AND status = 'running'`, [
        run,
        epoch,
      ]);
      if (!open) return;
      await query('DELETE FROM weir.jobs WHERE run = $1', [run]);
      const history = [{ type: 'run_ended' as const, ...ended, at: this.sitting.bench.now() }];
      await Batch.of({ history, checkpoint: [], ending: ended }).write(query, this.at);
    });
  }

  private fail(error: unknown): void {
    this.fault ??= { error };
    this.stopped ??= { status: 'interrupted', reason: messageOf(error) };
  }
}
