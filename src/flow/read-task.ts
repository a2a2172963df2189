import { messageOf } from '../base/errors.ts';
import type { JsonSchema } from '../base/json.ts';
import { type Draft, readNumber } from '../config/conform.ts';
import { toSeconds } from '../config/fields.ts';
import { type Path, quote, type Report } from '../config/problems.ts';
import { type Context, dropAuto } from './context.ts';
import { COMPUTED, UNKNOWN } from './parameters.ts';
import type { DagFile } from './schema.ts';
import type { Condition, Task, Template } from './types.ts';

type TaskDraft = Draft<DagFile['tasks'][number]>;

/** What a task that runs a sub-flow may say. The rest describes an agent, and such a task has none. */
const SUB_FLOW_KEYS = 'id flow with mandate depends_on when for_each approval_required on_dependency_failure'.split(
  ' ',
);

/** Turns a task as written into a task as run. If the report has errors, the result is good only for further checks. */
export function readTask(draft: TaskDraft, path: Path, context: Context): Task {
  const { placeholders, report } = context;
  const {
    mandate = '',
    back_edges,
    verification,
    timeout,
    output_schema,
    when,
    for_each,
    flow,
    with: _,
    ...plain
  } = draft;
  const task = { id: '', specialist: '', depends_on: [], ...plain } as unknown as Task;
  task.mandate = placeholders.template(mandate, [...path, 'mandate'], for_each !== undefined);
  if (mandate && flow === undefined && typeof task.mandate === 'string' && task.mandate.trim() === '') {
    report.error([...path, 'mandate'], '"mandate" is blank once its parameters are filled in. Give them values.');
  }
  dropAuto(task, 'model');
  if (timeout !== undefined) task.timeout = toSeconds(timeout);
  if (verification) {
    task.verification = { agents: 2, threshold: 'majority', ...verification };
    dropAuto(task.verification, 'verifier_model');
  }
  if (back_edges) {
    task.back_edges = back_edges.map(({ target = '', condition = 'always', max_iterations = 3 } = {}, index) => ({
      target,
      condition: readCondition(condition, [...path, 'back_edges', index, 'condition'], context),
      max_iterations,
    }));
  }
  if (when !== undefined) task.when = placeholders.expression(when, [...path, 'when']);
  if (typeof for_each === 'string') task.for_each = placeholders.expression(for_each, [...path, 'for_each']);
  try {
    // A JSON list is also a CEL list.
    if (Array.isArray(for_each)) {
      task.for_each = JSON.stringify(placeholders.data(for_each, [...path, 'for_each']));
      checkNumbers(for_each, [...path, 'for_each'], context);
    }
    if (output_schema) task.output_schema = placeholders.data(output_schema, [...path, 'output_schema']) as JsonSchema;
  } catch (error) {
    report.error(path, messageOf(error));
  }
  const embedded = flow === undefined ? undefined : readSubFlow(flow, draft, path, context);
  if (embedded) task.flow = embedded;
  if (flow === undefined) checkAgentKeys(draft, path, report);
  else checkSubFlowKeys(draft, path, report);
  return task;
}

/** No field gives an item a type, so `3.10` or `007` may be a number, or a version or id that would lose its digits. */
function checkNumbers(value: unknown, path: Path, context: Context): void {
  if (typeof value === 'object' && value !== null) {
    for (const [key, item] of Object.entries(value))
      checkNumbers(item, [...path, Array.isArray(value) ? Number(key) : key], context);
  }
  const written = typeof value === 'number' ? context.spelling?.(path) : undefined;
  if (written === undefined || (Number.isFinite(value) && !/^[-+]?\d+$|^\d+\.\d+0$/.test(written))) return;
  const other = Number.isFinite(value) ? `, or write ${value}` : '';
  context.report.error(path, `${written} would be read as ${value}. Put it in quotes to keep it${other}.`);
}

function readCondition(written: string, path: Path, { placeholders, report }: Context): Condition {
  const text = placeholders.text(written, path) ?? 'always';
  const [head = '', ...tail] = text.split(':');
  const type = head.trim().toLowerCase();
  // A space after the colon is layout, unless a parameter brought it.
  const argument = tail.join(':').slice(/^[^:]*:(\s*)/.exec(written)?.[1]?.length);
  const score = readNumber(argument) ?? -1;
  if ((type === 'always' || type === 'criteria_missing') && tail.length === 0) return { type };
  if (type === 'score_below' && score >= 0 && score <= 100) return { type, score };
  if (type === 'output_contains' && argument !== '') return { type, text: argument };
  const forms = 'always, criteria_missing, score_below:N with N from 0 to 100, or output_contains:TEXT';
  report.error(path, `${quote(text)} is not a condition. Write ${forms}.`);
  return { type: 'always' };
}

function readSubFlow(reference: string, draft: TaskDraft, path: Path, context: Context): Task['flow'] {
  const { placeholders, report } = context;
  const values: Record<string, unknown> = {};
  const computed: Record<string, Template> = {};
  for (const [name, value] of Object.entries(draft.with ?? {})) {
    const here = [...path, 'with', name];
    if (typeof value !== 'string') values[name] = value === undefined ? UNKNOWN : (context.spelling?.(here) ?? value);
    else {
      const template = placeholders.template(value, here, draft.for_each !== undefined);
      if (Array.isArray(template)) computed[name] = template;
      values[name] = Array.isArray(template) ? COMPUTED : placeholders.lacksValue(value) ? UNKNOWN : template;
    }
  }
  if (placeholders.lacksValue(reference)) {
    return void report.warn([...path, 'flow'], 'This sub-flow cannot be checked until its parameter has a value.');
  }
  const caller = {
    values,
    complain: (name: string, message: string) => report.error([...path, 'with', name], message, 'key'),
    remedy: () => 'Give it under "with".',
  };
  const embedded = context.embed(reference, caller, [...path, 'flow']);
  return embedded && { ...embedded, with: computed };
}

function checkSubFlowKeys(draft: TaskDraft, path: Path, report: Report): void {
  for (const key of Object.keys(draft).filter((written) => !SUB_FLOW_KEYS.includes(written))) {
    report.error([...path, key], `"${key}" has no effect on a task with "flow". Set it inside that flow.`, 'key');
  }
}

function checkAgentKeys(draft: TaskDraft, path: Path, report: Report): void {
  const refuse = (key: string, message: string) => report.error([...path, key], message, 'key');
  const miss = (key: string, purpose: string) =>
    report.mentions(path, key) || report.error(path, `"${key}" is missing. ${purpose}`);
  if (draft.specialist === undefined) miss('specialist', 'It names a persona, such as analyst.');
  if (draft.mandate === undefined) miss('mandate', 'It says what to do.');
  if (draft.with) refuse('with', '"with" gives parameters to a sub-flow, and this task has no "flow".');
  if (draft.generates_tasks) {
    for (const key of ['output_schema', 'declassify', 'for_each'] as const)
      if (draft[key]) refuse(key, `A planner's output is its plan, so it cannot have "${key}".`);
  } else if (draft.grants) refuse('grants', '"grants" is for planners. Add "generates_tasks: true".');
  draft.back_edges?.forEach((edge, index) => {
    if (edge?.condition?.trim() !== 'criteria_missing' || draft.success_criteria?.length) return;
    report.warn(
      [...path, 'back_edges', index, 'condition'],
      'This edge never fires: the task has no "success_criteria".',
    );
  });
}
