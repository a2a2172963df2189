import type { Condition, DagFlow, FlowDefinition, HandoffFlow, IterativeFlow, Task } from './types.ts';

/** Something to draw, whatever it came from. All text is plain; the drawing functions escape it. */
export interface Graph {
  title?: string;
  nodes: GraphNode[];
  edges: GraphEdge[];
}

export interface GraphNode {
  id: string;
  /** The id by default. */
  label?: string;
  /** A second, smaller line. */
  detail?: string;
  /** `terminal`: where a run starts or ends. `many`: stands for several steps. `decision`: may or may not go on. */
  shape?: 'step' | 'terminal' | 'many' | 'decision';
}

export interface GraphEdge {
  from: string;
  to: string;
  label?: string;
  /** Taken only sometimes, as a loop or a handoff is. */
  dashed?: boolean;
}

export function flowGraph(flow: FlowDefinition): Graph {
  const parts = flow.kind === 'dag' ? dagGraph(flow) : flow.kind === 'handoff' ? handoffGraph(flow) : roundGraph(flow);
  return { title: flow.name, ...parts };
}

/** A condition as a flow file writes it. */
export function showCondition(condition: Condition): string {
  if (condition.type === 'score_below') return `${condition.type}:${condition.score}`;
  return condition.type === 'output_contains' ? `${condition.type}:${condition.text}` : condition.type;
}

function dagGraph({ tasks }: DagFlow): Graph {
  const planners = new Set(tasks.filter((task) => task.generates_tasks).map((task) => task.id));
  const planned = (id: string) => `${id}#planned`;
  const nodes = tasks.flatMap((task): GraphNode[] => [
    taskNode(task),
    ...(task.generates_tasks ? [{ id: planned(task.id), label: 'planned tasks', shape: 'many' as const }] : []),
  ]);
  const edges = tasks.flatMap(({ id, depends_on, back_edges = [], generates_tasks }): GraphEdge[] => [
    ...depends_on.map((from) => ({ from: planners.has(from) ? planned(from) : from, to: id })),
    ...(generates_tasks ? [{ from: id, to: planned(id) }] : []),
    ...back_edges.map(({ target, condition, max_iterations }) => ({
      from: id,
      to: target,
      label: `${showCondition(condition)}, up to ${max_iterations}×`,
      dashed: true,
    })),
  ]);
  return { nodes, edges };
}

function taskNode({ id, specialist, flow, when, for_each, verification, approval_required }: Task): GraphNode {
  const facts = [
    flow ? `flow ${flow.definition.name}` : specialist,
    when && `when ${when}`,
    for_each && `for each of ${for_each}`,
    verification && `verified by ${verification.agents}`,
    approval_required && 'after approval',
  ];
  const shape = for_each || flow ? 'many' : when ? 'decision' : 'step';
  return { id, detail: facts.filter(Boolean).join(', '), shape };
}

function handoffGraph({ entry, nodes, edges }: HandoffFlow): Graph {
  return {
    nodes: [
      { id: '#request', label: 'request', shape: 'terminal' },
      ...nodes.map(({ id, model_name }) => ({ id, detail: model_name })),
    ],
    edges: [
      { from: '#request', to: entry },
      ...edges.map(({ from, to, description }) => ({ from, to, label: description, dashed: true })),
    ],
  };
}

function roundGraph(flow: IterativeFlow): Graph {
  return {
    nodes: [
      { id: 'scout', detail: flow.scout_mode === 'model' ? flow.scout_specialist : 'every file' },
      { id: 'map', detail: `${flow.map_specialist}, ${flow.max_items_per_round} items a round`, shape: 'many' },
      { id: 'reduce', detail: flow.reduce_specialist },
    ],
    edges: [
      { from: 'scout', to: 'map' },
      { from: 'map', to: 'reduce' },
      { from: 'reduce', to: 'scout', label: 'next round', dashed: true },
    ],
  };
}
