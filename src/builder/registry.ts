import * as z from 'zod';
import { onFirstUse } from './on-first-use.ts';
import type { WorkflowNode } from './types.ts';

const OPERATORS = [
  'equals',
  'not_equals',
  'contains',
  'not_contains',
  'greater_than',
  'greater_or_equal',
  'less_than',
  'less_or_equal',
  'is_empty',
  'is_not_empty',
] as const;

const configs = onFirstUse(() => {
  const text = z.string().refine((value) => value.trim() !== '', 'must not be empty');
  const variableName = z.string().regex(/^[\p{L}_][\p{L}\p{N}_-]*$/u, 'must be one word of letters, digits and _');

  /** A file arrives as an input. A path in a workflow, or in a model's reply, is never opened. */
  const inputReference = z
    .string()
    .regex(/^(?:\{\{\s*)?input\.[^\s.{}]+(?:\s*\}\})?$/, 'must name an input, as input.NAME');

  const condition = z
    .object({
      variable: text.refine((value) => !value.includes('{{'), 'names a variable without braces'),
      operator: z.enum(OPERATORS),
      value: z.union([z.string(), z.number(), z.boolean()]).optional(),
    })
    .refine(({ operator, value }) => value !== undefined || operator.endsWith('empty'), 'needs a "value"');

  const category = z.preprocess(
    (value) => (typeof value === 'string' ? { name: value } : value),
    z.object({
      name: text,
      description: z.string().optional(),
      keywords: z.array(text).optional(),
      pattern: z.string().refine(compiles, 'is not a regular expression').optional(),
    }),
  );

  const transformation = z.discriminatedUnion('operation', [
    z.object({ operation: z.literal('join'), source: text, output: variableName, separator: z.string().default('\n') }),
    z.object({
      operation: z.literal('split'),
      source: text,
      output: variableName,
      separator: z.string().min(1).default('\n'),
    }),
    z.object({ operation: z.literal('parse_json'), source: text, output: variableName }),
    z.object({ operation: z.literal('pick'), source: text, output: variableName, field: text }),
    z.object({ operation: z.literal('template'), template: z.string(), output: variableName }),
  ]);

  return {
    llm: z.object({
      prompt_template: text,
      system_prompt: z.string().nullish(),
      model: z.string().nullish(),
      temperature: z.number().min(0).max(2).nullish(),
      max_output_tokens: z.int().positive().nullish(),
      max_tokens: z.int().positive().nullish(),
      persona: z.int().nullish(),
      is_terminal: z.boolean().nullish(),
      live_search: z.int().min(0).max(2).nullish(),
      file_variables: z.array(text).max(5).nullish(),
    }),
    decision_tree: z.object({
      categories: z.array(category).min(1),
      input: text.default('{{input.message}}'),
      method: z.enum(['llm', 'keyword', 'regex']).default('llm'),
      instructions: z.string().nullish(),
      model: z.string().nullish(),
    }),
    if_else: z.object({ conditions: z.array(condition).min(1), match: z.enum(['all', 'any']).default('all') }),
    loop: z.object({ items: z.union([text, z.array(z.unknown())]) }),
    variable_assignment: z.object({ variable_name: variableName, source: z.string() }),
    variable_transform: z.object({ transformations: z.array(transformation).min(1) }),
    flat_response: z.object({ template: z.union([text, z.record(z.string(), z.unknown())]) }),
    read_file: z.object({ file: inputReference, variable_name: variableName.optional() }),
    train_file: z.object({}),
    train_array: z.object({}),
    text_to_speech: z.object({}),
  };
});

type Configs = ReturnType<typeof configs>;
export type NodeType = keyof Configs;
export type ConfigOf<Type extends NodeType> = z.output<Configs[Type]>;

/** A node's type with its checked config, defaults filled in. */
export type Settings = { [Type in NodeType]: { type: Type; config: ConfigOf<Type> } }[NodeType];

interface NodeKind {
  /** As Agent Builder shows it. */
  title: string;
  /** The fields that `{{node.field}}` can read. Absent when nobody knows them. */
  outputs?: string[];
  /** Config keys that Ask Sage or AutoFlow documents. Every other key's name is Weir's own choice. */
  attested: string[] | 'all';
  /** Config paths that may name a value without braces; `*` stands for each item of a list. */
  bare?: string[];
  /** Only Ask Sage can run it. */
  remote?: true;
}

export const NODE_KINDS: Record<NodeType, NodeKind> = {
  llm: { title: 'LLM', outputs: ['response'], attested: 'all', bare: ['file_variables.*'] },
  decision_tree: {
    title: 'Decision Tree',
    outputs: ['category', 'confidence'],
    attested: ['categories'],
    bare: ['input'],
  },
  if_else: { title: 'If/Else', outputs: ['result'], attested: [], bare: ['conditions.*.variable'] },
  loop: { title: 'Loop', outputs: ['item', 'index', 'results', 'items'], attested: [], bare: ['items'] },
  variable_assignment: { title: 'Save Variable', outputs: ['value'], attested: ['variable_name'], bare: ['source'] },
  variable_transform: {
    title: 'Transform Variables',
    outputs: ['value'],
    attested: ['transformations'],
    bare: ['transformations.*.source'],
  },
  flat_response: { title: 'Return Response', outputs: [], attested: [] },
  read_file: { title: 'Read File', outputs: ['content'], attested: [], bare: ['file'] },
  train_file: { title: 'Train File', attested: [], remote: true },
  train_array: { title: 'Train Array', attested: [], remote: true },
  text_to_speech: { title: 'Text to Speech', attested: [], remote: true },
};

export function kindOf(node: WorkflowNode): NodeKind | undefined {
  return Object.hasOwn(NODE_KINDS, node.type) ? NODE_KINDS[node.type as NodeType] : undefined;
}

/** The schema of a known type's config. */
export function configSchema(type: string): z.ZodObject {
  return configs()[type as NodeType];
}

/** For a node that has passed the checks. */
export function settingsOf(node: WorkflowNode): Settings {
  return { type: node.type, config: configSchema(node.type).parse(node.config ?? {}) } as Settings;
}

export function isTerminal(node: WorkflowNode): boolean {
  return node.type === 'flat_response' || (node.type === 'llm' && node.config?.is_terminal === true);
}

/** The bare names that a node gives values to. Tolerates a config that has not been checked. */
export function variablesWritten({ type, config }: WorkflowNode): string[] {
  let names: unknown[] = [];
  if (type === 'variable_assignment' || type === 'read_file') names = [config?.variable_name];
  if (type === 'variable_transform') names = listOf(config?.transformations).map((step) => step?.output);
  return names.filter((name) => typeof name === 'string');
}

export function categoryNames(node: WorkflowNode): string[] {
  return listOf(node.config?.categories).map((entry) => String(entry?.name ?? entry));
}

/** The ways out of a node, by their canonical handles. */
export function handlesOf(node: WorkflowNode): string[] {
  if (isTerminal(node)) return [];
  if (node.type === 'if_else') return ['if', 'else'];
  if (node.type === 'loop') return ['iteration', 'complete'];
  if (node.type === 'decision_tree') return categoryNames(node).map((_, index) => `cat_${index}`);
  return ['out'];
}

const OLDER_HANDLES = new Map([
  ['if_else true', 'if'],
  ['if_else false', 'else'],
  ['loop loop', 'iteration'],
  ['loop loop_out', 'iteration'],
  ['loop aggregated', 'complete'],
]);

/** Today's spelling of an edge's `sourceHandle`. One that the node does not have comes back as it is. */
export function canonicalHandle(node: WorkflowNode, handle: string | null | undefined): string {
  const given = handle ?? 'out';
  if (node.type === 'decision_tree' && !/^cat_\d+$/.test(given)) {
    const index = categoryNames(node).indexOf(given);
    if (index >= 0) return `cat_${index}`;
  }
  return OLDER_HANDLES.get(`${node.type} ${given}`) ?? given;
}

function listOf(value: unknown): (Record<string, unknown> | null)[] {
  return Array.isArray(value) ? value : [];
}

function compiles(pattern: string): boolean {
  try {
    new RegExp(pattern);
    return true;
  } catch {
    return false;
  }
}
