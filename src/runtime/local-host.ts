import { Cancelled, runJob, Suspended } from '../agent/job.ts';
import { messageOf, WeirError } from '../base/errors.ts';
import { PassingMap } from '../base/passing-map.ts';
import type { Command, Job, Outcome } from '../engine/machine.ts';
import type { EventBody, RunEvent } from '../journal/events.ts';
import { Backlog } from './backlog.ts';
import { Course } from './course.ts';
import {
  announce,
  CANCELLED,
  type Ended,
  type Host,
  INTERRUPTED,
  isAnswered,
  jobFunction,
  outOfTime,
  type Sitting,
  timeLeft,
  waitingFor,
} from './host.ts';
import { Questions } from './questions.ts';

/** How often the owner looks for answers and cancellations that other processes have written. */
const POLL_MS = 200;

/**
 * Jobs started in one turn of the event loop. The first calls of a large swarm leave at once, and jobs that end quickly
 * are gone before the next are made, so memory holds a slice of the swarm rather than all of it.
 */
const STARTS_A_TURN = 32;

/** Runs every job in this process. */
export const localHost: Host = (sitting) => new LocalRun(sitting).toEnd();

class LocalRun {
  private readonly course: Course;
  private readonly running = new PassingMap<string, AbortController>();
  private readonly parked = new Map<string, { job: Job; suspension: Suspended }>();
  private readonly backlog: Backlog;
  private startedThisTurn = 0;
  private readonly questions: Questions;
  private stopped?: Ended;
  /** An error of the journal or of the caller's own code, which is thrown once the run has stopped. */
  private fault?: { error: unknown };
  private looking = 0;
  private idle: () => void = () => {};

  constructor(private readonly sitting: Sitting) {
    this.course = new Course(sitting.bench.spec.plan, sitting.kinds.machines);
    this.backlog = new Backlog(this.course.cancelled);
    this.questions = new Questions(sitting, { over: () => this.lookAtInbox(), fault: (error) => this.fail(error) });
  }

  async toEnd(): Promise<void> {
    const { log, bench, watch } = this.sitting;
    const interrupt = (): void => this.stop(INTERRUPTED);
    const timers = [setInterval(() => this.lookAtInbox(), POLL_MS)];
    const leftMs = timeLeft(this.sitting);
    const timeIsUp = (): void => this.stop(outOfTime(bench.budget));
    if (leftMs < 2 ** 31) timers.push(setTimeout(timeIsUp, Math.max(0, leftMs)));
    log.onCommit = (events) => announce(this.sitting, events, (error) => this.fail(error));
    watch.signal?.addEventListener('abort', interrupt);
    let ended: Ended | undefined;
    try {
      const idle = new Promise<void>((resolve) => {
        this.idle = resolve;
      });
      const history = [...(await log.events())];
      if (history.length > 0 && (await log.inbox()).cancelled) this.stop(CANCELLED);
      if (watch.signal?.aborted) interrupt();
      if (leftMs <= 0) timeIsUp();
      this.begin(history);
      this.checkIdle();
      await idle;
      const waiting = [...this.parked.values()].map(({ suspension }) => suspension);
      ended = this.course.ending ?? this.stopped ?? waitingFor(waiting);
      this.emit({ type: 'run_ended', ...ended });
    } finally {
      for (const timer of timers) clearTimeout(timer);
      this.questions.withdraw();
      watch.signal?.removeEventListener('abort', interrupt);
      await log.release(
        ended && { status: ended.status, dropTranscripts: ended.status === 'completed' && !bench.spec.keepTranscripts },
      );
    }
    if (this.fault) throw this.fault.error;
  }

  /** Brings the machine to where the history left it, and starts the jobs that were open. */
  private begin(history: RunEvent[]): void {
    for (const event of this.course.begin(history, { retry: !this.stopped })) this.emit(event);
    for (const job of this.course.open.values()) this.backlog.add(job);
    this.startSome();
  }

  private carryOut(commands: Command[]): void {
    for (const command of commands) {
      if (command.type === 'run') this.backlog.add(command.job);
      else if (command.type === 'note') this.emit(command.note);
      else if (command.type === 'cancel') this.cancel(command.job);
    }
    this.startSome();
  }

  private cancel(key: string): void {
    const job = this.course.open.get(key);
    const controller = this.running.get(key);
    if (controller) controller.abort(new Cancelled());
    else if (job && this.parked.has(key)) this.launch(job);
    else if (job) this.backlog.reconsider(job);
  }

  private readonly onQueue = (job: Job, slots: number): (() => void) => {
    const leave = this.backlog.queue(job, slots);
    return () => {
      leave();
      this.startSome();
    };
  };

  private startSome(): void {
    while (this.startedThisTurn < STARTS_A_TURN) {
      const job = this.backlog.take();
      if (!job) return;
      if (this.startedThisTurn++ === 0) {
        setImmediate(() => {
          this.startedThisTurn = 0;
          this.backlog.nextTurn();
          this.startSome();
        });
      }
      this.launch(job);
    }
  }

  private launch(job: Job): void {
    if (this.stopped) return;
    const { bench, kinds } = this.sitting;
    const controller = new AbortController();
    if (this.course.cancelled.has(job.key)) controller.abort(new Cancelled());
    this.parked.delete(job.key);
    this.running.set(job.key, controller);
    // The machine hears of a record in the very stretch that appends it, so the journal has them in the machine's order.
    const settle = (outcome: Outcome): void => {
      this.running.delete(job.key);
      this.carryOut(this.course.settle(job.key, outcome));
    };
    runJob(bench, job, jobFunction(kinds, job), controller.signal, { onRecord: settle, onQueue: this.onQueue }).then(
      () => this.checkIdle(),
      (error: unknown) => {
        this.running.delete(job.key);
        if (error instanceof Suspended && controller.signal.reason instanceof Cancelled) this.launch(job);
        else if (error instanceof Suspended) this.park(job, error);
        else if (error instanceof WeirError && error.code === 'setup')
          this.stop({ status: 'failed', reason: error.message });
        else if (error !== controller.signal.reason) this.fail(error);
        this.checkIdle();
      },
    );
  }

  private park(job: Job, suspension: Suspended): void {
    this.parked.set(job.key, { job, suspension });
    if (suspension.requests.length > 0) this.lookAtInbox();
    this.questions.ask(suspension.requests);
  }

  private lookAtInbox(): void {
    this.looking++;
    this.sitting.log
      .inbox()
      .then(({ answers, cancelled }) => {
        if (cancelled) this.stop(CANCELLED);
        for (const { job, suspension } of answers.size > 0 ? [...this.parked.values()] : []) {
          const settled = suspension.requests.filter((request) => isAnswered(request, answers));
          this.questions.withdraw(settled.map(({ id }) => id));
          if (settled.length > 0) this.launch(job);
        }
      })
      .catch((error: unknown) => this.fail(error))
      .finally(() => {
        this.looking--;
        this.checkIdle();
      });
  }

  private checkIdle(): void {
    if (this.running.size > 0 || (this.backlog.size > 0 && !this.stopped)) return;
    if (this.stopped || this.course.ending || (this.looking === 0 && !this.questions.pending)) this.idle();
  }

  private stop(ended: Ended): void {
    if (this.stopped && ended !== CANCELLED) return;
    this.stopped = ended;
    const reason = new Error(ended.reason);
    for (const controller of this.running.values()) controller.abort(reason);
    this.checkIdle();
  }

  private fail(error: unknown): void {
    this.fault ??= { error };
    this.stop({ status: 'interrupted', reason: messageOf(error) });
  }

  private emit(event: EventBody): void {
    (event as RunEvent).at = this.sitting.bench.now();
    this.sitting.log.append(event as RunEvent);
  }
}
