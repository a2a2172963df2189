import * as z from 'zod/mini';
import type { JsonSchema } from '../base/json.ts';
import { configSchema } from '../config/schema.ts';
import { dagSchema, handoffSchema, iterativeSchema } from './schema.ts';

/** The JSON Schemas that editors check files against, by their file names in `schemas/`. */
export function editorSchemas(): Record<string, JsonSchema> {
  const kinds = { dag: dagSchema(), handoff: handoffSchema(), iterative: iterativeSchema() };
  const anyOf = Object.entries(kinds).map(([kind, schema]) => {
    const { properties, ...rest } = convert(schema, String.raw`\{\{.+\}\}`);
    return { title: `${kind} flow`, ...rest, properties: { ...(properties as object), kind: { const: kind } } };
  });
  const $schema = 'http://json-schema.org/draft-07/schema#';
  return {
    'flow.schema.json': { $schema, title: 'Weir flow', anyOf },
    'config.schema.json': { $schema, title: 'Weir config', ...convert(configSchema(), String.raw`\$\{.+\}`) },
  };
}

/** Adds what the loader allows beyond the types: placeholders, a single value for a list, and `x-` keys. */
function convert(schema: z.core.$ZodType, placeholder: string): JsonSchema {
  const loosen = (node: unknown): unknown => {
    if (typeof node !== 'object' || node === null) return node;
    const { description, expects, verbatim: _, confidential: __, $schema: ___, ...rest } = node as JsonSchema;
    const { properties, additionalProperties, items, anyOf } = rest;
    if (properties) {
      rest.properties = Object.fromEntries(Object.entries(properties).map(([key, field]) => [key, loosen(field)]));
      rest.patternProperties = { '^(x-|\\$schema$)': {} };
    }
    if (additionalProperties) rest.additionalProperties = loosen(additionalProperties);
    if (items) rest.items = loosen(items);
    if (Array.isArray(anyOf)) rest.anyOf = anyOf.map(loosen);
    const fixed = expects && !anyOf && (rest.type !== 'string' || rest.enum || String(rest.pattern).startsWith('^'));
    const other = rest.items ?? (fixed && { type: 'string', pattern: placeholder });
    return { description, ...(other ? { anyOf: [rest, other] } : rest) };
  };
  return loosen(z.toJSONSchema(schema, { target: 'draft-7' })) as JsonSchema;
}
