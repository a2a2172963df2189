import { WeirError } from '../base/errors.ts';
import { excerpt } from '../base/text.ts';
import type { RunSpec } from '../journal/types.ts';
import { baseSpec } from '../runtime/flow-spec.ts';
import type { Watch } from '../runtime/host.ts';
import type { RunResult } from '../runtime/result.ts';
import { Runner, type RunnerOptions, type StartOptions } from '../runtime/runner.ts';
import type { Runs } from '../runtime/runs.ts';
import { inputLabel, type Label } from '../trust/label.ts';
import { type Envelope, MODES, type Mode } from './envelope.ts';
import { tidy } from './formats.ts';
import type { PipelineShape } from './machine.ts';
import { materialIn } from './sitrep/request-material.ts';
import { readSources, type Setting, SOURCE_LIMITS, secretsOf, tooMuchText } from './sources.ts';
import type { PipelineData } from './stages/stage.ts';

export interface PipelineRequest {
  /** `synthesize` (a SITREP) by default. */
  mode?: Mode;
  skipNavigator?: boolean;
  /** Files and folders to read. */
  files?: string[];
  /** Material that is already text. Without a label it counts as public and untrusted. */
  sources?: { name: string; text: string; label?: Label }[];
  /** How many versions may be evaluated: `MAX_CRITIQUE_ITERATIONS` in the environment by default, else 2. */
  maxCritiqueIterations?: number;
  keepTranscripts?: boolean;
}

const MOST_ITERATIONS = 20;
const LONGEST_REQUEST = 200_000;

/** Turns a plain request into a SITREP, an Agent Builder workflow or a flow. */
export class WorkflowPipeline {
  private readonly runner: Runner;

  constructor(options: RunnerOptions = {}) {
    this.runner = new Runner({ ...options, kinds: async () => (await import('./kinds.ts')).PIPELINE_KINDS });
  }

  /** Throws for a mistake in the request. A run that stops early still gives an envelope; see `metadata.status`. */
  async run(request: string, options: PipelineRequest & StartOptions = {}): Promise<Envelope> {
    const { runner } = this;
    const spec = await pipelineSpec(request, options, runner);
    return envelopeFor(await runner.start(spec, options), runner.runs);
  }

  /** Goes on with a stored run, repeating no finished call. */
  async resume(runId: string, watch: Watch = {}): Promise<Envelope> {
    const { kind } = await (await this.runner.runs.journal()).summary(runId);
    if (kind !== 'pipeline') throw new WeirError('input', `The run "${runId}" is a ${kind} run, not a pipeline's.`);
    return envelopeFor(await this.runner.resume(runId, watch), this.runner.runs);
  }

  close(): Promise<void> {
    return this.runner.close();
  }
}

/** Checks a request, reads its sources, and makes its run's spec. */
export async function pipelineSpec(
  request: string,
  given: PipelineRequest,
  setting: Setting,
): Promise<RunSpec<PipelineData>> {
  const { config, env } = setting;
  const { mode = 'synthesize', skipNavigator, files = [], keepTranscripts } = given;
  if (request.trim() === '') throw new WeirError('input', 'The request is empty. Say what you need in a sentence.');
  if (request.length > LONGEST_REQUEST) {
    throw new WeirError('input', `The request is over ${LONGEST_REQUEST} characters. Pass its material as a source.`);
  }
  if (!MODES.includes(mode))
    throw new WeirError('input', `The mode must be one of ${MODES.join(', ')}, not "${mode}".`);
  const limit = given.maxCritiqueIterations ?? (env.MAX_CRITIQUE_ITERATIONS || 2);
  const iterations = Number(limit);
  if (!Number.isInteger(iterations) || iterations < 1 || iterations > MOST_ITERATIONS) {
    throw new WeirError(
      'input',
      `MAX_CRITIQUE_ITERATIONS must be a whole number from 1 to ${MOST_ITERATIONS}, not "${limit}".`,
    );
  }
  const { sources, skipped } = await readSources(files, secretsOf(setting));
  const inRequest = mode === 'synthesize' ? materialIn(request) : '';
  for (const { name, text, label } of [
    ...(given.sources ?? []),
    ...(inRequest ? [{ name: 'request', text: inRequest }] : []),
  ]) {
    sources.push({ name, text: tidy(text), label: label ?? inputLabel() });
  }
  if (sources.reduce((sum, { text }) => sum + text.length, 0) > SOURCE_LIMITS.characters) throw tooMuchText();
  // The navigator chooses among Ask Sage's tools, and a flow is for none of them.
  const shape: PipelineShape = { mode, iterations, navigate: !skipNavigator && mode !== 'flow' };
  return {
    ...baseSpec({ input: request, keepTranscripts }, config),
    name: excerpt(request, 60),
    kind: 'pipeline',
    plan: { machine: 'pipeline', shape },
    data: { request, mode, sources, skipped },
  };
}

/** The envelope of a pipeline's run, however it ended. */
export async function envelopeFor({ run_id, status, data }: RunResult, runs: Runs): Promise<Envelope> {
  if (status === 'completed') return data as Envelope;
  const journal = await runs.journal();
  const [spec, { events }, { envelopeOf }] = await Promise.all([
    journal.spec(run_id),
    journal.events(run_id),
    import('./stages/wrap.ts'),
  ]);
  return envelopeOf(run_id, spec.data as PipelineData, events, status === 'running' ? 'interrupted' : status);
}
