import { runInNewContext } from 'node:vm';
import { excerpt } from '../base/text.ts';
import { WORKFLOW_LIMITS } from './parse.ts';
import type { NodeValue } from './program.ts';
import { asText, descend, fill, fillValue, type Lookup, mapStrings, parseJsonText, sourceValue } from './references.ts';
import type { ConfigOf, Settings } from './registry.ts';
import { NodeError } from './types.ts';
import type { StepFacts } from './walk.ts';

export interface Evaluation {
  value: NodeValue;
  facts?: StepFacts;
}

const REGEX_MILLISECONDS = 2000;

export function needsModel({ type, config }: Settings): boolean {
  return type === 'llm' || (type === 'decision_tree' && config.method === 'llm');
}

/** Does the work of a node that needs no model. Nothing in a workflow is ever run as code. */
export function evaluateNode({ type, config }: Settings, lookup: Lookup): Evaluation {
  switch (type) {
    case 'decision_tree':
      return categorized(config, matchCategory(config, asText(sourceValue(config.input, lookup))), 1);
    case 'if_else': {
      const met = (condition: Condition) => holds(condition, lookup);
      const result = config.match === 'all' ? config.conditions.every(met) : config.conditions.some(met);
      return { value: { outputs: { result } }, facts: { handle: result ? 'if' : 'else' } };
    }
    case 'loop': {
      const items =
        typeof config.items === 'string'
          ? asList(sourceValue(config.items, lookup), config.items)
          : (fillJson(config.items, lookup) as unknown[]);
      if (items.length > WORKFLOW_LIMITS.loopItems) {
        throw new NodeError(`The list has ${items.length} items; a loop takes at most ${WORKFLOW_LIMITS.loopItems}.`);
      }
      return { value: { outputs: { items } }, facts: { items: items.length } };
    }
    case 'variable_assignment': {
      const value = bounded(sourceValue(config.source, lookup));
      return { value: { outputs: { value }, variables: { [config.variable_name]: value } } };
    }
    case 'variable_transform':
      return { value: transformAll(config.transformations, lookup) };
    case 'flat_response': {
      const { template } = config;
      const response = typeof template === 'string' ? fill(template, lookup) : asText(fillJson(template, lookup));
      return { value: { outputs: { response } } };
    }
    case 'read_file': {
      const content = sourceValue(config.file, lookup);
      const variables = config.variable_name === undefined ? undefined : { [config.variable_name]: content };
      return { value: { outputs: { content }, variables } };
    }
    default:
      throw new NodeError(`Only Ask Sage can run a ${type} node.`);
  }
}

export function categorized({ categories }: ConfigOf<'decision_tree'>, index: number, confidence: number): Evaluation {
  return { value: { outputs: { category: categories[index]?.name, confidence } }, facts: { handle: `cat_${index}` } };
}

/** The first category that matches, else the first that has nothing to match. */
function matchCategory({ categories, method }: ConfigOf<'decision_tree'>, text: string): number {
  const words = (phrase: string) =>
    ` ${phrase
      .toLowerCase()
      .replace(/[^\p{L}\p{N}]+/gu, ' ')
      .trim()} `;
  const haystack = words(text);
  const matched = categories.findIndex(({ name, keywords, pattern }) =>
    method === 'regex'
      ? pattern !== undefined && matches(pattern, text)
      : (keywords ?? [name]).some((keyword) => haystack.includes(words(keyword))),
  );
  const index = matched >= 0 ? matched : categories.findLastIndex(({ keywords, pattern }) => !keywords && !pattern);
  // Plain names are their own keywords, and then none of them is a catch-all.
  if (index < 0 || (matched < 0 && categories.every(({ keywords, pattern }) => !keywords && !pattern))) {
    throw new NodeError('No category matches. Give the others keywords or a pattern, and add a last one without.');
  }
  return index;
}

function matches(pattern: string, text: string): boolean {
  try {
    // A context of its own is the only way to give a regular expression a time limit.
    const context = { expression: new RegExp(pattern, 'i'), text };
    return runInNewContext('expression.test(text)', context, { timeout: REGEX_MILLISECONDS }) === true;
  } catch {
    throw new NodeError(
      `The pattern /${pattern}/ took over ${REGEX_MILLISECONDS} ms. Write it without nested repeats.`,
    );
  }
}

type Condition = ConfigOf<'if_else'>['conditions'][number];

/** Text is compared without regard to case or outer space, since it usually comes from a model. */
function holds({ variable, operator, value = '' }: Condition, lookup: Lookup): boolean {
  const actual = lookup(variable.trim());
  const expected = typeof value === 'string' ? fillValue(value, lookup) : value;
  const plain = (each: unknown) => asText(each).trim().toLowerCase();
  switch (operator) {
    case 'equals':
    case 'not_equals': {
      const equal = typeof expected === 'number' ? numberIn(actual) === expected : plain(actual) === plain(expected);
      return equal === (operator === 'equals');
    }
    case 'contains':
    case 'not_contains': {
      const found = Array.isArray(actual)
        ? actual.map(plain).includes(plain(expected))
        : plain(actual).includes(plain(expected));
      return found === (operator === 'contains');
    }
    case 'is_empty':
    case 'is_not_empty':
      return (actual === null || ['', '[]', '{}'].includes(plain(actual))) === (operator === 'is_empty');
  }
  const [a, b] = [numberIn(actual), numberIn(expected)];
  if (a === undefined || b === undefined) {
    const offender = excerpt(asText(a === undefined ? actual : expected), 60);
    throw new NodeError(`${variable} ${operator} needs numbers, but got "${offender}".`);
  }
  return { greater_than: a > b, greater_or_equal: a >= b, less_than: a < b, less_or_equal: a <= b }[operator];
}

function numberIn(value: unknown): number | undefined {
  const text = asText(value).trim();
  return text !== '' && Number.isFinite(Number(text)) ? Number(text) : undefined;
}

type Transformation = ConfigOf<'variable_transform'>['transformations'][number];

function transformAll(steps: Transformation[], outer: Lookup): NodeValue {
  const variables = new Map<string, unknown>();
  const lookup: Lookup = (reference) => {
    const [root = '', ...fields] = reference.split('.');
    return variables.has(root) ? descend(variables.get(root), fields, reference) : outer(reference);
  };
  let value: unknown;
  for (const step of steps) {
    value = bounded(transform(step, lookup));
    variables.set(step.output, value);
  }
  return { outputs: { value }, variables: Object.fromEntries(variables) };
}

function transform(step: Transformation, lookup: Lookup): unknown {
  if (step.operation === 'template') return fill(step.template, lookup);
  const source = sourceValue(step.source, lookup);
  switch (step.operation) {
    case 'join':
      return asList(source, step.source).map(asText).join(step.separator);
    case 'split':
      return asText(source)
        .split(step.separator)
        .map((part) => part.trim())
        .filter(Boolean);
    case 'pick':
      return descend(source, step.field.split('.'), `${step.source}.${step.field}`);
    case 'parse_json': {
      const parsed = typeof source === 'string' ? parseJsonText(source) : source;
      if (parsed === undefined) throw new NodeError(`${step.source} is not JSON: "${excerpt(asText(source), 60)}".`);
      return parsed;
    }
  }
}

function asList(value: unknown, name: string): unknown[] {
  const list = typeof value === 'string' ? parseJsonText(value) : value;
  if (Array.isArray(list)) return list;
  throw new NodeError(`${name} must be a list, or JSON text of one, but is "${excerpt(asText(value), 60)}".`);
}

function fillJson(template: unknown, lookup: Lookup): unknown {
  return mapStrings(template, (text) => fillValue(text, lookup));
}

/** A chain of templates can double a value at each step. */
function bounded(value: unknown): unknown {
  if (typeof value === 'string' && value.length > WORKFLOW_LIMITS.valueLength) {
    throw new NodeError(`The value is longer than ${WORKFLOW_LIMITS.valueLength} characters.`);
  }
  return value;
}
