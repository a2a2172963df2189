import { setMaxListeners } from 'node:events';
import { isAbsolute, relative, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { z } from 'zod';
import { WeirError } from '../base/errors.ts';
import { readFlow } from '../flow/load.ts';
import type { Journal } from '../journal/types.ts';
import { allKinds } from '../kinds/index.ts';
import { allTools } from '../runtime/bench.ts';
import { flowSpec, withAbsoluteTarget } from '../runtime/flow-spec.ts';
import type { Watch } from '../runtime/host.ts';
import { Runner, type RunnerOptions } from '../runtime/runner.ts';
import type { Runs } from '../runtime/runs.ts';
import { inputLabel, join } from '../trust/label.ts';
import { locateOffered } from './offered-flows.ts';
import type * as requests from './requests.ts';

type Given<Name extends keyof typeof requests> = z.output<(typeof requests)[Name]>;

/** How long a run's owner is given to notice an answer. */
const ANSWER_WAIT_MS = 5000;

/** Starts and steers runs for the page. Each method returns once the run is under way; it goes on in this process. */
export class Desk {
  private readonly stopping = new AbortController();
  private readonly active = new Set<Promise<unknown>>();

  private constructor(
    private readonly options: RunnerOptions,
    readonly runs: Runs,
    readonly journal: Journal,
    readonly folder: string,
    private readonly onError?: (error: unknown) => void,
  ) {
    setMaxListeners(0, this.stopping.signal);
  }

  static async open({ options, runs }: Runner, folder: string, onError?: (error: unknown) => void): Promise<Desk> {
    return new Desk(options, runs, await runs.journal(), folder, onError);
  }

  /** A new one for each action, so that an edited config applies without a restart. */
  runner({ model, budget }: Given<'settings'> = {}): Runner {
    const { options, journal } = this;
    const settings = { model: model ?? options.model, budget: { ...options.budget, ...budget } };
    return new Runner({ kinds: allKinds, ...options, ...settings, journal });
  }

  async startFlow({ flow: ref, params: typed, model, budget, ...given }: Given<'flowStart'>): Promise<string> {
    const params = given.workspace === undefined ? withAbsoluteTarget(typed, this.folder) : typed;
    const { flow, file } = readFlow(await locateOffered(this.folder, ref), params);
    const workspace = resolve(this.folder, given.workspace ?? String(params.target_dir ?? '.'));
    const input = { ...given, workspace, source: { file, params } };
    return this.launch((watch) => this.runner({ model, budget }).runFlow(flow, { ...input, ...watch }));
  }

  async startRequest({ request, model, budget, files, keepTranscripts, ...given }: Given<'requestStart'>) {
    const { pipelineSpec } = await import('../pipeline/pipeline.ts');
    const runner = this.runner({ model, budget });
    // Quotations are cited by these names, so a short one stays short.
    const paths = files.map((file) => (isAbsolute(file) ? file : relative('.', resolve(this.folder, file)) || '.'));
    const spec = await pipelineSpec(request, { ...given, files: paths }, runner);
    spec.keepTranscripts = keepTranscripts ?? spec.keepTranscripts;
    return this.launch((watch) => runner.start(spec, watch));
  }

  resume(id: string, settings: Given<'settings'> = {}): Promise<string> {
    return this.launch((watch) => this.runner(settings).resume(id, watch));
  }

  rerun(id: string, { from, ...settings }: Given<'rerun'>): Promise<string> {
    return this.launch((watch) => this.runner(settings).rerun(id, { from, ...watch }));
  }

  /** Starts the next turn of a chat, at the node that answered the run `id`. */
  async reply(id: string, text: string): Promise<string> {
    const { journal, runs } = this;
    const [{ status, settings }, last, view] = await Promise.all([
      journal.summary(id),
      journal.spec(id),
      runs.view(id),
    ]);
    const { source, input, history = [] } = last;
    if (last.flow?.kind !== 'handoff' || !input) throw new WeirError('input', 'Only a handoff flow can be replied to.');
    if (status !== 'completed') throw new WeirError('conflict', `The run "${id}" has not given its answer yet.`);
    const answer = view.records.get(view.outputRef ?? '')?.output ?? '';
    const chat = {
      history: [...history, { role: 'user' as const, text: input.text }, { role: 'assistant' as const, text: answer }],
      node: view.handoffs.at(-1)?.to ?? (last.plan.shape as { entry: string }).entry,
    };
    const label = join(join(input.label, view.taint), inputLabel());
    const flow = source ? readFlow(source.file, source.params).flow : last.flow;
    const runner = this.runner();
    const equipment = runner.equipment(settings);
    const spec = flowSpec(flow, { ...last, input: { text, label }, chat }, equipment.config, allTools(equipment));
    return this.launch((watch) => runner.start(spec, watch, settings));
  }

  /** Records an answer. A run that has stopped to wait for it is resumed here. */
  async answer(id: string, { request, answer }: Given<'answer'>): Promise<void> {
    const [answered] = await this.runs.answer(id, answer, { request });
    const { flow, source } = await this.journal.spec(id);
    // A flow from no file is a program's, which may have models and tools that this process lacks.
    if (flow && !source) return;
    // An owner may stop to wait just after its last look for answers.
    for (let waited = 0; waited < ANSWER_WAIT_MS; waited += 100) {
      const { status } = await this.journal.summary(id);
      if (!(await this.runs.view(id)).approvals.has(answered?.id ?? '')) return;
      if (status === 'waiting') await this.resume(id).catch(unlessTaken);
      if (status !== 'running') return;
      await sleep(100);
    }
  }

  async close(): Promise<void> {
    this.stopping.abort();
    await Promise.allSettled(this.active);
  }

  private launch(carry: (watch: Watch) => Promise<{ run_id: string }>): Promise<string> {
    return new Promise((started, refuse) => {
      let fail = refuse;
      const onStart = ({ id }: { id: string }): void => {
        fail = (error) => this.onError?.(error);
        started(id);
      };
      const run = carry({ signal: this.stopping.signal, onStart })
        .then(
          ({ run_id }) => started(run_id),
          (error: unknown) => fail(error),
        )
        .finally(() => this.active.delete(run));
      this.active.add(run);
    });
  }
}

/** Whoever resumed the run first will see the answer. */
function unlessTaken(error: unknown): void {
  if (!(error instanceof WeirError && error.code === 'conflict')) throw error;
}
