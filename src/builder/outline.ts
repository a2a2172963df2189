import * as z from 'zod';

const name = z.string().min(1).max(40);
const text = z.string().min(1).max(1200);

const ask = z.object({ do: z.literal('ask'), name, prompt: text });
const extract = z.object({ do: z.literal('extract'), name, fields: z.array(name).min(1).max(20) });
const say = z.object({ do: z.literal('say'), name, text });

const branch = z
  .array(z.union([ask, extract, say]))
  .min(1)
  .max(4);

const route = z.object({
  do: z.literal('route'),
  name,
  routes: z
    .array(z.object({ category: name, steps: branch }))
    .min(2)
    .max(10),
});
const check = z.object({ do: z.literal('check'), name, question: text, yes: branch, no: branch });

const forEach = z.object({
  do: z.literal('for_each'),
  name,
  item: text,
  steps: z
    .array(z.union([ask, extract, say, route, check]))
    .min(1)
    .max(4),
});

/**
 * What a workflow means, as a model states it: steps in order, with branches and loops nested inside them. It has no
 * ids, edges, handles or positions to get wrong, and it nests to a fixed depth, so any server can enforce it.
 */
export const outlineSchema = z.object({
  title: z.string().min(1).max(80),
  input: z.enum(['text', 'file']),
  steps: z
    .array(z.union([ask, extract, say, route, check, forEach]))
    .min(1)
    .max(8),
});

export type Outline = z.output<typeof outlineSchema>;
export type OutlineStep = Outline['steps'][number];
