import type { Persona } from '../config/types.ts';
import type { RunView, TaskView } from '../journal/view.ts';
import { parameters } from '../tools/page.ts';
import { join, type Label, PUBLIC } from '../trust/label.ts';
import type { Agent } from './agent.ts';
import { viewOf } from './run-state.ts';
import { labelOfPart, personasOf, type Scope, scopeOf } from './scope.ts';
import type { CallResult } from './tool-calls.ts';
import type { EngineTool } from './toolset.ts';
import { readable, withheld } from './withholding.ts';

export function describePersonas(personas: Map<string, Persona>): string {
  return [...personas].map(([name, { description }]) => `- ${name}${description ? `: ${description}` : ''}`).join('\n');
}

function tool(
  name: string,
  description: string,
  properties: Record<string, object>,
  look: (agent: Agent, scope: Scope, args: Record<string, unknown>) => CallResult | Promise<CallResult>,
): EngineTool {
  return {
    name,
    description,
    // navra's prompts pass a `flow_id`; an agent only ever sees its own run.
    parameters: { ...parameters(properties), additionalProperties: true },
    effect: 'engine',
    resource: name,
    async act(args, agent, record) {
      const result = await look(agent, await scopeOf(agent.job), args);
      return record(withheld(agent, result.label ?? PUBLIC) ?? result);
    },
  };
}

/** The tasks of a scope. A generated task's very id is its planner's work, so it carries the planner's label. */
function tasksIn(view: RunView, scope: Scope): [string, { task: TaskView; label: Label }][] {
  return [...view.tasks.values()]
    .filter(({ id }) => id.startsWith(scope.prefix))
    .map((task) => {
      const planned = task.parent === undefined ? undefined : view.tasks.get(task.parent)?.record?.label;
      const label = join(join(labelOfPart(scope, task.id), planned ?? PUBLIC), task.record?.label ?? PUBLIC);
      return [task.id.slice(scope.prefix.length), { task, label }];
    });
}

export const INTROSPECTION_TOOLS = [
  tool('personas_list', 'List the specialists that a task can be given to.', {}, ({ job }, scope) => {
    const text = describePersonas(personasOf(job.bench, scope.flow));
    return { text, label: labelOfPart(scope, text) };
  }),
  tool('models_list', 'List the models that a task can use.', {}, ({ job }) => ({
    text: job.bench.models.names().join('\n'),
  })),
  tool('flow_status', 'List the tasks of this flow, each with its state.', {}, async (agent, scope) => {
    const { shown, label, note } = readable(agent, 'flow_status', tasksIn(await viewOf(agent.job.bench), scope));
    return { text: shown.map(([id, { task }]) => `${id}: ${task.status}`).join('\n') + note, label };
  }),
  tool(
    'flow_result',
    'Read the output of a finished task of this flow, or of all of them.',
    { node_id: { type: 'string', description: 'The id of the task' } },
    async (agent, scope, { node_id }) => {
      const tasks = tasksIn(await viewOf(agent.job.bench), scope).filter(([, { task }]) => task.status === 'completed');
      const outputOf = ([id, { task }]: (typeof tasks)[number]): string => `## ${id}\n${task.record?.output ?? ''}`;
      if (!node_id) {
        const { shown, label, note } = readable(agent, 'flow_result', tasks);
        return { text: (shown.map(outputOf).join('\n\n') || 'No task has completed yet.') + note, label };
      }
      const found = tasks.find(([id]) => id === node_id);
      return found
        ? { text: outputOf(found), label: found[1].label }
        : { text: `No task "${node_id}" has completed.`, error: 'mistake' };
    },
  ),
];
