import { join, type Label, labelFrom, PUBLIC } from '../trust/label.ts';
import { referencesIn } from './references.ts';
import type { FlowDefinition } from './types.ts';

type Values = FlowDefinition['values'];

export interface LabelledParameter {
  name: string;
  /** The ways in which its value may stand in a loaded flow. One that has no value yet stands as its placeholder. */
  spellings: string[];
  label: Label;
}

/** The parameters of one flow that are not public. */
export function labelledParameters(flow: FlowDefinition, values: Values = flow.values): LabelledParameter[] {
  return Object.entries(flow.parameters).flatMap(([name, { label = 'public' }]) => {
    if (label === 'public') return [];
    const value = Object.hasOwn(values, name) ? String(values[name]).trim() : undefined;
    // A written `for_each` list is kept as JSON text.
    const spellings =
      value === undefined ? [`{{ ${name} }}`, `{{${name}}}`] : [value, JSON.stringify(value).slice(1, -1)];
    return { name, spellings: spellings.filter(Boolean), label: labelFrom(`parameter:${name}`, label, 'trusted') };
  });
}

/**
 * The label of a text or any part of a flow: that of each parameter whose value it holds or computes with. So one
 * secret parameter does not stop the tasks that never see it.
 * @param computed Is joined in if the part computes with any parameter.
 */
export function labelByParameters(
  part: unknown,
  labelled: LabelledParameter[],
  values: Values = {},
  computed = PUBLIC,
): Label {
  if (labelled.length === 0 && computed === PUBLIC) return PUBLIC;
  const texts: string[] = [];
  const read = new Set<string>();
  JSON.stringify(part, (key, value: unknown) => {
    if (!/^\d+$/.test(key)) texts.push(key);
    if (typeof value !== 'object') texts.push(String(value ?? ''));
    if (typeof value === 'string' && EXPRESSION_KEYS.includes(key)) for (const name of namesRead(value)) read.add(name);
    return value;
  });
  const reads = (name: string): boolean => read.has(name) || read.has(ANY);
  // A sub-flow's parameter may have been given the value of its caller's.
  for (const [name, value] of Object.entries(values)) if (reads(name)) texts.push(String(value));
  return labelled
    .filter(
      ({ name, spellings }) =>
        reads(name) || spellings.some((spelling) => texts.some((text) => text.includes(spelling))),
    )
    .reduce((sum, { label }) => join(sum, label), read.size > 0 ? computed : PUBLIC);
}

const EXPRESSION_KEYS = ['expression', 'when', 'for_each'];
const ANY = '*';

function namesRead(expression: string): string[] {
  if (!expression.includes('params')) return [];
  try {
    return referencesIn(expression).flatMap(([variable, name = ANY]) => (variable === 'params' ? name : []));
  } catch {
    // Data in an output schema may have such a key too.
    return [ANY];
  }
}
