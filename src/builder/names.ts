import type { Workflow, WorkflowNode } from './types.ts';

/** Any version and variant: AutoFlow's own samples are not all version 4. */
export function isUuid(text: string): boolean {
  return /^[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}$/i.test(text);
}

export function isSlug(text: string): boolean {
  return /^[a-z][a-z\d_]*$/.test(text);
}

/** What references call the node. */
export function nameOf(node: WorkflowNode): string {
  return isUuid(node.id) && node.slug ? node.slug : node.id;
}

export function workflowVersion({ nodes }: Workflow): 1 | 2 {
  return nodes.every((node) => isUuid(node.id) && node.slug) ? 2 : 1;
}

/** snake_case, or empty when the text has no Latin letter or digit. */
export function slugify(text: string): string {
  const slug = text
    .slice(0, 60)
    .normalize('NFKD')
    .replace(/\p{M}/gu, '')
    .replace(/([a-z\d])([A-Z])/g, '$1_$2')
    .toLowerCase()
    .replace(/[^a-z\d]+/g, '_')
    .replace(/^_|_$/g, '');
  return /^\d/.test(slug) ? `n_${slug}` : slug;
}

/** Returns a function that gives each name out once, then with `_2`, `_3` and so on. */
export function uniqueNames(reserved: Iterable<string> = []): (wanted: string) => string {
  const taken = new Set(reserved);
  const suffixes = new Map<string, number>();
  return (wanted) => {
    let suffix = suffixes.get(wanted) ?? 1;
    let name = wanted;
    while (taken.has(name)) name = `${wanted}_${++suffix}`;
    suffixes.set(wanted, suffix);
    taken.add(name);
    return name;
  };
}
