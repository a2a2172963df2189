import { WeirError } from '../../base/errors.ts';
import { inputNames } from '../../builder/bindings.ts';
import { checkWorkflow } from '../../builder/check.ts';
import { readWorkflowFile } from '../../builder/file.ts';
import type { Workflow } from '../../builder/types.ts';
import { formatProblem } from '../../config/problems.ts';
import { workflowSpec } from '../../pipeline/workflow-run.ts';
import type { StartFlags } from '../flags.ts';
import { followRun } from '../follow-run.ts';
import { readInput } from '../read-input.ts';
import type { Terminal } from '../terminal.ts';
import { withRunner } from '../with-runner.ts';

interface Flags extends StartFlags {
  input?: string;
  var?: string[];
  file?: string[];
}

export async function run(file: string, flags: Flags, terminal: Terminal): Promise<void> {
  const { workflow, problems } = await readWorkflowFile(file, checkWorkflow);
  for (const warning of problems) terminal.note(formatProblem(warning));
  const variables = byName(flags.var, '--var', 'NAME=TEXT');
  const files = byName(
    flags.file?.map((given) => withName(given, workflow)),
    '--file',
    'NAME=PATH',
  );
  const { text: input, late } = await readInput(flags.input, !flags.var && !flags.file, terminal);
  await withRunner(flags, terminal, async (runner) => {
    const { keepTranscripts, runId } = flags;
    const spec = await workflowSpec(workflow, { input, variables, files, keepTranscripts }, runner);
    await followRun(terminal, flags, (watch) => runner.start(spec, { runId, ...watch }), { signal: late });
  });
}

function withName(given: string, workflow: Workflow): string {
  const [only, ...others] = workflow.agent_config?.input_variables?.filter(({ type }) => type === 'file') ?? [];
  const isNamed = inputNames(workflow).some((name) => given.startsWith(`${name}=`));
  return only && others.length === 0 && !isNamed ? `${only.name}=${given}` : given;
}

function byName(pairs: string[] = [], flag: string, form: string): Record<string, string> {
  const values = new Map<string, string>();
  for (const pair of pairs) {
    const [, name, value = ''] = /^([^=]+)=(.*)$/s.exec(pair) ?? [];
    if (!name) throw new WeirError('input', `Write ${flag} as ${form}, not "${pair}".`);
    if (values.has(name)) throw new WeirError('input', `${flag} gives the input "${name}" twice.`);
    values.set(name, value);
  }
  return Object.fromEntries(values);
}
