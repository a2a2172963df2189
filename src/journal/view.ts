import type { TaskShape, TaskStatus } from '../engine/machine.ts';
import { join, type Label, PUBLIC } from '../trust/label.ts';
import type { ApprovalRequest, AuditEntry, BlackboardEntry, JobRecord, RunEvent, RunStatus } from './events.ts';

export interface Usage {
  input_tokens: number;
  output_tokens: number;
  cached_tokens: number;
  model_calls: number;
  /** US dollars; null when any call's price is unknown. */
  cost: number | null;
}

export interface TaskView extends TaskShape {
  status: TaskStatus;
  reason?: string;
  /** Its current result. */
  record?: JobRecord;
  ref?: string;
  usage: Usage;
  /** When its first call left the queue. A running task without this is still queued. */
  startedAt?: number;
  endedAt?: number;
  /** The tool that it is calling now. */
  tool?: string;
  failedAttempts: number;
  /** How often a back-edge sent the work to it. */
  iterations: number;
}

const noUsage = (): Usage => ({ input_tokens: 0, output_tokens: 0, cached_tokens: 0, model_calls: 0, cost: 0 });

/** The state of a run, as its events tell it. It needs nothing from Node, so the web page uses it too. */
export class RunView {
  status: RunStatus = 'running';
  reason?: string;
  /** The record that holds the output. */
  outputRef?: string;
  taint: Label = PUBLIC;
  readonly tasks = new Map<string, TaskView>();
  readonly records = new Map<string, JobRecord>();
  readonly usage = noUsage();
  hostedTokens = 0;
  /** The cost of the calls whose price is known. */
  knownCost = 0;
  /** Requests that no process has yet seen answered. */
  readonly approvals = new Map<string, ApprovalRequest>();
  readonly audit: (AuditEntry & { at: number })[] = [];
  readonly warnings: { task?: string; message: string }[] = [];
  readonly blackboard = new Map<string, BlackboardEntry>();
  readonly handoffs: { from: string; to: string }[] = [];
  readonly loops: { from: string; to: string; iteration: number }[] = [];
  startedAt?: number;
  updatedAt = 0;
  /** Time during which a process was running it. */
  activeMs = 0;

  constructor(events: Iterable<RunEvent> = []) {
    for (const event of events) this.apply(event);
  }

  apply(event: RunEvent): void {
    if (event.type !== 'run_started' && this.status === 'running' && this.updatedAt) {
      this.activeMs += Math.max(0, event.at - this.updatedAt);
    }
    this.updatedAt = Math.max(this.updatedAt, event.at);
    const task = 'task' in event && event.task !== undefined ? this.tasks.get(event.task) : undefined;
    switch (event.type) {
      case 'run_started':
        this.startedAt ??= event.at;
        this.status = 'running';
        this.reason = undefined;
        for (const open of this.tasks.values()) if (open.endedAt === undefined) open.startedAt = open.tool = undefined;
        break;
      case 'tasks_added':
        event.tasks.forEach(this.addTask, this);
        break;
      case 'tasks_removed':
        for (const id of event.tasks) this.tasks.delete(id);
        break;
      case 'task_state':
        if (task) this.setState(task, event);
        break;
      case 'job_ended':
        this.records.set(event.job, event.record);
        this.taint = join(this.taint, event.record.taint ?? event.record.label);
        if (this.approvals.size === 0) break;
        for (const request of this.approvals.values())
          if (request.task === event.task) this.approvals.delete(request.id);
        break;
      case 'model_started':
      case 'tool_started':
        if (!task) break;
        task.startedAt ??= event.at;
        task.tool = event.type === 'tool_started' ? event.tool : undefined;
        if (task.status === 'waiting') task.status = 'running';
        break;
      case 'tool_ended':
        if (task) task.tool = undefined;
        break;
      case 'model_call':
        addCall(this.usage, event);
        if (task) addCall(task.usage, event);
        if (event.hosted) this.hostedTokens += event.usage.input + event.usage.output;
        this.knownCost += event.cost ?? 0;
        break;
      case 'attempt_failed':
        if (task) task.failedAttempts++;
        break;
      case 'loop_fired': {
        this.loops.push({ from: event.from, to: event.to, iteration: event.iteration });
        const target = this.tasks.get(event.to);
        if (target) target.iterations++;
        break;
      }
      case 'handoff':
        this.handoffs.push({ from: event.from, to: event.to });
        break;
      case 'blackboard':
        this.blackboard.set(event.key, event.entry);
        break;
      case 'audit':
        this.audit.push(event);
        this.taint = event.decision === 'refused' ? this.taint : join(this.taint, event.label);
        break;
      case 'warning':
        this.warnings.push({ task: event.task, message: event.message });
        break;
      case 'approval_requested': {
        this.approvals.set(event.request.id, event.request);
        const asker = this.tasks.get(event.request.task);
        if (asker) asker.status = 'waiting';
        break;
      }
      case 'approval_answered':
        this.approvals.delete(event.id);
        if (task?.status === 'waiting') task.status = 'running';
        break;
      case 'run_ended':
        this.status = event.status;
        this.reason = event.reason;
        this.outputRef = event.ref;
        if (event.status === 'cancelled') this.cancelOpenTasks(event.at);
        break;
    }
  }

  /** Every field is there from the start, which keeps thousands of these small and of one shape. */
  private addTask({ id, dependsOn, parent }: TaskShape): void {
    this.tasks.set(id, {
      id,
      dependsOn,
      parent,
      status: 'pending',
      usage: this.tasks.get(id)?.usage ?? noUsage(),
      failedAttempts: 0,
      iterations: 0,
      reason: undefined,
      ref: undefined,
      record: undefined,
      tool: undefined,
      endedAt: undefined,
      startedAt: undefined,
    });
  }

  private setState(task: TaskView, { status, reason, ref, at }: Extract<RunEvent, { type: 'task_state' }>): void {
    const open = status === 'pending' || status === 'running';
    // Across machines, a job's question may be written before the note that the job started.
    if (status !== 'running' || task.status !== 'waiting') task.status = status;
    task.reason = reason;
    task.ref = ref;
    task.record = ref === undefined ? undefined : this.records.get(ref);
    task.tool = undefined;
    if (open && task.endedAt !== undefined) task.startedAt = undefined;
    task.endedAt = open ? undefined : at;
  }

  private cancelOpenTasks(at: number): void {
    this.approvals.clear();
    for (const task of this.tasks.values()) {
      if (task.endedAt === undefined)
        Object.assign(task, { status: 'cancelled', reason: 'the run was cancelled', endedAt: at });
    }
  }
}

function addCall(usage: Usage, { usage: tokens, cost }: Extract<RunEvent, { type: 'model_call' }>): void {
  usage.input_tokens += tokens.input;
  usage.output_tokens += tokens.output;
  usage.cached_tokens += tokens.cached ?? 0;
  usage.model_calls++;
  usage.cost = usage.cost === null || cost === undefined ? null : usage.cost + cost;
}
