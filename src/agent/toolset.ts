import { WeirError } from '../base/errors.ts';
import { estimateTokens, nearest } from '../base/text.ts';
import type { ToolSettings } from '../flow/agent-rules.ts';
import type { FlowDefinition } from '../flow/types.ts';
import type { ToolSpec } from '../models/types.ts';
import type { Tool } from '../tools/types.ts';
import { BUILT_IN_TOOLS, DEFAULT_OPERATIONS } from '../trust/capabilities.ts';
import type { Agent } from './agent.ts';
import { BLACKBOARD_TOOLS } from './blackboard.ts';
import { INTROSPECTION_TOOLS } from './introspection.ts';
import { MAIL_TOOLS } from './mail.ts';
import { isLocal, servedTools } from './mcp-tools.ts';
import type { CallResult } from './tool-calls.ts';
import { cached, type Workbench } from './workbench.ts';
import { workspaceOf } from './workspace.ts';

/** A tool that works on the run itself. */
export interface EngineTool extends ToolSpec {
  effect: 'engine';
  resource: string;
  /** Must give its result to `record`, in the same commit as any change that it makes. */
  act(args: Record<string, unknown>, agent: Agent, record: (result: CallResult) => CallResult): Promise<CallResult>;
}

export interface Toolset {
  /** What the model is shown. */
  specs: ToolSpec[];
  tokens: number;
  /** Also holds tools that work when called but are not worth their place in every prompt. */
  byName: Map<string, Tool | EngineTool>;
}

export interface ToolWishes extends ToolSettings {
  /** The flow whose mesh and introspection tools it may use. */
  flow?: FlowDefinition;
  /** Mesh and introspection tools that this text names are offered. */
  mentions?: string;
  /** The tools that a person named, when `tools` is a model's list. */
  vouched?: string[];
  /** For a generated task: the function tools that it may have beside those that only read. */
  granted?: string[];
  /** `--allow` does not apply. */
  readOnly?: boolean;
}

const ENGINE_TOOLS = [...INTROSPECTION_TOOLS, ...BLACKBOARD_TOOLS, ...MAIL_TOOLS];
const MENTION = new RegExp(`\\b(?:${ENGINE_TOOLS.map((tool) => tool.name).join('|')})\\b`, 'g');
const NO_TOOLS = makeToolset([]);

function makeToolset(offered: (Tool | EngineTool)[], unlisted: (Tool | EngineTool)[] = []): Toolset {
  const specs = offered.map(({ name, description, parameters }) => ({ name, description, parameters }));
  const byName = new Map([...unlisted, ...offered].map((tool) => [tool.name, tool]));
  return { specs, tokens: specs.length > 0 ? estimateTokens(JSON.stringify(specs)) : 0, byName };
}

/** The tools of one agent. The lists of its MCP servers are recorded, so a replay needs none of them running. */
export async function toolsetFor(bench: Workbench, wishes: ToolWishes, extra: EngineTool[] = []): Promise<Toolset> {
  if (wishes.tools?.length === 0 && extra.length === 0) return NO_TOOLS;
  const mentioned = [...new Set(wishes.mentions?.match(MENTION))];
  const build = (): Promise<Toolset> => assemble(bench, wishes, mentioned, extra);
  if (extra.length > 0) return build();
  const { flow, mentions: _, ...rest } = wishes;
  return cached(
    bench,
    JSON.stringify([rest, mentioned, flow?.kind, flow?.mailbox_capacity, flow?.blackboard_capacity]),
    build,
  );
}

async function assemble(
  bench: Workbench,
  wishes: ToolWishes,
  mentioned: string[],
  extra: EngineTool[],
): Promise<Toolset> {
  const { tools: listed, flow, granted } = wishes;
  const served = await servedTools(bench, wishes);
  const operations = [...(wishes.operations ?? DEFAULT_OPERATIONS), ...(wishes.readOnly ? [] : bench.spec.allow)];
  const files = operations.length === 0 ? [] : (await workspaceOf(bench)).tools;
  const permitted = files.filter((tool) => operations.some((operation) => operation === BUILT_IN_TOOLS[tool.name]));
  const mail = flow?.mailbox_capacity ? MAIL_TOOLS : [];
  const board = flow?.blackboard_capacity || flow?.kind === 'dag' ? BLACKBOARD_TOOLS : [];
  const engine = [...(flow ? INTROSPECTION_TOOLS : []), ...board, ...mail];
  const mayHave = (tool: Tool): boolean => !granted || tool.effect === 'read' || granted.includes(tool.name);

  if (!listed) {
    const asked = [...mail, ...(flow?.blackboard_capacity ? board.filter(({ name }) => name.startsWith('bb_')) : [])];
    const shown = engine.filter((tool) => asked.includes(tool) || mentioned.includes(tool.name));
    const functions = wishes.readOnly ? [] : bench.functionTools.shared.filter(mayHave);
    return makeToolset([...permitted, ...functions, ...served.map(({ tool }) => tool), ...shown, ...extra], engine);
  }
  const own = [...permitted, ...engine, ...bench.functionTools.all.filter(mayHave)];
  const found = listed.flatMap((name): (Tool | EngineTool)[] => {
    const tool = own.find((candidate) => candidate.name === name);
    if (tool) return [tool];
    if (isLocal(bench, name)) return [];
    const matches = served.filter(({ names }) => names.includes(name));
    if (matches.length === 1) return matches.map((match) => match.tool);
    const qualified = matches.map(({ names }) => names[1]).join(' or ');
    if (matches.length > 1)
      throw new WeirError('input', `Several MCP servers have a tool "${name}". Write ${qualified}.`);
    const known = served.map(({ names }) => names[0] as string);
    const guess = nearest(name, [...known, ...own.map((candidate) => candidate.name)]);
    const hint = guess ? `Did you mean "${guess}"?` : `The MCP servers have: ${known.join(', ') || 'no tools'}.`;
    throw new WeirError('input', `There is no tool "${name}". ${hint}`);
  });
  return makeToolset([...new Set(found), ...extra]);
}
