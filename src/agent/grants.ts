import type { Persona } from '../config/types.ts';
import type { TaskInput } from '../engine/dag-shape.ts';
import type { Task } from '../flow/types.ts';
import { BUILT_IN_TOOLS, DEFAULT_OPERATIONS, type Operation } from '../trust/capabilities.ts';
import type { JobContext } from './job.ts';
import { approvalId } from './job.ts';
import type { ToolWishes } from './toolset.ts';

/**
 * What a generated task may use. Whatever it asks for beyond the defaults, `--allow` and its planner's `grants` waits
 * for a person, who answers once for all the tasks of a plan that ask for the same.
 */
export async function grantedWishes(
  job: JobContext<TaskInput>,
  task: Task,
  persona: Persona,
  grants: string[] = [],
): Promise<ToolWishes> {
  const { spec, functionTools } = job.bench;
  const tools = task.tools ?? persona.tools;
  const builtIn = (name: string): boolean => Object.hasOwn(BUILT_IN_TOOLS, name);
  const operationsOf = (names: string[] = []): Operation[] =>
    names.flatMap((name) => (builtIn(name) && BUILT_IN_TOOLS[name]) || []);
  const operations = [...new Set([...(task.operations ?? DEFAULT_OPERATIONS), ...operationsOf(tools)])];
  const harmless = (name: string): boolean =>
    builtIn(name) || functionTools.all.some((tool) => tool.name === name && tool.effect === 'read');
  const servers = task.mcp_servers ?? [];
  const viaGrantedServer = (name: string): boolean =>
    grants.some((server) => server in job.bench.config.mcp_servers && name.startsWith(`${server}.`)) ||
    (servers.length > 0 && !name.includes('.') && !functionTools.all.some((tool) => tool.name === name));

  // Operations and names are kept apart, since a server may be called "search" and its tool "write".
  const given = new Set<string>([...DEFAULT_OPERATIONS, ...spec.allow, ...grants]);
  const named = grants.filter((name) => name !== 'write' && name !== 'build');
  const wanted = [...servers, ...(tools ?? []).filter((name) => !harmless(name) && !viaGrantedServer(name))];
  // A granted tool brings its operation only to a task that lists its tools, or it would bring the operation's other tools too.
  const coveredByTools = (name: Operation): boolean =>
    !!tools &&
    operationsOf(tools).includes(name) &&
    tools.every((tool) => BUILT_IN_TOOLS[tool] !== name || given.has(tool));
  const moreOperations = operations.filter((name) => !given.has(name) && !coveredByTools(name)).sort();
  const moreNames = [...new Set(wanted.filter((name) => !named.includes(name)))].sort();
  const beyond = [...moreOperations, ...moreNames];
  if (beyond.length > 0) {
    const approved = await job.ask({
      id: approvalId(job.input.from?.ref ?? '', ...moreOperations, '', ...moreNames),
      task: job.task,
      kind: 'grant',
      reason: `The plan of "${job.input.written}" asks for ${beyond.join(', ')}, which the flow does not grant. The answer holds for each task of that plan that asks for the same. To allow it without asking, list it under the planner's "grants", or pass --allow.`,
      arguments: { asks: beyond, mandate: task.mandate },
    });
    if (!approved) throw new Error(`A person denied it ${beyond.join(', ')}.`);
  }
  const allowed = [...named, ...moreNames];
  return { tools, operations, mcp_servers: task.mcp_servers, vouched: allowed, granted: allowed };
}
