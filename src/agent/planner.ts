import type { JsonSchema } from '../base/json.ts';
import { excerpt, nearest } from '../base/text.ts';
import type { PlannedTask, TaskInput } from '../engine/dag-shape.ts';
import { lineOf } from '../flow/agent-rules.ts';
import { showTemplate } from '../flow/expression.ts';
import type { DagFlow, Task } from '../flow/types.ts';
import { BUILT_IN_TOOLS } from '../trust/capabilities.ts';
import { describePersonas } from './introspection.ts';
import type { JobContext } from './job.ts';
import { isLocal } from './mcp-tools.ts';
import { type GeneratedTask, OUTSIDE, type PlanReading, type PlanRules, readPlan } from './plan-reading.ts';
import { labelOfPart, personasOf, type Scope, tasksOf } from './scope.ts';
import type { Section } from './thread.ts';
import { cached } from './workbench.ts';
import { batchBytes, batchFiles, type SourceFile } from './workspace.ts';

const MOST_LISTED_PATHS = 200;

/** What a planner is told, and how its reply becomes tasks. */
export class Planner {
  readonly instructions: Section;
  readonly schema: JsonSchema;
  private readonly rules: PlanRules;
  private readonly byPath = new Map<string, SourceFile[]>();

  /** @param files The workspace's files, when the planner is shown them. */
  constructor(
    private readonly job: JobContext<TaskInput>,
    private readonly scope: Scope<DagFlow>,
    private readonly task: Task,
    private readonly files?: SourceFile[],
  ) {
    const { bench, input } = job;
    const personas = personasOf(bench, scope.flow);
    const specialists = [...personas.keys()];
    const { depth = 0, tasks = 0 } = input.room ?? {};
    this.rules = {
      specialists,
      models: bench.models.names(),
      reachable: reachableFrom(job, scope.flow),
      mayPlan: depth + 1 < bench.config.limits.planner_depth,
      mostTasks: tasks,
      problemWith: (generated) => this.problemWith(generated),
    };
    for (const file of files ?? []) {
      const parts = file.path.split('/');
      for (let length = 0; length <= parts.length; length++) {
        const path = parts.slice(0, length).join('/');
        if (!this.byPath.get(path)?.push(file)) this.byPath.set(path, [file]);
      }
    }

    const granted = tasksOf(bench, scope.flow).get(input.written)?.grants ?? [];
    const lines = [
      `Reply with JSON alone: {"tasks": [{"id": "...", "specialist": "...", "mandate": "..."${files ? ', "files": ["..."]' : ''}}]}`,
      'Each task is done by someone who sees only its mandate, so make it complete. Tasks run side by side; give one "depends_on": ["id"] only if it needs another\'s result.',
      files && 'The text of its "files" is handed to the task. A folder stands for all that is in it.',
      granted.length > 0 && `A task may ask, under "operations", "tools" or "mcp_servers", for: ${granted.join(', ')}.`,
      `The specialists:\n${describePersonas(personas)}`,
    ];
    this.instructions = { title: 'How to write the plan', text: lines.filter(Boolean).join('\n') };
    job.absorb(labelOfPart(scope, this.instructions.text));
    const mayAsk = granted.length > 0 || bench.spec.allow.length > 0;
    this.schema = planSchema(specialists, files && [...this.byPath.keys()], mayAsk);
  }

  /** With coverage, the engine can share out the files by itself, so a planner that fails need not cost the run. */
  get canDoWithoutPlan(): boolean {
    return !!this.files && !!this.scope.flow.coverage && !this.job.input.from;
  }

  read(reply: string): Promise<PlanReading> {
    return readPlan(reply, this.rules);
  }

  /** The plan as it will run: sized to the window, and with tasks for the files that it left out if coverage is asked for. */
  async complete({ tasks, problems }: PlanReading): Promise<{ tasks: GeneratedTask[]; planned: PlannedTask[] }> {
    const { job, files } = this;
    const dropped = [...problems];
    let all = tasks;
    if (files) {
      const named = new Set(tasks.flatMap((task) => this.filesOf(task)));
      const left = this.canDoWithoutPlan ? files.filter((file) => !named.has(file)) : [];
      const whole = left.length > 0 ? [...tasks, this.sweep(tasks, left)] : tasks;
      const sized = await this.split(this.canDoWithoutPlan ? this.withPurpose(whole) : whole);
      all = withinLimit(sized, this.rules.mostTasks);
      if (all.length < sized.length) {
        dropped.push(
          `${sized.length - all.length} tasks, since the files need more than limits.generated_tasks allows with this model's window.`,
        );
      }
    }
    for (const [index, problem] of dropped.entries()) {
      job.once(`dropped${index}`, { type: 'warning', task: job.task, message: `Dropped from the plan: ${problem}` });
    }
    const indexOf = new Map(all.map(({ id }, index) => [id, index]));
    const planned = all.map((task) => ({
      id: task.id,
      dependsOn: task.depends_on.map((need) => indexOf.get(need) ?? need.slice(OUTSIDE.length)),
      expands: task.generates_tasks,
      line: lineOf(task),
    }));
    return { tasks: all, planned };
  }

  private problemWith(task: GeneratedTask): string | undefined {
    const { bench } = this.job;
    const server = task.mcp_servers?.find((name) => !(name in bench.config.mcp_servers));
    if (server) return `there is no MCP server "${excerpt(server, 64)}"`;
    const tool =
      Object.keys(bench.config.mcp_servers).length === 0 && task.tools?.find((name) => !isLocal(bench, name));
    if (tool) return `there is no tool "${excerpt(tool, 64)}"; the tools are ${Object.keys(BUILT_IN_TOOLS).join(', ')}`;
    if (!this.files) task.files = undefined;
    const path = task.files?.length && this.filesOf(task).length === 0 ? task.files[0] : undefined;
    if (path === undefined) return undefined;
    const guess = this.files && this.files.length < 5000 ? nearest(path, [...this.byPath.keys()]) : undefined;
    return `there is no file or folder "${excerpt(path, 100)}"; ${guess ? `did you mean "${guess}"` : 'use paths from the list'}`;
  }

  private filesOf({ files = [] }: GeneratedTask): SourceFile[] {
    const root = `${this.job.bench.spec.workspace}/`;
    const plain = (path: string): string =>
      (path.startsWith(root) ? path.slice(root.length) : path).replace(/^\.(\/|$)|\/?\*+$|\/$/g, '');
    return [...new Set(files.flatMap((path) => this.byPath.get(plain(path)) ?? []))];
  }

  /** A small planner writes mandates that say nothing, and a file read to no purpose must not count as covered. */
  private withPurpose(tasks: GeneratedTask[]): GeneratedTask[] {
    const { description, name } = this.scope.flow;
    const purpose = `This is your part of this job: ${description ?? name}\nReport each finding with its file and line.`;
    this.job.absorb(labelOfPart(this.scope, purpose));
    return tasks.map((task) => ({ ...task, mandate: `${task.mandate}\n\n${purpose}` }));
  }

  /** A task for the files that the plan leaves out. */
  private sweep(tasks: GeneratedTask[], left: SourceFile[]): GeneratedTask {
    const named = showTemplate(this.task.mandate)
      .match(/\w+/g)
      ?.find((word) => this.rules.specialists.includes(word) && word !== this.task.specialist);
    const ids = new Set(tasks.map(({ id }) => id));
    let id = 'other-files';
    while (ids.has(id)) id += '_';
    return {
      id,
      specialist: tasks[0]?.specialist ?? named ?? 'reviewer',
      mandate: 'Examine the files above.',
      depends_on: [],
      files: left.map(({ path }) => path),
    };
  }

  /** Gives each task no more files than fit its model's window. Who waited for a task waits for all its parts. */
  private async split(tasks: GeneratedTask[]): Promise<GeneratedTask[]> {
    const { bench } = this.job;
    const personas = personasOf(bench, this.scope.flow);
    const parts = new Map<string, GeneratedTask[]>();
    const ids = new Set(tasks.map(({ id }) => id));
    for (const task of tasks) {
      const { contextWindow } = await bench.models.resolve({
        name: task.model ?? personas.get(task.specialist)?.model,
      });
      const batches = batchFiles(this.filesOf(task), batchBytes(contextWindow));
      let stem = `${task.id}.`;
      while (batches.some((_batch, index) => ids.has(`${stem}${index + 1}`))) stem += '.';
      const named = batches.map((batch, index) => ({
        ...task,
        ...batch,
        id: batches.length > 1 ? `${stem}${index + 1}` : task.id,
      }));
      parts.set(task.id, named.length > 0 ? named : [task]);
    }
    const needs = (task: GeneratedTask): string[] =>
      task.depends_on.flatMap((need) => parts.get(need)?.map(({ id }) => id) ?? need);
    return [...parts.values()].flat().map((task) => ({ ...task, depends_on: needs(task) }));
  }
}

/**
 * A small model under a loose schema invents paths and never closes its lists, so whatever can be bounded is.
 * A plan that shares out files needs no dependencies, and such a model would only get them wrong.
 */
function planSchema(specialists: string[], paths: string[] | undefined, mayAsk: boolean): JsonSchema {
  const names = { type: 'array', items: { type: 'string' } };
  const listed = paths && paths.length <= MOST_LISTED_PATHS ? paths.map((path) => path || '.') : undefined;
  const properties = {
    id: { type: 'string', minLength: 1, maxLength: 48 },
    specialist: { enum: specialists },
    mandate: { type: 'string', minLength: 1 },
    ...(paths && {
      files: listed?.length ? { type: 'array', items: { enum: listed }, maxItems: listed.length } : names,
    }),
  };
  const optional = {
    ...(!paths && { depends_on: names }),
    ...(mayAsk && { operations: names, tools: names, mcp_servers: names }),
  };
  const items = {
    type: 'object',
    properties: { ...properties, ...optional },
    required: Object.keys(properties),
    additionalProperties: false,
  };
  const tasks = { type: 'array', items, maxItems: listed && Math.max(listed.length, 4) };
  return { type: 'object', properties: { tasks }, required: ['tasks'], additionalProperties: false };
}

/** The first `limit` tasks, less any that would wait for a task beyond them. */
function withinLimit(tasks: GeneratedTask[], limit: number): GeneratedTask[] {
  if (tasks.length <= limit) return tasks;
  const kept = new Set<string>();
  return tasks.filter(({ id, depends_on }) => {
    return kept.size < limit && depends_on.every((need) => need.startsWith(OUTSIDE) || kept.has(need)) && kept.add(id);
  });
}

/**
 * The written tasks that a generated one may wait for without any risk of a cycle: its planner, what the planner
 * waited for, and tasks that wait for no planner.
 */
function reachableFrom({ bench, input }: JobContext<TaskInput>, flow: DagFlow): Set<string> {
  const tasks = tasksOf(bench, flow);
  const walk = (start: string[], next: (id: string) => string[]): Set<string> => {
    const found = new Set(start);
    for (const id of found) for (const other of next(id)) found.add(other);
    return found;
  };
  const independent = cached(bench, flow.tasks, () => {
    const dependants = new Map<string, string[]>(flow.tasks.map(({ id }) => [id, []]));
    for (const { id, depends_on } of flow.tasks) for (const need of depends_on) dependants.get(need)?.push(id);
    const planners = flow.tasks.filter((task) => task.generates_tasks).map(({ id }) => id);
    const behindPlanner = walk(planners, (id) => dependants.get(id) ?? []);
    return [...tasks.keys()].filter((id) => !behindPlanner.has(id));
  });
  const reachable = walk([input.written, ...independent], (id) => tasks.get(id)?.depends_on ?? []);
  if (input.from) reachable.delete(input.written);
  return reachable;
}
