import { canonicalJson } from '../base/json.ts';
import type { Persona } from '../config/types.ts';
import type { GatherInput, TaskFacts, TaskInput } from '../engine/dag-shape.ts';
import { planFor } from '../engine/plan.ts';
import { hasPrelude } from '../flow/agent-rules.ts';
import { type Scope as ExpressionScope, evaluate, render, showTemplate, subFlowValues } from '../flow/expression.ts';
import { placesItem } from '../flow/references.ts';
import type { DagFlow, Task } from '../flow/types.ts';
import { exceeds, type Label, labelFrom } from '../trust/label.ts';
import { nameSome } from './coverage.ts';
import type { JobContext, JobResult } from './job.ts';
import { approvalId } from './job.ts';
import type { GeneratedTask } from './plan-reading.ts';
import { labelOfPart, type Opening, personasOf, type Scope, scopeOf, tasksOf } from './scope.ts';
import { type InputRecords, inputValues, readFeedback, readInputs, resultValue } from './task-inputs.ts';
import { type Assignment, work } from './task-work.ts';
import { renderSections, type Section } from './thread.ts';
import { cached } from './workbench.ts';

const LONGEST_LIST = 10_000;

/** One task of a DAG: decides whether and how it runs, then has its agent do the work. */
export async function taskJob(job: JobContext<TaskInput>): Promise<JobResult> {
  const { bench, input } = job;
  const { from } = input;
  const scope = await scopeOf<DagFlow>(job);
  const origin = from && ((await job.read(from.ref)).data as unknown[])[from.index];
  const written = tasksOf(bench, scope.flow).get(input.written) as Task;
  const task = from?.kind === 'plan' ? (origin as GeneratedTask) : written;
  const persona = personasOf(bench, scope.flow).get(task.specialist) as Persona;
  const { sections, records, missing } = await readInputs(job, scope, task);
  job.absorb(labelOfPart(scope, [task.flow ? { ...task, flow: task.flow.with } : task, persona]));
  const mandate = typeof task.mandate === 'string' ? task.mandate : '';
  const assignment: Assignment = {
    job,
    scope,
    task,
    persona,
    mandate,
    grants: written.grants,
    inputs: sections,
    item: [],
  };
  const instead =
    (typeof task.mandate !== 'string' || hasPrelude(task)) && (await prelude(assignment, records, origin));
  if (instead) return instead;

  const result = await work(assignment);
  if (result.status && result.status !== 'completed') return result;
  if (task.declassify) return declassified(job, task, result);
  if (missing && result.data === undefined && !result.rerun?.reused)
    result.output += `\n\nMissing from this result: ${missing}.`;
  if (missing) job.warn(`It ran without: ${missing}.`);
  return result;
}

/** All that comes before the work. Completes the assignment, or gives the result of a task that needs no agent. */
async function prelude(assignment: Assignment, records: InputRecords, origin: unknown): Promise<JobResult | undefined> {
  const { job, scope, task } = assignment;
  const { from } = job.input;
  const variables: ExpressionScope = { params: scope.params, tasks: inputValues(job, records) };
  if (from?.kind === 'list') {
    Object.assign(variables, { item: origin, index: from.index });
    if (cached(job.bench, task, () => showsItem(task)))
      assignment.item = [{ title: 'Your item', text: typeof origin === 'string' ? origin : JSON.stringify(origin) }];
  } else {
    const taken = task.when === undefined || (await evaluate(task.when, variables));
    if (typeof taken !== 'boolean')
      throw new Error(`"when" must give true or false, and gave ${JSON.stringify(taken)}.`);
    if (!taken)
      return { status: 'skipped', facts: { notTaken: true } satisfies TaskFacts, reason: 'its "when" is false' };
    const items = task.for_each === undefined ? undefined : listIn(await evaluate(task.for_each, variables));
    if (task.approval_required)
      await seekApproval(job, task, items ? showTemplate(task.mandate) : await render(task.mandate, variables), items);
    if (items) return { data: items, facts: { items: items.length } satisfies TaskFacts };
  }
  const mandate = await render(task.mandate, variables);
  assignment.mandate = mandate;
  if (!task.flow) return undefined;
  const { inputs, item } = assignment;
  const handed = [...inputs, ...(await readFeedback(job)), ...(mandate ? [{ text: mandate }] : []), ...item];
  return openSubFlow(job, scope, task, handed, variables);
}

/** Whether the engine has to show a `for_each` task its item, since the flow puts it nowhere. */
export function showsItem({ mandate, flow }: Task): boolean {
  return ![mandate, ...Object.values(flow?.with ?? {})].some(placesItem);
}

function listIn(value: unknown): unknown[] {
  if (!Array.isArray(value))
    throw new Error(
      `"for_each" must give a list, and gave ${value === null ? 'null' : `a value of type ${typeof value}`}.`,
    );
  if (value.length > LONGEST_LIST)
    throw new Error(`"for_each" gave ${value.length} items, and the limit is ${LONGEST_LIST}.`);
  return value;
}

async function seekApproval(job: JobContext, task: Task, mandate: string, items?: unknown[]): Promise<void> {
  const approved = await job.ask({
    id: approvalId(job.job.key, mandate),
    task: job.task,
    kind: 'task',
    reason: `The task "${job.task}" needs approval before it starts.`,
    arguments: { mandate: mandate || undefined, flow: task.flow?.file, items },
  });
  if (!approved) throw new Error('A person denied it.');
}

async function openSubFlow(
  job: JobContext,
  scope: Scope,
  task: Task,
  sections: Section[],
  variables: ExpressionScope,
): Promise<JobResult> {
  const flow = task.flow as NonNullable<Task['flow']>;
  const data: Opening = { path: [...scope.path, task.id], params: await subFlowValues(flow, variables) };
  const output = sections.length === 1 ? (sections[0]?.text as string) : renderSections(sections);
  return { data, output, opens: planFor(flow.definition, job.bench.config.limits) };
}

/** The loader has made sure that the schema allows only fixed choices; writing the value anew drops all else. */
function declassified(job: JobContext, task: Task, result: JobResult): JobResult {
  const level = task.declassify as Label['confidentiality'];
  const output = canonicalJson(result.data);
  const taint = job.label;
  if (!exceeds(taint.confidentiality, level)) return { ...result, output };
  job.audit({ action: 'declassify', decision: 'declassified', target: level });
  const label = labelFrom(`declassified:${job.task}`, level, taint.integrity);
  return { ...result, output, data: JSON.parse(output), label, taint };
}

/** Joins the results of a `for_each` task's items into one list, in the items' order. */
export async function gatherJob(job: JobContext<GatherInput>): Promise<JobResult> {
  const { parts, ref } = job.input;
  const declassifies = parts.length > 0 && (await job.bench.log.record(parts[0]?.ref ?? ''))?.taint !== undefined;
  if (!declassifies) await job.read(ref);
  const data: unknown[] = [];
  for (const part of parts)
    data.push(part.status === 'completed' && part.ref ? resultValue(await job.read(part.ref)) : null);
  const output = JSON.stringify(data, null, 1);
  const failed = parts.filter(({ status }) => status !== 'completed').map(({ task }) => task);
  if (failed.length === 0) return { output, data };
  return {
    status: 'failed',
    output,
    data,
    error: `${failed.length} of ${parts.length} items did not complete: ${nameSome(failed)}.`,
  };
}
