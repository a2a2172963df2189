import type { Persona } from '../config/types.ts';
import { type LabelledParameter, labelByParameters, labelledParameters } from '../flow/parameter-labels.ts';
import type { DagFlow, FlowDefinition, ParameterValue, Task } from '../flow/types.ts';
import { taskOfJob } from '../journal/contract.ts';
import { type Label, PUBLIC } from '../trust/label.ts';
import type { JobContext } from './job.ts';
import { cached, type Workbench } from './workbench.ts';

/** The flow that a job belongs to: the run's own, or a sub-flow. */
export interface Scope<Flow extends FlowDefinition = FlowDefinition> {
  flow: Flow;
  /** The tasks that lead to it from the run's flow. */
  path: string[];
  params: Record<string, ParameterValue>;
  /** What its tasks' ids begin with in the run. */
  prefix: string;
  /** The run's input, or what the calling task passed on. */
  input?: { text: string; label: Label };
  /** The label of the parameters that were computed while running. */
  computed: Label;
  labelled: LabelledParameter[];
}

/** The `data` of the job that opened a sub-flow. Its `output` is the sub-flow's input. */
export interface Opening {
  path: string[];
  params: Scope['params'];
}

export function scopeOf<Flow extends FlowDefinition>({ bench, job }: JobContext): Promise<Scope<Flow>> {
  return cached(bench, `scope ${job.scope ?? ''}`, async () => {
    const record = job.scope === undefined ? undefined : await bench.log.record(job.scope);
    const opening = record?.data as Opening | undefined;
    const flows = [bench.spec.flow as FlowDefinition];
    for (const id of opening?.path ?? [])
      flows.push(tasksOf(bench, flows.at(-1) as DagFlow).get(id)?.flow?.definition as FlowDefinition);
    const flow = flows.at(-1) as Flow;
    const params = opening?.params ?? flow.values;
    return {
      flow,
      path: opening?.path ?? [],
      params,
      prefix: job.scope === undefined ? '' : `${taskOfJob(job.scope)}/`,
      input: record ? { text: record.output ?? '', label: record.label } : bench.spec.input,
      computed: record?.label ?? PUBLIC,
      labelled: flows.flatMap((each) => labelledParameters(each, each === flow ? params : each.values)),
    };
  });
}

/** The label that part of a flow has from its parameters. */
export function labelOfPart({ labelled, params, computed }: Scope, part: unknown): Label {
  return labelByParameters(part, labelled, params, computed);
}

export function tasksOf(bench: Workbench, flow: DagFlow): Map<string, Task> {
  return cached(bench, flow, () => new Map(flow.tasks.map((task) => [task.id, task])));
}

export function personasOf(bench: Workbench, flow: FlowDefinition): Map<string, Persona> {
  return cached(bench, flow.personas, () => new Map(Object.entries({ ...bench.spec.personas, ...flow.personas })));
}
