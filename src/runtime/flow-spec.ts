import { realpathSync, statSync } from 'node:fs';
import { isAbsolute, relative, resolve } from 'node:path';
import { isLocal } from '../agent/mcp-tools.ts';
import { personasOf } from '../agent/scope.ts';
import { type ToolWishes, toolsetFor } from '../agent/toolset.ts';
import type { Workbench } from '../agent/workbench.ts';
import { WeirError } from '../base/errors.ts';
import type { Config } from '../config/types.ts';
import { planFor } from '../engine/plan.ts';
import { toolsOfNode, toolsOfTask } from '../flow/agent-rules.ts';
import { catalogueProblems, FlowError } from '../flow/load.ts';
import type { FlowDefinition } from '../flow/types.ts';
import type { RunSpec } from '../journal/types.ts';
import type { Tool } from '../tools/types.ts';
import type { Operation } from '../trust/capabilities.ts';
import { inputLabel, type Label } from '../trust/label.ts';

/** What a person says about one run, whatever its kind. */
export interface RunInput {
  /** The request or material. Plain text counts as public and untrusted. An empty text still passes on its label. */
  input?: string | { text: string; label: Label };
  /** The folder that the file tools work in. The current one by default. */
  workspace?: string;
  /** Operations that every agent gets beyond its own. */
  allow?: Operation[];
  keepTranscripts?: boolean;
}

export interface FlowInput extends RunInput {
  /** Where the flow came from, for a rerun and for reading its keys again. */
  source?: RunSpec['source'];
  /** For a chat: the turns so far, and the node that has the conversation. The input's label must cover the turns. */
  chat?: { history: NonNullable<RunSpec['history']>; node: string };
}

/** The parts of a spec that every kind of run has. */
export function baseSpec(given: RunInput, config: Config): Omit<RunSpec, 'name' | 'kind' | 'plan'> {
  const { input, workspace = '.', allow = [], keepTranscripts } = given;
  if (!statSync(workspace, { throwIfNoEntry: false })?.isDirectory()) {
    throw new WeirError('input', `The workspace ${workspace} is not a folder.`);
  }
  return {
    input: typeof input === 'string' ? { text: input, label: inputLabel() } : input,
    workspace: realpathSync(workspace),
    personas: config.personas,
    allow,
    keepTranscripts: keepTranscripts ?? config.keep_transcripts,
  };
}

/**
 * The parameters for a run whose workspace is its `target_dir`. File tools start from the workspace, so a prompt that
 * named it by its path from `folder` would send them to a folder inside it.
 */
export function withAbsoluteTarget<Params extends Record<string, unknown>>(params: Params, folder = '.'): Params {
  const { target_dir } = params;
  if (typeof target_dir !== 'string' || isAbsolute(target_dir) || !relative('.', target_dir || '.')) return params;
  return { ...params, target_dir: resolve(folder, target_dir) };
}

/** Checks a flow against what exists here, and makes its run's spec. */
export function flowSpec(flow: FlowDefinition, given: FlowInput, config: Config, tools: Tool[]): RunSpec {
  const catalogue = { ...config, tools: tools.map(({ name }) => name) };
  const errors = catalogueProblems(flow, catalogue, given.source?.file).filter(({ severity }) => severity === 'error');
  if (errors.length > 0) throw new FlowError(errors);
  // A default in the flow file is not the person's choice of what to expose.
  const { target_dir } = flow.values;
  const passed = given.source
    ? 'target_dir' in given.source.params
    : target_dir !== flow.parameters.target_dir?.default;
  const workspace = given.workspace ?? (passed && typeof target_dir === 'string' ? target_dir : undefined);
  const base = baseSpec(
    { ...given, workspace, keepTranscripts: given.keepTranscripts ?? flow.keep_transcripts },
    config,
  );
  if (flow.kind === 'handoff' && !base.input?.text.trim()) {
    throw new WeirError('input', `The handoff flow "${flow.name}" needs a request. Give it with --input, or on stdin.`);
  }
  if (flow.kind === 'handoff' && given.chat && !flow.nodes.some(({ id }) => id === given.chat?.node))
    throw new WeirError('input', `The chat is with the node "${given.chat.node}", which the flow no longer has.`);
  const started = flow.kind === 'handoff' && given.chat ? { ...flow, entry: given.chat.node } : flow;
  return {
    ...base,
    name: flow.name,
    kind: flow.kind,
    plan: planFor(started, config.limits),
    flow,
    source: given.source,
    history: given.chat?.history,
  };
}

/** Looks up the MCP tools that a flow names, so that a wrong name is found before the first model call. */
export async function checkServedTools(bench: Workbench, flow: FlowDefinition | undefined): Promise<void> {
  const namesServed = ({ tools }: ToolWishes): boolean => !!tools?.some((name) => !isLocal(bench, name));
  const served = flow?.kind === 'handoff' ? flow.nodes.map(toolsOfNode).filter(namesServed) : [];
  if (flow?.kind === 'dag') {
    const personas = personasOf(bench, flow);
    for (const task of flow.tasks) {
      const wish = toolsOfTask(task, personas.get(task.specialist));
      if (task.flow) await checkServedTools(bench, task.flow.definition);
      else if (namesServed(wish)) served.push(wish);
    }
  }
  await Promise.all(served.map((wish) => toolsetFor(bench, wish)));
}
