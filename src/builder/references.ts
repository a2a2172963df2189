import { isRecord } from '../base/json.ts';
import { kindOf } from './registry.ts';
import { NodeError, type WorkflowNode } from './types.ts';

const BRACED = /\{\{([^{}"]{1,300})\}\}/g;
const PATH = /^[\p{L}\p{N}_-]+(?:\.[\p{L}\p{N}_-]+)*$/u;

/** Gives the value that a reference such as `rank.response` names, or throws a `NodeError`. */
export type Lookup = (reference: string) => unknown;

export function isPath(text: string): boolean {
  return PATH.test(text);
}

/** Puts `change(reference)` in place of each `{{reference}}`, in one pass, so that a value is never read as a template. */
export function replaceBraced(text: string, change: (reference: string, whole: string) => string): string {
  return text.replace(BRACED, (whole, inner: string) => change(inner.trim(), whole));
}

/** A copy of `value` with `change` applied to each string in it. `place` is the dotted path, with `*` for an index. */
export function mapStrings(value: unknown, change: (text: string, place: string) => unknown, place = ''): unknown {
  const below = (key: string) => (place === '' ? key : `${place}.${key}`);
  if (typeof value === 'string') return change(value, place);
  if (Array.isArray(value)) return value.map((item) => mapStrings(item, change, below('*')));
  if (!isRecord(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, mapStrings(item, change, below(key))]));
}

/** A node's config with each reference changed: braced ones under any key, bare ones where its type takes them. */
export function mapReferences(node: WorkflowNode, change: (reference: string) => string): WorkflowNode['config'] {
  const bare = kindOf(node)?.bare ?? [];
  return mapStrings(node.config, (text, place) =>
    bare.includes(place) && isPath(text.trim())
      ? change(text.trim())
      : replaceBraced(text, (reference, whole) => whole.replace(reference, () => change(reference))),
  ) as WorkflowNode['config'];
}

export function asText(value: unknown): string {
  return typeof value === 'string' ? value : JSON.stringify(value);
}

export function fill(template: string, lookup: Lookup): string {
  return replaceBraced(template, (reference) => asText(lookup(reference)));
}

/** A template that is one `{{reference}}` keeps the value's type; any other gives text. */
export function fillValue(template: string, lookup: Lookup): unknown {
  const only = /^\{\{([^{}"]+)\}\}$/.exec(template.trim())?.[1];
  return only === undefined ? fill(template, lookup) : lookup(only.trim());
}

/** The value of a setting that takes a bare reference or a template. */
export function sourceValue(source: string, lookup: Lookup): unknown {
  return isPath(source.trim()) ? lookup(source.trim()) : fillValue(source, lookup);
}

/** Reads JSON as models write it, inside a code fence or not. Undefined when it is not JSON. */
export function parseJsonText(text: string): unknown {
  for (const candidate of [text, text.split('```')[1]?.replace(/^json/i, '')]) {
    try {
      if (candidate !== undefined) return JSON.parse(candidate);
    } catch {}
  }
  return undefined;
}

/** Follows `fields` into a value; text on the way is read as JSON. */
export function descend(value: unknown, fields: string[], reference: string): unknown {
  let current = value;
  for (const field of fields) {
    const holder = typeof current === 'string' ? parseJsonText(current) : current;
    if (typeof holder !== 'object' || holder === null || !Object.hasOwn(holder, field)) {
      throw new NodeError(`"${reference}" has no value: there is no field "${field}".`);
    }
    current = (holder as Record<string, unknown>)[field];
  }
  return current;
}
