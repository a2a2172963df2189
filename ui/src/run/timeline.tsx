import { useState } from 'react';
import { duration, plural } from '../model/format.ts';
import type { Phase } from '../model/story.ts';
import type { Span } from '../model/timeline.ts';
import { Empty, StatusIcon } from '../parts/badges.tsx';
import { Check } from '../parts/form.tsx';
import { Icon } from '../parts/icon.tsx';
import { VirtualList } from '../parts/lists.tsx';
import type { ViewProps } from './panels.tsx';

/** A round step that cuts `total` into at most five. */
function tickOf(total: number): number {
  const unit = total > 300_000 ? 60_000 : 1;
  const power = 10 ** Math.floor(Math.log10(total / unit / 5));
  return unit * power * ([1, 2, 5].find((step) => step * power * unit * 5 >= total) ?? 10);
}

export function TimelineChart({ story, chosen, choose }: ViewProps) {
  const [criticalOnly, setCriticalOnly] = useState(false);
  const { timeline, view } = story;
  if (timeline.spans.length === 0) return <Empty icon="queued" title="No task has started" />;
  const total = Math.max(5, story.elapsed);
  const critical = timeline.criticalPath();
  const spans = criticalOnly ? timeline.spans.filter((span) => critical.has(span)) : timeline.spans;
  const tick = tickOf(total);
  const ticks = Array.from({ length: Math.ceil((total * 0.92) / tick) }, (_tick, index) => index * tick);
  const share = (ms: number): string => `${(ms / total) * 100}%`;
  const stretch = (start: number, end: number) => ({ left: share(start), width: share(end - start) });

  const row = (span: Span) => {
    const { task: id, round, start, end = total, ending, calls, begun } = span;
    const task = view.tasks.get(id);
    const phase: Phase = ending === 'pending' ? 'skipped' : (ending ?? (task ? story.phaseOf(task) : 'cancelled'));
    return (
      <>
        <span className="row-name" title={id}>
          {ending === 'pending' ? <SentBack /> : <StatusIcon status={phase} />}
          <span className="clip">{id}</span>
          {round > 1 && <span className="count">#{round}</span>}
          {critical.has(span) && <span className="hidden">on the critical path</span>}
        </span>
        <span className="track" data-critical={critical.has(span)} style={{ backgroundSize: `${share(tick)} 100%` }}>
          <i className="bar-wait" style={stretch(start, end)} />
          {phase === 'running' && begun !== undefined && (
            <i className="bar-model bar-live" style={stretch(calls.at(-1)?.end ?? begun, end)} />
          )}
          {calls.map((call, index) => (
            <i key={index} className={`bar-${call.kind}`} style={stretch(call.start, call.end)} />
          ))}
        </span>
        <span className="figure quiet">{duration(end - start)}</span>
      </>
    );
  };
  return (
    <>
      <div className="toolbar">
        <Check
          label={`Only the critical path (${plural(critical.size, 'step')})`}
          checked={criticalOnly}
          onChange={({ target }) => setCriticalOnly(target.checked)}
        />
        <span className="legend">
          <span data-key="critical">Critical path</span>
          <span data-key="model">Model</span>
          <span data-key="tool">Tool</span>
          <span data-key="wait">Waiting</span>
        </span>
      </div>
      <div className="row row-head span-row" aria-hidden="true">
        <span>Task</span>
        <span className="axis">
          {ticks.map((at) => (
            <span key={at} style={{ left: share(at) }}>
              {at === 0 ? '0' : duration(at).replace(/\.0| 0 s| 0 min/, '')}
            </span>
          ))}
        </span>
        <span className="figure">Time</span>
      </div>
      <VirtualList
        name="Timeline"
        className="span-row"
        items={spans}
        row={row}
        isChosen={({ task }) => task === chosen}
        onChoose={({ task }) => choose(task)}
      />
    </>
  );
}

function SentBack() {
  return (
    <span className="status-icon" data-status="waiting" role="img" aria-label="sent back" title="sent back">
      <Icon name="loop" />
    </span>
  );
}
