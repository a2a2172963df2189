import { WeirError } from '../base/errors.ts';
import { quote } from '../config/problems.ts';
import type { FlowDefinition, HandoffNode } from './types.ts';

/** Marks where a key was. The loader never gives an empty `api_key`. */
const LEFT_OUT = '';

const isLiteral = (key: string | undefined): key is string => Boolean(key) && !/^\$\{\w+\}$/.test(key as string);

/**
 * A copy that is safe to store: without literal API keys, or the values and defaults of parameters that supplied
 * them. `${VAR}` is kept, since it is no secret.
 */
export function withoutKeys(flow: FlowDefinition): FlowDefinition {
  const keys = nodesOf(flow)
    .map((node) => node.api_key)
    .filter(isLiteral);
  if (keys.length === 0) return flow;
  // A short value is part of many keys by chance.
  const secret = (value: unknown) =>
    keys.some((key) => key === String(value) || (String(value).length >= 12 && key.includes(String(value))));
  const copy = structuredClone(flow);
  for (const node of nodesOf(copy)) if (isLiteral(node.api_key)) node.api_key = LEFT_OUT;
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
  return nodesOf(stored).some((node) => node.api_key === LEFT_OUT);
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
    if (node.api_key !== LEFT_OUT) return node;
    const { api_key, model_url, model_name } = current.get(node.id) ?? {};
    if (api_key && model_url === node.model_url && (model_url || model_name === node.model_name)) {
      return { ...node, api_key };
    }
    throw new WeirError(
      'setup',
      `A run stores no API key, and the flow file no longer has one for the node ${quote(node.id)} with the same ` +
        'model server. Put its "api_key" back, then resume.',
    );
  });
  return { ...stored, nodes } as FlowDefinition;
}

/** A flow and its sub-flows, at any depth. */
export function flowsIn(flow: FlowDefinition): FlowDefinition[] {
  const tasks = flow.kind === 'dag' ? flow.tasks : [];
  return [flow, ...tasks.flatMap((task) => (task.flow ? flowsIn(task.flow.definition) : []))];
}

function nodesOf(flow: FlowDefinition): HandoffNode[] {
  return flowsIn(flow).flatMap((inner) => (inner.kind === 'handoff' ? inner.nodes : []));
}
