import type { InsightHooks } from '../agent/insights.ts';
import { WeirError } from '../base/errors.ts';
import { canonicalJson } from '../base/json.ts';
import { loadConfig, makeConfig } from '../config/load.ts';
import type { ConfigFile } from '../config/schema.ts';
import type { Persona } from '../config/types.ts';
import { withoutKeys } from '../flow/keys.ts';
import type { FlowDefinition } from '../flow/types.ts';
import type { ModelLike } from '../models/registry.ts';
import type { Tool } from '../tools/types.ts';
import type { FlowInput } from './flow-spec.ts';
import type { RunResult } from './result.ts';
import { type RerunOptions, type ResumeOptions, Runner, type RunnerOptions, type StartOptions } from './runner.ts';
import type { Runs } from './runs.ts';

/** What stands behind a specialist's name. Whatever is left out comes from the persona of that name, if there is one. */
export interface AgentDefinition {
  model?: ModelLike;
  systemPrompt?: string;
  /** One line, shown to planners. */
  description?: string;
  /** Its exact tools: your own, or built-in and MCP tools by name. */
  tools?: (Tool | string)[];
  temperature?: number;
}

export interface ExecutorOptions
  extends Pick<
    RunnerOptions,
    'model' | 'baseUrl' | 'concurrency' | 'budget' | 'configFile' | 'tools' | 'home' | 'env' | 'onDownload' | 'onRetry'
  > {
  /** Models by the names that flows use. `default` is the default model; `model` overrides them all. */
  models?: Record<string, ModelLike>;
  /** The contents of a config file. Without this or `configFile`, the user's own config applies. */
  config?: Partial<ConfigFile>;
  agents?: Record<string, AgentDefinition | ModelLike>;
  checkpoint?: Runs;
}

export type RunOptions = FlowInput & StartOptions;

const isModel = (agent: AgentDefinition | ModelLike): agent is ModelLike =>
  typeof agent === 'string' || 'generate' in agent || 'doGenerate' in agent;

/** What the executors share. An executor holds settings only, so it needs no closing and may run several flows at once. */
export abstract class Executor {
  protected readonly options: ExecutorOptions;
  protected readonly namedTools = new Map<string, Tool>();
  protected maxHops?: number;
  private readonly personas = new Map<string, Partial<Persona>>();
  private readonly insights: InsightHooks = {};
  private breaker?: RunnerOptions['breaker'];
  private runId?: string;

  constructor(options: ExecutorOptions = {}) {
    this.options = { ...options };
    for (const [specialist, agent] of Object.entries(options.agents ?? {})) this.agent(specialist, agent);
  }

  /** Has this agent, or this model, do the tasks of a specialist. */
  agent(specialist: string, agent: AgentDefinition | ModelLike): this {
    const { model, systemPrompt, description, tools, temperature } = isModel(agent)
      ? ({ model: agent } as AgentDefinition)
      : agent;
    const persona = {
      system_prompt: systemPrompt,
      description,
      temperature,
      tools: this.toolNames(tools),
      model: this.modelName(specialist, model),
    };
    this.personas.set(
      specialist,
      Object.fromEntries(Object.entries(persona).filter(([, value]) => value !== undefined)),
    );
    return this;
  }

  /** With a `runId`, running again goes on with that run, and gives its stored result once it has completed. */
  withCheckpoint(checkpoint: Runs, runId?: string): this {
    this.options.checkpoint = checkpoint;
    this.runId = runId;
    return this;
  }

  withCircuitBreaker(failures: number, cooldownMs: number): this {
    this.breaker = { failures, cooldownMs };
    return this;
  }

  withMaxHops(hops: number): this {
    this.maxHops = hops;
    return this;
  }

  onInsight(store: NonNullable<InsightHooks['store']>): this {
    this.insights.store = store;
    return this;
  }

  withInsightRetriever(retrieve: NonNullable<InsightHooks['retrieve']>): this {
    this.insights.retrieve = retrieve;
    return this;
  }

  resume(runId: string, options?: ResumeOptions): Promise<RunResult> {
    return this.withRunner((runner) => runner.resume(runId, options));
  }

  /** A new run that takes over each result of that run which still holds. Pass the changed flow as `flow`. */
  rerun(runId: string, options: RerunOptions = {}): Promise<RunResult> {
    return this.withRunner((runner) =>
      runner.rerun(runId, { ...options, flow: options.flow && this.prepared(options.flow) }),
    );
  }

  protected runFlow(given: FlowDefinition, options: RunOptions = {}): Promise<RunResult> {
    const flow = this.prepared(given);
    const { runId = this.runId } = options;
    return this.withRunner(async (runner) => {
      const stored = runId === undefined ? undefined : await runner.runs.find(runId);
      if (!stored || runId === undefined) return runner.runFlow(flow, { ...options, runId });
      const input = typeof options.input === 'string' ? options.input : options.input?.text;
      if (canonicalJson(stored.flow) !== canonicalJson(withoutKeys(flow)) || stored.input?.text !== input) {
        throw new WeirError(
          'conflict',
          `The run "${runId}" exists with another flow or input. Resume or rerun it, or choose another id.`,
        );
      }
      return runner.resume(runId, { ...options, flow });
    });
  }

  protected async withRunner<T>(work: (runner: Runner) => Promise<T>, more: RunnerOptions = {}): Promise<T> {
    const { config: written, models, checkpoint, agents: _agents, ...options } = this.options;
    const config = written
      ? makeConfig(written, options.env)
      : loadConfig({ file: options.configFile, env: options.env });
    for (const [name, persona] of this.personas)
      config.personas[name] = { system_prompt: '', ...config.personas[name], ...persona };
    const { insights, breaker } = this;
    const runner = new Runner({
      ...options,
      config,
      named: models,
      namedTools: [...this.namedTools.values()],
      journal: await checkpoint?.journal(),
      insights: insights.store || insights.retrieve ? insights : undefined,
      breaker,
      ...more,
    });
    try {
      return await work(runner);
    } finally {
      await runner.close();
    }
  }

  /** A run stores names, so a model object is registered under one. */
  protected modelName(owner: string, model: ModelLike | undefined): string | undefined {
    if (typeof model !== 'object') return model;
    this.options.models = { ...this.options.models, [`agent:${owner}`]: model };
    return `agent:${owner}`;
  }

  protected toolNames(tools: AgentDefinition['tools']): string[] | undefined {
    return tools?.map((tool) => {
      if (typeof tool === 'string') return tool;
      if ((this.namedTools.get(tool.name) ?? tool) !== tool)
        throw new WeirError('input', `Two different tools are named "${tool.name}".`);
      this.namedTools.set(tool.name, tool);
      return tool.name;
    });
  }

  /** The executor's own settings win over the flow's. */
  private prepared(flow: FlowDefinition): FlowDefinition {
    return { ...this.withAgents(flow), max_hops: this.maxHops ?? flow.max_hops };
  }

  private withAgents(flow: FlowDefinition): FlowDefinition {
    if (this.personas.size === 0) return flow;
    const personas = Object.fromEntries(
      Object.entries(flow.personas).map(([name, persona]) => [name, { ...persona, ...this.personas.get(name) }]),
    );
    if (flow.kind !== 'dag') return { ...flow, personas };
    const tasks = flow.tasks.map((task) => {
      if (task.flow) return { ...task, flow: { ...task.flow, definition: this.withAgents(task.flow.definition) } };
      return task.model && this.personas.get(task.specialist)?.model ? { ...task, model: undefined } : task;
    });
    return { ...flow, personas, tasks };
  }
}
