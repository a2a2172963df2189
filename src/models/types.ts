import type { JsonSchema } from '../base/json.ts';
import type { Price } from '../config/types.ts';
import type { Confidentiality } from '../trust/label.ts';

export interface ToolCall {
  id: string;
  name: string;
  arguments: Record<string, unknown>;
}

/** Messages are plain JSON. `opaque` is whatever a provider wants back, such as reasoning or a signature. */
export type Message =
  | { role: 'system' | 'user'; text: string }
  | { role: 'assistant'; text: string; toolCalls?: ToolCall[]; opaque?: unknown }
  | { role: 'tool'; text: string; callId: string; name: string };

export interface ToolSpec {
  name: string;
  description: string;
  parameters: JsonSchema;
}

export interface ModelRequest {
  messages: Message[];
  tools?: ToolSpec[];
  /** Constrains the reply to JSON, where the server can. Never sent with `tools`; the caller still validates. */
  schema?: JsonSchema;
  temperature?: number;
  maxTokens?: number;
}

export interface TokenCount {
  /** All prompt tokens, the cached ones among them. */
  input: number;
  output: number;
  cached?: number;
}

export interface ModelReply {
  /** The answer, with reasoning split off. */
  text: string;
  /** Complete calls with parsed arguments, and ids that are unique in the reply. Empty when `defect` is set. */
  toolCalls: ToolCall[];
  /**
   * `truncated`: the reply hit the token limit, or a call's arguments do not parse.
   * `malformed_call`: the text is an attempt at a tool call that cannot be trusted. Neither is an answer.
   */
  defect?: 'truncated' | 'malformed_call';
  /** As the server reports it, else estimated. */
  usage: TokenCount;
  opaque?: unknown;
}

/** The one interface to a language model. A library user may implement it. */
export interface Model {
  name: string;
  /** Sensitive by default. */
  clearance?: Confidentiality;
  contextWindow?: number;
  /** Calls that may be in flight at once. */
  concurrency?: number;
  price?: Price;
  generate(request: ModelRequest, signal: AbortSignal): Promise<ModelReply>;
}

/**
 * A call failed, and transport retries did not help; the task's recovery table takes over. A fault that would fail
 * every call (a bad key, an unknown model, an unreachable server) is a `WeirError` with the code `setup` instead.
 */
export class ModelError extends Error {
  override name = 'ModelError';

  /** @param overflow Set when the prompt did not fit, with the sizes in tokens where the server gave them. */
  constructor(
    message: string,
    readonly overflow?: { window?: number; prompt?: number },
  ) {
    super(message);
  }
}

/** The queue in front of one endpoint. */
export interface Lane {
  /** Resolves to the function that frees the slot. Higher `priority` goes first, then lower `order`. */
  acquire(turn: { priority: number; order: number; model: string }, signal: AbortSignal): Promise<() => void>;
}

/** A model ready for a run: its limits are known, and `generate` retries transport faults and cleans up replies. */
export interface BoundModel extends Model {
  clearance: Confidentiality;
  /** Tokens; `Infinity` when nobody knows, in which case the server's refusal tells. */
  contextWindow: number;
  /** For traces: `openai`, `ollama`, `anthropic` and so on. */
  provider: string;
  /** False for a model on this machine, and for a `Model` object. */
  hosted: boolean;
  concurrency: number;
  lane: Lane;
}

/** What a task or node asks for. With no `name`, the default model. */
export interface ModelChoice {
  name?: string;
  /** An OpenAI-compatible server. */
  url?: string;
  /** A key or `${VAR}`, for `url` alone. */
  apiKey?: string;
  contextWindow?: number;
}

/** The models of one process or run. */
export interface Models {
  /** Cached, so it is cheap to call for every task. */
  resolve(choice: ModelChoice): Promise<BoundModel>;
  /** The names that the person set up: what `models_list` shows, and all that a generated task may ask for. */
  names(): string[];
  close(): Promise<void>;
}
