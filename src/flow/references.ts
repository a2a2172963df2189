import type { ASTNode, ParseResult } from '@marcbachmann/cel-js';
import { isRecord } from '../base/json.ts';
import { parseExpression } from './cel.ts';
import type { Template } from './types.ts';

/** Each use of a variable with the fields that follow it, such as `['tasks', 'scan', 'output']`. */
export function referencesIn(expression: string | ParseResult): string[][] {
  return references((typeof expression === 'string' ? parseExpression(expression) : expression).ast, new Set());
}

/** Whether a template puts the item of a `for_each`, or part of it, in its text. */
export function placesItem(template: Template): boolean {
  const holes = typeof template === 'string' ? [] : template.filter((part) => typeof part !== 'string');
  return holes.some(({ expression }) => referencesIn(expression).some(([variable]) => variable === 'item'));
}

function references(node: unknown, bound: ReadonlySet<string>): string[][] {
  if (Array.isArray(node)) return node.flatMap((child) => references(child, bound));
  if (!isRecord(node) || !('op' in node) || node.op === 'value') return [];
  const ast = node as unknown as ASTNode;
  const chain = chainOf(ast);
  if (chain) return bound.has(chain[0] as string) ? [] : [chain];
  if (ast.op !== 'rcall') return references(ast.args, bound);
  const [method, receiver, [first, ...rest]] = ast.args;
  if (first?.op !== 'id' || !['all', 'exists', 'exists_one', 'map', 'filter', 'bind'].includes(method)) {
    return references(ast.args, bound);
  }
  const [outer, inner] = method === 'bind' ? [rest[0], rest.slice(1)] : [receiver, rest];
  return [...references(outer, bound), ...references(inner, new Set([...bound, first.args]))];
}

function chainOf(node: ASTNode): string[] | undefined {
  if (node.op === 'id') return [node.args];
  if (node.op !== '.' && node.op !== '[]') return undefined;
  const [parent, step] = node.args;
  const field = typeof step === 'string' ? step : step.op === 'value' ? step.args : undefined;
  const chain = typeof field === 'string' ? chainOf(parent) : undefined;
  return chain && [...chain, field as string];
}
