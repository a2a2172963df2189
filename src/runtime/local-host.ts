import { Cancelled, runJob, Suspended } from '../agent/job.ts';
import { messageOf, WeirError } from '../base/errors.ts';
import type { Command, Ending, Job, Machine, Outcome } from '../engine/machine.ts';
import { createMachine } from '../engine/nest.ts';
import type { ApprovalRequest, EventBody, RunEvent } from '../journal/events.ts';
import { type Host, recordAnswer, type Sitting, timeLimitReason } from './host.ts';

type Ended = Omit<Extract<EventBody, { type: 'run_ended' }>, 'type'>;

/** How often the owner looks for answers and cancellations that other processes have written. */
const POLL_MS = 200;

/** Runs every job in this process. */
export const localHost: Host = (sitting) => new LocalRun(sitting).toEnd();

class LocalRun {
  private readonly machine: Machine;
  private readonly running = new Map<string, AbortController>();
  private readonly parked = new Map<string, { job: Job; suspension: Suspended }>();
  /** Requests that `onApproval` has been shown. One that it has yet to answer has a controller. */
  private readonly asked = new Map<string, AbortController | undefined>();
  private ending?: Ending;
  private stopped?: Ended;
  /** An error of the journal or of the caller's own code, which is thrown once the run has stopped. */
  private fault?: { error: unknown };
  private looking = 0;
  private idle: () => void = () => {};

  constructor(private readonly sitting: Sitting) {
    this.machine = createMachine(sitting.bench.spec.plan, sitting.kinds.machines);
  }

  async toEnd(): Promise<void> {
    const { log, bench, view, watch } = this.sitting;
    const interrupt = (): void => this.stop({ status: 'interrupted', reason: 'The run was interrupted.' });
    const timers = [setInterval(() => this.lookAtInbox(), POLL_MS)];
    const { seconds } = bench.budget;
    const leftMs = seconds === undefined ? Infinity : seconds * 1000 - view.activeMs;
    const outOfTime = (): void => this.stop({ status: 'waiting', reason: timeLimitReason(seconds as number) });
    if (leftMs < 2 ** 31) timers.push(setTimeout(outOfTime, Math.max(0, leftMs)));
    log.onCommit = (events) => this.announce(events);
    watch.signal?.addEventListener('abort', interrupt);
    let ended: Ended | undefined;
    try {
      const idle = new Promise<void>((resolve) => {
        this.idle = resolve;
      });
      const history = [...(await log.events())];
      if (history.length > 0 && (await log.inbox()).cancelled) this.stop(CANCELLED);
      if (watch.signal?.aborted) interrupt();
      if (leftMs <= 0) outOfTime();
      this.begin(history);
      this.checkIdle();
      await idle;
      const waiting = [...this.parked.values()].map(({ suspension }) => suspension);
      const forBudget = waiting.find(({ requests }) => requests.length === 0);
      ended = this.ending ??
        this.stopped ?? { status: 'waiting', reason: forBudget?.message ?? 'The run waits for a person.' };
      this.emit({ type: 'run_ended', ...ended });
    } finally {
      for (const timer of timers) clearTimeout(timer);
      for (const question of this.asked.values()) question?.abort();
      watch.signal?.removeEventListener('abort', interrupt);
      await log.release(
        ended && { status: ended.status, dropTranscripts: ended.status === 'completed' && !bench.spec.keepTranscripts },
      );
    }
    if (this.fault) throw this.fault.error;
  }

  /** Brings the machine to where the history left it, and starts the jobs that were open. */
  private begin(history: RunEvent[]): void {
    this.emit({ type: 'run_started' });
    if (!history.some((event) => event.type === 'run_started')) {
      this.carryOut(this.machine({ type: 'start' }));
      return;
    }
    const open = new Map<string, Job>();
    const cancelled = new Set<string>();
    const replay = (commands: Command[]): void => {
      for (const command of commands) {
        if (command.type === 'run') open.set(command.job.key, command.job);
        else if (command.type === 'cancel') cancelled.add(command.job);
        else if (command.type === 'finish') this.ending = command.ending;
      }
    };
    replay(this.machine({ type: 'start' }));
    let reported = false;
    for (const event of history) {
      if (event.type === 'job_ended' && open.delete(event.job)) {
        replay(this.machine({ type: 'settled', job: event.job, outcome: event.record.outcome }));
      } else if (event.type === 'retry') {
        this.ending = undefined;
        replay(this.machine({ type: 'retry' }));
      }
      reported = !!this.ending && (reported || event.type === 'run_ended');
    }
    if (this.ending?.status === 'failed' && reported && !this.stopped) {
      this.ending = undefined;
      this.emit({ type: 'retry' });
      this.carryOut(this.machine({ type: 'retry' }));
    }
    for (const job of [...open.values()].sort((a, b) => (b.priority ?? 0) - (a.priority ?? 0)))
      this.launch(job, cancelled.has(job.key));
  }

  private carryOut(commands: Command[]): void {
    for (const command of commands) {
      if (command.type === 'run') this.launch(command.job);
      else if (command.type === 'note') this.emit(command.note);
      else if (command.type === 'finish') this.ending = command.ending;
      else {
        const parked = this.parked.get(command.job);
        if (parked) this.launch(parked.job, true);
        else this.running.get(command.job)?.abort(new Cancelled());
      }
    }
  }

  private launch(job: Job, cancelled = false): void {
    if (this.stopped) return;
    const { bench, kinds } = this.sitting;
    const controller = new AbortController();
    if (cancelled) controller.abort(new Cancelled());
    this.parked.delete(job.key);
    this.running.set(job.key, controller);
    const work =
      kinds.jobs[job.kind] ??
      (() => Promise.reject(new WeirError('setup', `This program has no job of the kind "${job.kind}".`)));
    // The machine hears of a record in the very stretch that appends it, so the journal has them in the machine's order.
    const settle = (outcome: Outcome): void => {
      this.running.delete(job.key);
      this.carryOut(this.machine({ type: 'settled', job: job.key, outcome }));
    };
    runJob(bench, job, work, controller.signal, settle).then(
      () => this.checkIdle(),
      (error: unknown) => {
        this.running.delete(job.key);
        if (error instanceof Suspended && controller.signal.reason instanceof Cancelled) this.launch(job, true);
        else if (error instanceof Suspended) this.park(job, error);
        else if (error instanceof WeirError && error.code === 'setup')
          this.stop({ status: 'failed', reason: error.message });
        else if (error !== controller.signal.reason) this.fail(error);
        this.checkIdle();
      },
    );
  }

  private park(job: Job, suspension: Suspended): void {
    const { journal, bench, watch } = this.sitting;
    this.parked.set(job.key, { job, suspension });
    if (suspension.requests.length > 0) this.lookAtInbox();
    const ask = async (request: ApprovalRequest, question: AbortController): Promise<void> => {
      await bench.log.committed();
      const answer = await watch.onApproval?.(request, question.signal);
      if (answer !== undefined && !question.signal.aborted) await recordAnswer(journal, bench.runId, request, answer);
    };
    for (const request of watch.onApproval ? suspension.requests : []) {
      if (this.asked.has(request.id)) continue;
      const question = new AbortController();
      this.asked.set(request.id, question);
      ask(request, question)
        .catch((error: unknown) => question.signal.aborted || this.fail(error))
        .finally(() => {
          this.asked.set(request.id, undefined);
          this.lookAtInbox();
        });
    }
  }

  private lookAtInbox(): void {
    this.looking++;
    this.sitting.log
      .inbox()
      .then(({ answers, cancelled }) => {
        if (cancelled) this.stop(CANCELLED);
        const answered = ({ id, standing }: ApprovalRequest): boolean =>
          answers.has(id) || (!!standing && answers.has(standing));
        for (const { job, suspension } of answers.size > 0 ? [...this.parked.values()] : []) {
          const settled = suspension.requests.filter(answered);
          for (const { id } of settled) this.asked.get(id)?.abort();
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
    if (this.running.size > 0) return;
    const asking = (): boolean => [...this.asked.values()].some((question) => question && !question.signal.aborted);
    if (this.stopped || this.ending || (this.looking === 0 && !asking())) this.idle();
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

  private announce(events: RunEvent[]): void {
    const { view, watch } = this.sitting;
    for (const event of events) {
      view.apply(event);
      try {
        watch.onEvent?.(event, view);
      } catch (error) {
        this.fail(error);
      }
    }
  }

  private emit(event: EventBody): void {
    (event as RunEvent).at = this.sitting.bench.now();
    this.sitting.log.append(event as RunEvent);
  }
}

export const CANCELLED: Ended = { status: 'cancelled', reason: 'The run was cancelled.' };
