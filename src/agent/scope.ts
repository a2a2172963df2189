import type { Persona } from '../config/types.ts';
import type { DagFlow, FlowDefinition, ParameterValue, Task } from '../flow/types.ts';
import { join, type Label, labelFrom, PUBLIC } from '../trust/label.ts';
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
  labelled: { name: string; spelling: string; label: Label }[];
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
      prefix: job.scope === undefined ? '' : `${job.scope.replace(/#\d+/g, '')}/`,
      input: record ? { text: record.output ?? '', label: record.label } : bench.spec.input,
      computed: record?.label ?? PUBLIC,
      labelled: flows.flatMap((each) => labelledParameters(each, each === flow ? params : each.values)),
    };
  });
}

function labelledParameters(flow: FlowDefinition, values: Scope['params']): Scope['labelled'] {
  return Object.entries(flow.parameters).flatMap(([name, { label = 'public' }]) => {
    if (label === 'public' || values[name] === undefined) return [];
    const spelling = JSON.stringify(String(values[name]).trim()).slice(1, -1);
    return { name, spelling, label: labelFrom(`parameter:${name}`, label, 'trusted') };
  });
}

/**
 * The label of part of a flow. A labelled parameter taints only the parts that hold its value or can compute with it,
 * so one secret parameter does not stop the tasks that never see it.
 */
export function labelOfPart({ labelled, computed }: Scope, part: unknown): Label {
  if (labelled.length === 0 && computed === PUBLIC) return PUBLIC;
  const text = JSON.stringify(part);
  const computes = /"(?:expression|when|for_each)":"(?:[^"\\]|\\.)*?params/.test(text);
  const seen = labelled.filter(({ spelling }) => computes || (spelling !== '' && text.includes(spelling)));
  return seen.reduce((label, parameter) => join(label, parameter.label), computes ? computed : PUBLIC);
}

export function tasksOf(bench: Workbench, flow: DagFlow): Map<string, Task> {
  return cached(bench, flow, () => new Map(flow.tasks.map((task) => [task.id, task])));
}

export function personasOf(bench: Workbench, flow: FlowDefinition): Map<string, Persona> {
  return cached(bench, flow.personas, () => new Map(Object.entries({ ...bench.spec.personas, ...flow.personas })));
}
