/** An Agent Builder workflow as its file holds it. Every level may carry keys that Weir does not know; they are kept. */
export interface Workflow {
  nodes: WorkflowNode[];
  edges: WorkflowEdge[];
  agent_config?: { input_variables?: InputVariable[]; [key: string]: unknown };
  metadata?: { name?: string; [key: string]: unknown };
  [key: string]: unknown;
}

export interface WorkflowNode {
  /** Version 1: the name that references use. Version 2: a UUID that only edges use. */
  id: string;
  slug?: string | null;
  key?: string | null;
  type: string;
  label?: string | null;
  position?: { x: number; y: number };
  config?: Record<string, unknown>;
  [key: string]: unknown;
}

export interface WorkflowEdge {
  id?: string;
  source: string;
  target: string;
  sourceHandle?: string | null;
  targetHandle?: string | null;
  [key: string]: unknown;
}

export interface InputVariable {
  name: string;
  type?: string;
  [key: string]: unknown;
}

export interface WorkflowProblem {
  severity: 'error' | 'warning';
  /** Where in the document, such as `["nodes", 2, "config"]`. */
  path: (string | number)[];
  /** Names the node or edge, the cause and the fix. */
  message: string;
}

/** A node cannot do its work with the values that it was given. */
export class NodeError extends Error {
  override name = 'NodeError';
}
