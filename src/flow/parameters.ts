import { conform, readBoolean, readNumber } from '../config/conform.ts';
import { quote, type Report } from '../config/problems.ts';
import type { Source } from '../config/source.ts';
import { parametersSchema } from './schema.ts';
import type { Parameter, ParameterValue } from './types.ts';

export const PARAMETER_NAME = /^[\p{L}\p{N}_][\p{L}\p{N}_.-]*$/u;

/** Stands for a value that the calling flow computes while running. */
export const COMPUTED = Symbol('computed');
/** Stands for a value that a check has to do without. */
export const UNKNOWN = Symbol('unknown');

export type Binding = ParameterValue | typeof COMPUTED | typeof UNKNOWN;

const EXPECTED = { string: 'text', integer: 'a whole number', number: 'a number', boolean: 'true or false' };

/** The value as the type that a parameter declares, or undefined if it is not of that type. */
export function asType(type: Parameter['type'], value: unknown): ParameterValue | undefined {
  if (typeof value !== 'string' && typeof value !== 'number' && typeof value !== 'boolean') return undefined;
  const text = String(value);
  if (type === 'string') return text;
  if (type === 'boolean') return readBoolean(text);
  const number = readNumber(text);
  return (type === 'integer' ? Number.isSafeInteger(number) : Number.isFinite(number)) ? number : undefined;
}

export function wrongType(name: string, { type, label = 'public' }: Parameter, value: unknown): string {
  const found = label === 'public' && typeof value !== 'object' ? `, not ${quote(String(value))}` : '';
  return `The parameter ${quote(name)} must be ${EXPECTED[type]}${found}.`;
}

export function declareParameters(written: unknown, spelling: Source['spelling'], report: Report) {
  const parameters: Record<string, Parameter> = {};
  const drafts = conform(parametersSchema, written ?? {}, ['parameters'], { report, spelling });
  for (const [name, draft] of Object.entries(drafts ?? {})) {
    const path = ['parameters', name];
    if (!PARAMETER_NAME.test(name)) {
      report.error(path, 'The name of a parameter may have only letters, digits, "_", "-" and ".".', 'key');
    }
    const spelled = ['number', 'boolean'].includes(typeof draft?.default)
      ? spelling?.([...path, 'default'])
      : undefined;
    // Digits that a number would lose, as in 01234, make an id.
    const usual = /^\d+$/.test(spelled ?? '') ? 'string' : (typeof (draft?.default ?? '') as Parameter['type']);
    const { default: fallback, type = usual, ...rest } = draft ?? {};
    if (!draft?.type && /^\d+\.\d+0$/.test(spelled ?? '')) {
      report.warn(
        [...path, 'default'],
        `${spelled} is read as ${fallback}. Put it in quotes to keep it, or add "type: number".`,
      );
    }
    const parameter: Parameter = { type, ...rest };
    parameters[name] = parameter;
    if (fallback === undefined) continue;
    parameter.default = asType(type, type === 'string' ? (spelled ?? fallback) : fallback);
    if (parameter.default === undefined) report.error([...path, 'default'], wrongType(name, parameter, fallback));
  }
  return parameters;
}

/** Whoever gives the values: a person, or the task that runs a sub-flow. */
export interface Caller {
  values: Readonly<Record<string, unknown>>;
  /** Reports a mistake in the value of one parameter. */
  complain(name: string, message: string): void;
  /** How to supply a missing value. Absent when values may be missing. */
  remedy?: (name: string) => string;
}

export function bindParameters(parameters: Record<string, Parameter>, caller: Caller, report: Report) {
  const given = new Map(Object.entries(caller.values).filter(([, value]) => value !== undefined));
  const bindings = new Map<string, Binding>();
  for (const name of given.keys()) {
    if (Object.hasOwn(parameters, name)) continue;
    caller.complain(name, `The flow has no parameter ${quote(name)}. ${report.suggest(name, Object.keys(parameters))}`);
  }
  for (const [name, parameter] of Object.entries(parameters)) {
    const value = given.has(name) ? given.get(name) : parameter.default;
    const bound = value === COMPUTED || value === UNKNOWN ? value : asType(parameter.type, value);
    bindings.set(name, bound ?? UNKNOWN);
    if (bound !== undefined) continue;
    if (value !== undefined) caller.complain(name, wrongType(name, parameter, value));
    else if (caller.remedy && !report.hasErrorUnder(['parameters', name])) {
      const purpose = parameter.description ? ` (${parameter.description.trim()})` : '';
      caller.complain(name, `The parameter ${quote(name)}${purpose} has no value. ${caller.remedy(name)}`);
    }
  }
  return bindings;
}
