import type { Path } from '../config/problems.ts';
import { serverLabel } from '../config/server-trust.ts';
import type { Config, Persona } from '../config/types.ts';
import { BUILT_IN_TOOLS, DEFAULT_OPERATIONS, OPERATIONS, type Operation } from '../trust/capabilities.ts';
import {
  type Confidentiality,
  credentialLabel,
  inputLabel,
  join,
  type Label,
  PUBLIC,
  workspaceLabel,
} from '../trust/label.ts';
import { toolsOfNode, toolsOfTask } from './agent-rules.ts';
import { showTemplate } from './expression.ts';
import { labelByParameters, labelledParameters } from './parameter-labels.ts';
import type { AgentSettings, DagFlow, FlowDefinition, HandoffFlow, IterativeFlow, Task } from './types.ts';

/** Somewhere that data passes through: an agent, or, with no `model`, a mere junction such as the blackboard. */
export interface Station {
  id: string;
  file?: string;
  path: Path;
  model?: { name?: string; url?: string };
  clearance?: Confidentiality;
  declassify?: Confidentiality;
  /** What its prompt holds whatever any model does, and what its tools could bring. */
  given: Label;
  readable: Label;
  servers: string[];
  /** What it may do beyond reading. */
  grants: string[];
  /**
   * `always`: the output goes into the next prompt. `sometimes`: a model decides, as with a handoff.
   * `offered`: the next agent may ask for it, and carries on if it is refused.
   */
  next: { to: Station; how: 'always' | 'sometimes' | 'offered' }[];
}

const READS_SHARED = /\b(flow_result|mesh_recv|bb_read|bb_keys|team_bb_read|team_bb_notifications)\b/;

/** Every station of a flow and its sub-flows. */
export function mapStations(flow: FlowDefinition, config: Config, allow: readonly Operation[]): Station[] {
  const stations: Station[] = [];
  new Mapper(flow, { config, allow, stations, prefix: '' }).map();
  // Any run may be given --input.
  for (const station of stations) station.readable = join(station.readable, inputLabel());
  return stations;
}

interface Setting {
  config: Config;
  allow: readonly Operation[];
  stations: Station[];
  prefix: string;
  file?: string;
}

/** Where a task or flow takes its inputs, and where its outputs come from. */
interface Ends {
  entries: Station[];
  exits: Station[];
}

function link(from: Station[], to: Station[], how: Station['next'][number]['how']): void {
  for (const source of from) for (const target of to) source.next.push({ to: target, how });
}

class Mapper {
  /** Results, mail and the blackboard. */
  readonly #shared: Station;

  constructor(
    private readonly flow: FlowDefinition,
    private readonly setting: Setting,
  ) {
    this.#shared = this.#add('', []);
  }

  map(): Ends {
    const { flow } = this;
    return flow.kind === 'dag' ? this.#dag(flow) : flow.kind === 'handoff' ? this.#handoff(flow) : this.#rounds(flow);
  }

  #dag({ tasks }: DagFlow): Ends {
    const ends = new Map(tasks.map((task, index) => [task.id, this.#task(task, ['tasks', index])]));
    const of = (id: string) => ends.get(id) as Ends;
    const used = new Set(tasks.flatMap((task) => task.depends_on));
    for (const { id, depends_on, back_edges = [] } of tasks) {
      for (const dependency of depends_on) link(of(dependency).exits, of(id).entries, 'always');
      for (const { target } of back_edges) link(of(id).exits, of(target).entries, 'sometimes');
    }
    return {
      entries: tasks.flatMap(({ id, depends_on }) => (depends_on.length > 0 ? [] : of(id).entries)),
      exits: tasks.flatMap(({ id }) => (used.has(id) ? [] : of(id).exits)),
    };
  }

  #task(task: Task, path: Path): Ends {
    if (task.flow) {
      const entry = this.#add(task.id, path, { given: this.#parameterLabel(task) });
      const exit = this.#add(task.id, path);
      const prefix = `${entry.id}/`;
      const inner = new Mapper(task.flow.definition, { ...this.setting, prefix, file: task.flow.file }).map();
      link([entry], inner.entries, 'always');
      link(inner.exits, [exit], 'always');
      return { entries: [entry], exits: [exit] };
    }
    const persona = this.#persona(task.specialist);
    const model = { name: task.model ?? persona?.model };
    const agent = this.#agent(task.id, path, { ...task, ...toolsOfTask(task, persona) }, showTemplate(task.mandate));
    const files = task.file_tree || task.files?.length ? workspaceLabel(task.files?.[0] ?? 'the file list') : PUBLIC;
    Object.assign(agent, {
      model,
      declassify: task.declassify,
      given: join(files, this.#parameterLabel(task, persona)),
    });
    if (task.declassify) agent.grants.push(`declassify to ${task.declassify}`);
    if (task.verification) {
      const { verifier_model, verifier_persona = '' } = task.verification;
      const name = verifier_model ?? this.#persona(verifier_persona)?.model ?? model.name;
      const verifiers = this.#add(`${task.id} (verifiers)`, [...path, 'verification'], {
        model: { name },
        clearance: task.clearance,
      });
      // Verifiers see the output before it is declassified.
      const draft = task.declassify
        ? this.#add(task.id, path, { given: agent.given, readable: agent.readable })
        : agent;
      link([draft], [verifiers], 'always');
      if (draft !== agent) return { entries: [agent, draft], exits: [agent] };
    }
    if (!task.generates_tasks) return { entries: [agent], exits: [agent] };
    const { grants = [] } = task;
    const operations = [...DEFAULT_OPERATIONS, ...OPERATIONS.filter((operation) => grants.includes(operation))];
    const planned = this.#agent(
      `${task.id} (planned tasks)`,
      path,
      { operations, mcp_servers: this.#serversOf(grants) },
      '',
    );
    link([this.#shared], [planned], 'offered');
    link([agent], [planned], 'always');
    return { entries: [agent], exits: [agent, planned] };
  }

  #handoff({ nodes, edges, entry }: HandoffFlow): Ends {
    const agents = new Map<string, Station>();
    for (const [index, node] of nodes.entries()) {
      const settings = { ...node, ...toolsOfNode(node) };
      const agent = this.#agent(node.id, ['nodes', index], settings, showTemplate(node.system_prompt ?? ''));
      Object.assign(agent, {
        model: { name: node.model_name, url: node.model_url },
        given: this.#parameterLabel(node),
      });
      agents.set(node.id, agent);
    }
    const of = (id: string) => [agents.get(id) as Station];
    for (const { from, to } of edges) link(of(from), of(to), 'sometimes');
    const reply = this.#add('', []);
    link([...agents.values()], [reply], 'sometimes');
    return { entries: of(entry), exits: [reply] };
  }

  #rounds(flow: IterativeFlow): Ends {
    const roles = flow.scout_mode === 'model' ? (['scout', 'map', 'reduce'] as const) : (['map', 'reduce'] as const);
    const given = join(workspaceLabel(), this.#parameterLabel({ mandate: flow.mandate ?? flow.description }));
    const agents = roles.map((role) => {
      const key = `${role}_specialist` as const;
      return this.#add(role, [key], { given, model: { name: flow.model ?? this.#persona(flow[key])?.model } });
    });
    return { entries: agents, exits: agents };
  }

  #agent(id: string, path: Path, { tools, operations, mcp_servers = [], clearance }: AgentSettings, prompt: string) {
    const { config, allow } = this.setting;
    const held = [...new Set([...(operations ?? DEFAULT_OPERATIONS), ...allow])];
    const usable = held.filter((operation) => !tools || tools.some((tool) => BUILT_IN_TOOLS[tool] === operation));
    const named = (tools ?? []).filter((tool) => !Object.hasOwn(BUILT_IN_TOOLS, tool));
    const servers = tools && named.length === 0 ? [] : [...new Set([...mcp_servers, ...this.#serversOf(named)])];
    // A bare tool name may belong to any server in the config.
    if (servers.length === 0 && named.length > 0) servers.push(...Object.keys(config.mcp_servers));
    const readable = [
      usable.length > 0 ? workspaceLabel() : PUBLIC,
      usable.length > 0 && clearance === 'secret' ? credentialLabel('such as .env') : PUBLIC,
      ...servers.map((server) => serverLabel(server, config.mcp_servers)),
    ].reduce(join);
    const grants = [...usable.filter((operation) => !DEFAULT_OPERATIONS.includes(operation)), ...named];
    if (clearance === 'secret') grants.push('clearance secret');
    const agent = this.#add(id, path, { model: {}, clearance, readable, servers, grants });
    const mesh = this.flow.mailbox_capacity ?? this.flow.blackboard_capacity;
    link([agent], [this.#shared], 'offered');
    if (READS_SHARED.test(tools?.join(' ') ?? prompt) || (mesh && !tools)) link([this.#shared], [agent], 'offered');
    return agent;
  }

  /** The servers that these names mean, as `server` or as `server.tool`. */
  #serversOf(names: string[]): string[] {
    const known = Object.keys(this.setting.config.mcp_servers);
    return known.filter((server) => names.some((name) => name === server || name.startsWith(`${server}.`)));
  }

  #parameterLabel(definition: object, persona?: Persona): Label {
    return labelByParameters([definition, persona], labelledParameters(this.flow), this.flow.values);
  }

  #persona(name: string): Persona | undefined {
    return Object.hasOwn(this.flow.personas, name) ? this.flow.personas[name] : this.setting.config.personas[name];
  }

  #add(id: string, path: Path, details: Partial<Station> = {}): Station {
    const { prefix, file, stations } = this.setting;
    const station = { id: prefix + id, file, path, given: PUBLIC, readable: PUBLIC, servers: [], grants: [], next: [] };
    stations.push(Object.assign(station, details));
    return station;
  }
}
