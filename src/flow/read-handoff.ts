import type { Draft } from '../config/conform.ts';
import { type Path, quote } from '../config/problems.ts';
import { checkTemplate } from './check-expression.ts';
import { type Context, dropAuto, indexById } from './context.ts';
import type { HandoffFile } from './schema.ts';
import type { HandoffEdge, HandoffNode, Template } from './types.ts';

/** Reads the nodes and edges of a handoff flow, and checks how they fit together. */
export function readHandoff(draft: Draft<HandoffFile>, context: Context) {
  const { report } = context;
  const nodes = (draft.nodes ?? []).map(({ system_prompt, api_key, ...plain } = {}, index) => {
    const node = plain as HandoffNode;
    if (system_prompt) node.system_prompt = readPrompt(system_prompt, ['nodes', index, 'system_prompt'], context);
    if (api_key) node.api_key = api_key;
    dropAuto(node, 'model_name');
    return node;
  });
  const positions = indexById(draft.nodes && nodes, 'nodes', report);
  const check = (id: string | undefined, path: Path) => {
    if (id === undefined || positions.has(id) || positions.size === 0) return;
    report.error(path, `There is no node ${quote(id)}. ${report.suggest(id, positions.keys())}`);
  };
  check(draft.entry, ['entry']);

  const targets = new Map<string | undefined, (string | undefined)[]>();
  for (const [index, { from, to } = {}] of (draft.edges ?? []).entries()) {
    check(from, ['edges', index, 'from']);
    check(to, ['edges', index, 'to']);
    if (!targets.has(from)) targets.set(from, []);
    targets.get(from)?.push(to);
  }
  const reached = new Set([draft.entry]);
  for (const id of reached) for (const target of targets.get(id) ?? []) reached.add(target);
  for (const [id, position] of report.failed ? [] : positions) {
    if (!reached.has(id)) report.warn(['nodes', position, 'id'], `No edges lead from the entry to ${quote(id)}.`);
  }
  return { nodes, edges: (draft.edges ?? []) as HandoffEdge[] };
}

/** A template outside a DAG, where expressions can read only parameters. */
export function readPrompt(text: string, path: Path, { placeholders, report }: Context): Template {
  const template = placeholders.template(text, path);
  checkTemplate(template, path, { parameters: placeholders.bindings, tasks: new Map(), looping: false }, report);
  return template;
}
