import { isRecord, type JsonSchema } from '../base/json.ts';
import { type Path, quote, type Report } from '../config/problems.ts';
import { celMessage, parseExpression } from './cel.ts';
import { referencesIn } from './references.ts';
import type { Task, Template } from './types.ts';

/** What the expressions of one task or node may refer to. */
export interface Reach {
  parameters: ReadonlyMap<string, unknown>;
  /** The tasks in `depends_on`. */
  tasks: ReadonlyMap<string, Task | undefined>;
  looping: boolean;
}

const RESULTS = { bool: 'true or false', list: 'a list' };

export function checkTemplate(template: Template | undefined, path: Path, reach: Reach, report: Report): void {
  if (!Array.isArray(template)) return;
  for (const part of template) if (typeof part !== 'string') checkExpression(part.expression, path, reach, report);
}

/** Finds bad syntax, a result of the wrong type, and references to what will not be there. */
export function checkExpression(
  expression: string,
  path: Path,
  reach: Reach,
  report: Report,
  result?: keyof typeof RESULTS,
): void {
  const fail = (message: string) => report.error(path, `In ${quote(expression)}: ${message}`, { text: expression });
  try {
    const parsed = parseExpression(expression);
    const faults = referencesIn(parsed).flatMap((chain) => faultIn(chain, reach, report) ?? []);
    for (const fault of faults) fail(fault);
    if (faults.length > 0) return;
    const { error, type = 'dyn' } = parsed.check();
    if (error) throw error;
    if (result && type !== 'dyn' && !type.startsWith(result))
      fail(`the result must be ${RESULTS[result]}, not ${type}.`);
  } catch (error) {
    const habit = /\b(and|or|not)\b|[^=!<>]=[^=]/.test(expression) ? ' CEL writes ==, &&, || and !.' : '';
    fail(`${celMessage(error)}.${habit}`);
  }
}

function faultIn([root = '', name, part, ...fields]: string[], reach: Reach, report: Report): string | undefined {
  if (root === 'item' || root === 'index') {
    return reach.looping ? undefined : `"${root}" exists only in the mandate and "with" of a task with "for_each".`;
  }
  if (root === 'params') {
    if (name === undefined || reach.parameters.has(name)) return undefined;
    return `there is no parameter ${quote(name)}. ${hyphenated(root, name, reach.parameters) ?? report.suggest(name, reach.parameters.keys())}`;
  }
  if (root !== 'tasks') {
    if (reach.parameters.has(root)) return `write params.${root} for the parameter.`;
    return reach.tasks.has(root) ? `write tasks.${root}.output for the output of that task.` : undefined;
  }
  if (name === undefined) return undefined;
  if (!reach.tasks.has(name)) {
    return `${quote(name)} is not in this task's "depends_on". ${hyphenated(root, name, reach.tasks) ?? 'Add it there.'}`;
  }
  if (part === undefined || part === 'status') return undefined;
  if (part !== 'output') return `a task has "output" and "status", not ${quote(part)}.`;
  const task = reach.tasks.get(name);
  if (!task || task.flow || fields.length === 0) return undefined;
  if (task.for_each) return `the output of ${quote(name)} is a list, one entry an item, so it has no fields.`;
  if (!task.output_schema) return `the output of ${quote(name)} is text. Give that task an "output_schema".`;
  return missingField(task.output_schema, fields, report);
}

function hyphenated(root: string, start: string, known: ReadonlyMap<string, unknown>): string | undefined {
  const name = [...known.keys()].find((candidate) => candidate.startsWith(`${start}-`));
  return name && `A name with a hyphen is written ${root}[${quote(name)}].`;
}

function missingField(schema: JsonSchema, [field, ...rest]: string[], report: Report): string | undefined {
  const { properties, additionalProperties, patternProperties, allOf, anyOf, oneOf, $ref, then } = schema;
  const open = additionalProperties || patternProperties || allOf || anyOf || oneOf || $ref || then;
  if (field === undefined || !isRecord(properties) || open) return undefined;
  if (!Object.hasOwn(properties, field)) {
    return `the "output_schema" has no field ${quote(field)}. ${report.suggest(field, Object.keys(properties))}`;
  }
  const inner = properties[field];
  return isRecord(inner) ? missingField(inner, rest, report) : undefined;
}
