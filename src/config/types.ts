import type { Confidentiality } from '../trust/label.ts';

export interface Persona {
  system_prompt: string;
  /** One line, shown to planners. */
  description?: string;
  model?: string;
  tools?: string[];
  temperature?: number;
}

export interface ProviderConfig {
  type: 'openai-compatible' | 'openai' | 'ollama' | 'anthropic' | 'google' | 'asksage' | 'embedded';
  base_url?: string;
  api_key?: string;
  headers?: Record<string, string>;
  clearance?: Confidentiality;
  concurrency?: number;
  context_window?: number;
}

/** US dollars a million tokens. */
export interface Price {
  input: number;
  output: number;
  cached_input?: number;
}

export interface ModelConfig {
  /** The model that this name stands for, when it is not the name itself. */
  model?: string;
  clearance?: Confidentiality;
  context_window?: number;
  price?: Price;
}

export interface McpServerConfig {
  command?: string;
  args?: string[];
  env?: Record<string, string>;
  cwd?: string;
  url?: string;
  headers?: Record<string, string>;
  /** The confidentiality of its results. Sensitive by default. */
  label?: Confidentiality;
  /** What may be sent to it. Public by default. */
  clearance?: Confidentiality;
  /** Tools that change things, and that an agent may call without approval after reading untrusted text. */
  tools?: string[];
}

/** Times are in seconds. */
export interface Limits {
  generated_tasks: number;
  planner_depth: number;
  /** Where a run on a hosted model pauses when the person set no budget. */
  hosted_tokens: number;
  model_first_byte_timeout: number;
  model_idle_timeout: number;
  tool_idle_timeout: number;
  tool_timeout: number;
  build_timeout: number;
}

/**
 * A checked config, with defaults filled in and `${VAR}` expanded. It may hold keys, so it is never stored.
 * Reading a provider's or server's setting whose variable is unset throws a `setup` error. Tables have no prototype.
 */
export interface Config {
  providers: Record<string, ProviderConfig>;
  /** In the file, a plain string stands for `{ model }`. The name `default` is the default model. */
  models: Record<string, ModelConfig>;
  /** The built-in personas, overlaid with the person's. */
  personas: Record<string, Persona>;
  mcp_servers: Record<string, McpServerConfig>;
  limits: Limits;
  /** The project's own commands for `build_test`, as program and arguments. */
  commands: { build?: string[]; test?: string[] };
  keep_transcripts: boolean;
}
