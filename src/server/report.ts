import { hash } from 'node:crypto';
import { html as markup, raw } from 'hono/html';
import type { RunEvent } from '../journal/events.ts';
import type { RunSpec } from '../journal/types.ts';
import { RunView } from '../journal/view.ts';
import { labelOfWritten, wholeLabel } from '../runtime/disclosure.ts';
import type { Runs } from '../runtime/runs.ts';
import { join, type Label, PUBLIC } from '../trust/label.ts';
import { deliverableOf } from './deliverable.ts';
import { type PageFiles, readPage } from './page-files.ts';
import { runDetail } from './run-detail.ts';
import type { Report, RunDetail } from './shapes.ts';
import { updateAfter } from './updates.ts';

const LEFT_OUT = '(left out: the task has not finished)';

/** One file that shows a run as the page does, and loads nothing. `label` covers all that it holds. */
export async function htmlReport(runs: Runs, id: string, page?: PageFiles): Promise<{ html: string; label: Label }> {
  const journal = await runs.journal();
  const [summary, spec, { update }] = await Promise.all([
    journal.summary(id),
    journal.spec(id),
    updateAfter(journal, id),
  ]);
  const events = withoutUnlabelledText(update.events);
  const view = new RunView(events);
  const detail = runDetail(summary, spec);
  const label = labelOf(spec, detail, events);
  const deliverable = update.state.status === 'completed' ? await deliverableOf(runs, id) : undefined;
  const report: Report = { detail, state: update.state, events, label, deliverable };

  const { style, script: bundle } = page ?? (await readPage());
  const script = bundle.replace(/<(?=\/script|!--)/gi, '\\x3C');
  const allow = (text: string): string => `'sha256-${hash('sha256', text, 'base64')}'`;
  const policy = `default-src 'none'; script-src ${allow(script)}; style-src ${allow(style)}; img-src data:; base-uri 'none'; form-action 'none'`;
  const document = await markup`<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${raw(policy)}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${spec.name} · Weir report</title>
</head>
<body>
<noscript>
<h1>${spec.name}</h1>
<p>Run ${id}: ${update.state.status}. The contents of this report are ${label.confidentiality} and ${label.integrity}.</p>
<pre>${view.records.get(view.outputRef ?? '')?.output ?? ''}</pre>
</noscript>
<div id="root"></div>
<script id="report" type="application/json">${raw(JSON.stringify(report).replaceAll('<', '\\u003c'))}</script>
<style>${raw(style)}</style>
<script type="module">${raw(script)}</script>
</body>
</html>
`;
  return { html: document.toString(), label };
}

function labelOf(
  { input, flow }: RunSpec,
  { name, description, params, briefs }: RunDetail,
  events: RunEvent[],
): Label {
  // A mandate holds the values of its parameters, whether or not its task ever ran.
  const written = [name, description, ...params.flat(), ...briefs.flatMap(Object.values)].join('\n');
  const labels = events.flatMap((event) => {
    if (event.type === 'job_ended') return wholeLabel(event.record);
    return event.type === 'audit' ? event.label : event.type === 'blackboard' ? event.entry.label : [];
  });
  return [labelOfWritten(flow)(written), ...labels].reduce(join, input?.label ?? PUBLIC);
}

/** What a job says has no label until the job ends, so no label on the report could cover it. */
function withoutUnlabelledText(events: RunEvent[]): RunEvent[] {
  const ended = new Set<string>();
  const shown = events.toReversed().map((event): RunEvent => {
    if (event.type === 'job_ended') ended.add(event.task);
    const task = event.type === 'approval_requested' ? event.request.task : 'task' in event ? event.task : undefined;
    if (task === undefined || ended.has(task)) return event;
    switch (event.type) {
      case 'tool_ended':
        return { ...event, summary: LEFT_OUT, error: event.error && LEFT_OUT };
      case 'model_call':
        return { ...event, error: event.error && LEFT_OUT };
      case 'attempt_failed':
        return { ...event, error: LEFT_OUT };
      case 'verdict':
        return { ...event, findings: [] };
      case 'warning':
        return { ...event, message: LEFT_OUT };
      case 'approval_requested':
        return { ...event, request: { ...event.request, reason: LEFT_OUT, arguments: undefined } };
      default:
        return event;
    }
  });
  return shown.reverse();
}
