import type { TaskStatus } from '../../../src/engine/machine.ts';
import type { ApprovalRequest, RunEvent } from '../../../src/journal/events.ts';
import { RunView, type TaskView } from '../../../src/journal/view.ts';
import type { Brief, RunDetail, RunState, Update } from '../../../src/server/shapes.ts';
import { append } from './grouping.ts';
import { Timeline } from './timeline.ts';

/** A task's status as a person would put it. `queued`: ready, but behind others for a model. */
export type Phase = TaskStatus | 'queued' | 'interrupted';

export const URGENCY: Phase[] = [
  'failed',
  'waiting',
  'running',
  'interrupted',
  'queued',
  'pending',
  'completed',
  'cancelled',
  'skipped',
];

/** What to show for several tasks at once. */
export const mostUrgent = (phases: Phase[]): Phase => URGENCY.find((phase) => phases.includes(phase)) ?? 'pending';

export interface Spend {
  calls: number;
  input: number;
  output: number;
  cost: number | null;
}

/** All that the page knows of one run. It changes in place, and each event costs the same however long the run is. */
export class Story {
  readonly view = new RunView();
  readonly timeline = new Timeline();
  readonly byModel = new Map<string, Spend>();
  readonly byRole = new Map<string, Spend>();
  state: RunState = { status: 'running', hasTranscripts: true, budget: {}, answered: [] };
  /** Rises when tasks come or go. */
  shape = 0;
  private readonly events = new Map<string, RunEvent[]>();
  private readonly briefs: Map<string, Brief>;
  /** A task's place among those added with it. */
  private readonly places = new Map<string, number>();
  private readonly parents = new Set<string>();

  /** @param frozen It is a copy in a report, so its clock stands still. */
  constructor(
    readonly detail: RunDetail,
    readonly frozen = false,
  ) {
    this.briefs = new Map(detail.briefs.map((brief) => [brief.id, brief]));
  }

  apply({ events, state }: Update): void {
    this.state = state;
    for (const event of events) {
      this.view.apply(event);
      this.timeline.apply(event, this.view);
      if (event.type === 'tasks_added' || event.type === 'tasks_removed') this.shape++;
      if (event.type === 'tasks_added') {
        for (const [place, { id, parent }] of event.tasks.entries()) {
          this.places.set(id, place);
          if (parent !== undefined) this.parents.add(parent);
        }
      } else if (event.type === 'model_call') {
        const spend = { calls: 1, ...event.usage, cost: event.cost ?? null };
        addSpend(this.byModel, event.model, spend);
        addSpend(this.byRole, event.role, spend);
      }
      const task = event.type === 'loop_fired' ? event.to : 'task' in event ? event.task : undefined;
      if (task !== undefined) append(this.events, task, event);
    }
  }

  get running(): boolean {
    return this.state.status === 'running';
  }

  /** Time spent running, up to this moment. */
  get elapsed(): number {
    const { activeMs, updatedAt, status } = this.view;
    const ticking = this.running && status === 'running' && updatedAt > 0 && !this.frozen;
    return activeMs + (ticking ? Math.max(0, Date.now() - updatedAt) : 0);
  }

  get output() {
    return this.view.records.get(this.view.outputRef ?? '');
  }

  get openRequests(): ApprovalRequest[] {
    const answered = new Set(this.state.answered);
    return [...this.view.approvals.values()].filter(
      ({ id, standing = id }) => !answered.has(id) && !answered.has(standing),
    );
  }

  eventsOf(task: string): RunEvent[] {
    return this.events.get(task) ?? [];
  }

  modelOf(task: string): string | undefined {
    return this.eventsOf(task).find((event) => event.type === 'model_call')?.model;
  }

  phaseOf({ id, status, startedAt }: TaskView): Phase {
    if (status !== 'running') return status;
    if (!this.running) return this.state.status === 'waiting' ? 'waiting' : 'interrupted';
    return startedAt === undefined && !this.parents.has(id) ? 'queued' : status;
  }

  /** From its first call, so time in a queue is left out. */
  timeOf(task: string): number | undefined {
    const span = this.timeline.lastSpanOf(task);
    if (!span || this.view.tasks.get(task)?.status === 'pending') return undefined;
    if (span.end === undefined && span.begun === undefined && !this.parents.has(task)) return undefined;
    return (span.end ?? this.elapsed) - (span.begun ?? span.start);
  }

  /** From the flow file, or from the plan that made the task. */
  briefOf(id: string): Omit<Brief, 'id'> {
    const written = this.briefs.get(id) ?? this.briefs.get(id.replace(/\[\d+\]/g, ''));
    const plan = this.view.tasks.get(this.view.tasks.get(id)?.parent ?? '')?.record;
    if (!(plan?.outcome.facts as { planned?: unknown } | undefined)?.planned) return written ?? {};
    const planned = (plan?.data as { specialist: string; mandate: string }[] | undefined)?.[this.places.get(id) ?? -1];
    return { role: planned?.specialist, mandate: planned?.mandate };
  }
}

export function addSpend<Key>(totals: Map<Key, Spend>, key: Key, more: Spend): void {
  const { calls, input, output, cost } = totals.get(key) ?? { calls: 0, input: 0, output: 0, cost: 0 };
  totals.set(key, {
    calls: calls + more.calls,
    input: input + more.input,
    output: output + more.output,
    cost: cost === null || more.cost === null ? null : cost + more.cost,
  });
}
