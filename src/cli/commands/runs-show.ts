import type { TranscriptEntry } from '../../agent/transcript.ts';
import { WeirError } from '../../base/errors.ts';
import { excerpt } from '../../base/text.ts';
import { quote, Report } from '../../config/problems.ts';
import type { RunView, TaskView, Usage } from '../../journal/view.ts';
import type { RunResult, TaskResult } from '../../runtime/result.ts';
import type { Runs } from '../../runtime/runs.ts';
import { describeSource } from '../../trust/label.ts';
import { table } from '../columns.ts';
import { remarkOn, showStatus } from '../event-lines.ts';
import { grouped, showCost, showDate, showTime } from '../figures.ts';
import type { RunFlags } from '../flags.ts';
import { checkWritable } from '../output-file.ts';
import { presentStored } from '../presenters.ts';
import { writeReport } from '../report-file.ts';
import { concerns, nextSteps, summaryLine } from '../run-report.ts';
import { writeSarif } from '../sarif-file.ts';
import { bold, dim, indented, lines, paint, paragraphs, type Text } from '../styled-text.ts';
import type { Terminal } from '../terminal.ts';
import { withRunner } from '../with-runner.ts';

interface ShowFlags extends RunFlags {
  task?: string;
  audit?: boolean;
  sarif?: string;
  html?: string;
}

export function showRun(id: string, flags: ShowFlags, terminal: Terminal): Promise<void> {
  return withRunner(flags, terminal, async ({ runs }) => {
    const result = await runs.result(id);
    for (const file of [flags.sarif, flags.html]) if (file !== undefined) checkWritable(file);
    await writeSarif(flags.sarif, result, terminal);
    if (flags.html !== undefined) await writeReport(flags.html, runs, id, terminal);
    if (terminal.json && flags.task === undefined && !flags.audit) return terminal.printJson(result);
    const view = await runs.view(id);
    if (flags.task !== undefined && !view.tasks.has(flags.task)) {
      const guess = new Report().suggest(flags.task, view.tasks.keys());
      throw new WeirError('input', `The run has no task ${quote(flags.task)}. ${guess}`);
    }
    if (flags.audit) {
      const audit = view.audit.filter(({ task }) => flags.task === undefined || task === flags.task);
      return terminal.result({ ...result, audit }, () => auditTable(audit));
    }
    if (flags.task !== undefined) return showTask(runs, result, view.tasks.get(flags.task) as TaskView, terminal);
    const output = (await presentStored(result, runs)).text ?? result.output;
    const route = result.path ? [`Path: ${result.path.join(' → ')}`] : [];
    terminal.print(
      paragraphs([
        lines([summaryLine(result), `Taint: ${result.taint.confidentiality}, ${result.taint.integrity}`, ...route]),
        taskTable([...view.tasks.values()], result, true),
        lines(concerns(result)),
        output ?? '',
        lines(nextSteps(result, flags)),
      ]),
    );
  });
}

function taskTable(tasks: TaskView[], result: RunResult, withTotal = false): Text {
  const figures = ({ model_calls, input_tokens, cached_tokens, output_tokens, cost }: Usage): string[] =>
    model_calls === 0
      ? ['', '', '', '', '']
      : [...[model_calls, input_tokens, cached_tokens, output_tokens].map(grouped), showCost(cost)];
  const rows = tasks.map((task): Text[] => [
    excerpt(task.id, 200),
    showStatus(result.tasks[task.id]?.status ?? task.status),
    task.startedAt !== undefined && task.endedAt !== undefined ? showTime(task.endedAt - task.startedAt) : '',
    ...figures(task.usage),
    dim(excerpt(remarkOn(task), 200)),
  ]);
  if (withTotal && tasks.length > 1)
    rows.push(['total', '', showTime(result.duration_ms), ...figures(result.usage)].map(bold));
  const heading = ['TASK', 'STATUS', 'TIME', 'CALLS', 'INPUT', 'CACHED', 'OUTPUT', 'COST'].map(dim);
  return table([heading, ...rows], [2, 3, 4, 5, 6, 7]);
}

function auditTable(audit: RunView['audit']): Text {
  if (audit.length === 0) return 'The audit log is empty.';
  const rows = audit.map(({ at, task, action, decision, target, reason, label }): Text[] => [
    showDate(at),
    excerpt(task),
    excerpt(target ? `${action} → ${target}` : action),
    paint(decision === 'refused' || decision === 'denied' ? 'red' : 'green', decision),
    `${label.confidentiality}, ${label.integrity}`,
    dim(excerpt(reason ?? label.sources.map(describeSource).join('; '), 1000)),
  ]);
  return table([['TIME', 'TASK', 'ACTION', 'DECISION', 'LABEL', 'WHY'].map(dim), ...rows]);
}

async function showTask(runs: Runs, result: RunResult, task: TaskView, terminal: Terminal): Promise<void> {
  const own = result.tasks[task.id] as TaskResult;
  const transcript = await runs.transcript(result.run_id, task.id);
  const { hasTranscripts } = await (await runs.journal()).summary(result.run_id);
  const section = (title: string, text: string | null): Text => (text ? [bold(title), '\n', indented(text)] : '');
  terminal.result({ run_id: result.run_id, task: task.id, ...own, transcript }, () =>
    paragraphs([
      [taskTable([task], result), `\nTaint: ${own.taint.confidentiality}, ${own.taint.integrity}`],
      ...transcript.map(entryText),
      hasTranscripts ? '' : dim('The transcript was deleted when the run completed. --keep-transcripts keeps it.'),
      section('Error', own.error),
      section('Output', own.output),
    ]),
  );
}

function entryText({ step, role, by, text, failed, arguments: given }: TranscriptEntry): Text {
  const speaker = by && by !== 'agent' ? `${role} (${by})` : role;
  const heading = [paint(failed ? 'red' : 'cyan', speaker), given ? ` ${JSON.stringify(given)}` : '', dim(`  ${step}`)];
  return text ? [heading, '\n', indented(text)] : heading;
}
