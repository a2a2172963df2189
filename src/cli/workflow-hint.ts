import type { Problem } from '../config/problems.ts';

/** For a file that did not load as a flow. If it is a workflow, a list of its mistakes as a flow would only mislead. */
export async function workflowHint(file: string, verb: 'run' | 'check'): Promise<Problem[] | undefined> {
  if (!/\.json$/i.test(file) || !(await import('../builder/file.ts')).isWorkflowFile(file)) return undefined;
  const message = `This looks like an Agent Builder workflow: use "weir workflow ${verb}". A handoff flow needs "entry".`;
  return [{ severity: 'error', file, path: [], message }];
}
