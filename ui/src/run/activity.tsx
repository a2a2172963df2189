import type { ReactNode } from 'react';
import type { RunEvent } from '../../../src/journal/events.ts';
import { duration, money, number, time } from '../model/format.ts';
import type { Phase } from '../model/story.ts';
import { Empty } from '../parts/badges.tsx';
import { Icon, type IconName } from '../parts/icon.tsx';
import { Batches } from '../parts/lists.tsx';
import { Output } from '../parts/text.tsx';
import type { ViewProps } from './panels.tsx';
import { Provenance } from './provenance.tsx';
import { DECISION_TONES } from './shared-state.tsx';

interface Step {
  icon: IconName;
  tone?: Phase;
  title: ReactNode;
  ms?: number;
  body?: ReactNode;
}

/** All that a task did, from the run's history. It stays when the transcripts go. */
export function Activity({ id, ...props }: ViewProps & { id: string }) {
  const steps = props.story.eventsOf(id).flatMap((event) => {
    const step = stepOf(event, props);
    return step ? { ...step, at: event.at } : [];
  });
  if (steps.length === 0) return <Empty icon="queued" title="This task has not started" />;
  return (
    <div className="scroll">
      <ol className="steps">
        <Batches items={steps}>
          {({ icon, tone = 'pending', title, ms, body, at }) => (
            <li title={time(at)}>
              <span className="status-icon" data-status={tone}>
                <Icon name={icon} />
              </span>
              <span className="step-title">{title}</span>
              <span className="figure quiet">{ms !== undefined && duration(ms)}</span>
              {body && <div className="step-body">{body}</div>}
            </li>
          )}
        </Batches>
      </ol>
    </div>
  );
}

function stepOf(event: RunEvent, { story, choose }: ViewProps): Step | undefined {
  switch (event.type) {
    case 'task_state': {
      const { status, reason } = event;
      if (status === 'running') return { icon: 'play', title: 'Started' };
      if (status === 'pending') return { icon: 'pending', title: 'Set to run again', body: reason };
      return { icon: status, tone: status, title: <span className="sentence">{status}</span>, body: reason };
    }
    case 'model_call': {
      const { model, role, usage, cost, ms, error } = event;
      const spent = `${role} · ${number(usage.input)} in, ${number(usage.output)} out${cost ? ` · ${money(cost)}` : ''}`;
      return { icon: 'request', tone: error ? 'failed' : 'running', title: model, ms, body: error ?? spent };
    }
    case 'tool_ended': {
      const { tool, summary, error, cached, ms } = event;
      const body = [summary, cached && '(cached)', error && `\n${error}`].filter(Boolean).join(' ');
      return { icon: 'tool', tone: error ? 'failed' : 'interrupted', title: <code>{tool}</code>, ms, body };
    }
    case 'attempt_failed':
      return { icon: 'failed', tone: 'failed', title: `Attempt ${event.attempt} failed`, body: event.error };
    case 'verdict': {
      const { by, passed, score, findings } = event;
      const title = `The ${by} ${passed ? 'passed' : 'rejected'} it${score === undefined ? '' : `, score ${score}`}`;
      return {
        icon: passed ? 'check' : 'close',
        tone: passed ? 'completed' : 'failed',
        title,
        body: findings.join('\n'),
      };
    }
    case 'loop_fired':
      return { icon: 'loop', tone: 'waiting', title: `Sent back by ${event.from}, loop ${event.iteration}` };
    case 'warning':
      return { icon: 'alert', tone: 'waiting', title: 'Warning', body: event.message };
    case 'audit': {
      const { action, decision, target, reason, label } = event;
      const body = decision !== 'allowed' && (
        <>
          {reason}
          {label.sources.length > 0 && <Provenance label={label} choose={choose} />}
        </>
      );
      return {
        icon: 'shield',
        tone: DECISION_TONES[decision],
        title: `${action}${target ? ` → ${target}` : ''}: ${decision}`,
        body,
      };
    }
    case 'job_ended': {
      const { output, data, error } = event.record;
      if (story.view.tasks.get(event.task)?.ref === event.job || !(output ?? error)) return undefined;
      const body = (
        <details>
          <summary>Show</summary>
          <Output text={output ?? error ?? ''} data={data} />
        </details>
      );
      return { icon: 'board', title: 'An earlier result', body };
    }
    default:
      return undefined;
  }
}
