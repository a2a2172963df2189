import type { JobResult } from '../../agent/job.ts';
import { excerpt } from '../../base/text.ts';
import type { RunEvent } from '../../journal/events.ts';
import { RunView } from '../../journal/view.ts';
import { type Envelope, meanScore, passes, rankOf } from '../envelope.ts';
import { envelopeSchema } from '../envelope-schema.ts';
import { deliverableFile, renderEnvelope } from '../render.ts';
import { AGENT_BUILDER } from './intake.ts';
import { UNSCORED } from './refine.ts';
import { type Draft, dataOf, type PipelineData, type StageData, type StageJob } from './stage.ts';

/** The Envelope stage. The run's output is what a person would save: the briefing, the workflow or the flow. */
export async function envelope(job: StageJob): Promise<JobResult> {
  const events = await job.bench.log.events();
  job.absorb(new RunView(events).taint);
  const wrapped = envelopeOf(job.bench.runId, dataOf(job), events, 'completed');
  return { output: deliverableFile(wrapped) ?? renderEnvelope(wrapped, 'markdown'), data: wrapped };
}

/** The envelope of a run, from its history. A run that stopped early gives the best version that it had evaluated. */
export function envelopeOf(
  run_id: string,
  { request, mode }: PipelineData,
  events: RunEvent[],
  status: Envelope['metadata']['status'],
): Envelope {
  const view = new RunView(events);
  const all = <Stage extends keyof StageData>(stage: Stage) =>
    [...view.records.values()].flatMap(({ data }) =>
      (data as { stage?: string })?.stage === stage ? (data as StageData[Stage]) : [],
    );
  const [contract] = all('normalize');
  const [navigator] = all('navigate').map(({ tool, reasoning }) => ({ tool, reasoning }));
  const evaluations = all('evaluate');
  const [best] = evaluations.toSorted((a, b) => rankOf(b) - rankOf(a));
  const version = best && (view.records.get(best.draft)?.data as Draft);
  const redirect = mode === 'generate' && navigator?.tool !== AGENT_BUILDER ? navigator : undefined;
  const verdict = best && passes(best) ? 'PASS' : 'FAIL';
  const { estimated_human_edit_minutes, ...unscored } = UNSCORED;
  const scores = best?.scores ?? { ...unscored, format_validity: 1 };
  const call = events.findLast((event) => event.type === 'model_call');
  const made = version?.artifact && contract?.deliverable_type;
  const errors = best?.errors ?? [];

  const next: string[] = [];
  if (status !== 'completed' && status !== 'cancelled') next.push(`Continue the run: weir runs resume ${run_id}`);
  if (redirect) next.push(`Use ${redirect.tool} in Ask Sage. To build a workflow anyway, pass --skip-navigator.`);
  if (verdict === 'FAIL' && best?.finding) next.push(`See to what the evaluator found: ${best.finding}`);
  if (made === 'workflow')
    next.push('Try it with "weir workflow run", then write version 1 with "weir workflow export".');
  if (made === 'flow') next.push('Read the flow, then run it with "weir flow run".');

  return envelopeSchema.parse({
    objective: contract?.objective ?? excerpt(request, 250),
    deliverable_artifact: version?.artifact ?? redirect ?? {},
    quality_scores: scores,
    confidence: Math.round((meanScore(scores) - 1) * 25) / 100,
    assumptions: contract?.assumptions ?? [],
    constraints: contract?.constraints ?? [],
    known_gaps: [
      ...(status === 'completed' ? [] : stopReasons(view)),
      ...errors,
      ...(best?.gaps ?? []),
      ...(version?.artifact ? version.gaps : []),
    ],
    estimated_human_edit_minutes: best?.editMinutes ?? estimated_human_edit_minutes,
    recommended_next_actions: next,
    metadata: {
      provider: call?.provider ?? 'none',
      model: call?.model ?? 'none',
      mode,
      iterations: evaluations.length,
      pattern: mode === 'generate' ? (contract?.pattern ?? null) : null,
      ...(mode === 'generate' && contract && { pattern_confidence: contract.confidence }),
      verdict,
      deliverable: made ?? (redirect ? 'recommendation' : 'none'),
      ...(navigator && { navigator }),
      validation_errors: errors,
      run_id,
      status,
      taint: view.taint,
      usage: view.usage,
    },
  });
}

function stopReasons({ status, reason, tasks }: RunView): string[] {
  const errors = [...tasks.values()].flatMap(({ record }) => record?.error ?? []);
  return [`The run did not finish (${status})${reason ? `: ${reason}` : '.'}`, ...new Set(errors.slice(0, 5))];
}
