import { messageOf } from '../base/errors.ts';
import { canonicalJson } from '../base/json.ts';
import { digest, excerpt, nearest } from '../base/text.ts';
import type { ApprovalRequest } from '../journal/events.ts';
import type { ToolCall } from '../models/types.ts';
import { toolArguments } from '../tools/schema-check.ts';
import type { Tool, ToolContext, ToolResult } from '../tools/types.ts';
import { BUILT_IN_TOOLS } from '../trust/capabilities.ts';
import { gate } from '../trust/gate.ts';
import type { Agent } from './agent.ts';
import { breakerRefusal, reportToBreaker } from './breaker.ts';
import { approvalId, stopsRun, together } from './job.ts';
import { SideEffects } from './side-effects.ts';
import type { EngineTool, Toolset } from './toolset.ts';

export interface CallResult extends ToolResult {
  /** The agent's turn is over, and the request goes to this node. */
  handoff?: { to: string; task: string };
  /** It is an earlier attempt's result. */
  cached?: boolean;
  /** A refusal in full, where `text` leaves out what the agent may not know. */
  reason?: string;
  /** The page size that it was asked for. */
  maxChars?: number;
}

/** A recorded tool call. */
export interface ToolStep {
  type: 'tool';
  name: string;
  arguments: Record<string, unknown>;
  result: CallResult;
}

interface Pending {
  key: string;
  request: string;
  call: ToolCall;
  tool?: Tool | EngineTool;
  /** Its cell in the task's effects, for a call that must not be made twice. */
  effect?: string;
  /** Set when the outcome is known without making the call. */
  result?: CallResult;
  recorded?: boolean;
  started?: number;
}

const LARGEST_PAGE = 60_000;
const changes = (tool: Pending['tool']): boolean => !!tool && tool.effect !== 'read';

/** Makes the tool calls of one attempt. */
export class ToolCaller {
  private readonly effects: SideEffects;

  constructor(
    private readonly agent: Agent,
    private readonly toolset?: Toolset,
  ) {
    this.effects = new SideEffects(agent.job);
  }

  /** The calls of one turn. All are put to the gate before any starts, so a person sees their questions together. */
  async callAll(turn: string, calls: ToolCall[]): Promise<CallResult[]> {
    const { job } = this.agent;
    const pending = calls.map((call, index) => this.place(`${turn}.c${index}`, call));
    const questions: ApprovalRequest[] = [];
    for (const item of pending) if (!item.result) item.result = await this.vet(item, questions);
    if (questions.length > 0) throw job.waitFor(questions);

    // A handoff carries all that its sender has read, so it goes once the other results are in.
    for (const handoffs of [false, true]) {
      await this.makeAll(
        pending.filter(({ tool }) => (tool?.resource === 'handoff') === handoffs),
        calls.length,
      );
    }
    return pending.map(({ result }) => result as CallResult);
  }

  /** Calls run side by side, except that changes to one thing keep their order. */
  private async makeAll(pending: Pending[], siblings: number): Promise<void> {
    const running: Promise<CallResult>[] = [];
    for (const item of pending) {
      const earlier = running.filter((_call, index) => {
        const { tool } = pending[index] as Pending;
        return tool?.resource === item.tool?.resource && (changes(tool) || changes(item.tool));
      });
      running.push(Promise.all(earlier).then((results) => this.make(item, results, siblings)));
    }
    for (const [index, result] of (await together(running)).entries()) this.takeIn(pending[index] as Pending, result);
  }

  private place(key: string, call: ToolCall): Pending {
    const { job } = this.agent;
    const tool = this.toolset?.byName.get(call.name);
    const request = digest(call.name + canonicalJson(call.arguments));
    const result = job.recorded<ToolStep>(key, request)?.result.result;
    const item: Pending = { key, request, call, tool, result, recorded: !!result };
    if (tool?.effect === 'change') item.effect = this.effects.claim(request);
    // An edit acts on the files as they are now, so only a replay of this very step is the same call.
    if (tool?.effect === 'edit') item.effect = `${job.job.key} ${key} ${request}`;
    return item;
  }

  /** Gives a result if the call may not or need not be made. What a person has yet to answer goes to `questions`. */
  private async vet(item: Pending, questions: ApprovalRequest[]): Promise<CallResult | undefined> {
    const { agent } = this;
    const { job } = agent;
    const { tool, call } = item;
    if (!tool) return this.unknownTool(call.name);
    const checked = await toolArguments(tool, call.arguments);
    if ('problem' in checked) return { text: `Bad arguments for ${call.name}: ${checked.problem}`, error: 'mistake' };
    item.call = { ...call, arguments: checked.args };
    if (tool.effect === 'engine') return undefined;

    const decision = tool.destination && gate(job.label, tool.destination);
    const refusal = agent.refusal(tool.label) ?? (decision?.verdict === 'refuse' ? decision.reason : undefined);
    if (refusal) return { text: `Refused: ${refusal}`, error: 'refused' };
    const effect = item.effect ? await this.effects.known(item.effect) : undefined;
    if (effect?.result) {
      const text = `[This call was made in an earlier attempt and has not been repeated. Its recorded result:]\n${effect.result.text}`;
      return { ...effect.result, text, cached: true };
    }

    const about = { task: job.task, tool: call.name, arguments: checked.args };
    const needed: ApprovalRequest[] = [];
    if (tool.consent)
      needed.push({ ...about, id: approvalId('consent', tool.name), kind: 'consent', reason: tool.consent });
    if (decision?.verdict === 'ask') {
      const standing = decision.standing ? approvalId('standing', tool.resource, tool.name) : undefined;
      needed.push({
        ...about,
        id: approvalId(job.job.key, item.key, item.request),
        kind: 'tool',
        reason: decision.reason,
        standing,
      });
    }
    if (effect?.open) needed.push(this.effects.doubt(item.effect as string, item.call, effect.tries));
    for (const request of needed) {
      const approved = await job.answerTo(request);
      if (approved === undefined) questions.push(request);
      else if (!approved)
        return request.kind === 'in_doubt'
          ? SKIPPED
          : { text: `A person denied this call. ${request.reason}`, error: 'mistake' };
    }
    return undefined;
  }

  private unknownTool(name: string): CallResult {
    const names = this.toolset?.specs.map((spec) => spec.name) ?? [];
    const operation = Object.hasOwn(BUILT_IN_TOOLS, name) && BUILT_IN_TOOLS[name];
    if (operation) {
      const text = `Refused: "${this.agent.job.task}" was not given ${name}. It needs "${operation}" under "operations" in the flow, or --allow, and a place in "tools" if that is listed.`;
      return { text, error: 'refused' };
    }
    const guess = nearest(name, names);
    const offer = names.length > 0 ? `The tools are: ${names.join(', ')}.` : 'You have no tools; answer directly.';
    return { text: `There is no tool "${name}". ${guess ? `Did you mean ${guess}? ` : ''}${offer}`, error: 'mistake' };
  }

  private async make(item: Pending, earlier: CallResult[], siblings: number): Promise<CallResult> {
    const { agent } = this;
    const { job } = agent;
    const { tool, call, effect } = item;
    if (item.recorded) return item.result as CallResult;
    agent.signal.throwIfAborted();
    if (item.result === SKIPPED) return this.conclude(item, SKIPPED);
    if (item.result || !tool) return this.record(item, item.result as CallResult);
    if (tool.effect === 'engine') {
      if (earlier.some((result) => result.handoff)) return this.record(item, NOT_TAKEN);
      return tool.act(call.arguments, agent, (result) => this.record(item, result));
    }
    const open = await breakerRefusal(job.bench, tool);
    if (open) return this.record(item, { text: open, error: 'mistake' });

    const { log, now, runId } = job.bench;
    const tries = effect ? await this.effects.begin(effect) : 0;
    job.emit({ type: 'tool_started', task: job.task, tool: call.name });
    await log.committed({ sync: changes(tool) });
    item.started = now();
    const context: ToolContext = {
      signal: changes(tool) && !tool.stoppable ? new AbortController().signal : agent.signal,
      maxChars: Math.floor(Math.min(LARGEST_PAGE, Math.max(1000, agent.window / Math.max(1, siblings / 2)))),
      refusal: (label) => agent.refusal(label),
      callKey: digest(`${runId} ${job.task} ${effect ?? item.request}`),
    };
    let result: ToolResult;
    try {
      result = await agent.timed(() => tool.call(call.arguments, context));
    } catch (error) {
      if (context.signal.aborted) throw context.signal.reason;
      if (stopsRun(error)) {
        if (effect) await this.effects.end(effect);
        throw error;
      }
      result = { text: `The tool failed: ${messageOf(error)}`, error: 'fault' };
    }
    context.signal.throwIfAborted();
    await reportToBreaker(job.bench, tool, result);
    if (result.error === 'unknown' && effect) throw job.waitFor([this.effects.doubt(effect, call, tries, result.text)]);

    const label = result.error === 'refused' ? result.label : (result.label ?? tool.label);
    const refusal = label && agent.refusal(label);
    const seen: CallResult = refusal
      ? { text: `The result is withheld: ${refusal}`, error: 'refused' }
      : { ...result, label, maxChars: context.maxChars };
    return this.conclude(item, seen, !result.error);
  }

  /** Records a result together with what it means for the call's effect. A call that failed may be made again. */
  private async conclude(item: Pending, result: CallResult, happened = true): Promise<CallResult> {
    if (!item.effect) return this.record(item, result);
    const kept = happened && item.tool?.effect === 'change' ? result : undefined;
    await this.effects.end(item.effect, kept, () => this.record(item, result));
    return result;
  }

  private record({ key, request, call, started }: Pending, result: CallResult): CallResult {
    const { job } = this.agent;
    const { error, cached, text } = result;
    if (error === 'refused')
      job.audit({ action: call.name, decision: 'refused', reason: result.reason ?? text.replace(/^Refused: /, '') });
    const ms = started === undefined ? 0 : job.bench.now() - started;
    const summary = excerpt(JSON.stringify(call.arguments), 200);
    job.emit({
      type: 'tool_ended',
      task: job.task,
      tool: call.name,
      summary,
      error: error && excerpt(text, 300),
      cached,
      ms,
    });
    job.save<ToolStep>(key, request, { type: 'tool', name: call.name, arguments: call.arguments, result });
    return result;
  }

  /** Notes what the agent has now seen: for its label, for coverage, and for a rerun to check. */
  private takeIn(item: Pending, result: CallResult): void {
    const { job } = this.agent;
    const { tool, call, effect } = item;
    item.result = result;
    if (effect && result.error) this.effects.unclaim(effect);
    if (result.label) job.absorb(result.label);
    if (result.files?.length) job.partial.files = [...(job.partial.files ?? []), ...result.files];
    const { basis } = job.partial;
    if (!basis || !tool) return;
    if (tool.effect === 'engine' || !tool.checkable) basis.unchecked ??= call.name;
    else {
      basis.reads ??= [];
      basis.reads.push({
        tool: call.name,
        args: call.arguments,
        digest: digest(result.text),
        maxChars: result.maxChars,
      });
    }
  }
}

const SKIPPED: CallResult = {
  text: 'This call was interrupted and may or may not have happened. A person chose not to repeat it.',
};
const NOT_TAKEN: CallResult = { text: 'Not taken: an earlier handoff in this turn was.', error: 'mistake' };
