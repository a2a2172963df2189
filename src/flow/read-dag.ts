import type { Draft } from '../config/conform.ts';
import { quote, type Report } from '../config/problems.ts';
import { checkExpression, checkTemplate } from './check-expression.ts';
import { type Context, indexById } from './context.ts';
import { reachesBack, sortTasks } from './dependencies.ts';
import { openPart, schemaFault } from './output-schema.ts';
import { readTask } from './read-task.ts';
import type { DagFile } from './schema.ts';
import type { Task } from './types.ts';

type Positions = ReadonlyMap<string, number>;

/** Reads the tasks of a DAG, and checks how they fit together. */
export function readDag(draft: Draft<DagFile>, context: Context): { tasks: Task[] } {
  const { report } = context;
  const tasks = (draft.tasks ?? []).map((task, index) =>
    Object.assign(readTask(task ?? {}, ['tasks', index], context), context.kept?.[index]),
  );
  const positions = indexById(draft.tasks && tasks, 'tasks', report);
  checkGraph(tasks, positions, report);
  checkExpressions(tasks, positions, context);
  checkSchemas(tasks, context);
  for (const task of tasks) if (task.depends_on.length > 1) task.depends_on = [...new Set(task.depends_on)];
  return { tasks };
}

function checkGraph(tasks: Task[], positions: Positions, report: Report): void {
  const unknown = (id: string | undefined, ...path: (string | number)[]): undefined => {
    if (!id) return;
    const fix = id.includes(',') ? `Write a list as [${id}].` : report.suggest(id, positions.keys());
    report.error(['tasks', ...path], `There is no task ${quote(id)}. ${fix}`);
  };
  const dependencies = tasks.map(({ depends_on }, task) =>
    depends_on
      .map((id, index) => positions.get(id) ?? unknown(id, task, 'depends_on', index))
      .filter((position) => position !== undefined),
  );
  const { order, cycles } = sortTasks(dependencies);
  for (const cycle of cycles) {
    const ids = [...cycle, cycle[0]].map((task) => tasks[task as number]?.id);
    const shown = ids.length > 12 ? [...ids.slice(0, 6), `(${ids.length - 11} more)`, ...ids.slice(-5)] : ids;
    const message = `These tasks wait for each other in a cycle: ${shown.join(' -> ')}. Remove one dependency; for a loop, use "back_edges".`;
    report.error(['tasks', cycle[0] as number, 'depends_on'], message);
  }
  const edges: { task: number; target: number; index: number }[] = [];
  tasks.forEach(({ back_edges }, task) => {
    back_edges?.forEach((edge, index) => {
      const target = positions.get(edge.target) ?? unknown(edge.target, task, 'back_edges', index, 'target');
      if (target !== undefined) edges.push({ task, target, index });
    });
  });
  const sound = cycles.length > 0 ? [] : reachesBack(dependencies, order, edges);
  for (const { task, target, index } of edges.filter((_, edge) => sound[edge] === false)) {
    const [from, to] = [task, target].map((position) => quote(tasks[position]?.id ?? ''));
    const message = `A back-edge goes to its own task or to one that it depends on, and ${from} does not depend on ${to}.`;
    report.error(['tasks', task, 'back_edges', index, 'target'], message);
  }
}

function checkExpressions(tasks: Task[], positions: Positions, { placeholders, report }: Context): void {
  tasks.forEach((task, index) => {
    if (typeof task.mandate === 'string' && task.when === undefined && !task.for_each && !task.flow) return;
    const path = ['tasks', index];
    const inputs = new Map(task.depends_on.map((id) => [id, tasks[positions.get(id) ?? -1]]));
    const before = { parameters: placeholders.bindings, tasks: inputs, looping: false };
    if (task.when !== undefined) checkExpression(task.when, [...path, 'when'], before, report, 'bool');
    if (task.for_each) checkExpression(task.for_each, [...path, 'for_each'], before, report, 'list');
    const during = { ...before, looping: task.for_each !== undefined };
    checkTemplate(task.mandate, [...path, 'mandate'], during, report);
    for (const [name, template] of Object.entries(task.flow?.with ?? {})) {
      checkTemplate(template, [...path, 'with', name], during, report);
    }
  });
}

function checkSchemas(tasks: Task[], { placeholders, report }: Context): void {
  const faults = new Map<string, string | undefined>();
  tasks.forEach(({ output_schema: schema, declassify }, index) => {
    if (schema) {
      const text = JSON.stringify(schema);
      if (!faults.has(text)) faults.set(text, placeholders.lacksValue(text) ? undefined : schemaFault(schema));
      const fault = faults.get(text);
      if (fault) report.error(['tasks', index, 'output_schema'], `This is not a valid JSON Schema: ${fault}.`, 'key');
    }
    const open = declassify && (schema ? openPart(schema) : 'this task has none');
    if (open) {
      const message = `"declassify" needs an "output_schema" that allows only booleans and enums, and ${open}.`;
      report.error(['tasks', index, 'declassify'], message, 'key');
    }
  });
}
