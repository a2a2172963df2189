import { checkWorkflow } from '../../builder/check.ts';
import { dryRun } from '../../builder/dry-run.ts';
import { examineWorkflowFile, readWorkflowFile } from '../../builder/file.ts';
import { workflowVersion } from '../../builder/names.ts';
import { formatProblem, type Problem } from '../../config/problems.ts';
import { EXIT } from '../exit-status.ts';
import { lines } from '../styled-text.ts';
import type { Terminal } from '../terminal.ts';

export async function check(names: string[], terminal: Terminal): Promise<void> {
  const files = await Promise.all(names.map(checkFile));
  const valid = files.every((each) => each.valid);
  const problems = files.flatMap((each) => each.problems);
  for (const problem of terminal.json ? [] : problems) terminal.note(formatProblem(problem));
  terminal.result({ valid, problems, files: files.map(({ problems: _, ...summary }) => summary) }, () =>
    lines(
      files.map(({ file, valid, version, nodes, branches }) =>
        valid
          ? `${file}: valid (version ${version}; nodes: ${nodes}; branches walked: ${branches})`
          : `${file}: not valid`,
      ),
    ),
  );
  if (!valid) process.exitCode = EXIT.badInput;
}

interface FileCheck {
  file: string;
  valid: boolean;
  version?: number;
  nodes?: number;
  branches?: number;
  problems: Problem[];
}

async function checkFile(file: string): Promise<FileCheck> {
  const { workflow, problems } = await examineWorkflowFile(file, checkWorkflow);
  if (!workflow) return { file, valid: false, problems };
  const { branches, faults } = dryRun(workflow);
  problems.push(...faults.map((message): Problem => ({ severity: 'error', file, path: [], message })));
  const summary = { version: workflowVersion(workflow), nodes: workflow.nodes.length, branches };
  return { file, valid: faults.length === 0, ...summary, problems };
}

/** A workflow with mistakes is still converted, since Ask Sage may accept what Weir does not know. */
export async function convert(
  file: string,
  how: 'upgradeWorkflow' | 'exportWorkflow',
  terminal: Terminal,
): Promise<void> {
  const { workflow } = await readWorkflowFile(file);
  const converted = (await import('../../builder/identity.ts'))[how](workflow);
  terminal.printJson(converted);
  const errors = checkWorkflow(converted).filter(({ severity }) => severity === 'error');
  if (errors[0]) terminal.warn(`The result does not pass "weir workflow check". ${errors[0].message}`);
}
