import { WeirError } from '../base/errors.ts';
import { nearest } from '../base/text.ts';
import { checkFlowFile, FlowError, type ParameterValues, readFlow } from '../flow/load.ts';
import { shippedNames } from '../flow/locate.ts';
import type { FlowDefinition, Parameter, ParameterValue } from '../flow/types.ts';
import { labelOfWritten } from '../runtime/disclosure.ts';
import { gate } from '../trust/gate.ts';
import { CLIENT } from './mcp-report.ts';

/** A flow as a client may use it. */
export interface ServedFlow {
  name: string;
  description: string;
  kind: FlowDefinition['kind'];
  file: string;
  /** Those that the client may set. */
  parameters: Record<string, Parameter>;
  /** Whether text that quotes the flow's file may go to the client. */
  mayTell(text: string): boolean;
  /** The flow with the client's values, and all the values that it was read with. */
  load(values: ParameterValues): { flow: FlowDefinition; params: ParameterValues };
}

/** Fields that say what is asked and how hard to try. Any other may say who is asked, and what they can reach. */
const OPEN_FIELDS = new Set([
  ...['values', 'description', 'mandate', 'system_prompt', 'expected_output', 'success_criteria', 'output_schema'],
  ...['with', 'files', 'temperature', 'timeout', 'max_iterations', 'max_tokens', 'max_hops', 'max_rounds'],
  ...['min_delta', 'max_items_per_round'],
]);

/** What a flow is allowed: its tasks, models, endpoints, tools, grants and clearances. */
const powersOf = (flow: FlowDefinition): string =>
  JSON.stringify(flow, (key, value: unknown) => (OPEN_FIELDS.has(key) ? undefined : value));

/**
 * The shipped flows, and the flows that the person named. A named one takes the place of a shipped one of its name.
 * @param fixed Values that the person gave, each for every flow with that parameter.
 */
export function servedFlows(named: string[], fixed: ParameterValues): ServedFlow[] {
  const declared = new Set<string>();
  const chosen = new Map<string, ServedFlow>();
  for (const flow of named.map((reference) => serve(reference, fixed, declared, true))) {
    const other = chosen.get(flow.name) ?? flow;
    if (other.file !== flow.file)
      throw new WeirError('input', `${other.file} and ${flow.file} would both be the tool "${flow.name}". Rename one.`);
    chosen.set(flow.name, flow);
  }
  const shipped = shippedNames().flatMap((name) => (chosen.has(name) ? [] : serve(name, fixed, declared, false)));
  const unknown = Object.keys(fixed).find((name) => !declared.has(name));
  if (unknown !== undefined) {
    const guess = nearest(unknown, [...declared]);
    throw new WeirError('input', `No flow has a parameter "${unknown}".${guess ? ` Did you mean "${guess}"?` : ''}`);
  }
  return [...chosen.values(), ...shipped];
}

function serve(reference: string, given: ParameterValues, declared: Set<string>, chosen: boolean): ServedFlow {
  const { flow: outline, file, problems } = checkFlowFile(reference);
  if (!outline) throw new FlowError(problems);
  const all = Object.entries(outline.parameters);
  for (const [name] of all) declared.add(name);
  const fixed = Object.fromEntries(Object.entries(given).filter(([name]) => Object.hasOwn(outline.parameters, name)));
  const open = all.filter(([name, parameter]) => !Object.hasOwn(fixed, name) && isOpen(file, fixed, name, parameter));
  const required = open.filter(([, parameter]) => parameter.default === undefined);
  const standIns = Object.fromEntries(required.map(([name, parameter]) => [name, samples(name, parameter)[0]]));
  const { flow: pattern } = readFlow(file, { ...standIns, ...fixed });
  const powers = powersOf(pattern);
  const labelOf = labelOfWritten(pattern);
  const mayTell = (text: string): boolean => gate(labelOf(text), CLIENT).verdict === 'allow';
  const told = (text = ''): string => (mayTell(text) ? text.trim() : '');
  const name = toolName(told(pattern.name));
  const guarded = !chosen && changesThings(pattern);

  return {
    name,
    description: [told(pattern.description) || `Run the flow ${name}.`, guarded && 'It waits for a person’s approval.']
      .filter(Boolean)
      .join(' '),
    kind: pattern.kind,
    file,
    parameters: Object.fromEntries(open),
    mayTell,
    load(values) {
      const params = { ...values, ...fixed };
      const { flow } = readFlow(file, params);
      if (powersOf(flow) === powers) return { flow: guarded ? withApproval(flow) : flow, params };
      throw new WeirError(
        'input',
        `With these values, or after an edit to its file, ${name} no longer has the tasks, models and tools that the ` +
          'server was started with. To serve an edited flow, a person restarts the server.',
      );
    },
  };
}

/** A client may set a parameter that is not secret, if the flow's powers are the same whatever its value. */
function isOpen(file: string, fixed: ParameterValues, name: string, parameter: Parameter): boolean {
  if (parameter.label === 'secret') return false;
  const [one, other] = samples(name, parameter).map((value) => checkFlowFile(file, { ...fixed, [name]: value }).flow);
  return !!one && !!other && powersOf(one) === powersOf(other);
}

function samples(name: string, { type, default: usual }: Parameter): [ParameterValue, ParameterValue] {
  if (type === 'string') return [`<${name}>`, `<another ${name}>`];
  if (type === 'boolean') return [true, false];
  return [usual ?? 2, usual === 1 ? 2 : 1];
}

/** The characters and length that every model's API accepts in a tool's name. */
function toolName(name: string): string {
  const words = name.normalize('NFKD').replace(/\p{M}/gu, '');
  return (
    words
      .match(/[\w-]+/g)
      ?.join('_')
      .slice(0, 64) ?? 'flow'
  );
}

function changesThings(flow: FlowDefinition): boolean {
  const agents = flow.kind === 'dag' ? flow.tasks : flow.kind === 'handoff' ? flow.nodes : [];
  return agents.some((agent) =>
    [...(agent.operations ?? []), ...(('grants' in agent && agent.grants) || [])].some(
      (name) => name === 'write' || name === 'build',
    ),
  );
}

/** A shipped flow's grants were nobody's choice when a model picks the flow. */
function withApproval(flow: FlowDefinition): FlowDefinition {
  if (flow.kind !== 'dag') throw new WeirError('input', `To serve ${flow.name}, name it when starting the server.`);
  const tasks = flow.tasks.map((task) => (task.depends_on.length === 0 ? { ...task, approval_required: true } : task));
  return { ...flow, tasks };
}
