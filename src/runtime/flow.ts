import { defineFlow, type FlowFile, loadFlow, type ParameterValues } from '../flow/load.ts';
import type { FlowDefinition, HandoffEdge } from '../flow/types.ts';
import type { TaskDefinition } from './dag-executor.ts';
import { type AgentDefinition, Executor, type ExecutorOptions, type RunOptions } from './executor.ts';
import type { RunResult } from './result.ts';
import { type RunStream, streamOf } from './run-stream.ts';

type NodeFile = Extract<FlowFile, { nodes: unknown }>['nodes'][number];

/** A handoff node: the fields of a flow file, or an agent with your own model and tools. */
export type NodeDefinition = Omit<NodeFile, 'id' | 'tools'> & Omit<AgentDefinition, 'description'>;

export interface FlowResult extends RunResult {
  /** The last node's reply; empty when the run gave none. */
  response: string;
}

interface Draft {
  fields: Record<string, unknown>;
  nodes: (NodeDefinition & { id: string })[];
  edges: HandoffEdge[];
  tasks: TaskDefinition[];
}

/** A flow together with the settings to run it. */
export class Flow extends Executor {
  readonly definition: FlowDefinition;

  static builder(name: string): FlowBuilder {
    return new FlowBuilder(name);
  }

  static fromToml(text: string, options: ExecutorOptions & { params?: ParameterValues } = {}): Flow {
    return new Flow(loadFlow(text, options.params, { format: 'toml' }), options);
  }

  static fromYaml(text: string, options: ExecutorOptions & { params?: ParameterValues } = {}): Flow {
    return new Flow(loadFlow(text, options.params), options);
  }

  constructor(flow: FlowDefinition | Draft, options?: ExecutorOptions) {
    super(options);
    this.definition = 'kind' in flow ? flow : this.define(flow);
  }

  async run(input?: RunOptions['input'], options: RunOptions = {}): Promise<FlowResult> {
    const result = await this.runFlow(this.definition, { ...options, input: input ?? options.input });
    return { ...result, response: result.output ?? '' };
  }

  stream(input?: RunOptions['input'], options: RunOptions = {}): RunStream<FlowResult> {
    return streamOf(options, (watched) => this.run(input, watched));
  }

  private define({ fields, nodes, edges, tasks }: Draft): FlowDefinition {
    if (tasks.length > 0) return defineFlow({ kind: 'dag', ...fields, tasks, ...(nodes.length > 0 && { nodes }) });
    // Giving a node functions of one's own should not cost it the mesh that the flow turns on.
    const mesh = [
      ...(fields.mailbox_capacity ? ['mesh_post', 'mesh_recv'] : []),
      ...(fields.blackboard_capacity ? ['bb_publish', 'bb_read', 'bb_keys'] : []),
    ];
    const written = nodes.map(({ model, systemPrompt, tools, ...node }) => ({
      ...node,
      model_name: this.modelName(node.id, model) ?? node.model_name,
      system_prompt: systemPrompt ?? node.system_prompt,
      tools: this.toolNames(tools?.some((tool) => typeof tool === 'object') ? [...tools, ...mesh] : tools),
    }));
    return defineFlow({ kind: 'handoff', entry: nodes[0]?.id, ...fields, nodes: written, edges });
  }
}

/** Builds a handoff flow from nodes and edges, or a DAG from tasks. `build` checks it as a file would be checked. */
export class FlowBuilder {
  private readonly draft: Draft;

  constructor(name: string) {
    this.draft = { fields: { name }, nodes: [], edges: [], tasks: [] };
  }

  node(id: string, node: NodeDefinition = {}): this {
    this.draft.nodes.push({ ...node, id });
    return this;
  }

  edge(from: string, to: string, description?: string): this {
    this.draft.edges.push({ from, to, description });
    return this;
  }

  task(task: TaskDefinition): this {
    this.draft.tasks.push(task);
    return this;
  }

  /** The first node by default. */
  entry(id: string): this {
    return this.set('entry', id);
  }

  maxHops(hops: number): this {
    return this.set('max_hops', hops);
  }

  enableMailbox(capacity: number): this {
    return this.set('mailbox_capacity', capacity);
  }

  enableBlackboard(capacity: number): this {
    return this.set('blackboard_capacity', capacity);
  }

  build(options?: ExecutorOptions): Flow {
    return new Flow(this.draft, options);
  }

  private set(field: string, value: unknown): this {
    this.draft.fields[field] = value;
    return this;
  }
}
