import type * as z from 'zod';
import type { envelopeSchema } from './envelope-schema.ts';

export const MODES = ['synthesize', 'generate', 'flow'] as const;
export type Mode = (typeof MODES)[number];

export type Envelope = z.output<typeof envelopeSchema>;
export type QualityScores = Envelope['quality_scores'];

export interface Assessment {
  scores: QualityScores;
  editMinutes: number;
}

export function passes({ scores, editMinutes }: Assessment): boolean {
  return scores.correctness >= 4 && scores.format_validity === 5 && editMinutes <= 15;
}

export function meanScore(scores: QualityScores): number {
  const values = Object.values(scores);
  return values.reduce((sum, value) => sum + value, 0) / values.length;
}

/** Higher is better: a pass, then validity, then correctness, then the mean. */
export function rankOf(assessment: Assessment): number {
  const { scores } = assessment;
  return Number(passes(assessment)) * 1000 + scores.format_validity * 100 + scores.correctness * 10 + meanScore(scores);
}
