import type { Limits } from '../config/types.ts';
import { lineOf } from '../flow/agent-rules.ts';
import type { FlowDefinition } from '../flow/types.ts';
import { dagMachine } from './dag.ts';
import type { DagShape } from './dag-shape.ts';
import { type HandoffShape, handoffMachine } from './handoff.ts';
import { iterativeMachine } from './iterative.ts';
import type { Machines, Plan } from './machine.ts';

const USUAL_HOPS = 10;

export const FLOW_MACHINES: Machines = { dag: dagMachine, handoff: handoffMachine, iterative: iterativeMachine };

/** A flow's shape, without its text. */
export function planFor(flow: FlowDefinition, limits: Pick<Limits, 'generated_tasks'>): Plan {
  if (flow.kind === 'handoff') {
    return {
      machine: 'handoff',
      shape: { entry: flow.entry, maxHops: flow.max_hops ?? USUAL_HOPS } satisfies HandoffShape,
    };
  }
  if (flow.kind === 'iterative') {
    const { max_rounds, min_delta, max_items_per_round, scout_mode } = flow;
    return { machine: 'iterative', shape: { max_rounds, min_delta, max_items_per_round, scout_mode } };
  }
  const tasks = flow.tasks.map((task) => ({
    id: task.id,
    dependsOn: task.depends_on,
    tolerant: task.on_dependency_failure === 'continue' || undefined,
    expands: task.generates_tasks || task.for_each !== undefined || undefined,
    loops: task.back_edges?.map(({ target, max_iterations }) => ({ target, limit: max_iterations })),
    line: lineOf(task),
  }));
  const shape: DagShape = {
    tasks,
    maxHops: flow.max_hops,
    generatedTasks: limits.generated_tasks,
    coverage: flow.coverage,
  };
  return { machine: 'dag', shape };
}
