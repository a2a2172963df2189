import { WeirError } from '../base/errors.ts';
import { isRecord } from '../base/json.ts';
import { quote } from '../config/problems.ts';
import { celMessage, parseExpression } from './cel.ts';
import { asType, wrongType } from './parameters.ts';
import { referencesIn } from './references.ts';
import type { ParameterValue, Task, Template } from './types.ts';

/** What an expression can read. All of it is plain JSON. */
export interface Scope {
  params?: Readonly<Record<string, unknown>>;
  tasks?: Readonly<Record<string, { output?: unknown; status: string }>>;
  item?: unknown;
  index?: number;
}

/** The value of a CEL expression, as plain JSON. Rejects with an `input` error that quotes the expression. */
export async function evaluate(expression: string, scope: Scope): Promise<unknown> {
  try {
    const parsed = parseExpression(expression);
    const context = Object.fromEntries(namedIn({ params: {}, tasks: {}, ...scope }, referencesIn(parsed)));
    if (scope.index !== undefined) context.index = BigInt(scope.index);
    return toJson(parsed(context));
  } catch (cause) {
    throw new WeirError('input', `The expression ${quote(expression)} failed: ${celMessage(cause)}`, { cause });
  }
}

/** Fills the holes of a template. Text goes in as it is, and any other value as JSON. */
export async function render(template: Template, scope: Scope): Promise<string> {
  if (typeof template === 'string') return template;
  let text = '';
  for (const part of template) {
    const value = typeof part === 'string' ? part : await evaluate(part.expression, scope);
    text += typeof value === 'string' ? value : JSON.stringify(value);
  }
  return text;
}

/** A template with its holes shown as `{{ expression }}`. */
export function showTemplate(template: Template): string {
  if (typeof template === 'string') return template;
  return template.map((part) => (typeof part === 'string' ? part : `{{ ${part.expression} }}`)).join('');
}

/** All the parameter values of a task's sub-flow: the fixed ones, and the computed ones as their declared types. */
export async function subFlowValues(flow: NonNullable<Task['flow']>, scope: Scope) {
  const values: Record<string, ParameterValue> = { ...flow.definition.values };
  for (const [name, parameter] of Object.entries(flow.definition.parameters)) {
    if (!Object.hasOwn(flow.with, name)) continue;
    const text = await render(flow.with[name] as Template, scope);
    const value = asType(parameter.type, text);
    if (value === undefined) throw new WeirError('input', `${flow.file}: ${wrongType(name, parameter, text)}`);
    values[name] = value;
  }
  return values;
}

/** Converts only the fields that these chains lead to: a loop's items need not each pay for its whole list. */
function namedIn(holder: Record<string, unknown>, chains: string[][]): Map<string, unknown> {
  const named = new Map<string, unknown>();
  for (const [field = ''] of chains) {
    if (named.has(field) || !Object.hasOwn(holder, field)) continue;
    const value = holder[field] ?? null;
    const rests = chains.flatMap(([first, ...rest]) => (first === field ? [rest] : []));
    const whole = !isRecord(value) || rests.some((rest) => rest.length === 0);
    named.set(field, whole ? fromJson(value) : namedIn(value, rests));
  }
  return named;
}

/** Objects become maps, because the library tells types apart by `constructor`, which JSON may have as a key. */
function fromJson(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(fromJson);
  if (typeof value !== 'object' || value === null) return value;
  return new Map(Object.entries(value).map(([key, item]) => [key, fromJson(item ?? null)]));
}

function toJson(value: unknown): unknown {
  if (typeof value === 'bigint') return Number(value);
  if (typeof value === 'number' && !Number.isFinite(value)) throw new Error(`the result is ${value}`);
  if (typeof value !== 'object' || value === null) return value ?? null;
  if (Array.isArray(value)) return value.map(toJson);
  if (value instanceof Date) return value.toISOString();
  const plain = [Object.prototype, null].includes(Object.getPrototypeOf(value));
  if (!plain && !(value instanceof Map))
    throw new Error('the result is not JSON; convert it with string() or orValue()');
  const entries = value instanceof Map ? [...value] : Object.entries(value);
  return Object.fromEntries(entries.map(([key, item]) => [String(key), toJson(item)]));
}
