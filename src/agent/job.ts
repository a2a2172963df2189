import { messageOf, WeirError } from '../base/errors.ts';
import { digest } from '../base/text.ts';
import type { Job, Outcome } from '../engine/machine.ts';
import type { ApprovalRequest, AuditEntry, EventBody, JobRecord, RunEvent } from '../journal/events.ts';
import type { Step } from '../journal/types.ts';
import { carriedBy, join, type Label, PUBLIC } from '../trust/label.ts';
import type { Workbench } from './workbench.ts';

/** A job's record, less what the engine fills in. The label is the job's taint unless the job declassifies. */
export type JobResult = Partial<Omit<JobRecord, 'outcome'>> & Partial<Outcome>;

/**
 * One kind of job. It may be run again from the top at any time, so every effect and outside read goes through
 * `job.step` or an `Agent`. A thrown error fails the job; a `setup` or `storage` error stops the run, resumably.
 */
export type JobFunction<Input = never> = (job: JobContext<Input>) => Promise<JobResult>;

/** The job cannot go on until a person answers, or gives it more budget. It is run again afterwards. */
export class Suspended extends Error {
  override name = 'Suspended';

  constructor(
    message: string,
    readonly requests: ApprovalRequest[] = [],
  ) {
    super(message);
  }
}

/** Aborts a job whose result is no longer wanted. Any other abort leaves the job open, for a resume. */
export class Cancelled extends Error {
  override name = 'Cancelled';
}

/** What a host may want to hear of a job. */
export interface JobHost {
  /** What it appends commits with the record. */
  onRecord?(outcome: Outcome): void;
  /** The job has nothing to do but wait for one of a model's `slots`. Gives the function to call when that is over. */
  onQueue?(job: Job, slots: number): () => void;
}

export class JobContext<Input = unknown> {
  /** The join of all that the job has read. */
  label: Label = PUBLIC;
  /** Fields for the record, whichever way the job ends. */
  readonly partial: Partial<Omit<JobRecord, 'outcome' | 'label'>> = {};
  /** The latest model reply, whose text need not be stored twice if it turns out to be the output. */
  lastReply?: { text?: string };
  private readonly recordedSteps?: Map<string, Step>;
  private diverged = false;
  /** Among jobs of one priority, the older goes first, so that begun work ends before more begins. */
  readonly order = performance.now();

  constructor(
    readonly bench: Workbench,
    readonly job: Job<Input>,
    readonly signal: AbortSignal,
    steps: Step[],
    readonly host: JobHost,
  ) {
    if (steps.length > 0) this.recordedSteps = new Map(steps.map((step) => [step.key, step]));
  }

  get input(): Input {
    return this.job.input;
  }

  /** Whether an earlier run of this job recorded anything. */
  get replays(): boolean {
    return !!this.recordedSteps;
  }

  get task(): string {
    return this.job.task;
  }

  absorb(label: Label): void {
    this.label = join(this.label, label);
  }

  /** Another job's record, whose label this job takes on. */
  async read(ref: string): Promise<JobRecord> {
    const record = await this.bench.log.record(ref);
    if (!record) throw new WeirError('storage', `The journal has lost the record "${ref}".`);
    this.absorb(record.label);
    return record;
  }

  /** Runs `effect` once and records its result, which must be plain JSON. On replay the result comes back at once. */
  async step<Result>(key: string, request: string, effect: () => Result | Promise<Result>): Promise<Result> {
    const recorded = this.recorded<Result>(key, request);
    return recorded ? recorded.result : this.save(key, request, await effect());
  }

  /** A step that was recorded for another request is no answer to this one. */
  recorded<Result>(key: string, request: string): Step<Result> | undefined {
    const step = this.recordedSteps?.get(key);
    if (!step || step.request === request) return step as Step<Result> | undefined;
    if (!this.diverged) this.warn(`The step ${key} now asks something else than was recorded, so it is done afresh.`);
    this.diverged = true;
    return undefined;
  }

  save<Result>(key: string, request: string, result: Result): Result {
    this.bench.log.appendStep({ job: this.job.key, key, request, result });
    return result;
  }

  /** Outside a step's effect, an event would be repeated on replay: use `once` there. */
  emit(event: EventBody): void {
    (event as RunEvent).at = this.bench.now();
    this.bench.log.append(event as RunEvent);
  }

  /** Emits events the first time that the job gets to this place. */
  once(key: string, ...events: EventBody[]): void {
    if (this.recordedSteps?.has(key)) return;
    for (const event of events) this.emit(event);
    this.save(key, '', null);
  }

  warn(message: string): void {
    this.emit({ type: 'warning', task: this.task, message });
  }

  audit(entry: Omit<AuditEntry, 'task' | 'label'>, label = this.label): void {
    this.emit({ type: 'audit', task: this.task, label, ...entry });
  }

  /** What the person said, if anything yet. The request is shown to them when the job throws `waitFor`. */
  async answerTo(request: ApprovalRequest): Promise<boolean | undefined> {
    const { answers } = await this.bench.log.inbox();
    const approved = answers.get(request.id) ?? (request.standing ? answers.get(request.standing) : undefined);
    if (approved === undefined) return undefined;
    const { id, kind, tool, reason } = request;
    const decision = approved ? 'approved' : 'denied';
    this.once(
      `answered:${id}`,
      { type: 'approval_answered', task: this.task, id, approved },
      { type: 'audit', task: this.task, action: tool ?? kind, decision, reason, label: this.label },
    );
    return approved;
  }

  waitFor(requests: ApprovalRequest[]): Suspended {
    for (const request of requests) this.once(`asked:${request.id}`, { type: 'approval_requested', request });
    return new Suspended('it waits for a person', requests);
  }

  /** Whether the person approves. Until they say, the job is suspended. */
  async ask(request: ApprovalRequest): Promise<boolean> {
    const approved = await this.answerTo(request);
    if (approved === undefined) throw this.waitFor([request]);
    return approved;
  }
}

/** Short enough to type, and with no character that a shell or an option parser would take for its own. */
export function approvalId(...parts: string[]): string {
  return Buffer.from(digest(JSON.stringify(parts)), 'base64url')
    .toString('hex')
    .slice(0, 16);
}

/** Whether an error ends more than the attempt or job that met it. */
export function stopsRun(error: unknown): boolean {
  return error instanceof Suspended || (error instanceof WeirError && error.code !== 'input');
}

/**
 * Does a job, or what is left of it, and appends its record. Throws `Suspended`, an error that stops the run, or the
 * signal's reason when that is not `Cancelled`.
 */
export async function runJob(
  bench: Workbench,
  job: Job,
  work: JobFunction,
  signal: AbortSignal,
  host: JobHost = {},
): Promise<Outcome> {
  const context = new JobContext(bench, job as Job<never>, signal, await bench.log.steps(job.key), host);
  let result: JobResult;
  try {
    signal.throwIfAborted();
    result = await work(context);
  } catch (error) {
    if (signal.reason instanceof Cancelled) result = { status: 'cancelled' };
    else if (signal.aborted) throw signal.reason;
    else if (stopsRun(error)) throw error;
    else result = { status: 'failed', error: messageOf(error) };
  }
  const { status = 'completed', facts, opens, ref, reason, label = context.label, ...rest } = result;
  const outcome: Outcome = { status, facts, opens, ref, reason };
  const record: JobRecord = { outcome, label: carriedBy(label, job.task), ...context.partial, ...rest };
  // This reaches the disk only if the step has not been committed yet, and then the record commits with it.
  if (context.lastReply && context.lastReply.text === record.output) context.lastReply.text = undefined;
  context.emit({ type: 'job_ended', job: job.key, task: job.task, record });
  host.onRecord?.(outcome);
  return outcome;
}

/** Like `Promise.all`, but nothing is still running when it throws. Several suspensions become one. */
export async function together<T>(work: Promise<T>[]): Promise<T[]> {
  const results = await Promise.allSettled(work);
  const errors = results.flatMap((result) => (result.status === 'rejected' ? [result.reason as unknown] : []));
  if (errors.length === 0) return results.map((result) => (result as PromiseFulfilledResult<T>).value);
  const suspensions = errors.filter((error) => error instanceof Suspended);
  if (suspensions.length < errors.length) throw errors.find((error) => !(error instanceof Suspended));
  throw new Suspended(
    (suspensions[0] as Suspended).message,
    suspensions.flatMap(({ requests }) => requests),
  );
}
