import * as z from 'zod/mini';
import { CONFIDENTIALITIES } from '../trust/label.ts';

/** What a schema says about a field beyond its type. */
export interface Notes {
  /** For editors. */
  description?: string;
  /** As it reads after "must be". */
  expects?: string;
  /** The text is kept as written, because its placeholders are dealt with later. */
  verbatim?: boolean;
  /** The value is never shown in a message. */
  confidential?: boolean;
}

export function notesOf(schema: z.core.$ZodType): Notes {
  return (z.globalRegistry.get(schema) ?? {}) as Notes;
}

export function noted<T extends z.core.$ZodType>(schema: T, notes: Notes): T {
  z.globalRegistry.add(schema, { ...notes });
  return schema;
}

export const optional = <T extends z.core.$ZodType>(schema: T, description: string) =>
  noted(z.optional(schema), { description });

export const required = <T extends z.core.$ZodType>(schema: T, description: string) =>
  noted(z.nonoptional(schema), { description });

export const oneOf = <const T extends readonly string[]>(values: T) =>
  noted(z.enum(values), { expects: `one of ${values.join(', ')}` });

export const wholeNumber = (least: number, most = Number.MAX_SAFE_INTEGER) =>
  noted(z.int().check(z.gte(least), z.lte(most)), {
    expects: `a whole number${most < Number.MAX_SAFE_INTEGER ? ` from ${least} to ${most}` : `, ${least} or more`}`,
  });

export const text = noted(z.string(), { expects: 'text' });
export const name = noted(z.string().check(z.regex(/\S/)), { expects: 'text that is not blank' });
export const secret = noted(z.string(), { expects: 'text', confidential: true });
export const names = z.array(name);
export const flag = noted(z.boolean(), { expects: 'true or false' });
export const count = wholeNumber(1);
export const level = oneOf(CONFIDENTIALITIES);
export const temperature = noted(z.number().check(z.gte(0), z.lte(2)), { expects: 'a number from 0 to 2' });

export const url = noted(z.string().check(z.regex(/^https?:\/\/[^\s/@]+(\/\S*)?$/i), z.refine(URL.canParse)), {
  expects: 'a URL that starts with http:// or https://, with no user name or password in it',
  confidential: true,
});

const SECONDS_IN = { ms: 0.001, s: 1, m: 60, h: 3600 };
/** A timer set for longer than 2^31 ms fires at once. */
const LONGEST_TIME = 24 * 24 * 3600;

export function toSeconds(time: number | string): number {
  if (typeof time === 'number') return time;
  return Number.parseFloat(time) * SECONDS_IN[time.replace(/[^a-z]/g, '') as keyof typeof SECONDS_IN];
}

export const duration = noted(
  z
    .union([z.number(), z.string().check(z.regex(/^\d+(\.\d+)? ?(ms|s|m|h)$/))])
    .check(z.refine((time) => toSeconds(time) > 0 && toSeconds(time) <= LONGEST_TIME)),
  { expects: 'a number of seconds, or a time such as 90s, 5m or 2h, above zero and up to 24 days' },
);

export const personas = z.record(
  z.string(),
  z.strictObject({
    system_prompt: required(name, 'Who the agent is and how it works.'),
    description: optional(text, 'One line, shown to planners.'),
    model: optional(name, 'The model for tasks that name none.'),
    tools: optional(names, 'The tools for tasks that list none.'),
    temperature: optional(temperature, 'The temperature for tasks that set none.'),
  }),
);
