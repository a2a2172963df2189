import { useState } from 'react';
import { duration, number, plural } from '../model/format.ts';
import { append, type Box, type Grouping } from '../model/grouping.ts';
import type { Phase } from '../model/story.ts';
import type { Span } from '../model/timeline.ts';
import { Empty, StatusIcon } from '../parts/badges.tsx';
import { Check } from '../parts/form.tsx';
import { Icon } from '../parts/icon.tsx';
import { VirtualList } from '../parts/lists.tsx';
import type { GroupedProps } from './panels.tsx';

/** A round step that cuts `total` into at most five. */
function tickOf(total: number): number {
  const unit = total > 300_000 ? 60_000 : 1;
  const power = 10 ** Math.floor(Math.log10(total / unit / 5));
  return unit * power * ([1, 2, 5].find((step) => step * power * unit * 5 >= total) ?? 10);
}

interface Fold {
  box: Box;
  spans: Span[];
}

/** A group takes one row, under which only its critical tasks show until it is unfolded. */
function rowsOf(spans: Span[], { boxOf }: Grouping, critical: Set<Span>, unfolded?: string): (Span | Fold)[] {
  const folds = new Map<Box | Span, Span[]>();
  for (const span of spans) {
    const box = boxOf.get(span.task);
    append(folds, box && box.members.length > 1 ? box : span, span);
  }
  return [...folds].flatMap(([box, own]): (Span | Fold)[] =>
    'members' in box ? [{ box, spans: own }, ...own.filter((span) => box.id === unfolded || critical.has(span))] : own,
  );
}

export function TimelineChart({ story, grouping, chosen, choose }: GroupedProps) {
  const [criticalOnly, setCriticalOnly] = useState(false);
  const [unfolded, setUnfolded] = useState<string>();
  const { timeline, view } = story;
  if (timeline.spans.length === 0) return <Empty icon="queued" title="No task has started" />;
  const total = Math.max(5, story.elapsed);
  const critical = timeline.criticalPath();
  const rows = criticalOnly
    ? timeline.spans.filter((span) => critical.has(span))
    : rowsOf(timeline.spans, grouping, critical, unfolded);
  const tick = tickOf(total);
  const ticks = Array.from({ length: Math.ceil((total * 0.92) / tick) }, (_tick, index) => index * tick);
  const share = (ms: number): string => `${(ms / total) * 100}%`;
  const stretch = (start: number, end: number) => ({ left: share(start), width: share(end - start) });

  const groupRow = ({ box, spans }: Fold) => {
    const start = spans[0]?.start ?? 0;
    const end = spans.reduce((last, span) => Math.max(last, span.end ?? total), 0);
    return (
      <>
        <span className="row-name" data-unfolded={box.id === unfolded}>
          <Icon name="next" />
          <span className="clip">{box.title}</span>
          <span className="count">{number(box.members.length)}</span>
        </span>
        <span className="track" style={{ backgroundSize: `${share(tick)} 100%` }}>
          <i className="bar-group" style={stretch(start, end)} />
        </span>
        <span className="figure quiet">{duration(end - start)}</span>
      </>
    );
  };
  const spanRow = (span: Span) => {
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
        items={rows}
        row={(row) => ('box' in row ? groupRow(row) : spanRow(row))}
        isChosen={(row) => 'task' in row && row.task === chosen}
        onChoose={(row) =>
          'box' in row ? setUnfolded(row.box.id === unfolded ? undefined : row.box.id) : choose(row.task)
        }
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
