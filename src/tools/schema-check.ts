import type { ErrorObject, Options, ValidateFunction } from 'ajv';
import { messageOf, WeirError } from '../base/errors.ts';
import { isRecord, type JsonSchema } from '../base/json.ts';
import { excerpt, nearest } from '../base/text.ts';
import type { ToolSpec } from '../models/types.ts';

const PROBLEMS_SHOWN = 8;
const SCHEMAS_KEPT = 1000;
/** A repair can uncover another, as in a list sent as text that holds numbers sent as text. */
const REPAIR_ROUNDS = 4;

/** A memo of a pure function. It is keyed by text because each task gets its own copy of a schema from the journal. */
const validators = new Map<string, Promise<ValidateFunction>>();

/** What is wrong with `value`, in words that a model can act on. Throws an `input` error for a broken schema. */
export async function schemaProblem(schema: JsonSchema, value: unknown): Promise<string | undefined> {
  const validate = await validatorFor(schema);
  return validate(value) ? undefined : describe(validate.errors ?? []);
}

/**
 * Checks a call against the tool's own schema. Arguments that fit are passed on as they are. Otherwise slips with one
 * reading are put right in a copy: "10" for 10, "true" for true, a list or object sent as JSON text, null for absent.
 */
export async function toolArguments(
  tool: ToolSpec,
  args: unknown,
): Promise<{ args: Record<string, unknown> } | { problem: string }> {
  let value = args ?? {};
  if (!isRecord(value)) return { problem: `The arguments of ${tool.name} must be a JSON object.` };
  const validate = await validatorFor(tool.parameters).catch(messageOf);
  if (typeof validate === 'string') return { problem: `${tool.name} cannot be used. ${validate}` };
  const fits: (value: unknown) => boolean = validate;
  for (let round = 0; !fits(value); round++) {
    const errors = validate.errors ?? [];
    const copy: unknown = structuredClone(value);
    const repairs = round < REPAIR_ROUNDS ? errors.filter((error) => repair(copy, error)) : [];
    if (repairs.length === 0) return { problem: `Wrong arguments for ${tool.name}: ${describe(errors)}` };
    value = copy as Record<string, unknown>;
  }
  return { args: value as Record<string, unknown> };
}

function validatorFor(schema: JsonSchema): Promise<ValidateFunction> {
  const text = JSON.stringify(schema);
  const known = validators.get(text);
  if (known) return known;
  if (validators.size >= SCHEMAS_KEPT) validators.clear();
  const validator = compile(JSON.parse(text));
  validators.set(text, validator);
  return validator;
}

/** `$async` is dropped since it would make the validator return a promise, which reads as "valid". */
async function compile({ $schema, $async: _async, ...schema }: JsonSchema): Promise<ValidateFunction> {
  const { default: formats } = await import('ajv-formats');
  const options: Options = {
    strict: false,
    logger: false,
    allErrors: true,
    verbose: true,
    ownProperties: true,
    // Compiling the meta-schema takes longer than all the rest, and Ajv refuses malformed keywords without it.
    meta: false,
    validateSchema: false,
    code: { regExp: Object.assign(looseRegExp, { code: 'looseRegExp' }) },
  };
  const draft07 = async () => new (await import('ajv')).Ajv(options);
  const draft2020 = async () => new (await import('ajv/dist/2020.js')).Ajv2020(options);
  const drafts = !$schema ? [draft2020, draft07] : /draft-0/.test(String($schema)) ? [draft07] : [draft2020];
  let failure: unknown;
  for (const draft of drafts) {
    const ajv = await draft();
    formats.default(ajv);
    try {
      return ajv.compile(schema);
    } catch (error) {
      failure ??= error;
    }
  }
  throw new WeirError('input', `The JSON Schema is not valid: ${messageOf(failure)}`);
}

/** Patterns written for other languages have escapes, such as `\_`, that only JavaScript's older syntax takes. */
function looseRegExp(pattern: string, flags: string): RegExp {
  try {
    return new RegExp(pattern, flags);
  } catch {
    return new RegExp(pattern);
  }
}

function pathOf(error: ErrorObject): string[] {
  return error.instancePath
    .split('/')
    .slice(1)
    .map((part) => part.replaceAll('~1', '/').replaceAll('~0', '~'));
}

function repair(root: unknown, error: ErrorObject): boolean {
  const path = pathOf(error);
  const key = path.pop();
  const child = (parent: unknown, name: string): unknown =>
    typeof parent === 'object' && parent !== null && Object.hasOwn(parent, name)
      ? Reflect.get(parent, name)
      : undefined;
  const parent = path.reduce(child, root);
  // Several errors can point at one value, and an earlier one may have replaced it.
  if (key === undefined || child(parent, key) !== error.data) return false;
  if (error.data === null) return isRecord(parent) && delete parent[key];
  if (error.keyword !== 'type') return false;
  const meant = reread(error.data, [error.params.type].flat());
  return meant !== undefined && Reflect.set(parent as object, key, meant);
}

function reread(value: unknown, types: string[]): unknown {
  // Only whole numbers: 1.10 has already become 1.1, and a long id has lost digits.
  if (Number.isSafeInteger(value) && types.includes('string')) return String(value);
  if (typeof value !== 'string') return undefined;
  let parsed: unknown;
  try {
    parsed = JSON.parse(/^(true|false)$/i.test(value) ? value.toLowerCase() : value);
  } catch {
    return undefined;
  }
  if (typeof parsed === 'number') {
    const wanted = types.includes('number') || (types.includes('integer') && Number.isInteger(parsed));
    return wanted && Math.abs(parsed) <= Number.MAX_SAFE_INTEGER ? parsed : undefined;
  }
  return parsed !== null && types.includes(Array.isArray(parsed) ? 'array' : typeof parsed) ? parsed : undefined;
}

function describe(errors: ErrorObject[]): string {
  const problems = [...new Set(errors.slice(0, PROBLEMS_SHOWN * 10).map(sentence))];
  const more = problems.length > PROBLEMS_SHOWN ? '; and more' : '';
  return `${problems.slice(0, PROBLEMS_SHOWN).join('; ')}${more}.`;
}

function sentence(error: ErrorObject): string {
  const place = (...more: string[]): string => {
    const path = [...pathOf(error), ...more].map((part) => (/^\d+$/.test(part) ? `[${part}]` : `.${part}`)).join('');
    return path ? `"${excerpt(path.replace(/^\./, ''))}"` : 'the value';
  };
  const found = (): string => excerpt(JSON.stringify(error.data) ?? 'nothing', 60);
  const { params } = error;
  switch (error.keyword) {
    case 'required':
      return `${place(params.missingProperty)} is required`;
    case 'additionalProperties': {
      const known = Object.keys(error.parentSchema?.properties ?? {});
      const likely = nearest(params.additionalProperty, known);
      const hint = likely ? `did you mean "${likely}"?` : `allowed: ${known.join(', ') || 'none'}`;
      return `${place(params.additionalProperty)} is not allowed (${hint})`;
    }
    case 'type':
      return `${place()} must be of type ${[params.type].flat().join(' or ')}, not ${found()}`;
    case 'enum':
      return `${place()} must be one of ${excerpt(JSON.stringify(params.allowedValues), 600)}, not ${found()}`;
    case 'const':
      return `${place()} must be ${JSON.stringify(params.allowedValue)}, not ${found()}`;
    case 'anyOf':
      return `${place()} needs to fit only one of those forms`;
    default:
      return `${place()} ${error.message}`;
  }
}
