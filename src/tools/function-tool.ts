import { messageOf, WeirError } from '../base/errors.ts';
import { isRecord, type JsonSchema } from '../base/json.ts';
import { BUILT_IN_TOOLS } from '../trust/capabilities.ts';
import { CONFIDENTIALITIES, type Confidentiality, labelFrom } from '../trust/label.ts';
import { withinLimit } from './page.ts';
import type { Tool } from './types.ts';

type Issue = { readonly message: string; readonly path?: readonly (PropertyKey | { readonly key: PropertyKey })[] };
type Checked<Args> = { readonly value: Args; readonly issues?: undefined } | { readonly issues: readonly Issue[] };

/** A Standard Schema that can also describe itself as JSON Schema, as those of zod 4 do. */
export interface TypedSchema<Args> {
  readonly '~standard': {
    readonly validate: (value: unknown) => Checked<Args> | Promise<Checked<Args>>;
    readonly jsonSchema: { readonly input: (options: { target: 'draft-2020-12' }) => JsonSchema };
    readonly types?: { readonly output: Args };
  };
}

export interface ToolDefinition<Args = Record<string, unknown>> {
  name: string;
  description: string;
  /** The schema of an object. Absent: the tool takes no arguments. */
  parameters?: TypedSchema<Args> | JsonSchema;
  /** `change` by default, so that the call is never repeated without a person's word. */
  effect?: Tool['effect'];
  /** The confidentiality of its results. Sensitive by default. Results are always untrusted. */
  label?: Confidentiality;
  /** What may be sent to it. Sensitive by default. */
  clearance?: Confidentiality;
  /** Text goes to the model as it is, and anything else as JSON. A thrown error's message goes to the model too. */
  execute(args: Args, context: { signal: AbortSignal; idempotencyKey: string }): unknown;
}

const EFFECTS: readonly Tool['effect'][] = ['read', 'idempotent', 'edit', 'change'];

/** Makes a function into a tool. Throws an `input` error for a definition that could not work. */
export function defineTool<Args = Record<string, unknown>>(definition: ToolDefinition<Args>): Tool {
  const { name, description, effect = 'change', label = 'sensitive', clearance = 'sensitive' } = definition;
  const wrong = (problem: string) => new WeirError('input', `The tool ${JSON.stringify(name)} ${problem}.`);
  if (typeof name !== 'string' || !/^[\w-]{1,64}$/.test(name)) {
    throw wrong('needs a name of 1 to 64 letters, digits, "_" or "-"');
  }
  if (Object.hasOwn(BUILT_IN_TOOLS, name)) throw wrong('has the name of a built-in tool; choose another');
  if (typeof description !== 'string') throw wrong('needs a "description"');
  if (typeof definition.execute !== 'function') throw wrong('needs an "execute" function');
  if (!EFFECTS.includes(effect)) throw wrong(`has the effect "${effect}"; use one of ${EFFECTS.join(', ')}`);
  for (const level of [label, clearance]) {
    if (!CONFIDENTIALITIES.includes(level)) throw wrong(`has the level "${level}"; use public, sensitive or secret`);
  }

  const schema = definition.parameters ?? { type: 'object', properties: {} };
  const typed = (schema as Partial<TypedSchema<Args>>)['~standard'];
  if (typed && !typed.jsonSchema) throw wrong('has a schema that gives no JSON Schema; use zod 4.2+ or JSON Schema');
  let parameters: JsonSchema;
  try {
    parameters = typed ? typed.jsonSchema.input({ target: 'draft-2020-12' }) : (schema as JsonSchema);
  } catch (error) {
    throw wrong(`has a schema that a model cannot be given: ${messageOf(error)}`);
  }
  if (!isRecord(parameters) || parameters.type !== 'object') throw wrong('needs "parameters" of type "object"');

  return {
    name,
    description,
    parameters,
    effect,
    label: labelFrom(`tool:${name}`, label, 'untrusted'),
    destination: { name: `the tool ${name}`, clearance, remedy: 'raise "clearance" in its definition' },
    resource: `tool:${name}`,
    async call(args, { signal, callKey }) {
      // The function gets a copy, since the arguments are also part of the transcript.
      const copy = structuredClone(args);
      const checked = typed ? await typed.validate(copy) : { value: copy as Args };
      if (checked.issues) {
        return { text: `Wrong arguments for ${name}: ${checked.issues.map(issueText).join('; ')}.`, error: 'mistake' };
      }
      const value = await definition.execute(checked.value, { signal, idempotencyKey: callKey });
      return { text: withinLimit(resultText(value)) };
    },
  };
}

function issueText({ message, path = [] }: Issue): string {
  const place = path.map((part) => String(typeof part === 'object' ? part.key : part)).join('.');
  return place ? `"${place}": ${message}` : message;
}

/** Never throws: the function has acted, and a failure here would invite the model to call it again. */
function resultText(value: unknown): string {
  if (typeof value === 'string') return value;
  try {
    return JSON.stringify(value, (_key, item: unknown) => plain(item)) ?? 'Done.';
  } catch (error) {
    return `Done, but the result cannot be shown as JSON: ${messageOf(error)}`;
  }
}

function plain(item: unknown): unknown {
  if (typeof item === 'bigint') return String(item);
  if (item instanceof Map) return Object.fromEntries(item);
  return item instanceof Set ? [...item] : item;
}
