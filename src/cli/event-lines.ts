import { excerpt } from '../base/text.ts';
import type { TaskStatus } from '../engine/machine.ts';
import type { RunEvent, RunStatus } from '../journal/events.ts';
import type { RunView, TaskView } from '../journal/view.ts';
import { counted, showTime, showTokens } from './figures.ts';
import { paint, type Style, type Text } from './styled-text.ts';

export const LOOKS: Record<TaskStatus | RunStatus | 'queued', [sign: string, style: Style]> = {
  pending: ['·', 'dim'],
  queued: ['○', 'dim'],
  running: ['●', 'cyan'],
  waiting: ['?', 'yellow'],
  completed: ['✓', 'green'],
  failed: ['✗', 'red'],
  skipped: ['-', 'dim'],
  cancelled: ['✗', 'yellow'],
  interrupted: ['■', 'yellow'],
};

export const showStatus = (status: keyof typeof LOOKS): Text => paint(LOOKS[status][1], status);
export const signOf = (status: keyof typeof LOOKS): Text => paint(LOOKS[status][1], LOOKS[status][0]);

/** Why a task ended as it did, or in a rerun why it ran. */
export function remarkOn({ status, record, reason }: TaskView): string {
  if (status !== 'completed') return record?.error ?? reason ?? '';
  const { rerun, score, loopExhausted } = record ?? {};
  const remarks = [
    rerun && `${rerun.reused ? 'reused' : 'ran'}: ${rerun.reason}`,
    score !== undefined && `score ${score.toFixed(2)}`,
    loopExhausted && 'its loop ran out',
  ];
  return remarks.filter(Boolean).join(', ');
}

const tagged = (style: Style, tag: string, task: string | undefined, message: string): Text => [
  paint(style, `${tag}: `),
  task === undefined ? '' : `${excerpt(task)}: `,
  excerpt(message, 1000),
];

export const warningLine = ({ task, message }: { task?: string; message: string }): Text =>
  tagged('yellow', 'warning', task, message);

export const refusalLine = ({ task, action, reason }: { task: string; action: string; reason?: string }): Text =>
  tagged('yellow', 'refused', task, `${action}: ${reason ?? ''}`);

/** The line for an event that a person should see even beside a live view. */
export function noticeLine(event: RunEvent, view: RunView): Text | undefined {
  switch (event.type) {
    case 'warning':
      return warningLine(event);
    case 'audit':
      return event.decision === 'refused' ? refusalLine(event) : undefined;
    case 'attempt_failed':
      return tagged('yellow', `attempt ${event.attempt} failed`, event.task, event.error);
    case 'loop_fired':
      return tagged('cyan', 'loop', undefined, `${event.from} sends the work back to ${event.to} (${event.iteration})`);
    case 'handoff':
      return tagged('cyan', 'handoff', undefined, `${event.from} → ${event.to}`);
    case 'task_state': {
      const task = view.tasks.get(event.task);
      if (event.status === 'failed' && task) return tagged('red', 'failed', task.id, remarkOn(task));
    }
  }
  return undefined;
}

/** The line for an event where there is no live view. */
export function progressLine(event: RunEvent, view: RunView): Text | undefined {
  const task = 'task' in event && event.task !== undefined ? view.tasks.get(event.task) : undefined;
  if (event.type === 'tasks_added' && event.tasks[0]?.parent !== undefined)
    return tagged('dim', 'added', event.tasks[0].parent, counted(event.tasks.length, 'task'));
  if (event.type === 'approval_requested') return tagged('yellow', 'waiting', event.request.task, event.request.reason);
  if (!task) return noticeLine(event, view);
  if (event.type === 'tool_ended')
    return tagged('dim', 'tool', task.id, `${event.tool} ${event.summary}${event.error ? ` (${event.error})` : ''}`);
  if (event.type === 'verdict')
    return tagged('dim', event.by, task.id, [event.passed ? 'passed' : 'not passed', ...event.findings].join('; '));
  if (event.type !== 'task_state' || ['failed', 'pending', 'running'].includes(event.status))
    return noticeLine(event, view);
  const facts = [
    task.startedAt !== undefined && task.endedAt !== undefined && showTime(task.endedAt - task.startedAt),
    task.usage.model_calls > 0 && task.endedAt !== undefined && showTokens(task.usage),
    excerpt(remarkOn(task), 300),
  ].filter(Boolean);
  return [showStatus(event.status), `: ${excerpt(task.id)}`, facts.length > 0 ? ` (${facts.join(', ')})` : ''];
}
