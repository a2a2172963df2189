import { USUAL_TURNS } from '../agent/conversation.ts';
import type { JobContext } from '../agent/job.ts';
import { isLocal } from '../agent/mcp-tools.ts';
import { nodeModel } from '../agent/mesh.ts';
import { Planner } from '../agent/planner.ts';
import { personasOf, type Scope } from '../agent/scope.ts';
import { showsItem } from '../agent/task.ts';
import { instructionsFor } from '../agent/task-work.ts';
import { renderSections, type Section } from '../agent/thread.ts';
import { type ToolWishes, toolsetFor } from '../agent/toolset.ts';
import type { Workbench } from '../agent/workbench.ts';
import { aliasChain } from '../config/aliases.ts';
import { serverName } from '../config/server-trust.ts';
import type { Persona } from '../config/types.ts';
import type { TaskInput } from '../engine/dag-shape.ts';
import type { HandoffShape } from '../engine/handoff.ts';
import { planFor } from '../engine/plan.ts';
import { toolsOfNode, toolsOfTask } from '../flow/agent-rules.ts';
import { sortTasks } from '../flow/dependencies.ts';
import { evaluate, showTemplate } from '../flow/expression.ts';
import type { DagFlow, FlowDefinition, HandoffFlow, IterativeFlow, Task } from '../flow/types.ts';
import type { Journal, RunLog } from '../journal/types.ts';
import type { ModelChoice } from '../models/types.ts';
import { PUBLIC } from '../trust/label.ts';
import { allTools, closeBench, openBench } from './bench.ts';
import { type CallRange, callsOfTask, sumOf, times } from './call-range.ts';
import { type FlowInput, flowSpec } from './flow-spec.ts';
import { Runner, type RunnerOptions } from './runner.ts';

/** What one task, node or stage would be given. */
export interface TaskPreview {
  id: string;
  /** 1 for a task that can start at once, else one more than the latest of those that it waits for. */
  stage: number;
  depends_on: string[];
  /** Absent for a task that runs a sub-flow, whose own tasks follow it. */
  model?: string;
  /** The tools of an MCP server are listed as `server.*`, since no server is started. */
  tools: string[];
  system?: string;
  /** What only a run can supply stands between ‹ and ›, or as `{{ expression }}`. */
  prompt?: string;
  calls: CallRange;
  /** Conditions, loops, approvals and the like. */
  notes: string[];
}

export interface DryRun {
  dry_run: true;
  name: string;
  kind: FlowDefinition['kind'];
  workspace: string;
  /** In an order in which they could run. */
  tasks: TaskPreview[];
  calls: CallRange;
}

/** Tells what a run would do. It contacts no model or server, and stores nothing. Throws as a real start would. */
export async function dryRun(
  flow: FlowDefinition,
  given: FlowInput = {},
  options: RunnerOptions = {},
): Promise<DryRun> {
  const equipment = new Runner(options).equipment({});
  const input = given.input ?? (flow.kind === 'handoff' ? '‹the request›' : undefined);
  const spec = flowSpec(flow, { ...given, input }, equipment.config, allTools(equipment));
  // Only a job's steps and an MCP server's listing are recorded, and a preview has neither.
  const nowhere = {} as RunLog & Journal;
  const bench = openBench(equipment, { id: 'dry-run', spec, settings: {}, log: nowhere, journal: nowhere });
  try {
    const { tasks, calls } = await new Preview(bench, options).of(flow, spec.input?.text);
    return { dry_run: true, name: flow.name, kind: flow.kind, workspace: spec.workspace, tasks, calls };
  } finally {
    await closeBench(bench);
  }
}

type Part = Pick<DryRun, 'tasks' | 'calls'>;

class Preview {
  constructor(
    private readonly bench: Workbench,
    private readonly options: RunnerOptions,
  ) {}

  async of(flow: FlowDefinition, input: string | undefined): Promise<Part> {
    if (flow.kind === 'handoff') return this.handoff(flow, input);
    return flow.kind === 'dag' ? this.dag(flow, input) : this.iterative(flow);
  }

  private async dag(flow: DagFlow, input: string | undefined): Promise<Part> {
    const positions = new Map(flow.tasks.map(({ id }, position) => [id, position]));
    const { order } = sortTasks(flow.tasks.map((task) => task.depends_on.map((id) => positions.get(id) as number)));
    const backEdges = flow.tasks.flatMap((task) => task.back_edges ?? []);
    const placed = new Map<string, { stage: number; certain: boolean; loops: Set<(typeof backEdges)[number]> }>();
    const groups: (Part & { stage: number })[] = [];
    for (const task of order.map((position) => flow.tasks[position] as Task)) {
      const before = task.depends_on.flatMap((id) => placed.get(id) ?? []);
      const stage = before.reduce((latest, need) => Math.max(latest, need.stage), 0) + 1;
      const taken = task.when === undefined || (await settled(task.when, flow));
      const certain = taken === true && (before.length === 0 || before.some((need) => need.certain));
      const loops = new Set([
        ...before.flatMap((need) => [...need.loops]),
        ...backEdges.filter(({ target }) => target === task.id),
      ]);
      placed.set(task.id, { stage, certain, loops });

      const items = task.for_each === undefined ? [task] : await settled(task.for_each, flow);
      const copies = Array.isArray(items) ? { min: items.length, max: items.length } : { min: 0, max: null };
      const rounds = [...loops].reduce((sum, edge) => sum + edge.max_iterations, 1);
      const repeats = times(copies, { min: certain ? 1 : 0, max: taken === false ? 0 : rounds });
      const { tasks, calls } = await this.task(flow, task, input);
      const scaled = tasks.map((each) => ({ ...each, stage, calls: times(each.calls, repeats) }));
      groups.push({ stage, tasks: scaled, calls: times(calls, repeats) });
    }
    groups.sort((a, b) => a.stage - b.stage);
    return { tasks: groups.flatMap(({ tasks }) => tasks), calls: sumOf(groups.map(({ calls }) => calls)) };
  }

  /** One turn of a task, or of its sub-flow. */
  private async task(flow: DagFlow, task: Task, input: string | undefined): Promise<Part> {
    const common = { id: task.id, stage: 1, depends_on: task.depends_on, notes: notesOn(task) };
    if (task.flow) {
      const { tasks, calls } = await this.of(task.flow.definition, `‹what "${task.id}" passes on›`);
      const within = (id: string): string => `${task.id}/${id}`;
      const inner = tasks.map((each) => ({ ...each, id: within(each.id), depends_on: each.depends_on.map(within) }));
      return { tasks: [{ ...common, tools: [], calls }, ...inner], calls };
    }
    const persona = personasOf(this.bench, flow).get(task.specialist) as Persona;
    const mandate = showTemplate(task.mandate);
    const tools = await this.tools({
      ...toolsOfTask(task, persona),
      flow,
      mentions: mandate + persona.system_prompt,
    });
    const takesInput = !!input && (flow === this.bench.spec.flow || task.depends_on.length === 0);
    const sections: (Section | false | undefined)[] = [
      takesInput && { title: 'Input', text: input },
      ...task.depends_on.map((id) => ({ title: `Result of "${id}"`, text: '‹its output›' })),
      task.file_tree && { title: 'Files of the project', text: '‹the list of files›' },
      ...(task.files ?? []).map((path) => ({ text: `‹the text of ${path}›` })),
      ...instructionsFor(task, mandate),
      task.for_each !== undefined && showsItem(task) && { title: 'Your item', text: '‹the item›' },
      task.generates_tasks && this.planInstructions(flow, task),
    ];
    const calls = callsOfTask(task, tools.length > 0);
    const prompt = renderSections(sections.filter((section) => !!section));
    const model = this.model({ name: task.model ?? persona.model });
    return { tasks: [{ ...common, model, tools, system: persona.system_prompt, prompt, calls }], calls };
  }

  private async handoff(flow: HandoffFlow, input: string | undefined): Promise<Part> {
    const tasks: TaskPreview[] = [];
    const stages = new Map([[flow.entry, 1]]);
    for (const [id, stage] of stages) {
      const node = flow.nodes.find((each) => each.id === id) as HandoffFlow['nodes'][number];
      const edges = flow.edges.filter(({ from }) => from === id);
      for (const { to } of edges) if (!stages.has(to)) stages.set(to, stage + 1);
      const written = showTemplate(node.system_prompt ?? '');
      const tools = await this.tools({ ...toolsOfNode(node), flow, mentions: written });
      if (edges.length > 0) tools.push('handoff');
      tasks.push({
        id,
        stage,
        depends_on: [],
        model: this.model(nodeModel(node)),
        tools,
        system: edges.length > 0 ? `${written.trimEnd()}\n\n‹when and where to hand off›` : written,
        prompt: stage === 1 ? input : `${input}\n\n‹what the node before it asks for›`,
        calls: { min: stage === 1 ? 1 : 0, max: tools.length > 0 ? (node.max_iterations ?? USUAL_TURNS.node) : 1 },
        notes: edges.length > 0 ? [`may hand off to ${edges.map(({ to }) => to).join(', ')}`] : [],
      });
    }
    const { maxHops } = planFor(flow, this.bench.config.limits).shape as HandoffShape;
    const returns = flow.edges.some(({ from, to }) => (stages.get(to) ?? 0) <= (stages.get(from) ?? -1));
    const visits = Math.min(maxHops + 1, returns ? Infinity : Math.max(...stages.values()));
    return { tasks, calls: { min: 1, max: visits * Math.max(...tasks.map(({ calls }) => calls.max ?? 0)) } };
  }

  /** How often each stage runs, and on which files, depends on the workspace and on what is found. */
  private iterative(flow: IterativeFlow): Part {
    const stages = [
      ...(flow.scout_mode === 'model' ? [['scout', flow.scout_specialist, 'chooses the files of each round']] : []),
      ['map', flow.map_specialist, `examines up to ${flow.max_items_per_round} items a round`],
      ['reduce', flow.reduce_specialist, 'sums up the findings'],
    ] as [id: string, specialist: string, note: string][];
    const tasks = stages.map(([id, specialist, note], index): TaskPreview => {
      const persona = personasOf(this.bench, flow).get(specialist) as Persona;
      return {
        id,
        stage: index + 1,
        depends_on: stages.slice(Math.max(0, index - 1), index).map(([before]) => before),
        model: this.model({ name: flow.model ?? persona.model }),
        tools: [],
        system: persona.system_prompt,
        prompt: `${showTemplate(flow.mandate ?? flow.description ?? flow.name)}\n\n‹this stage's files, findings and format›`,
        calls: { min: 0, max: null },
        notes: [note],
      };
    });
    return { tasks, calls: { min: 0, max: null } };
  }

  private async tools(wishes: ToolWishes): Promise<string[]> {
    const local = wishes.tools?.filter((name) => isLocal(this.bench, name));
    const { specs } = await toolsetFor(this.bench, { ...wishes, tools: local, mcp_servers: [] });
    const served = wishes.tools?.filter((name) => !local?.includes(name));
    return [
      ...specs.map(({ name }) => name),
      ...(served ?? wishes.mcp_servers?.map((server) => `${serverName(server)}.*`) ?? []),
    ];
  }

  private model({ name, url }: ModelChoice): string {
    const { model, baseUrl } = this.options;
    if (typeof model === 'object') return 'generate' in model ? model.name : model.modelId;
    const chosen = aliasChain(model ?? name ?? 'default', this.bench.config.models).at(-1) as string;
    const server = baseUrl ?? (model === undefined ? url : undefined);
    return server ? `${chosen} at ${serverName(server)}` : chosen;
  }

  /** A planner's instructions come from the flow and the config alone, so the outline of a job is enough. */
  private planInstructions(flow: DagFlow, task: Task): Section {
    const job = { bench: this.bench, input: { written: task.id, inputs: [] }, absorb() {} };
    const scope: Scope<DagFlow> = { flow, path: [], params: flow.values, prefix: '', computed: PUBLIC, labelled: [] };
    return new Planner(job as unknown as JobContext<TaskInput>, scope, task, task.file_tree ? [] : undefined)
      .instructions;
  }
}

/** The value of an expression that needs only parameters. Undefined where only a run can tell. */
async function settled(expression: string, flow: DagFlow): Promise<unknown> {
  if (expression.includes('tasks')) return undefined;
  return evaluate(expression, { params: flow.values }).catch(() => undefined);
}

function notesOn(task: Task): string[] {
  return [
    task.when !== undefined && `only when ${task.when}`,
    task.for_each !== undefined && `once for each of ${task.for_each}`,
    task.approval_required && 'waits for approval',
    task.flow && `runs the flow ${task.flow.definition.name}`,
    task.generates_tasks && 'plans more tasks',
    !!task.success_criteria?.length && 'is scored by a judge',
    task.verification && `is checked by ${task.verification.agents} verifiers`,
    ...(task.back_edges ?? []).map(
      (edge) => `may send the work back to ${edge.target}, at most ${edge.max_iterations} times`,
    ),
  ].filter((note) => typeof note === 'string');
}
