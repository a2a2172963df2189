import { messageOf } from '../base/errors.ts';
import { type Problem, ProblemsError, Report } from '../config/problems.ts';
import { readText } from '../config/source.ts';
import { documentProblems } from './parse.ts';
import type { Workflow, WorkflowProblem } from './types.ts';

/** Finding lines and columns needs a slower parser, so in a larger file a problem gives its path instead. */
const LARGEST_LOCATED = 1_000_000;

export interface WorkflowFile {
  /** Absent when any problem is an error. */
  workflow?: Workflow;
  problems: Problem[];
}

/**
 * Reads a workflow's JSON, or an envelope that holds one. By default it examines only the outer form, which is all
 * that upgrading, exporting and drawing need.
 */
export async function examineWorkflowFile(
  file: string,
  examine: (value: unknown) => WorkflowProblem[] = documentProblems,
): Promise<WorkflowFile> {
  const report = new Report(file);
  const text = readText(file, report);
  const document = text === undefined ? undefined : parseJson(text, report);
  if (text === undefined || report.failed) return { problems: report.list() };

  const enclosed = document?.deliverable_artifact;
  const value = enclosed ?? document;
  const problems = examine(value);
  if (problems.length > 0 && text.length <= LARGEST_LOCATED) {
    const locator = new Report();
    (await import('../config/yaml.ts')).readYaml(text, locator);
    report.locate = locator.locate;
  }
  for (const { severity, path, message } of problems) {
    report[severity === 'error' ? 'error' : 'warn'](enclosed ? ['deliverable_artifact', ...path] : path, message);
  }
  return { workflow: report.failed ? undefined : (value as Workflow), problems: report.list() };
}

/** Like `examineWorkflowFile`, but throws when there is an error. The problems that it gives are warnings. */
export async function readWorkflowFile(
  ...given: Parameters<typeof examineWorkflowFile>
): Promise<Required<WorkflowFile>> {
  const { workflow, problems } = await examineWorkflowFile(...given);
  if (!workflow) throw new ProblemsError(problems);
  return { workflow, problems };
}

/** Whether a file holds a workflow, or an envelope with one, rather than a flow. */
export function isWorkflowFile(file: string): boolean {
  const report = new Report(file);
  const document = parseJson(readText(file, report) ?? '', report);
  const value = (document?.deliverable_artifact ?? document) as Record<string, unknown> | undefined;
  return Array.isArray(value?.nodes) && !('kind' in value) && !('entry' in value);
}

function parseJson(text: string, report: Report): Record<string, unknown> | undefined {
  try {
    return JSON.parse(text);
  } catch (error) {
    const offset = /at position (\d+)/.exec(messageOf(error))?.[1];
    const lines = text.slice(0, Number(offset)).split('\n');
    const position = offset ? { line: lines.length, column: (lines.at(-1)?.length ?? 0) + 1 } : undefined;
    report.errorAt(position, `The file is not valid JSON: ${messageOf(error)}`);
    return undefined;
  }
}
