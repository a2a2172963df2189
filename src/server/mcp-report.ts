import type { CallToolResult } from '@modelcontextprotocol/server';
import { WeirError } from '../base/errors.ts';
import type { JobRecord } from '../journal/events.ts';
import { RunView } from '../journal/view.ts';
import { Disclosure, wholeLabel } from '../runtime/disclosure.ts';
import { resultOf } from '../runtime/result.ts';
import type { Runs } from '../runtime/runs.ts';
import type { Destination } from '../trust/gate.ts';
import { PUBLIC } from '../trust/label.ts';

export const CLIENT: Destination = {
  name: 'the client of "weir mcp"',
  clearance: 'sensitive',
  remedy: 'declassify the result',
};

/** A tool result has to fit a model's window, and a run may have thousands of tasks. */
const MOST_LISTED = 50;

/** A run, or one of its tasks, as far as the client is cleared to see it. */
export async function reportOn(runs: Runs, id: string, taskName?: string): Promise<CallToolResult> {
  const journal = await runs.journal();
  const { status } = await journal.summary(id);
  const [spec, { events }, { answers }] = await Promise.all([journal.spec(id), journal.events(id), journal.inbox(id)]);
  const view = new RunView(events);
  const result = resultOf({ id, status, spec }, view, answers);
  const disclosure = new Disclosure(spec, CLIENT, events);
  const withheld = `[Withheld, since it may hold secret data. A person can read it with: weir runs show ${id}]`;
  const told = (text: string | null | undefined, allowed: boolean) => (text == null ? null : allowed ? text : withheld);
  const unlabelled = (text: string | null | undefined) => told(text, !text || disclosure.allowsUnlabelled);
  const outputOf = (record: JobRecord | undefined, data: unknown) => {
    const allowed = disclosure.allows(record?.label ?? PUBLIC);
    return { output: told(record?.output, allowed), data: allowed ? data : undefined };
  };
  const tasks = Object.entries(result.tasks).map(([name, { status, error }]) => {
    const { record } = view.tasks.get(name) ?? {};
    const cause = record?.error ? told(error, disclosure.allows(wholeLabel(record))) : unlabelled(error);
    return { name, record, shown: { id: disclosure.taskName(name), status, error: cause ?? undefined } };
  });

  if (taskName !== undefined) {
    const task = tasks.find(({ shown }) => shown.id === taskName);
    if (!task) throw new WeirError('input', `The run "${id}" has no task "${taskName}".`);
    const report = { run_id: id, ...task.shown, ...outputOf(task.record, result.tasks[task.name]?.data) };
    return toolResult(report, report.output, [`The task "${taskName}" is ${report.status}.`, report.error]);
  }

  const unfinished = tasks.filter(({ shown }) => shown.status !== 'completed');
  const listed = tasks.length > MOST_LISTED ? unfinished.slice(0, MOST_LISTED) : tasks;
  const notes = [...result.warnings.map(({ message }) => message), ...result.refusals.map(({ reason }) => reason)];
  const report = {
    run_id: id,
    status,
    ...outputOf(view.records.get(view.outputRef ?? ''), result.data),
    error: unlabelled(result.error),
    next: nextStep(id, status, result.requests.length),
    taint: result.taint,
    usage: result.usage,
    task_count: tasks.length,
    tasks: listed.map(({ shown }) => shown),
    requests: result.requests
      .slice(0, MOST_LISTED)
      .map(({ task, kind, reason }) => ({ task: disclosure.taskName(task), kind, reason: unlabelled(reason) })),
    warnings: [...new Set(notes.map(unlabelled))].slice(0, MOST_LISTED),
  };
  const lines = [
    `Run ${id}: ${status}, with ${tasks.length - unfinished.length} of ${tasks.length} tasks completed.`,
    report.error,
    ...report.requests.map(({ task, reason }) => `${task}: ${reason}`),
    ...report.warnings.map((warning) => `Warning: ${warning}`),
    report.next,
  ];
  return { ...toolResult(report, report.output, lines), isError: status === 'failed' };
}

function nextStep(id: string, status: string, requests: number): string | undefined {
  if (requests > 0) {
    return (
      `Only a person can answer. Ask them to read the request with "weir runs show ${id}" in a terminal, and to run ` +
      `"weir runs approve ${id}" or "weir runs deny ${id}". Then call runs_resume.`
    );
  }
  if (status === 'running') return 'Call runs_show later for the result.';
  if (status === 'completed' || status === 'cancelled') return undefined;
  return 'runs_resume goes on from here, and repeats no finished call. Only a person can raise a budget.';
}

/** Some clients give their model only the text, and others only the structure, so each is enough alone. */
export function toolResult(
  structuredContent: Record<string, unknown>,
  output: string | null,
  lines: (string | null | undefined)[],
): CallToolResult {
  const texts = [output, lines.filter(Boolean).join('\n')];
  return { content: texts.flatMap((text) => (text ? { type: 'text' as const, text } : [])), structuredContent };
}
