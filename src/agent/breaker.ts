import type { Tool, ToolResult } from '../tools/types.ts';
import type { Workbench } from './workbench.ts';

interface Circuit {
  failures: number;
  lastFailure: number;
}

const SPACE = 'breaker';
const cellOf = (tool: Tool): string => `${tool.resource} ${tool.name}`;

/** Why the tool may not be called now. After the cool-down calls go through, and one more failure opens it again. */
export async function breakerRefusal({ log, breaker, now }: Workbench, tool: Tool): Promise<string | undefined> {
  const circuit = await log.exclusive<Circuit, Circuit | undefined>(SPACE, (cells) => cells.get(cellOf(tool)));
  const waitMs = circuit && circuit.failures >= breaker.failures ? circuit.lastFailure + breaker.cooldownMs - now() : 0;
  if (waitMs <= 0) return undefined;
  return `The circuit breaker for ${tool.name} is open, after ${breaker.failures} failures in a row. Go on without this tool.`;
}

/** A model's own mistakes say nothing about the tool, so they neither count nor reset the count. */
export async function reportToBreaker({ log, now }: Workbench, tool: Tool, { error }: ToolResult): Promise<void> {
  if (error === 'mistake' || error === 'refused') return;
  await log.exclusive<Circuit, void>(SPACE, (cells) => {
    const circuit = cells.get(cellOf(tool));
    if (error) cells.set(cellOf(tool), { failures: (circuit?.failures ?? 0) + 1, lastFailure: now() });
    else if (circuit) cells.delete(cellOf(tool));
  });
}
