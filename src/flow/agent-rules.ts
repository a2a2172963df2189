/** What a task's or node's settings come to. The run, the survey and the dry run must agree on these. */
import type { Persona } from '../config/types.ts';
import type { AgentSettings, HandoffNode, Task, Verification } from './types.ts';

export type ToolSettings = Pick<AgentSettings, 'tools' | 'operations' | 'mcp_servers'>;

export function toolsOfTask({ tools, operations, mcp_servers }: Task, persona?: Persona): ToolSettings {
  return { tools: tools ?? persona?.tools, operations, mcp_servers };
}

/** A node reads files only if the flow says so: a support desk has no business in the current folder. */
export function toolsOfNode({ tools, operations, mcp_servers = [], endpoint }: HandoffNode): ToolSettings {
  return {
    tools,
    operations: operations ?? (tools ? undefined : []),
    mcp_servers: endpoint ? [endpoint, ...mcp_servers] : mcp_servers,
  };
}

/** Whether a task may skip, expand, ask or open a sub-flow before any agent works on it. */
export function hasPrelude(task: Task): boolean {
  return !!task.approval_required || task.when !== undefined || task.for_each !== undefined || !!task.flow;
}

/** The same for tasks that begin with a call to the same model. */
export function lineOf(task: Task): string | undefined {
  if (hasPrelude(task)) return undefined;
  const { specialist, model, tools, operations, mcp_servers } = task;
  // A planned task asks a person for these, unless one with the same wishes has been answered.
  const wishes = model ?? tools ?? operations ?? mcp_servers;
  return wishes ? JSON.stringify([specialist, model, tools, operations, mcp_servers]) : specialist;
}

export function needsJudge({ success_criteria, back_edges = [] }: Task): boolean {
  return !!success_criteria?.length || back_edges.some(({ condition }) => condition.type === 'score_below');
}

export function passesNeeded({ agents, threshold }: Verification): number {
  return { any: 1, majority: Math.floor(agents / 2) + 1, unanimous: agents }[threshold];
}
