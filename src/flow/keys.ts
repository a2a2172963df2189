import { WeirError } from '../base/errors.ts';
import { quote } from '../config/problems.ts';
import type { FlowDefinition, HandoffNode } from './types.ts';

/** Marks where a key was. The loader never gives an empty `api_key`. */
const LEFT_OUT = '';

/** The query of one of these may hold a key. A stored URL that had one ends in a bare `?`. */
const URL_FIELDS = ['endpoint', 'model_url'] as const;
const withoutQuery = (url: string | undefined): string | undefined => url?.replace(/\?.*/s, '?');
const lacksKeys = (node: HandoffNode): boolean =>
  node.api_key === LEFT_OUT || URL_FIELDS.some((field) => node[field]?.endsWith('?'));

const isLiteral = (key: string | undefined): key is string => Boolean(key) && !/^\$\{\w+\}$/.test(key as string);

/**
 * A copy that is safe to store: without literal API keys or the queries of URLs, or the values and defaults of parameters that supplied
 * them. `${VAR}` is kept, since it is no secret.
 */
export function withoutKeys(flow: FlowDefinition): FlowDefinition {
  const keys = nodesOf(flow)
    .flatMap((node) => [node.api_key, ...URL_FIELDS.map((field) => node[field]?.split('?')[1])])
    .filter(isLiteral);
  if (keys.length === 0) return flow;
  // A short value is part of many keys by chance.
  const secret = (value: unknown) =>
    keys.some(
      (key) =>
        key === String(value) ||
        String(value).includes(`?${key}`) ||
        key.endsWith(`=${value}`) ||
        (String(value).length >= Math.min(12, key.length / 2) && key.includes(String(value))),
    );
  const copy = structuredClone(flow);
  for (const node of nodesOf(copy)) {
    if (isLiteral(node.api_key)) node.api_key = LEFT_OUT;
    for (const field of URL_FIELDS) node[field] &&= withoutQuery(node[field]);
  }
  for (const { values, parameters } of flowsIn(copy)) {
    for (const [name, parameter] of Object.entries(parameters)) {
      if (!secret(values[name])) continue;
      delete values[name];
      delete parameter.default;
    }
  }
  return copy;
}

/** Whether a stored flow lacks keys, so that its file must be read again before it can run. */
export function needsKeys(stored: FlowDefinition): boolean {
  return nodesOf(stored).some(lacksKeys);
}

/** The stored flow with its keys taken from `fresh`. A key is taken only from the same node with the same server. */
export function withKeys(stored: FlowDefinition, fresh: FlowDefinition | undefined): FlowDefinition {
  if (!needsKeys(stored)) return stored;
  if (stored.kind === 'dag') {
    const inner = new Map(fresh?.kind === 'dag' ? fresh.tasks.map(({ id, flow }) => [id, flow?.definition]) : []);
    const tasks = stored.tasks.map((task) =>
      task.flow
        ? { ...task, flow: { ...task.flow, definition: withKeys(task.flow.definition, inner.get(task.id)) } }
        : task,
    );
    return { ...stored, tasks };
  }
  const current = new Map(fresh?.kind === 'handoff' ? fresh.nodes.map((node) => [node.id, node]) : []);
  const nodes = nodesOf(stored).map((node) => {
    if (!lacksKeys(node)) return node;
    const now = current.get(node.id) ?? { id: node.id };
    const api_key = node.api_key === LEFT_OUT ? now.api_key : node.api_key;
    const sameServers =
      URL_FIELDS.every((field) => withoutQuery(now[field]) === node[field]) &&
      (now.model_url || now.model_name === node.model_name);
    if (sameServers && (api_key || node.api_key === undefined))
      return { ...node, api_key, endpoint: now.endpoint, model_url: now.model_url };
    throw new WeirError(
      'setup',
      `A run stores no API key, and the flow file no longer has one for the node ${quote(node.id)} with the same ` +
        'servers. Put its "api_key" and URLs back, then resume.',
    );
  });
  return { ...stored, nodes } as FlowDefinition;
}

/** A flow and its sub-flows, at any depth. */
export function flowsIn(flow: FlowDefinition): FlowDefinition[] {
  const tasks = flow.kind === 'dag' ? flow.tasks : [];
  const inner = tasks.map((task) => task.flow?.definition).filter((definition) => definition !== undefined);
  return [flow, ...inner.flatMap(flowsIn)];
}

function nodesOf(flow: FlowDefinition): HandoffNode[] {
  return flowsIn(flow).flatMap((inner) => (inner.kind === 'handoff' ? inner.nodes : []));
}
