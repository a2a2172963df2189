import { isRecord, type JsonSchema } from '../base/json.ts';
import { count, record } from './fields.ts';

/** Any JSON. White space is bounded, or a small model may never stop emitting it. */
const JSON_RULES = String.raw`
gap ::= | " " | "\n" [ \t]{0,20}
comma ::= "," gap
char ::= [^"\\\x00-\x1F] | "\\" (["\\/bfnrt] | "u" [0-9a-fA-F]{4})
string ::= "\"" char* "\""
integer ::= "-"? ("0" | [1-9] [0-9]{0,15})
number ::= integer ("." [0-9]{1,16})? ([eE] [-+]? [0-9]{1,3})?
boolean ::= "true" | "false"
null ::= "null"
member ::= string ":" gap value
object ::= "{" gap (member (comma member)* gap)? "}"
array ::= "[" gap (value (comma value)* gap)? "]"
value ::= object | array | string | number | boolean | null`;

/**
 * A llama.cpp grammar for a simplified JSON Schema; what it cannot express, it allows. node-llama-cpp's own converter
 * makes every property required and knows no `anyOf`, which would force a model to invent values.
 */
export function grammarFor(root: JsonSchema): string {
  const rules: string[] = [];
  const references = new Map<string, string>();

  /** The rule is numbered before its body is made, so that it can refer to itself. */
  function define(body: (name: string) => string): string {
    const index = rules.push('') - 1;
    rules[index] = `r${index} ::= ${body(`r${index}`)}`;
    return `r${index}`;
  }

  function expression(schema: unknown): string {
    if (!isRecord(schema)) return 'value';
    const { $ref, type } = schema;
    if (typeof $ref === 'string') return reference($ref);
    const values = 'const' in schema ? [schema.const] : schema.enum;
    if (Array.isArray(values)) return either(values.map(literal));
    const choices = schema.anyOf ?? schema.oneOf;
    if (Array.isArray(choices) && !schema.properties) return either(choices.map(expression));
    if (Array.isArray(type)) return either(type.map((one) => expression({ ...schema, type: one })));
    if (type === 'object' || (type === undefined && schema.properties)) return object(schema);
    if (type === 'array') {
      return `"[" gap ${list(expression(schema.items), count(schema.minItems), count(schema.maxItems))} "]"`;
    }
    if (type === 'string') return `"\\"" char{${count(schema.minLength) ?? 0},${count(schema.maxLength) ?? ''}} "\\""`;
    return ['integer', 'number', 'boolean', 'null'].find((name) => name === type) ?? 'value';
  }

  function reference(pointer: string): string {
    const target = () =>
      pointer
        .split('/')
        .slice(1)
        .reduce<unknown>((at, key) => record(at)[key], pointer.startsWith('#') ? root : undefined);
    return (
      references.get(pointer) ??
      define((name) => {
        references.set(pointer, name);
        return expression(target());
      })
    );
  }

  function list(item: string, least = 0, most?: number): string {
    if (most === 0) return '';
    const one = define(() => item);
    const some = `${one} (comma ${one}){${Math.max(least - 1, 0)},${most === undefined ? '' : most - 1}} gap`;
    return least > 0 ? some : `(${some})?`;
  }

  /** Properties come in the schema's order, and each optional one may be left out. */
  function object(schema: JsonSchema): string {
    const properties = Object.entries(record(schema.properties));
    if (properties.length === 0) {
      if (schema.additionalProperties === false) return '"{}"';
      return `"{" gap ${list(`string ":" gap ${expression(schema.additionalProperties)}`)} "}"`;
    }
    const required = [schema.required].flat();
    // From the last property back: what may come first, and what may come once something has.
    let first = '""';
    let later = '';
    for (const [key, inner] of properties.reverse()) {
      const member = define(() => `${literal(key)} ":" gap ${expression(inner)}`);
      const needed = required.includes(key);
      first = define(() => (needed ? `${member} ${later}` : `${member} ${later} | ${first}`));
      later = define(() => `(comma ${member})${needed ? '' : '?'} ${later}`);
    }
    return `"{" gap ${first} gap "}"`;
  }

  const start = expression(root);
  return `root ::= ${start}\n${rules.join('\n')}${JSON_RULES}\n`;
}

function either(choices: string[]): string {
  return choices.length > 0 ? `(${choices.join(' | ')})` : 'value';
}

/** A grammar's string literals take the escapes that JSON text, quoted once more, can hold. */
function literal(value: unknown): string {
  return JSON.stringify(JSON.stringify(value));
}
