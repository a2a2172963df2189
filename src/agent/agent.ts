import { messageOf } from '../base/errors.ts';
import type { JsonSchema } from '../base/json.ts';
import type { Budget } from '../journal/types.ts';
import {
  type BoundModel,
  type ModelChoice,
  ModelError,
  type ModelReply,
  type TokenCount,
  type ToolSpec,
} from '../models/types.ts';
import { agentDestination, type Destination, gate, modelDestination } from '../trust/gate.ts';
import type { Confidentiality, Label } from '../trust/label.ts';
import { costOf, type Hold, limitsFor, reserve } from './budget.ts';
import { type JobContext, stopsRun } from './job.ts';
import type { Sent, Thread } from './thread.ts';
import type { WorkClock } from './work-clock.ts';

export interface AgentOptions {
  model?: ModelChoice;
  /** Shown with each of its calls: `agent` by default. */
  role?: string;
  clearance?: Confidentiality;
  temperature?: number;
  maxTokens?: number;
  clock?: WorkClock;
  signal?: AbortSignal;
}

export interface Question {
  tools?: ToolSpec[];
  schema?: JsonSchema;
  maxTokens?: number;
  /** What the tools and schema add to the prompt, in tokens. */
  overhead?: number;
}

/** A recorded model call. In the journal, a reply without `text` is the job's output. */
export interface ModelStep {
  type: 'model';
  role: string;
  sent: Sent[];
  reply?: ModelReply;
  error?: string;
  overflow?: ModelError['overflow'];
  /** The reply was cut at this many tokens by the budget, not by the author or the model. */
  cutAt?: number;
}

/** Output that a call reserves under a budget, when the task sets no `max_tokens`. It grows if a reply needs more. */
const USUAL_OUTPUT = 4096;
const LEAST_OUTPUT = 64;
const LONGEST_IDLE_MS = 100;

/** A model, working for a job. Every request passes the gate, the queue and the budget, and is recorded. */
export class Agent {
  readonly destination: Destination;
  readonly signal: AbortSignal;
  /** Tokens. It shrinks when a server refuses a prompt. */
  window: number;
  private earlySlot?: () => void;

  static create(job: JobContext, options: AgentOptions = {}): Promise<Agent> {
    return job.bench.models.resolve(options.model ?? {}).then((model) => new Agent(job, model, options));
  }

  constructor(
    readonly job: JobContext,
    readonly model: BoundModel,
    readonly options: AgentOptions,
  ) {
    this.destination = agentDestination(job.task, options.clearance, modelDestination(model.name, model.clearance));
    this.signal = options.signal ?? options.clock?.signal ?? job.signal;
    this.window = model.contextWindow;
  }

  /** Tokens that a prompt may take, leaving room for the reply. */
  get room(): number {
    return this.window - Math.min(this.window / 4, this.options.maxTokens ?? USUAL_OUTPUT);
  }

  /** Why this agent may not read data so labelled. */
  refusal(label: Label): string | undefined {
    const decision = gate(label, this.destination);
    return decision.verdict === 'allow' ? undefined : decision.reason;
  }

  /** Throws if what the job has read is more than this agent is cleared for. */
  checkClearance(): void {
    const reason = this.refusal(this.job.label);
    if (!reason) return;
    this.job.audit({ action: 'model', decision: 'refused', target: this.model.name, reason });
    throw new Error(reason);
  }

  /** Counts `work` toward the task's timeout. */
  timed<T>(work: () => Promise<T>): Promise<T> {
    return this.options.clock ? this.options.clock.during(work) : work();
  }

  /**
   * Waits for a slot of the model, and keeps it for the next call. A prompt that is put together only then takes no
   * memory while it queues. Whatever may be slow between this and that call or `leaveQueue` goes through `briefly`.
   */
  async queueEarly(): Promise<void> {
    const queued = this.job.host.onQueue?.(this.job.job, this.model.concurrency);
    try {
      this.earlySlot = await this.slot();
    } finally {
      queued?.();
    }
  }

  /** Keeps the slot for `work` only while that is quick, so that a model does not idle with other tasks waiting. */
  briefly<T>(work: Promise<T>): Promise<T> {
    const timer = this.earlySlot && setTimeout(() => this.leaveQueue(), LONGEST_IDLE_MS);
    return work.finally(() => clearTimeout(timer));
  }

  leaveQueue(): void {
    this.earlySlot?.();
    this.earlySlot = undefined;
  }

  /** One turn. A failure that the recovery table handles comes back as `error`. */
  async call(key: string, thread: Thread, question: Question = {}, cutAt = 0): Promise<ModelStep> {
    const { job, model } = this;
    const { digest, sent } = thread.request();
    let step = job.recorded<ModelStep>(key, digest)?.result;
    if (!step) {
      this.checkClearance();
      const limits = limitsFor(job, model);
      const { earlySlot } = this;
      this.earlySlot = undefined;
      const release = earlySlot ?? (model.concurrency === Infinity ? undefined : await this.slot());
      try {
        const place = { key, digest, sent, cutAt };
        const size = this.sizeOf(thread, question);
        step = await this.generate(place, thread, question, limits ? await this.within(limits, place, size) : size);
      } finally {
        // After the commit, the tasks that this reply made ready are in the queue, and the longest path gets the slot.
        if (release) job.bench.log.committed().then(release, release);
      }
    }
    return step.cutAt ? this.call(`${key}+`, thread, question, step.cutAt) : step;
  }

  private slot(): Promise<() => void> {
    const { job, model } = this;
    return model.lane.acquire({ priority: job.job.priority ?? 0, order: job.order, model: model.name }, this.signal);
  }

  private sizeOf(thread: Thread, question: Question): Size {
    const input = thread.tokens + (question.overhead ?? 0);
    const free = Math.max(this.window - input, LEAST_OUTPUT);
    const written = question.maxTokens ?? this.options.maxTokens;
    // Some servers refuse a request whose prompt and limit together pass the window.
    return { input, free, maxTokens: written && Math.min(written, free) };
  }

  /** Claims the call's share of a budget, which may lower its size. */
  private async within(limits: Budget, { key, cutAt }: Place, { input, free, maxTokens: asked }: Size): Promise<Size> {
    const { job, model, signal } = this;
    const natural = asked ?? free;
    const wanted = asked ?? Math.min(natural, Math.max(USUAL_OUTPUT, cutAt * 2));
    const least = Math.min(wanted, Math.max(LEAST_OUTPUT, cutAt + 1));
    const hold = await reserve(job, key, { limits, price: model.price, input, least, wanted, signal });
    // The default budget is a safety net, and should not change a request until it is about to be reached.
    const capped = limits === job.bench.budget || hold.output < wanted;
    return { input, free, maxTokens: capped ? hold.output : asked, hold, cuts: capped && hold.output < natural };
  }

  private async generate(place: Place, thread: Thread, { tools, schema }: Question, size: Size): Promise<ModelStep> {
    const { job, model, signal } = this;
    const { role = 'agent', temperature } = this.options;
    const { log, now } = job.bench;
    const step: ModelStep = { type: 'model', role, sent: place.sent, reply: undefined };
    let started = 0;
    try {
      const earlierWork = log.committed();
      job.emit({ type: 'model_started', task: job.task });
      await earlierWork;
      signal.throwIfAborted();
      started = now();
      const request = { messages: [...thread.messages], tools, schema, temperature, maxTokens: size.maxTokens };
      step.reply = await this.timed(() => model.generate(request, signal));
      if (size.cuts && step.reply.defect === 'truncated' && step.reply.usage.output * 2 > (size.maxTokens as number)) {
        step.cutAt = size.maxTokens;
      }
    } catch (error) {
      if (signal.aborted || stopsRun(error)) {
        await size.hold?.settle({ input: started && signal.aborted ? size.input : 0, output: 0 }, () => {});
        throw signal.aborted ? signal.reason : error;
      }
      step.error = messageOf(error);
      step.overflow = error instanceof ModelError ? error.overflow : undefined;
    }
    const usage = step.reply?.usage ?? { input: 0, output: 0 };
    const record = (): ModelStep => this.record(place, step, usage, started);
    return size.hold ? size.hold.settle(usage, record) : record();
  }

  private record({ key, digest }: Place, step: ModelStep, usage: TokenCount, started: number): ModelStep {
    const { job } = this;
    const { name: model, provider, hosted, price } = this.model;
    const { role, error } = step;
    const cost = costOf(usage, price);
    const ms = job.bench.now() - started;
    job.emit({ type: 'model_call', task: job.task, role, model, provider, hosted, usage, cost, ms, error });
    job.lastReply = step.reply && { ...step.reply };
    job.save(key, digest, { ...step, reply: job.lastReply });
    return step;
  }
}

interface Place {
  key: string;
  digest: string;
  sent: Sent[];
  cutAt: number;
}

interface Size {
  input: number;
  /** What the window has left for the reply. */
  free: number;
  maxTokens?: number;
  hold?: Hold;
  /** `maxTokens` is the budget's doing. */
  cuts?: boolean;
}
