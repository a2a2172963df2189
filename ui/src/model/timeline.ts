import type { TaskStatus } from '../../../src/engine/machine.ts';
import type { RunEvent } from '../../../src/journal/events.ts';
import type { RunView } from '../../../src/journal/view.ts';

/** One go at a task. Times count only while a process ran the run, so a night spent waiting takes no room. */
export interface Span {
  task: string;
  /** Counts from 1, for a task that ran more than once. */
  round: number;
  start: number;
  end?: number;
  /** `pending`: the work was sent back. */
  ending?: TaskStatus;
  calls: { kind: 'model' | 'tool'; start: number; end: number }[];
  /** When its first call left the queue. */
  begun?: number;
  /** The span whose end let this one start. */
  cause?: Span;
  /** The last of its own tasks to end, which it waited for. */
  through?: Span;
}

export class Timeline {
  readonly spans: Span[] = [];
  private readonly latest = new Map<string, Span>();
  private lastEnded?: Span;
  /** A machine notes an end just before the starts that it allows. */
  private releaser?: Span;

  /** Call it after the view has applied the event. */
  apply(event: RunEvent, view: RunView): void {
    const now = view.activeMs;
    if (event.type === 'tasks_added') this.releaser = this.open(event.tasks[0]?.parent) ?? this.releaser;
    else if (event.type === 'loop_fired') this.releaser = this.latest.get(event.from);
    else if (event.type === 'tasks_removed') for (const task of event.tasks) this.close(task, 'cancelled', now);
    else if (event.type === 'run_ended' && event.status === 'cancelled') {
      for (const task of this.latest.keys()) this.close(task, 'cancelled', now);
    } else if (event.type === 'model_started' || event.type === 'tool_started') {
      const span = this.open(event.task);
      if (span) span.begun ??= now;
    } else if (event.type === 'model_call' || event.type === 'tool_ended') {
      const span = this.open(event.task);
      const kind = event.type === 'model_call' ? 'model' : 'tool';
      span?.calls.push({ kind, start: Math.max(span.start, now - event.ms), end: now });
    } else if (event.type === 'task_state' && event.status === 'running') {
      if (this.open(event.task)) return;
      const round = (this.latest.get(event.task)?.round ?? 0) + 1;
      const span = { task: event.task, round, start: now, calls: [], cause: this.releaser };
      this.spans.push(span);
      this.latest.set(event.task, span);
    } else if (event.type === 'task_state' && event.status !== 'waiting') {
      const span = this.close(event.task, event.status, now);
      if (!span || event.status === 'pending') return;
      this.releaser = this.lastEnded = span;
      for (let above = view.tasks.get(event.task)?.parent; above !== undefined; above = view.tasks.get(above)?.parent) {
        const waiter = this.open(above);
        if (waiter) waiter.through = span;
      }
    }
  }

  /** The chain that decided how long the run took, or has taken so far. */
  criticalPath(): Set<Span> {
    const last = this.spans.findLast(({ end }) => end === undefined) ?? this.lastEnded;
    const path = new Set(last && [last]);
    for (const { cause, through } of path) for (const earlier of [cause, through]) if (earlier) path.add(earlier);
    return path;
  }

  lastSpanOf(task: string): Span | undefined {
    return this.latest.get(task);
  }

  private open(task: string | undefined): Span | undefined {
    const span = task === undefined ? undefined : this.latest.get(task);
    return span?.end === undefined ? span : undefined;
  }

  private close(task: string, ending: TaskStatus, end: number): Span | undefined {
    const span = this.open(task);
    return span && Object.assign(span, { end, ending });
  }
}
