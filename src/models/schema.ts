import { isRecord, type JsonSchema } from '../base/json.ts';
import type { ToolSpec } from './types.ts';

/** Keywords that some server cannot turn into a grammar, and then fails the whole request. */
const TROUBLESOME = ['pattern', 'format', 'patternProperties', 'propertyNames', 'not', 'if', 'then', 'else'];
const NOISE = ['$schema', '$id', '$comment'];
/** A grammar spells a repetition out, so only small bounds are safe. */
const BOUNDS = ['minLength', 'maxLength', 'minItems', 'maxItems'];
const LARGEST_BOUND = 256;
const SCHEMA_MAPS = ['properties', '$defs', 'definitions'];
const SUBSCHEMAS = ['items', 'prefixItems', 'additionalProperties', 'anyOf', 'oneOf', 'allOf'];

/** A schema that any server takes. What it leaves out is told in the description, and the caller checks the original. */
export function simplifySchema(schema: JsonSchema): JsonSchema {
  const kept: [string, unknown][] = [];
  const hints: string[] = [];
  for (const [keyword, value] of Object.entries(schema)) {
    if (NOISE.includes(keyword)) continue;
    if (TROUBLESOME.includes(keyword) || (BOUNDS.includes(keyword) && Number(value) > LARGEST_BOUND)) {
      if (typeof value !== 'object') hints.push(`${keyword}: ${value}`);
    } else if (SCHEMA_MAPS.includes(keyword) && isRecord(value)) {
      kept.push([keyword, Object.fromEntries(Object.entries(value).map(([name, inner]) => [name, simplify(inner)]))]);
    } else if (keyword !== 'additionalProperties' || !schema.patternProperties) {
      kept.push([keyword, SUBSCHEMAS.includes(keyword) ? simplify(value) : value]);
    }
  }
  if (hints.length > 0) kept.push(['description', `${schema.description ?? ''} (${hints.join(', ')})`.trim()]);
  return Object.fromEntries(kept);
}

function simplify(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(simplify);
  return isRecord(value) ? simplifySchema(value) : value;
}

export function toolParameters({ parameters }: ToolSpec): JsonSchema {
  return { type: 'object', properties: {}, ...simplifySchema(parameters) };
}

/** Tools as OpenAI and Ollama take them; undefined for none, since an empty list is an error to some servers. */
export function toolDeclarations(tools: ToolSpec[] | undefined): unknown[] | undefined {
  if (!tools?.length) return undefined;
  return tools.map((tool) => ({
    type: 'function',
    function: { name: tool.name, description: tool.description, parameters: toolParameters(tool) },
  }));
}
