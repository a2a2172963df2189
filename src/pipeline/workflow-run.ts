import { WeirError } from '../base/errors.ts';
import { nearest } from '../base/text.ts';
import { inputNames } from '../builder/bindings.ts';
import { checkWorkflow } from '../builder/check.ts';
import { nameOf } from '../builder/names.ts';
import { refuse } from '../builder/parse.ts';
import { type ProgramNode, programOf } from '../builder/program.ts';
import { kindOf } from '../builder/registry.ts';
import type { Workflow } from '../builder/types.ts';
import type { RunSpec } from '../journal/types.ts';
import { baseSpec } from '../runtime/flow-spec.ts';
import type { Kinds } from '../runtime/host.ts';
import type { RunResult } from '../runtime/result.ts';
import { Runner, type RunnerOptions, type StartOptions } from '../runtime/runner.ts';
import { inputLabel } from '../trust/label.ts';
import { readSource, type Setting, secretsOf } from './sources.ts';
import { workflowMachine } from './workflow-machine.ts';
import { type WorkflowData, workflowNodeJob } from './workflow-node.ts';

export const WORKFLOW_KINDS: Kinds = {
  machines: { workflow: workflowMachine },
  jobs: { workflow_node: workflowNodeJob },
};

export interface WorkflowInput {
  /** `{{input.message}}`. */
  input?: string;
  /** The other input variables, by name. */
  variables?: Record<string, string>;
  /** Input variables that are files: the path of each, by name. */
  files?: Record<string, string>;
  keepTranscripts?: boolean;
}

/** Runs an Agent Builder workflow of either version. A stored run is resumed like any other. */
export async function runWorkflow(
  workflow: unknown,
  options: WorkflowInput & RunnerOptions & StartOptions = {},
): Promise<RunResult> {
  const runner = new Runner({ ...options, kinds: () => WORKFLOW_KINDS });
  try {
    return await runner.start(await workflowSpec(workflow, options, runner), options);
  } finally {
    await runner.close();
  }
}

/** Checks a workflow and its inputs, reads its files, and makes its run's spec. */
export async function workflowSpec(
  value: unknown,
  given: WorkflowInput,
  setting: Setting,
): Promise<RunSpec<WorkflowData>> {
  refuse(checkWorkflow(value), 'The workflow cannot run');
  const workflow = value as Workflow;
  for (const node of workflow.nodes) {
    const needs = kindOf(node)?.remote
      ? `a ${node.type} node`
      : node.config?.live_search
        ? 'web search (live_search)'
        : '';
    if (needs) throw new WeirError('input', `Node "${nameOf(node)}" cannot run here: only Ask Sage supports ${needs}.`);
  }
  const { shape, nodes } = programOf(workflow);
  return {
    ...baseSpec({ input: given.input, keepTranscripts: given.keepTranscripts }, setting.config),
    name: workflow.metadata?.name ?? 'workflow',
    kind: 'workflow',
    plan: { machine: 'workflow', shape },
    data: { nodes, inputs: await inputsFor(workflow, nodes, given, setting) },
  };
}

async function inputsFor(
  workflow: Workflow,
  nodes: ProgramNode[],
  given: WorkflowInput,
  setting: Setting,
): Promise<WorkflowData['inputs']> {
  const declared = inputNames(workflow);
  const files = new Map(Object.entries(given.files ?? {}));
  const texts = new Map(Object.entries(given.variables ?? {}));
  if (given.input !== undefined) texts.set('message', given.input);
  for (const name of [...texts.keys(), ...files.keys()]) {
    if (texts.has(name) && files.has(name))
      throw new WeirError('input', `The input "${name}" is given as both text and a file.`);
    if (declared.includes(name)) continue;
    const match = nearest(name, declared);
    const hint = match ? `Did you mean "${match}"?` : `It has: ${declared.join(', ')}.`;
    throw new WeirError('input', `The workflow has no input "${name}". ${hint}`);
  }
  // A file can be all that a person has to say.
  if (files.size > 0 && !files.has('message') && !texts.has('message')) texts.set('message', '');
  const fileInputs = workflow.agent_config?.input_variables
    ?.filter(({ type }) => type === 'file')
    .map(({ name }) => name);
  for (const { type, reads } of nodes) {
    for (const [name = ''] of reads.filter(({ input }) => input).map(({ fields }) => fields)) {
      const isFile = type === 'read_file' || fileInputs?.includes(name);
      if (files.has(name) || (texts.has(name) && !isFile)) continue;
      const flag = isFile
        ? `--file ${name}=PATH`
        : name === 'message'
          ? '--input TEXT, or on stdin'
          : `--var ${name}=TEXT`;
      throw new WeirError('input', `The workflow needs the input "${name}". Give it with ${flag}.`);
    }
  }
  const inputs = [...texts].map(([name, text]) => ({ name, text, label: inputLabel() }));
  for (const [name, path] of files) {
    inputs.push({ ...(await readSource(path, { secretPaths: secretsOf(setting), tablesAsWritten: true })), name });
  }
  return inputs;
}
