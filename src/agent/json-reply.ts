import { DEEPEST_JSON, deeperThan, isRecord, type JsonSchema } from '../base/json.ts';
import { schemaProblem } from '../tools/schema-check.ts';

interface Span {
  start: number;
  end?: number;
  inner: Span[];
}

/** Where JSON may begin in prose: `[see below]` and `{braces}` are passed over. */
const OPENING = /\[\s{0,200}[[\]{"\d-]|\{\s{0,200}(?:["'}]|\w{1,80}\s?:)/y;
/** Characters of one reply. The time that a repair takes can grow with the square of its length. */
const MOST_REPAIRED = 64_000;

/**
 * The JSON arrays and objects in a model's reply, in order, whatever prose or fences surround them. Where one is beyond
 * repair or never closes, those inside it are given instead, and `damaged` is set.
 */
export async function findJson(text: string): Promise<{ values: unknown[]; damaged: boolean }> {
  const whole = /^\s*[[{]/.test(text) ? parse(text) : undefined;
  if (whole) return { values: [whole], damaged: false };
  const found = { values: [] as unknown[], damaged: false };
  let allowance = MOST_REPAIRED;
  const repair = (part: string): Promise<unknown> | undefined => {
    if (part.length > allowance) {
      found.damaged = true;
      return undefined;
    }
    allowance -= part.length;
    return parseRepaired(part);
  };
  const read = async (spans: Span[]): Promise<void> => {
    for (const { start, end, inner } of spans) {
      const part = end === undefined ? undefined : text.slice(start, end);
      const parsed = part && (parse(part) ?? (await repair(part)));
      if (parsed !== undefined) found.values.push(parsed);
      else {
        found.damaged ||= inner.length > 0;
        await read(inner);
      }
    }
  };
  await read(scan(text));
  return found;
}

function scan(text: string): Span[] {
  const outermost: Span[] = [];
  const open: Span[] = [];
  let quoted = false;
  for (let at = 0; at < text.length; at++) {
    const char = text[at];
    if (quoted) {
      if (char === '\\') at++;
      else quoted = char !== '"';
    } else if (char === '[' || char === '{') {
      OPENING.lastIndex = at;
      if (open.length === 0 && !OPENING.test(text)) continue;
      if (open.length === DEEPEST_JSON) return [];
      const span: Span = { start: at, inner: [] };
      (open.at(-1)?.inner ?? outermost).push(span);
      open.push(span);
    } else if (open.length > 0) {
      if (char === '"') quoted = true;
      else if (char === ']' || char === '}') (open.pop() as Span).end = at + 1;
    }
  }
  return outermost;
}

function parse(text: string): unknown {
  try {
    const value: unknown = JSON.parse(text);
    return deeperThan(value, DEEPEST_JSON) ? undefined : value;
  } catch {
    return undefined;
  }
}

async function parseRepaired(text: string): Promise<unknown> {
  const { jsonrepair } = await import('jsonrepair');
  try {
    return parse(jsonrepair(text));
  } catch {
    return undefined;
  }
}

export type Reading<T> = { value: T; problem?: undefined } | { problem: string };

/** The value in a reply that fits the schema. A server's promise to enforce the schema counts for nothing here. */
export async function readTyped<T>(text: string, schema: JsonSchema): Promise<Reading<T>> {
  const bare = text
    .trim()
    .replace(/^```\w*\n([\s\S]*)```$/, '$1')
    .trim();
  const whole = parse(bare);
  const found = whole === undefined ? await findJson(text) : { values: [whole], damaged: false };
  const candidates = found.damaged ? [] : found.values.reverse();
  // For a schema that wants a string, a model will often leave out the quotation marks.
  if (!isRecord(whole) && typeof whole !== 'string' && (schema.type === 'string' || schema.enum)) candidates.push(bare);
  let problem: string | undefined;
  for (const value of candidates) {
    const mismatch = await schemaProblem(schema, value);
    if (!mismatch) return { value: value as T };
    problem ??= `The JSON does not fit the schema: ${mismatch}`;
  }
  return { problem: problem ?? 'The reply holds no complete JSON value.' };
}
