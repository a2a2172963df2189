import { isRecord } from '../base/json.ts';
import type { TaskInput, TaskResultRef } from '../engine/dag-shape.ts';
import type { Scope as ExpressionScope } from '../flow/expression.ts';
import { referencesIn } from '../flow/references.ts';
import type { Task } from '../flow/types.ts';
import type { JobRecord } from '../journal/events.ts';
import { nameSome } from './coverage.ts';
import type { JobContext } from './job.ts';
import type { Scope } from './scope.ts';
import type { Section } from './thread.ts';
import { cached } from './workbench.ts';

/** For each input of a job, its record if it has a result to give. */
export type InputRecords = (JobRecord | undefined)[];

export interface TaskInputs {
  sections: Section[];
  /** The inputs that failed or were skipped, as a sentence. */
  missing?: string;
  records: InputRecords;
}

/** A plan or list that was expanded into tasks is left out above this size: passing it on would make cost quadratic. */
const LONGEST_SHARED = 4000;
const SHARED_OUT = '(A long list of work, shared out among other tasks.)';

/** Reads what a task is given: the flow's input, its dependencies' outputs, and any feedback from a loop. */
export async function readInputs(job: JobContext<TaskInput>, scope: Scope, task: Task): Promise<TaskInputs> {
  const { inputs, from } = job.input;
  const sections: Section[] = [];
  const records: InputRecords = [];
  const absent: TaskResultRef[] = [];
  // What a sub-flow is handed may be sensitive, so there it goes only where the flow begins.
  if (scope.input && from?.kind !== 'plan' && (scope.path.length === 0 || inputs.length === 0)) {
    job.absorb(scope.input.label);
    if (scope.input.text) sections.push({ title: 'Input', text: scope.input.text });
  }
  for (const input of inputs) {
    const { task: id, status, ref } = input;
    const partial = status === 'failed' && ref !== undefined && (await job.bench.log.record(ref))?.output !== undefined;
    const record = ref !== undefined && (status === 'completed' || partial) ? await job.read(ref) : undefined;
    records.push(record);
    if (status === 'failed' || status === 'skipped') absent.push(input);
    if (record?.output === undefined) continue;
    const title = `Result of "${id}"`;
    const text = record.output.length > LONGEST_SHARED ? shortened(job, task, id, record) : undefined;
    sections.push(text === undefined ? { title, text: record.output, ref } : { title, text });
  }
  const missing = absent.length > 0 ? nameSome(absent.map(({ task: id, status }) => `${id} (${status})`)) : undefined;
  if (missing) sections.push({ title: 'Missing', text: `These tasks gave no full result: ${missing}.` });
  return { sections, missing, records };
}

/** The inputs as expressions see them, by task. */
export function inputValues({ input }: JobContext<TaskInput>, records: InputRecords): ExpressionScope['tasks'] {
  const tasks: Record<string, { output: unknown; status: string }> = Object.create(null);
  input.inputs.forEach(({ task, status }, index) => {
    const record = records[index];
    tasks[task] = { output: record ? resultValue(record) : null, status: status === 'not_taken' ? 'skipped' : status };
  });
  return tasks;
}

/** An input without the plan or the long list that was shared out from it, if it holds one. The rest of it stays. */
function shortened(
  { bench, input }: JobContext<TaskInput>,
  task: Task,
  id: string,
  record: JobRecord,
): string | undefined {
  if (isPlan(record)) return SHARED_OUT;
  if (input.from?.kind !== 'list') return undefined;
  return cached(bench, `shortened ${input.from.ref} ${id}`, () => {
    const value = resultValue(record);
    const lists = referencesIn(task.for_each as string)
      .filter(([variable, name, part]) => variable === 'tasks' && name === id && part === 'output')
      .map((chain) => chain.slice(3).reduce((held, field) => (isRecord(held) ? held[field] : undefined), value))
      .filter((list) => JSON.stringify(list)?.length > LONGEST_SHARED);
    if (lists.length === 0) return undefined;
    return JSON.stringify(value, (_key, part: unknown) => (lists.includes(part) ? SHARED_OUT : part));
  });
}

const isPlan = (record: JobRecord): boolean =>
  (record.outcome.facts as { planned?: unknown } | undefined)?.planned !== undefined;

/** A result as expressions see it. */
export const resultValue = (record: JobRecord): unknown =>
  record.data === undefined || isPlan(record) ? (record.output ?? null) : record.data;

/** Why a back-edge sent the work here again. */
export async function readFeedback(job: JobContext<TaskInput>): Promise<Section[]> {
  const { feedback } = job.input;
  if (!feedback) return [];
  const { output = '', notes = [], label, taint } = await job.read(feedback.ref);
  const own = job.task === feedback.task || job.task.endsWith(`/${feedback.task}`);
  // A judge's notes on a declassified task were never declassified.
  const shownNotes = taint && !own ? [] : notes;
  job.absorb(shownNotes.length > 0 ? (taint ?? label) : label);
  return [
    {
      title: own ? 'Your previous result' : `Feedback from "${feedback.task}" on the previous round`,
      text: output,
      ref: feedback.ref,
    },
    {
      title: 'This is another round',
      text: [...shownNotes, 'Improve on the previous round, and answer again in full.'].join('\n'),
    },
  ];
}
