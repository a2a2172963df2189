import * as z from 'zod/mini';
import { isRecord } from '../base/json.ts';
import { notesOf } from './fields.ts';
import { type Path, quote, type Report } from './problems.ts';
import type { Source } from './source.ts';

/** What is left of a value once its faulty parts are taken out. */
export type Draft<T> = T extends readonly (infer Item)[]
  ? (Draft<Item> | undefined)[]
  : T extends object
    ? { [Key in keyof T]?: Draft<T[Key]> }
    : T;

export interface Reading {
  report: Report;
  spelling?: Source['spelling'];
  /**
   * Fills in the placeholders of a text. Undefined: the value is not known yet, so it cannot be judged. The path
   * changes after the call, so copy it to keep it.
   */
  fill?: (text: string, path: Path) => string | undefined;
  /** Whether a text is one placeholder whose value is empty, which is as good as writing nothing. */
  blank?: (text: string) => boolean;
}

type Schema = z.core.$ZodType;

const MAPPING = 'a mapping of keys to values';

/** Keys that people bring from other tools, and that are too far from ours to be found by spelling. */
const OTHER_NAMES = new Map(
  Object.entries({
    depends_on: ['needs', 'after', 'dependencies', 'deps', 'requires'],
    mandate: ['prompt', 'instructions', 'task', 'description', 'goal'],
    specialist: ['agent', 'persona', 'role'],
    system_prompt: ['prompt', 'instructions', 'mandate'],
    model_name: ['model'],
    parameters: ['params', 'inputs'],
    with: ['params', 'parameters', 'inputs'],
    tasks: ['steps', 'jobs'],
    id: ['name'],
    when: ['if', 'condition'],
    base_url: ['url', 'endpoint'],
  }),
);

/**
 * Checks `value` against `schema` one field at a time, reporting every mistake and keeping all that is sound, so that
 * later checks can still run. A list keeps its positions. A key with no value counts as absent, and a single value
 * where a list belongs is a list of one.
 */
export function conform<T extends Schema>(schema: T, value: unknown, path: Path, reading: Reading) {
  return readerFor(schema, reading)(value, [...path]) as Draft<z.output<T>> | undefined;
}

/** Gives what is sound of a value. It is made once for a field, however many tasks have that field. */
type Reader = (value: unknown, path: Trail) => unknown;

/** The path of the value being read, changed in place: a path of its own would cost a field more than its check. */
type Trail = Path[number][];

function readUnder(step: Path[number], read: Reader, value: unknown, path: Trail): unknown {
  path.push(step);
  const sound = read(value, path);
  path.pop();
  return sound;
}

function readerFor(schema: Schema, reading: Reading): Reader {
  const { def } = (schema as z.core.$ZodTypes)._zod;
  switch (def.type) {
    case 'optional':
    case 'nonoptional':
      return readerFor(def.innerType, reading);
    case 'array':
      return listReader(def.element, reading);
    case 'object':
      return objectReader(def.shape, reading);
    case 'record':
      return recordReader(def.valueType, reading);
    case 'union':
      return (value, path) => {
        const shape = isRecord(value) ? 'object' : Array.isArray(value) && 'array';
        const option = def.options.find((candidate) => candidate._zod.def.type === shape);
        return (option ? readerFor(option, reading) : scalarReader(schema, reading))(value, path);
      };
    case 'unknown':
      return (value) => value;
    default:
      return scalarReader(schema, reading);
  }
}

function isAbsent(schema: Schema, value: unknown, reading: Reading): boolean {
  return value === null || value === undefined || isBlank(schema, value, reading);
}

function isBlank(schema: Schema, value: unknown, reading: Reading): boolean {
  if (typeof value !== 'string' || !reading.blank?.(value)) return false;
  const { def } = (schema as z.core.$ZodTypes)._zod;
  if ('innerType' in def) return isBlank(def.innerType, value, reading);
  return !['array', 'unknown'].includes(def.type) && !notesOf(schema).verbatim;
}

function listReader(schema: Schema, reading: Reading): Reader {
  const read = readerFor(schema, reading);
  return (value, path) => {
    const items: unknown[] = Array.isArray(value) ? value : [value];
    const result: unknown[] = [];
    for (let index = 0; index < items.length; index++) {
      if (isBlank(schema, items[index], reading)) continue;
      const sound = items === value ? readUnder(index, read, items[index], path) : read(value, path);
      // With no error to explain it, a gap is a choice that waits for a parameter.
      if (sound !== undefined || reading.report.failed) result.push(sound);
    }
    return result;
  };
}

function objectReader(shape: z.core.$ZodShape, reading: Reading): Reader {
  const { report } = reading;
  const known = Object.keys(shape);
  const required = known.filter((key) => shape[key]?._zod.def.type === 'nonoptional');
  const readers = new Map<string, Reader>();
  const learn = (key: string): Reader | undefined => {
    if (!known.includes(key)) return undefined;
    const field = shape[key] as Schema;
    const read = readerFor(field, reading);
    readers.set(key, (item, path) => (isAbsent(field, item, reading) ? undefined : readUnder(key, read, item, path)));
    return readers.get(key);
  };
  return (value, path) => {
    if (!isRecord(value)) return mismatch(MAPPING, value, path, report, true);
    const result: Record<string, unknown> = {};
    for (const key of Object.keys(value)) {
      const read = readers.get(key) ?? learn(key);
      const sound = read?.(value[key], path);
      if (sound !== undefined) result[key] = sound;
      else if (!read && !key.startsWith('x-') && key !== '$schema') {
        const ours = known.find((candidate) => OTHER_NAMES.get(candidate)?.includes(key) && !(candidate in value));
        report.error([...path, key], `Unknown key ${quote(key)}. ${report.suggest(ours ?? key, known)}`, 'key');
      }
    }
    for (const key of required) {
      if (key in result || !isAbsent(shape[key] as Schema, value[key], reading) || report.mentions(path, key)) continue;
      report.error(path, `"${key}" is missing. ${notesOf(shape[key] as Schema).description}`);
    }
    return result;
  };
}

function recordReader(schema: Schema, reading: Reading): Reader {
  const read = readerFor(schema, reading);
  return (value, path) => {
    if (!isRecord(value)) return mismatch(MAPPING, value, path, reading.report, true);
    const result: Record<string, unknown> = {};
    for (const [written, item] of Object.entries(value)) {
      const here = [...path, written];
      const key = reading.fill?.(written, here) ?? written;
      if (key === '__proto__') reading.report.error(here, '"__proto__" cannot be used as a name.', 'key');
      else result[key] = read(item ?? (schema._zod.def.type === 'object' ? {} : item), here);
    }
    return result;
  };
}

function scalarReader(schema: Schema, { report, fill, spelling }: Reading): Reader {
  const { expects = 'text', verbatim, confidential } = notesOf(schema);
  // Neighbours in a long list tend to say the same. Until one has, this equals nothing.
  let latestSound: unknown = Number.NaN;
  return (written, path) => {
    const value = typeof written === 'string' && fill && !verbatim ? fill(written, path) : written;
    if (value === undefined && written !== undefined) return schema._zod.def.type === 'string' ? written : undefined;
    if (value === latestSound || z.validate(schema, value)) {
      latestSound = value;
      return value;
    }
    const meant = otherReadings(value, spelling?.(path)).find((other) => z.validate(schema, other));
    return meant ?? mismatch(expects, value, path, report, confidential);
  };
}

/** A field's type decides how its value is read: `id: 7` is text, and `max_hops: "7"` is a number. */
function otherReadings(value: unknown, spelling: string | undefined): unknown[] {
  if (typeof value === 'number' || typeof value === 'boolean') return [spelling ?? String(value)];
  if (typeof value !== 'string') return [];
  return [readNumber(value), readBoolean(value), value.trim(), value.trim().toLowerCase()].filter(
    (other) => other !== undefined,
  );
}

export function readNumber(text: string): number | undefined {
  return /^[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?$/i.test(text.trim()) ? Number(text) : undefined;
}

export function readBoolean(text: string): boolean | undefined {
  if (/^(true|yes|on)$/i.test(text.trim())) return true;
  return /^(false|no|off)$/i.test(text.trim()) ? false : undefined;
}

function mismatch(expects: string, value: unknown, path: Path, report: Report, confidential = false): undefined {
  const key = path.findLast((step) => typeof step === 'string');
  const subject = key === undefined ? 'The file' : `${key === path.at(-1) ? '' : 'Each item of '}${quote(key)}`;
  const structured = typeof value === 'object' && value !== null;
  const found = structured || !confidential ? `, not ${describe(value)}` : '';
  const fix = structured && expects.startsWith('text') ? ' Put it in quotes, or under "|" if it has many lines.' : '';
  report.error(path, `${subject} must be ${expects}${found}.${fix}`);
}

function describe(value: unknown): string {
  if (value === null || value === undefined) return 'empty';
  if (typeof value === 'object') return Array.isArray(value) ? 'a list' : 'a mapping';
  return typeof value === 'string' ? quote(value) : typeof value === 'function' ? 'a function' : String(value);
}
