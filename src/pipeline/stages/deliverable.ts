import type { z } from 'zod';
import type { Brief } from '../../agent/conversation.ts';
import type { Section } from '../../agent/thread.ts';
import { dataOf, type StageJob } from './stage.ts';

/** What differs between a SITREP, a workflow and a flow, for the stages that draft, evaluate and critique them. */
export interface Deliverable<Statement = never> {
  /** As it reads in a sentence. */
  noun: string;
  system: string;
  history?: Brief['history'];
  /** The material that it is made from, and judged against. */
  context: Section[];
  hints?: Section[];
  /** What the model states. Code makes the rest. */
  schema: z.ZodType<Statement>;
  build(statement: Statement): Record<string, unknown>;
  /** What there is to deliver when the model states nothing. */
  fallback?: Record<string, unknown>;
  /** The validator. It alone decides `format_validity`. */
  errorsIn(artifact: Record<string, unknown>): string[];
  gaps: string[];
  /** There is nothing for a model to work on. */
  empty?: boolean;
  /** Part of the material went unread, so the result cannot pass, however well it is written. */
  incomplete?: boolean;
}

/** The person's files, as background for a workflow or a flow. */
export function sourceSections(job: StageJob): Section[] {
  return dataOf(job).sources.map(({ name, text, label }) => {
    job.absorb(label);
    return { title: `Background: ${name}`, text };
  });
}
