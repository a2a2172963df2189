import { v5 as uuidFrom } from 'uuid';
import { WeirError } from '../base/errors.ts';
import { layOut } from './layout.ts';
import { isSlug, isUuid, nameOf, slugify, uniqueNames } from './names.ts';
import { documentProblems, refuse } from './parse.ts';
import { mapReferences } from './references.ts';
import { canonicalHandle, kindOf, variablesWritten } from './registry.ts';
import type { Workflow, WorkflowNode } from './types.ts';

const NAMESPACE = '6f1d0c0e-5b7a-4c53-9d0b-77e1a2c4b9f3';

/**
 * Lifts a workflow to version 2: UUID ids, unique slugs, `key` fields, and edges and references that follow them.
 * The same input gives the same output, a second pass changes nothing, and unknown keys stay.
 */
export function upgradeWorkflow(workflow: Workflow): Workflow {
  refuse(documentProblems(workflow), 'This is not an Agent Builder workflow');
  const { nodes } = workflow;
  const variables = new Set(['input', ...nodes.flatMap(variablesWritten)]);
  const slugs = chooseSlugs(nodes, variables);
  const rename = referenceRenamer(nodes, slugs, variables);
  const ids = chooseIds(workflow);
  const idsBySlug = new Map(nodes.map((node) => [slugs.get(node), ids.get(node.id)]));
  const endOf = (name: string) => ids.get(name) ?? idsBySlug.get(name) ?? name;
  return {
    ...workflow,
    nodes: nodes.map((node) => {
      const { id, slug: _, key, ...rest } = node;
      const config = node.config && { config: mapReferences(node, rename) };
      return { id: endOf(id), slug: slugs.get(node), key: key ?? '', ...rest, ...config };
    }),
    edges: workflow.edges.map((edge) => ({ ...edge, source: endOf(edge.source), target: endOf(edge.target) })),
  };
}

/** Version 1, which Agent Builder is reported to use: each id is the slug, and handles have today's spelling. */
export function exportWorkflow(workflow: Workflow): Workflow {
  const upgraded = upgradeWorkflow(workflow);
  const byId = new Map(upgraded.nodes.map((node) => [node.id, node]));
  const slugOf = (id: string) => byId.get(id)?.slug ?? id;
  const edgeId = uniqueNames(upgraded.edges.flatMap(({ id }) => id ?? []));
  return layOut({
    ...upgraded,
    nodes: upgraded.nodes.map(({ id, slug: _, key, ...rest }) => ({ id: slugOf(id), ...(key && { key }), ...rest })),
    edges: upgraded.edges.map((edge) => {
      const from = byId.get(edge.source);
      const [source, target] = [slugOf(edge.source), slugOf(edge.target)];
      return {
        id: edge.id ?? edgeId(`edge_${source}_to_${target}`),
        ...edge,
        source,
        target,
        sourceHandle: from ? canonicalHandle(from, edge.sourceHandle) : edge.sourceHandle,
        targetHandle: edge.targetHandle ?? 'in',
      };
    }),
  });
}

function chooseIds({ nodes, metadata }: Workflow): Map<string, string> {
  const taken = new Set(nodes.map(({ id }) => id));
  const ids = new Map<string, string>();
  for (const { id } of nodes) {
    if (ids.has(id)) {
      throw new WeirError('input', `Two nodes have the id "${id}", so an edge could mean either. Rename one of them.`);
    }
    let uuid = id;
    if (!isUuid(id)) {
      do uuid = uuidFrom(JSON.stringify([metadata?.name, uuid]), NAMESPACE);
      while (taken.has(uuid));
    }
    ids.set(id, uuid);
  }
  return ids;
}

/** Names that need no change are given out first, so that a derived name never displaces one. */
function chooseSlugs(nodes: WorkflowNode[], variables: Set<string>): Map<WorkflowNode, string> {
  const slugs = new Map<WorkflowNode, string>();
  const kept = new Set<string>();
  for (const field of ['slug', 'id'] as const) {
    for (const node of nodes) {
      const name = node[field];
      if (slugs.has(node) || !name || !isSlug(name) || kept.has(name)) continue;
      slugs.set(node, name);
      kept.add(name);
    }
  }
  // A new name must not capture a reference that means something else.
  const unique = uniqueNames([...kept, ...variables, 'loop', 'read_file']);
  for (const node of nodes.filter((each) => !slugs.has(each))) {
    const candidates = [node.slug, node.label, isUuid(node.id) ? '' : node.id, node.type];
    slugs.set(node, unique(candidates.map((text) => slugify(text ?? '')).find(Boolean) ?? 'node'));
  }
  return slugs;
}

function referenceRenamer(nodes: WorkflowNode[], slugs: Map<WorkflowNode, string>, variables: Set<string>) {
  const named = new Map<WorkflowNode['slug'], WorkflowNode>();
  for (const name of [nameOf, (node: WorkflowNode) => node.slug, (node: WorkflowNode) => node.id]) {
    for (const node of nodes) if (!named.has(name(node))) named.set(name(node), node);
  }
  return (reference: string): string => {
    const [root = '', ...fields] = reference.split('.');
    const node = named.get(root);
    if (!node) return reference;
    const meansNode = kindOf(node)?.outputs?.includes(fields[0] ?? '') || !(variables.has(root) || root === 'loop');
    return meansNode ? [slugs.get(node), ...fields].join('.') : reference;
  };
}
