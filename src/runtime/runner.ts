import { randomBytes } from 'node:crypto';
import { join, resolve } from 'node:path';
import { openLedger } from '../agent/budget.ts';
import { FLOW_JOBS } from '../agent/flow-jobs.ts';
import { WeirError } from '../base/errors.ts';
import { nearest } from '../base/text.ts';
import { dataFolder } from '../config/folders.ts';
import { findConfig, loadConfig } from '../config/load.ts';
import type { Config } from '../config/types.ts';
import type { HandoffShape } from '../engine/handoff.ts';
import { FLOW_MACHINES } from '../engine/plan.ts';
import { needsKeys, withKeys, withoutKeys } from '../flow/keys.ts';
import { readFlow } from '../flow/load.ts';
import type { FlowDefinition } from '../flow/types.ts';
import { BufferedRun } from '../journal/buffered-run.ts';
import type { Budget, Journal, OwnedRun, RunSettings, RunSpec } from '../journal/types.ts';
import { RunView } from '../journal/view.ts';
import type { ModelLike } from '../models/registry.ts';
import { allTools, closeBench, type Equipment, openBench } from './bench.ts';
import { checkServedTools, type FlowInput, flowSpec, withAbsoluteTarget } from './flow-spec.ts';
import type { Host, Kinds, Watch } from './host.ts';
import { localHost } from './local-host.ts';
import { type RunResult, resultOf } from './result.ts';
import { Runs } from './runs.ts';

export interface RunnerOptions extends Partial<Omit<Equipment, 'secretPaths'>>, Omit<RunSettings, 'model'> {
  /** Wins over every model in a flow. */
  model?: ModelLike;
  /** The SQLite file in the data folder by default. One that is given is left open. */
  journal?: Journal;
  host?: Host;
  /** Takes over the wait for a run's last traces, so that its result need not wait for a slow collector. */
  waitLater?(sent: Promise<void>): void;
  /** The machines and jobs for a kind of run that is not a flow. */
  kinds?(kind: string): Kinds | undefined | Promise<Kinds | undefined>;
}

export interface StartOptions extends Watch {
  runId?: string;
}

export interface ResumeOptions extends Watch {
  /** The flow as it was first given, for the keys that the run does not store. Read from its file by default. */
  flow?: FlowDefinition;
  /** Parameters that held keys. */
  params?: Record<string, unknown>;
}

export interface RerunOptions extends StartOptions, ResumeOptions {
  /** This task runs again whatever has changed. */
  from?: string;
}

/** Starts, resumes and reruns runs of any kind. Every interface of Weir is built on it. */
export class Runner {
  /** The stored runs. */
  readonly runs: Runs;
  readonly env: NodeJS.ProcessEnv;
  readonly home: string;
  private readonly configs = new Map<string | undefined, Config>();

  constructor(readonly options: RunnerOptions = {}) {
    this.env = options.env ?? process.env;
    this.home = options.home ?? dataFolder(this.env);
    this.runs = new Runs(options.journal ?? join(this.home, 'weir.db'));
  }

  get config(): Config {
    return this.configIn(this.options.configFile);
  }

  /** The config and the stored runs that this runner uses, which no agent may read. */
  get secretPaths(): string[] {
    return this.equipment({}).secretPaths;
  }

  async runFlow(flow: FlowDefinition, options: FlowInput & StartOptions = {}): Promise<RunResult> {
    return this.start(flowSpec(flow, options, this.config, allTools(this.equipment({}))), options);
  }

  /** Stores a new run and carries it as far as it goes. Throws, with nothing stored, for a mistake in it. */
  async start(
    spec: RunSpec,
    { runId: given, ...watch }: StartOptions = {},
    earlier: RunSettings = {},
  ): Promise<RunResult> {
    const runId = given ?? newRunId();
    if (given !== undefined && !/^[\p{L}\p{N}_][\p{L}\p{N}_.:@-]{0,127}$/u.test(runId)) {
      throw new WeirError('input', `The run id ${JSON.stringify(runId)} must be 1 to 128 letters, digits or "_.:@-".`);
    }
    const settings = this.settingsOver(earlier);
    const stored = spec.flow ? { ...spec, ...storableFlow(spec.flow, spec.source) } : spec;
    return this.sit({ id: runId, spec, settings, watch, fresh: true }, (journal) =>
      journal.create(runId, stored, storable(settings)),
    );
  }

  /** Goes on with a stored run. A completed one just gives its result. */
  async resume(id: string, { flow, params, ...watch }: ResumeOptions = {}): Promise<RunResult> {
    const journal = await this.runs.journal();
    const summary = await journal.summary(id);
    if (summary.status === 'completed') return this.runs.result(id);
    if (summary.status === 'cancelled') {
      throw new WeirError(
        'conflict',
        `The run "${id}" was cancelled. "weir runs rerun ${id}" starts a new one that reuses its results.`,
      );
    }
    const spec = await journal.spec(id);
    if (spec.flow && needsKeys(spec.flow)) spec.flow = withKeys(spec.flow, flow ?? this.reread(spec, params));
    const settings = this.settingsOver(summary.settings);
    return this.sit({ id, spec, settings, watch, fresh: false }, () => journal.claim(id, storable(settings)));
  }

  /** Starts a new run of the flow as its file is now, and takes over each result that still holds. */
  async rerun(id: string, { from, flow, params: typed = {}, ...start }: RerunOptions = {}): Promise<RunResult> {
    const params = withAbsoluteTarget(typed);
    const journal = await this.runs.journal();
    const [{ settings }, old] = await Promise.all([journal.summary(id), journal.spec(id)]);
    const fresh = flow ?? this.reread(old, params) ?? old.flow;
    const source = old.source && { ...old.source, params: { ...old.source.params, ...params } };
    const equipment = this.equipment(this.settingsOver(settings));
    const given = {
      ...old,
      source,
      workspace: params.target_dir === undefined ? old.workspace : undefined,
      keepTranscripts: old.keepTranscripts || undefined,
      chat: old.history && { history: old.history, node: (old.plan.shape as HandoffShape).entry },
    };
    const spec = fresh ? flowSpec(fresh, given, equipment.config, allTools(equipment)) : old;
    if (from !== undefined) {
      const known = [
        ...(await this.runs.view(id)).tasks.keys(),
        ...(fresh?.kind === 'dag' ? fresh.tasks.map((task) => task.id) : []),
      ];
      const guess = nearest(from, known);
      if (guess !== from)
        throw new WeirError('input', `The run has no task "${from}".${guess ? ` Did you mean "${guess}"?` : ''}`);
    }
    return this.start({ ...spec, rerunOf: { run: id, from } }, start, settings);
  }

  close(): Promise<void> {
    return this.runs.close();
  }

  /** What this process brings to a run with these settings. */
  equipment(settings: RunSettings): Equipment {
    const { options, env, home } = this;
    const file = options.configFile ?? settings.configFile;
    const secretPaths = [file, (options.journal as { path?: string } | undefined)?.path].filter(
      (path) => path !== undefined,
    );
    return { ...options, config: this.configIn(file), env, home, secretPaths: [home, ...secretPaths] };
  }

  async kindsFor(kind: string): Promise<Kinds> {
    const more = await this.options.kinds?.(kind);
    return { machines: { ...FLOW_MACHINES, ...more?.machines }, jobs: { ...FLOW_JOBS, ...more?.jobs } };
  }

  private async sit(
    {
      id,
      spec,
      settings,
      watch,
      fresh,
    }: { id: string; spec: RunSpec; settings: RunSettings; watch: Watch; fresh: boolean },
    takeUp: (journal: Journal) => Promise<OwnedRun>,
  ): Promise<RunResult> {
    const [journal, kinds] = await Promise.all([this.runs.journal(), this.kindsFor(spec.kind)]);
    if (!kinds.machines[spec.plan.machine])
      throw new WeirError('input', `This program cannot run a run of the kind "${spec.kind}".`);
    const host = await withTracing(this.options, this.env);
    const bench = openBench(this.equipment(settings), { id, spec, settings, journal, log: scratchLog() });
    try {
      if (fresh) await checkServedTools(bench, spec.flow).catch(leaveSetupToTheRun);
      bench.cache.clear();
      const log = await takeUp(journal);
      bench.log = log;
      let view: RunView;
      try {
        view = new RunView(await log.events());
        await openLedger(log, bench.budget, view);
        watch.onStart?.({ id, view });
      } catch (error) {
        await log.release();
        throw error;
      }
      // Another process may have finished the run between the look at its status and the claim.
      if (view.status === 'completed' || view.status === 'cancelled') await log.release({ status: view.status });
      else await host({ journal, log, bench, kinds, view, watch });
      const answers = view.approvals.size > 0 ? (await journal.inbox(id)).answers : undefined;
      return resultOf({ id, status: view.status, spec }, view, answers);
    } finally {
      await closeBench(bench);
    }
  }

  private settingsOver(earlier: RunSettings): RunSettings {
    const { model, baseUrl, concurrency, configFile, config, budget } = this.options;
    const file = config ? undefined : findConfig({ file: configFile ?? earlier.configFile, env: this.env });
    const given = Object.entries(budget ?? {}).filter(([, limit]) => limit !== undefined);
    const limits: Budget = { ...earlier.budget, ...Object.fromEntries(given) };
    // Any cost limit needs prices, so an endless one has to be none at all.
    if (limits.cost === Infinity) limits.cost = undefined;
    return {
      model: typeof model === 'string' ? model : earlier.model,
      baseUrl: baseUrl ?? earlier.baseUrl,
      concurrency: concurrency ?? earlier.concurrency,
      configFile: file && resolve(file),
      budget: limits,
    };
  }

  private configIn(file: string | undefined): Config {
    const config = this.options.config ?? this.configs.get(file) ?? loadConfig({ file, env: this.env });
    this.configs.set(file, config);
    return config;
  }

  private reread({ source }: RunSpec, params?: Record<string, unknown>): FlowDefinition | undefined {
    return source && readFlow(source.file, { ...source.params, ...params }).flow;
  }
}

/** Nothing of tracing is loaded unless the standard variables ask for an OTLP exporter. */
async function withTracing({ host = localHost, waitLater }: RunnerOptions, env: NodeJS.ProcessEnv): Promise<Host> {
  const endpoint = env.OTEL_EXPORTER_OTLP_TRACES_ENDPOINT?.trim() || env.OTEL_EXPORTER_OTLP_ENDPOINT?.trim();
  const asked = env.OTEL_TRACES_EXPORTER?.trim() ? /\botlp\b/i.test(env.OTEL_TRACES_EXPORTER) : endpoint;
  if (!asked || /^\s*true\s*$/i.test(env.OTEL_SDK_DISABLED ?? '')) return host;
  return (await import('./tracing.ts')).traced(host, waitLater);
}

function newRunId(): string {
  return `${new Date().toISOString().slice(0, 10).replaceAll('-', '')}-${randomBytes(4).toString('hex')}`;
}

/** The flow and its parameters, less any key. */
function storableFlow(whole: FlowDefinition, source: RunSpec['source']): Pick<RunSpec, 'flow' | 'source'> {
  const flow = withoutKeys(whole);
  const params = Object.entries(source?.params ?? {}).filter(([name]) => name in flow.values);
  return { flow, source: source && { ...source, params: Object.fromEntries(params) } };
}

/** A password or a query in a URL may be a key, so such a URL has to be given again on resume. */
function storable(settings: RunSettings): RunSettings {
  return { ...settings, baseUrl: settings.baseUrl?.replace(/\/\/[^/]*@/, '//').replace(/\?.*/s, '') };
}

/** Takes what the checks before a run would record, and keeps none of it. */
function scratchLog(): OwnedRun {
  return new BufferedRun({ commit() {}, unlock() {}, inbox: async () => ({ answers: new Map(), cancelled: false }) });
}

/** A server that is down is no mistake in the flow: the run starts, stops there, and can be resumed. */
function leaveSetupToTheRun(error: unknown): void {
  if (!(error instanceof WeirError && error.code === 'setup')) throw error;
}
