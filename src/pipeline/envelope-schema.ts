import * as z from 'zod';
import { MODES } from './envelope.ts';

const score = z.int().min(1).max(5);
const sentences = z.array(z.string());

const qualityScores = z.strictObject({
  correctness: score,
  completeness: score,
  format_validity: score.describe('Set by the validator: 5 when it finds no error. Never a model’s opinion.'),
  efficiency: score,
  reusability: score,
});

/** The Universal Output Envelope. schemas/envelope.schema.json is generated from this. */
export const envelopeSchema = z
  .strictObject({
    objective: z.string(),
    deliverable_artifact: z
      .record(z.string(), z.unknown())
      .describe('The SITREP, workflow or flow; the navigator’s recommendation; or empty when nothing was made.'),
    quality_scores: qualityScores.describe('A score that nobody gave is 1.'),
    confidence: z.number().min(0).max(1).describe('The mean score, scaled to 0 to 1. It is not a probability.'),
    assumptions: sentences,
    constraints: sentences,
    known_gaps: sentences,
    estimated_human_edit_minutes: z.number().min(0),
    recommended_next_actions: sentences,
    metadata: z.looseObject({
      provider: z.string(),
      model: z.string(),
      mode: z.enum(MODES),
      iterations: z.int().min(0).describe('How many versions were evaluated.'),
      pattern: z.string().nullable().describe('Null outside generate mode.'),
      pattern_confidence: z.number().min(0).max(1).optional(),
      verdict: z.enum(['PASS', 'FAIL']),
      deliverable: z.enum(['sitrep', 'workflow', 'flow', 'recommendation', 'none']),
      navigator: z.object({ tool: z.string(), reasoning: z.string() }).optional(),
      validation_errors: sentences,
      run_id: z.string(),
      status: z.enum(['completed', 'failed', 'waiting', 'interrupted', 'cancelled']),
      taint: z.object({
        confidentiality: z.enum(['public', 'sensitive', 'secret']),
        integrity: z.enum(['trusted', 'untrusted']),
      }),
      usage: z.looseObject({ input_tokens: z.number(), output_tokens: z.number(), model_calls: z.number() }),
    }),
  })
  .meta({ title: 'Universal Output Envelope' });
