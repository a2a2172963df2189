import { toDotPath } from 'zod/v4/core';
import { nearest } from '../base/text.ts';
import { bind } from './bindings.ts';
import { CANVAS } from './layout.ts';
import { isSlug, nameOf, workflowVersion } from './names.ts';
import { documentProblems, plainWords } from './parse.ts';
import { canonicalHandle, categoryNames, configSchema, handlesOf, isTerminal, kindOf, NODE_KINDS } from './registry.ts';
import { findCycle, scopeAfter, type Topology, topologyOf, type Vertex } from './topology.ts';
import type { Workflow, WorkflowNode, WorkflowProblem } from './types.ts';

/** Every problem in a workflow of either version. It is valid when none is an error. */
export function checkWorkflow(value: unknown): WorkflowProblem[] {
  const malformed = documentProblems(value);
  if (malformed.length > 0) return malformed;
  const workflow = value as Workflow;
  const problems = [...nodeProblems(workflow), ...edgeProblems(workflow)];
  const topology = topologyOf(workflow);
  const cycle = findCycle(topology);
  if (cycle[0]) {
    const names = cycle.map(({ node }) => nameOf(node)).join(' -> ');
    const hint = cycle.some(({ node }) => node.type === 'loop') ? " A loop's body needs no edge back to the loop." : '';
    return [...problems, at(cycle[0], `is on a cycle: ${names}.${hint}`)];
  }
  const unbound = bind(workflow, topology).faults.map(({ vertex, message }) => at(vertex, message));
  return [...problems, ...pathProblems(topology), ...unbound];
}

function at(
  { node, index }: Pick<Vertex, 'node' | 'index'>,
  message: string,
  severity: WorkflowProblem['severity'] = 'error',
): WorkflowProblem {
  return { severity, path: ['nodes', index], message: `Node "${nameOf(node)}": ${message}` };
}

function* nodeProblems(workflow: Workflow): Generator<WorkflowProblem> {
  const version = workflowVersion(workflow);
  const [ids, names] = [new Set<string>(), new Set<string>()];
  for (const [index, node] of workflow.nodes.entries()) {
    const here = { node, index };
    if (ids.has(node.id)) yield at(here, `another node has the id "${node.id}".`);
    else if (names.has(nameOf(node)))
      yield at(here, 'another node has this slug. "weir workflow upgrade" numbers them.');
    ids.add(node.id);
    names.add(nameOf(node));
    if (version === 2 && !isSlug(nameOf(node))) {
      yield at(here, 'the slug is not snake_case. "weir workflow upgrade" repairs it.');
    }
    if (nameOf(node).includes('[')) yield at(here, 'an id may not hold "[". "weir workflow upgrade" repairs it.');
    if (!node.position) yield at(here, 'has no position. "weir workflow export" gives it one.', 'warning');
    else if (Math.max(Math.abs(node.position.x), Math.abs(node.position.y)) > CANVAS) {
      yield at(here, `the position must lie within -${CANVAS} to ${CANVAS}.`);
    }
    for (const message of configFaults(node)) yield at(here, message);
    if (kindOf(node)?.remote) yield at(here, `only Ask Sage can run a ${node.type} node.`, 'warning');
    for (const message of unusedSettings(node)) yield at(here, message, 'warning');
  }
}

function* configFaults(node: WorkflowNode): Generator<string> {
  const kind = kindOf(node);
  if (!kind) {
    const types = Object.keys(NODE_KINDS);
    const match = nearest(node.type, types);
    yield `the type "${node.type}" is unknown. ${match ? `Did you mean "${match}"?` : `Use one of: ${types.join(', ')}.`}`;
    return;
  }
  const { error } = configSchema(node.type).safeParse(node.config ?? {}, plainWords);
  for (const { path, message } of error?.issues ?? []) {
    const own = message === 'is missing' && kind.attested !== 'all' && !kind.attested.includes(String(path.at(-1)));
    yield `config.${toDotPath(path)}: ${message}.${own ? " This is Weir's name for it; Ask Sage's is unverified." : ''}`;
  }
  const categories = node.type === 'decision_tree' ? categoryNames(node) : [];
  if (new Set(categories).size < categories.length) yield 'two categories have the same name.';
}

function* unusedSettings(node: WorkflowNode): Generator<string> {
  if (kindOf(node)?.outputs === undefined) return;
  const known = Object.keys(configSchema(node.type).shape);
  for (const key of Object.keys(node.config ?? {}).filter((each) => !known.includes(each))) {
    const match = nearest(key, known);
    yield `config.${key} is kept, but a run here ignores it.${match ? ` Did you mean "${match}"?` : ''}`;
  }
  if (node.config?.live_search) yield 'only Ask Sage can do the web search that live_search asks for.';
}

function* edgeProblems({ nodes, edges }: Workflow): Generator<WorkflowProblem> {
  const byId = new Map(nodes.map((node) => [node.id, node]));
  const ids = new Set<string | undefined>();
  for (const [index, edge] of edges.entries()) {
    const fault = (message: string): WorkflowProblem => ({
      severity: 'error',
      path: ['edges', index],
      message: `Edge "${edge.id ?? `${edge.source} -> ${edge.target}`}": ${message}`,
    });
    if (edge.id !== undefined && ids.has(edge.id)) yield fault('another edge has this id.');
    ids.add(edge.id);
    for (const end of ['source', 'target'] as const) {
      if (byId.has(edge[end])) continue;
      const match = nodes.find(({ slug }) => slug === edge[end])?.id ?? nearest(edge[end], [...byId.keys()]);
      yield fault(`its ${end} "${edge[end]}" is not a node's id.${match ? ` Did you mean "${match}"?` : ''}`);
    }
    const [source, target] = [byId.get(edge.source), byId.get(edge.target)];
    if (source && isTerminal(source)) yield fault(`"${nameOf(source)}" ends the run, so no edge may leave it.`);
    else if (source && !handlesOf(source).includes(canonicalHandle(source, edge.sourceHandle))) {
      const handles = handlesOf(source).join(', ');
      yield fault(`"${nameOf(source)}" has no handle "${edge.sourceHandle ?? 'out'}". Its handles are: ${handles}.`);
    }
    const entrance = edge.targetHandle ?? 'in';
    if (entrance !== 'in' && !(entrance === 'loop_in' && target?.type === 'loop')) {
      yield fault(`targetHandle must be "in", not "${entrance}".`);
    }
  }
}

function* pathProblems({ order }: Topology): Generator<WorkflowProblem> {
  for (const vertex of order) {
    if (order.length > 1 && vertex.in.length + vertex.out.length === 0) {
      yield at(vertex, 'is connected to nothing.');
      continue;
    }
    const crossing = vertex.in.find((link) => scopeAfter(link) !== vertex.within);
    const loop = crossing && (scopeAfter(crossing) ?? vertex.within);
    if (loop) {
      yield at(
        vertex,
        `is reached from both inside and outside the loop "${nameOf(loop.node)}". ` +
          'What follows a loop connects to its "complete" handle alone.',
      );
    }
    const used = new Set(vertex.out.map(({ handle }) => handle));
    for (const handle of handlesOf(vertex.node).filter((each) => !used.has(each))) {
      if (handle === 'iteration') yield at(vertex, 'the loop has no body. Connect its "iteration" handle.');
      else if (vertex.within) continue;
      else if (handle !== 'out') yield at(vertex, `the handle "${handle}" leads nowhere, so that path has no answer.`);
      else
        yield at(vertex, 'the path ends here with no answer. End it in a flat_response, or an llm with is_terminal.');
    }
  }
}
