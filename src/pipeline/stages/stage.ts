import * as z from 'zod';
import { Agent } from '../../agent/agent.ts';
import { askJson, type Brief } from '../../agent/conversation.ts';
import type { JobContext, JobResult } from '../../agent/job.ts';
import { GaveUp } from '../../agent/recovery.ts';
import type { Section as PromptSection } from '../../agent/thread.ts';
import { cached } from '../../agent/workbench.ts';
import { inputLabel } from '../../trust/label.ts';
import type { Assessment, Mode } from '../envelope.ts';
import type { StageInput } from '../machine.ts';
import type { PatternMatch } from '../patterns.ts';
import type { Findings } from '../sitrep/events.ts';
import type { Section } from '../sitrep/sections.ts';
import type { SitrepEvent } from '../sitrep/types.ts';
import type { SourceText } from '../sources.ts';

/** What a pipeline's run keeps for its jobs. */
export interface PipelineData {
  request: string;
  mode: Mode;
  sources: SourceText[];
  /** What was left out while the sources were read. */
  skipped: string[];
}

export interface Contract extends PatternMatch {
  objective: string;
  deliverable_type: string;
  constraints: string[];
  requirements: string[];
  assumptions: string[];
}

/** One version of the deliverable. */
export interface Draft {
  /** Absent when the model gave nothing usable. */
  artifact?: Record<string, unknown>;
  /** The model's own part, which is what the evaluator, the critic and the next version are shown. */
  statement?: unknown;
  gaps: string[];
}

/** The `data` of each stage's record. */
export interface StageData {
  navigate: { tool: string; reasoning: string };
  normalize: Contract;
  parse: { sections: Section[] };
  extract: Findings & { unread: boolean };
  merge: { events: SitrepEvent[]; gaps: string[]; unread: number };
  draft: Draft;
  evaluate: Assessment & { draft: string; errors: string[]; gaps: string[]; finding?: string };
  critique: { issues: { issue: string; fix: string }[] };
}

export type StageJob = JobContext<StageInput>;

export const dataOf = (job: StageJob) => job.bench.spec.data as PipelineData;

export function requestOf(job: StageJob): string {
  job.absorb(inputLabel());
  return dataOf(job).request;
}

/** `output` is what a person sees of the stage in the run's view. */
export function done<Stage extends keyof StageData>(
  stage: Stage,
  data: StageData[Stage],
  output: string,
  facts?: unknown,
): JobResult {
  return { data: { stage, ...data }, output, facts };
}

export async function readStage<Stage extends Exclude<keyof StageData, 'extract' | 'navigate'>>(
  job: StageJob,
  stage: Stage,
) {
  return (await job.read(job.input[stage] as string)).data as StageData[Stage];
}

/** One sentence. Servers can enforce a bound this small, which keeps a small model from rambling. */
export const sentence = z.string().max(250);

export interface Question<Value> extends Omit<Brief, 'schema'> {
  schema: z.ZodType<Value>;
  temperature?: number;
  maxTokens?: number;
  /** Faults that go straight back to the model. If it cannot mend them, its last answer still counts. */
  faultsOf?(value: Value): string[];
}

/** Asks the model for JSON. Undefined when it never gives any that fits; a server that keeps failing fails the job. */
export async function consult<Value>(job: StageJob, question: Question<Value>): Promise<Value | undefined> {
  const { schema, temperature = 0, maxTokens = 4096, faultsOf, ...brief } = question;
  const { contextWindow } = await job.bench.models.resolve({});
  const options = {
    role: job.input.stage,
    temperature,
    maxTokens: Math.min(maxTokens, contextWindow >> 1 || maxTokens),
  };
  const agent = await Agent.create(job, { ...options, clearance: 'secret' });
  let last: Value | undefined;
  try {
    const jsonSchema = cached(job.bench, schema, () => z.toJSONSchema(schema));
    return await askJson<Value>(agent, '', { ...brief, schema: jsonSchema }, (value) => {
      last = value;
      return faultsOf?.(value).slice(0, 10).join('\n') || undefined;
    });
  } catch (error) {
    if (error instanceof GaveUp && error.failure.type !== 'error') return last;
    throw error;
  }
}

/** A section of a prompt, or none when there is nothing to list. */
export function listSection(title: string, lines: string[]): PromptSection[] {
  return lines.length === 0 ? [] : [{ title, text: lines.map((line) => `- ${line}`).join('\n') }];
}
