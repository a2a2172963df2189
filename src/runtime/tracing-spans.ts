import { hash } from 'node:crypto';
import type { ModelStep } from '../agent/agent.ts';
import type { ToolStep } from '../agent/tool-calls.ts';
import type { JobRecord, RunEvent } from '../journal/events.ts';
import type { RunSpec, Step } from '../journal/types.ts';
import { RunView } from '../journal/view.ts';
import { BUILT_IN_TOOLS } from '../trust/capabilities.ts';
import type { Destination } from '../trust/gate.ts';
import { Disclosure, wholeLabel } from './disclosure.ts';
import {
  addContent,
  type Description,
  describeModelCall,
  describeToolCall,
  type ModelCall,
  message,
  shortened,
  type ToolCall,
} from './tracing-calls.ts';

/** A run's trace. It is kept in the checkpoint, so that every sitting joins it. */
export interface Trace {
  id: string;
  /** The caller's span. */
  parent?: string;
  /** The first sitting that was traced, counting from 1. The later ones are its children. */
  firstSitting: number;
  sampled: boolean;
}

export interface Span extends Description {
  traceId: string;
  id: string;
  parent?: string;
  /** Milliseconds since 1970. */
  start: number;
  end: number;
}

type Place = Pick<Span, 'id' | 'parent' | 'start'>;
type CallStep = Step<ModelStep | ToolStep>;

const EXPORTER: Destination = {
  name: 'the trace exporter',
  clearance: 'sensitive',
  remedy: 'declassify the result',
};

/**
 * Turns a run's events into spans. The same history always gives the same spans and ids, so a resumed run can send
 * those that a killed process left open, and the spans already sent find their parents.
 */
export class SpanBuilder {
  private readonly view = new RunView();
  private readonly disclosure: Disclosure;
  private readonly tasks = new Map<string, Place>();
  /** By task. Calls wait for their job's record, which has the label of what was said in them. */
  private readonly calls = new Map<string, (ModelCall | ToolCall)[]>();
  /** By job. */
  private readonly steps = new Map<string, CallStep[]>();
  /** Any other name may be a model's invention. */
  private readonly realTools = new Set([...Object.keys(BUILT_IN_TOOLS), 'handoff']);
  private root?: Place;
  private sitting = 0;
  private count = 0;
  private send: (span: Span) => void = () => {};

  /** @param run.content Whether the person asked for prompts, outputs and error texts. */
  constructor(
    private readonly run: { runId: string; spec: RunSpec; trace: Trace; content: boolean; providers: string[] },
    history: RunEvent[],
    send: (span: Span) => void,
  ) {
    this.disclosure = new Disclosure(run.spec, EXPORTER);
    for (const event of history) this.apply(event);
    if (this.sitting >= run.trace.firstSitting) this.send = send;
    this.endOpen('interrupted');
    this.send = send;
  }

  keep(step: Step): void {
    const { type } = (step.result ?? {}) as { type?: unknown };
    if (type === 'model' || type === 'tool') pushTo(this.steps, step.job, step as CallStep);
  }

  apply(event: RunEvent): void {
    if (event.type === 'run_started') this.endOpen('interrupted');
    this.view.apply(event);
    this.disclosure.apply(event);
    switch (event.type) {
      case 'run_started':
        this.startSitting(event.at);
        break;
      case 'task_state':
        if (event.status !== 'pending') this.openTask(event.task, event.at);
        if (event.status === 'pending') this.endTask(event.task, 'restarted');
        else if (event.status !== 'running' && event.status !== 'waiting') this.endTask(event.task, event.status);
        break;
      case 'tasks_removed':
        for (const task of event.tasks) this.endTask(task, 'cancelled');
        break;
      case 'tool_started':
        this.realTools.add(event.tool);
        break;
      case 'model_call':
      case 'tool_ended':
        pushTo(this.calls, event.task, event);
        break;
      case 'job_ended':
        this.endCalls(event.task, event.record, this.steps.get(event.job));
        this.steps.delete(event.job);
        break;
      case 'run_ended':
        this.endOpen(event.status);
        break;
    }
  }

  /** Ends the sitting's span, and all that is still open under it. */
  endOpen(status: string): void {
    const { root, view, disclosure } = this;
    if (!root) return;
    for (const task of [...this.calls.keys()]) this.endCalls(task);
    for (const task of [...this.tasks.keys()]) this.endTask(task, status === 'failed' ? 'interrupted' : status);
    this.root = undefined;
    const { spec, runId, content } = this.run;
    // Another kind of run may be named after the request that started it.
    const name = spec.flow && disclosure.allowsWritten(spec.name) ? spec.name : spec.kind;
    const input = content && spec.input && disclosure.allows(spec.input.label) ? spec.input.text : undefined;
    const ended = view.status !== 'running' && view.outputRef !== undefined;
    const reason = content && disclosure.allowsUnlabelled ? view.reason : undefined;
    this.emit(root, view.updatedAt, {
      name: `invoke_workflow ${name}`,
      attributes: {
        'gen_ai.operation.name': 'invoke_workflow',
        'gen_ai.agent.name': name,
        'gen_ai.input.messages': input === undefined ? undefined : [message('user', input)],
        'gen_ai.output.messages': this.outputOf(ended ? view.records.get(view.outputRef as string) : undefined),
        'weir.run.id': runId,
        'weir.run.kind': spec.kind,
        'weir.run.status': status,
        'weir.run.sitting': this.sitting,
        'weir.confidentiality': view.taint.confidentiality,
      },
      error: status === 'failed' ? { type: 'run_failed', message: reason } : undefined,
    });
  }

  private startSitting(start: number): void {
    const { firstSitting, parent } = this.run.trace;
    this.sitting++;
    this.count = 0;
    const first = this.sitting === firstSitting;
    this.root = { id: this.idOf(this.sitting, 0), parent: first ? parent : this.idOf(firstSitting, 0), start };
    for (const { id, status } of this.view.tasks.values()) {
      if (status === 'running' || status === 'waiting') this.openTask(id, start);
    }
  }

  private openTask(id: string, start: number): void {
    if (this.root && !this.tasks.has(id)) this.tasks.set(id, this.placeUnder(this.view.tasks.get(id)?.parent, start));
  }

  private endTask(id: string, status: string): void {
    const place = this.tasks.get(id);
    if (!place) return;
    this.endCalls(id);
    this.tasks.delete(id);
    const { record, reason } = this.view.tasks.get(id) ?? {};
    const { disclosure } = this;
    const name = disclosure.taskName(id);
    const told = record?.error ? disclosure.allows(wholeLabel(record)) : reason && disclosure.allowsUnlabelled;
    const cause = this.run.content && told ? shortened(record?.error || reason || '') : undefined;
    this.emit(place, this.view.updatedAt, {
      name: `invoke_agent ${name}`,
      attributes: {
        'gen_ai.operation.name': 'invoke_agent',
        'gen_ai.agent.name': name,
        'gen_ai.output.messages': this.outputOf(record),
        'weir.task.status': status,
        'weir.task.attempts': record?.attempts,
        'weir.task.score': record?.score,
        'weir.task.reused': record?.rerun?.reused,
        'weir.confidentiality': record?.label.confidentiality,
      },
      // A task that is skipped with an error gave up on a circular fix.
      error: status === 'failed' || record?.error ? { type: 'task_failed', message: cause } : undefined,
    });
  }

  private endCalls(task: string, record?: JobRecord, steps: CallStep[] = []): void {
    const { disclosure } = this;
    const calls = this.calls.get(task) ?? [];
    this.calls.delete(task);
    // A job that is stopped in mid-turn has yet to take on the labels of its last results.
    const cleared =
      (record ? disclosure.allows(wholeLabel(record)) : calls.length > 0 && disclosure.allowsUnlabelled) &&
      steps.every(
        ({ result }) => result.type === 'model' || !result.result.label || disclosure.allows(result.result.label),
      );
    for (const [index, call] of calls.entries()) {
      const description =
        call.type === 'model_call'
          ? describeModelCall(call, disclosure.allowsWritten(call.model), this.run.providers)
          : describeToolCall(call, cleared || (this.realTools.has(call.tool) && disclosure.allowsWritten(call.tool)));
      // Each call appends its event and its step together, so the two lists are in one order.
      if (cleared && steps.length === calls.length)
        addContent(description, steps[index] as CallStep, this.view.records);
      this.emit(this.placeUnder(task, call.at - call.ms), call.at, description);
    }
  }

  private outputOf(record: JobRecord | undefined): unknown {
    if (!this.run.content || record?.output === undefined || !this.disclosure.allows(record.label)) return undefined;
    return [message('assistant', record.output)];
  }

  /** Under that task's span if it is open, else under the sitting's. */
  private placeUnder(task: string | undefined, start: number): Place {
    const parent = (task === undefined ? undefined : this.tasks.get(task)) ?? this.root;
    return { id: this.idOf(this.sitting, ++this.count), parent: parent?.id, start };
  }

  private idOf(sitting: number, count: number): string {
    return hash('sha256', `${this.run.trace.id} ${this.run.runId} ${sitting} ${count}`).slice(0, 16);
  }

  private emit(place: Place, end: number, description: Description): void {
    this.send({ traceId: this.run.trace.id, ...place, end: Math.max(end, place.start), ...description });
  }
}

function pushTo<T>(lists: Map<string, T[]>, key: string, item: T): void {
  if (!lists.get(key)?.push(item)) lists.set(key, [item]);
}
