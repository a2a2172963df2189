/** What the HTTP API accepts. */
import * as z from 'zod';
import { WeirError } from '../base/errors.ts';
import { MODES } from '../pipeline/envelope.ts';

const name = z.string().trim().min(1);
const limit = z.number().positive().optional();
const count = z.coerce.number().int().min(0);

/** How a run is carried out, over the server's own settings. */
export const settings = z.strictObject({
  model: name.optional(),
  budget: z.strictObject({ tokens: limit, cost: limit, seconds: limit }).optional(),
});

export const flowStart = settings.extend({
  flow: name,
  params: z.record(z.string(), z.union([z.string(), z.number(), z.boolean()])).default({}),
  input: z.string().optional(),
  workspace: name.optional(),
  allow: z.array(z.enum(['write', 'build'])).optional(),
  keepTranscripts: z.boolean().optional(),
});

export const requestStart = settings.extend({
  request: z.string(),
  mode: z.enum(MODES).optional(),
  skipNavigator: z.boolean().optional(),
  files: z.array(name).default([]),
  keepTranscripts: z.boolean().optional(),
});

export const rerun = settings.extend({ from: z.string().optional() });
export const reply = z.strictObject({ text: name });
export const answer = z.strictObject({ request: name, answer: z.union([z.boolean(), z.literal('always')]) });

export const runList = z.object({
  limit: count.min(1).max(1000).default(50),
  offset: count.default(0),
  incomplete: z.stringbool().default(false),
});
export const stream = z.object({ after: count.default(0) });
export const transcript = z.object({ task: z.string() });
export const flowForm = z.object({ flow: name });

export function read<Schema extends z.ZodType>(schema: Schema, value: unknown): z.output<Schema> {
  const { data, error } = schema.safeParse(value);
  if (!error) return data;
  const faults = error.issues.map(({ path, message }) => (path.length > 0 ? `${path.join('.')}: ${message}` : message));
  throw new WeirError('input', `The request is not valid. ${faults.join('; ')}.`);
}
