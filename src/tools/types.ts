import type { ToolSpec } from '../models/types.ts';
import type { Destination } from '../trust/gate.ts';
import type { Label } from '../trust/label.ts';

export interface ToolContext {
  /** Aborts reads. A call that changes things is given a signal that lets it finish. */
  signal: AbortSignal;
  /** A page of results should stay under this, so that it fits the model's window. */
  maxChars: number;
  /** Asks the gate whether the agent may read data so labelled. Gives the reason when it may not. */
  refusal(label: Label): string | undefined;
  /** The same on every try of this call, for a service that takes an idempotency key. */
  callKey: string;
}

export interface ToolResult {
  text: string;
  /** What the text reveals. Absent: the tool's own `label`. */
  label?: Label;
  /**
   * `mistake`: the model's own, such as no such file. `refused`: policy said no, which is audited.
   * `fault`: the tool is broken, which counts toward its circuit breaker. A thrown error is a fault.
   * `unknown`: a change timed out or lost its connection, and may or may not have happened.
   */
  error?: 'mistake' | 'refused' | 'fault' | 'unknown';
  /** Workspace files whose text this result shows, for coverage. `whole` is false for one page of several. */
  files?: { path: string; whole: boolean }[];
}

export interface Tool extends ToolSpec {
  /**
   * - `read`: changes nothing, so it runs beside other calls and again after a crash.
   * - `idempotent`: changes things, but twice is as good as once.
   * - `edit`: must not run twice for one call, but acts on things as they are now, so no attempt reuses another's result.
   * - `change`: must not run twice; a later attempt with the same arguments gets the recorded result.
   */
  effect: 'read' | 'idempotent' | 'edit' | 'change';
  /** Though it changes things, a timeout or an interruption ends it rather than waits for it. */
  stoppable?: boolean;
  /** Where the arguments go. Absent when they stay inside the engine, as a file search's do. */
  destination?: Destination;
  /** The least that its results reveal. An agent that may not read this is refused before the call is made. */
  label: Label;
  /** Calls in one turn keep their order when they share a resource and one of them changes it. */
  resource: string;
  /** Its result depends on the workspace alone, so a rerun can check it by calling again. */
  checkable?: boolean;
  /** Why a person must agree before this tool is first used in a run, such as a build with no sandbox. */
  consent?: string;
  /** The arguments have been validated against `parameters`. */
  call(args: Record<string, unknown>, context: ToolContext): Promise<ToolResult>;
}

/** A tool as its MCP server lists it. Plain JSON, since a run records the list. */
export interface McpToolListing extends ToolSpec {
  readOnly: boolean;
  idempotent: boolean;
}

/** The MCP servers of one process or run. A server is a name from the config, or a URL. Each starts on first use. */
export interface McpServers {
  /** Throws a `setup` error when the server cannot be started or reached. */
  list(server: string): Promise<McpToolListing[]>;
  /** Gives no `label`; the caller knows the server's. */
  call(server: string, tool: McpToolListing, args: Record<string, unknown>, signal: AbortSignal): Promise<ToolResult>;
  close(): Promise<void>;
}
