import type { TaskView } from '../../../src/journal/view.ts';
import { duration, number, plural, short, tokensOf } from '../model/format.ts';
import { type Box, type Grouping, groupTasks } from '../model/grouping.ts';
import { mostUrgent, type Phase, type Story, URGENCY } from '../model/story.ts';
import { Level, StatusIcon } from '../parts/badges.tsx';
import { Diagram, type DiagramEdge } from '../parts/diagram.tsx';
import { Icon } from '../parts/icon.tsx';
import type { GroupedProps } from './panels.tsx';

const CELLS = { across: 25, down: 8 };

/** The nodes of a handoff flow are drawn before the request reaches them. */
export function groupingOf({ view, detail }: Story, opened: ReadonlySet<string>): Grouping {
  const ends = detail.kind === 'handoff' ? detail.routes.flatMap(({ from, to }) => [from, to]) : [];
  const unvisited = [...new Set(ends)].filter((id) => !view.tasks.has(id)).map((id) => ({ id, dependsOn: [] }));
  return groupTasks([...view.tasks.values(), ...unvisited], opened);
}

interface GraphProps extends GroupedProps {
  chosenGroup?: Box;
  onRegroup?(): void;
}

export function RunGraph({ story, grouping, chosen, choose, chosenGroup, chooseGroup, onRegroup }: GraphProps) {
  const phaseOf = (id: string): Phase => {
    const task = story.view.tasks.get(id);
    return task ? story.phaseOf(task) : 'pending';
  };
  const live = new Set<string>();
  const nodes = grouping.boxes.map((box) => {
    const phases = box.members.map(phaseOf);
    const pressed = box === chosenGroup || (chosen !== undefined && grouping.boxOf.get(chosen) === box);
    if (phases.includes('running')) live.add(box.id);
    if (box.members.length === 1) {
      const id = box.members[0] as string;
      return {
        id: box.id,
        width: 184,
        height: 72,
        content: <TaskNode story={story} id={id} pressed={pressed} onClick={() => choose(id)} />,
      };
    }
    const rows = Math.min(CELLS.down, Math.ceil(phases.length / CELLS.across));
    const content = <GroupNode title={box.title} phases={phases} pressed={pressed} onClick={() => chooseGroup(box)} />;
    return { id: box.id, width: 300, height: 70 + rows * 11, content };
  });
  return (
    <Diagram nodes={nodes} edges={edgesOf(story, grouping, live)} onBackgroundClick={() => choose(undefined)}>
      {onRegroup && (
        <button type="button" className="button" onClick={onRegroup}>
          Group again
        </button>
      )}
    </Diagram>
  );
}

function edgesOf({ detail, view }: Story, { links, boxOf }: Grouping, live: Set<string>): DiagramEdge[] {
  const edges = new Map<string, DiagramEdge>();
  const put = (edge: DiagramEdge) => edges.set(JSON.stringify([edge.from, edge.to]), edge);
  const between = ({ from, to }: { from: string; to: string }) => ({
    from: boxOf.get(from)?.id ?? '',
    to: boxOf.get(to)?.id ?? '',
  });
  // In the file's order, so that a handoff flow keeps its layout as the request moves.
  if (detail.kind === 'handoff') for (const route of detail.routes) put({ ...between(route), tone: 'possible' });
  for (const link of links) put({ ...link, tone: live.has(link.to) ? 'live' : 'plain' });
  for (const route of detail.routes) put({ ...between(route), tone: 'possible' });
  for (const [word, firings] of [
    ['loop', view.loops],
    ['handoff', view.handoffs],
  ] as const) {
    const counts = new Map<string, number>();
    for (const ends of firings.map(between)) {
      const key = JSON.stringify(ends);
      const count = (counts.get(key) ?? 0) + 1;
      counts.set(key, count);
      put({ ...ends, tone: 'fired', label: count > 1 || word === 'loop' ? `${word} ×${count}` : word });
    }
  }
  return [...edges.values()];
}

function TaskNode({ story, id, pressed, onClick }: { story: Story; id: string; pressed: boolean; onClick(): void }) {
  const task = story.view.tasks.get(id);
  const phase = task ? story.phaseOf(task) : 'pending';
  const level = task?.record?.label.confidentiality ?? 'public';
  const name = task?.parent && id.startsWith(`${task.parent}/`) ? id.slice(task.parent.length + 1) : id;
  const time = story.timeOf(id);
  const tokens = task ? tokensOf(task.usage) : 0;
  const figures = [time !== undefined && duration(time), tokens > 0 && `${short(tokens)} tokens`]
    .filter(Boolean)
    .join(' · ');
  return (
    <button
      type="button"
      className="node"
      data-status={phase}
      data-task={id}
      title={id}
      aria-pressed={pressed}
      disabled={!task}
      onClick={onClick}
    >
      <span className="node-line">
        <StatusIcon status={phase} />
        <span className="node-name">{name}</span>
        {!!task?.iterations && (
          <span className="count" title="Times it ran">
            ×{task.iterations + 1}
          </span>
        )}
      </span>
      <span className="node-line">
        <span className="node-note">
          {task
            ? (activityOf(task, phase) ??
              story.briefOf(id).role ??
              story.modelOf(id) ??
              (phase === 'completed' && 'no model call'))
            : 'not reached'}
        </span>
        {level !== 'public' ? (
          <Level level={level} />
        ) : (
          task?.record?.label.integrity === 'untrusted' && <Level level="untrusted" />
        )}
      </span>
      <span className="node-line">
        <span className="node-note">{figures || (task && phase)}</span>
      </span>
    </button>
  );
}

function activityOf({ tool, failedAttempts, record }: TaskView, phase: Phase) {
  if (phase === 'running' && tool) {
    return (
      <span className="node-tool">
        <Icon name="tool" />
        {tool}
      </span>
    );
  }
  if (phase === 'running' && failedAttempts > 0) return `attempt ${failedAttempts + 1}`;
  return record?.rerun?.reused ? 'reused' : undefined;
}

function GroupNode({
  title,
  phases,
  pressed,
  onClick,
}: {
  title: string;
  phases: Phase[];
  pressed: boolean;
  onClick(): void;
}) {
  const count = Math.min(phases.length, CELLS.across * CELLS.down);
  const edge = (cell: number): number => Math.floor((cell * phases.length) / count);
  const cells = Array.from({ length: count }, (_cell, at) => ({
    at,
    phase: mostUrgent(phases.slice(edge(at), edge(at + 1))),
  }));
  const tally = URGENCY.map((phase) => ({ phase, count: phases.filter((each) => each === phase).length }));
  const summary = tally.filter(({ count }) => count > 0).map(({ phase, count }) => `${number(count)} ${phase}`);
  const phase = phases.includes('running') ? 'running' : mostUrgent(phases);
  return (
    <button
      type="button"
      className="node"
      data-shape="many"
      data-status={phase}
      aria-pressed={pressed}
      onClick={onClick}
    >
      <span className="node-line">
        <StatusIcon status={phase} />
        <span className="node-name">{title}</span>
        <span className="count">{plural(phases.length, 'task')}</span>
      </span>
      <span className="cells">
        {cells.map(({ at, phase }) => (
          <i key={at} data-status={phase} />
        ))}
      </span>
      <span className="node-note" title={summary.join(', ')}>
        {summary.join(' · ')}
      </span>
    </button>
  );
}
