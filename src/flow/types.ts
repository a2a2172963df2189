import type { JsonSchema } from '../base/json.ts';
import type { Persona } from '../config/types.ts';
import type { Operation } from '../trust/capabilities.ts';
import type { Confidentiality } from '../trust/label.ts';

/**
 * A checked flow: plain JSON, with parameters filled in and sub-flows embedded. Keys are spelled as in the file.
 * A run stores this form, so changing it changes the journal's format.
 */
export type FlowDefinition = DagFlow | HandoffFlow | IterativeFlow;

export type ParameterValue = string | number | boolean;

/** Text with holes that only a running flow can fill, such as `{{ item }}`. A hole is a CEL expression. */
export type Template = string | (string | { expression: string })[];

export interface Parameter {
  type: 'string' | 'integer' | 'number' | 'boolean';
  description?: string;
  default?: ParameterValue;
  label?: Confidentiality;
}

interface FlowBase {
  name: string;
  description?: string;
  parameters: Record<string, Parameter>;
  /** The value of each parameter. In a sub-flow, those that its task computes while running are absent. */
  values: Record<string, ParameterValue>;
  personas: Record<string, Persona>;
  max_hops?: number;
  mailbox_capacity?: number;
  blackboard_capacity?: number;
  insights?: boolean;
  keep_transcripts?: boolean;
}

/** What DAG tasks and handoff nodes share. */
export interface AgentSettings {
  /** The exact tool list. Absent: every tool that the agent's operations and servers allow. */
  tools?: string[];
  /** Absent: read, search and list. */
  operations?: Operation[];
  mcp_servers?: string[];
  temperature?: number;
  /** Model turns an attempt or hop. */
  max_iterations?: number;
  /** Output tokens a model call. */
  max_tokens?: number;
  clearance?: Confidentiality;
}

export type Condition =
  | { type: 'always' }
  | { type: 'criteria_missing' }
  | { type: 'score_below'; score: number }
  | { type: 'output_contains'; text: string };

export interface BackEdge {
  target: string;
  condition: Condition;
  max_iterations: number;
}

export interface Verification {
  agents: number;
  threshold: 'any' | 'majority' | 'unanimous';
  verifier_persona?: string;
  verifier_model?: string;
}

export interface Task extends AgentSettings {
  id: string;
  /** Empty only when the task runs a sub-flow, as `mandate` may be. */
  specialist: string;
  mandate: Template;
  depends_on: string[];
  /** Absent: the persona's model, else the default. The loader drops `auto`. */
  model?: string;
  expected_output?: string;
  success_criteria?: string[];
  generates_tasks?: boolean;
  /** Operations, tools and MCP servers, by name, that a planner's tasks may have beyond the defaults. */
  grants?: string[];
  back_edges?: BackEdge[];
  verification?: Verification;
  approval_required?: boolean;
  /** Seconds of work; time in a queue does not count. */
  timeout?: number;
  on_dependency_failure?: 'skip' | 'continue';
  output_schema?: JsonSchema;
  /** CEL over `params` and `tasks.ID.output` / `tasks.ID.status`, where ID is in `depends_on`. */
  when?: string;
  /** CEL giving a list. The task runs once an item, with `item` and `index` in reach of its templates. */
  for_each?: string;
  /** `with` holds the parameters that are computed while running; the sub-flow's templates read them as `params.NAME`. */
  flow?: { file: string; definition: FlowDefinition; with: Record<string, Template> };
  /** The level that the output is lowered to. The loader allows it only with a schema of booleans and enums. */
  declassify?: Confidentiality;
  /** Workspace files whose text the engine puts in the prompt, so that the agent need not ask for them. */
  files?: string[];
  /** The engine puts the workspace's file list in the prompt. A planner's tasks may then name `files`. */
  file_tree?: boolean;
}

export interface DagFlow extends FlowBase {
  kind: 'dag';
  tasks: Task[];
  /** The engine ends the output with how many of the workspace's files the run really read. */
  coverage?: boolean;
}

export interface HandoffNode extends AgentSettings {
  id: string;
  endpoint?: string;
  model_url?: string;
  model_name?: string;
  /** A key, or `${VAR}`, as written. */
  api_key?: string;
  system_prompt?: Template;
  context_window?: number;
}

export interface HandoffEdge {
  from: string;
  to: string;
  description?: string;
}

export interface HandoffFlow extends FlowBase {
  kind: 'handoff';
  entry: string;
  nodes: HandoffNode[];
  edges: HandoffEdge[];
}

export interface IterativeFlow extends FlowBase {
  kind: 'iterative';
  /** What to look for. Absent: the description, else the name. */
  mandate?: Template;
  model?: string;
  /** Absent when the file does not give it: only a written limit may stop an exhaustive scan early. */
  max_rounds?: number;
  min_delta: number;
  max_items_per_round: number;
  scout_specialist: string;
  map_specialist: string;
  reduce_specialist: string;
  scout_mode: 'model' | 'exhaustive';
}
