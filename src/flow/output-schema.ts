import { createRequire } from 'node:module';
import type { Ajv } from 'ajv';
import { messageOf } from '../base/errors.ts';
import { isRecord, type JsonSchema } from '../base/json.ts';
import { quote } from '../config/problems.ts';

/** What is wrong with an `output_schema`, if anything. A misspelt keyword counts, since it would check nothing. */
export function schemaFault({ $schema, ...schema }: JsonSchema): string | undefined {
  // Loaded here, and not at the top, because it takes longer than all the rest of start-up.
  const require = createRequire(import.meta.url);
  const Validator: typeof Ajv = require(/draft-0/.test(String($schema)) ? 'ajv' : 'ajv/dist/2020.js');
  // Compiling the meta-schema would take longer again, and the compiler refuses malformed keywords without it.
  const ajv = new Validator({
    meta: false,
    validateSchema: false,
    strictTypes: false,
    strictTuples: false,
    logger: false,
  });
  require('ajv-formats')(ajv);
  try {
    return '$async' in ajv.compile(schema) ? '"$async" is not supported' : undefined;
  } catch (error) {
    return messageOf(error).replace(/^strict mode: /, '');
  }
}

/** The first part of an output that could carry more than a choice from a fixed list. Undefined if there is none. */
export function openPart(schema: unknown, where = 'the output'): string | undefined {
  if (!isRecord(schema)) return `${where} may be anything`;
  if (Array.isArray(schema.enum) || 'const' in schema || schema.type === 'boolean') return undefined;
  if (schema.type !== 'object') return `${where} is neither a boolean nor an enum`;
  if (schema.additionalProperties !== false || 'patternProperties' in schema) {
    return `${where} may have other fields; give it "additionalProperties: false" and no "patternProperties"`;
  }
  for (const [name, field] of Object.entries(isRecord(schema.properties) ? schema.properties : {})) {
    const open = openPart(field, `the field ${quote(name)}`);
    if (open) return open;
  }
  return undefined;
}
