import { useEffect, useMemo, useState } from 'react';
import type { Deliverable, Report } from '../../../src/server/shapes.ts';
import { runPath, useLoad } from '../model/api.ts';
import type { Box, Grouping } from '../model/grouping.ts';
import { useRoute } from '../model/route.ts';
import type { Story } from '../model/story.ts';
import { Tabs } from '../parts/tabs.tsx';
import { Approvals } from './approvals.tsx';
import { Chat } from './chat.tsx';
import { DeliverableFile, DeliverableView, Scorecard } from './deliverable.tsx';
import { groupingOf, RunGraph } from './graph.tsx';
import { RunHeader } from './header.tsx';
import { Overview } from './overview.tsx';
import { AuditLog, Blackboard } from './shared-state.tsx';
import { GroupPanel, TaskList } from './task-list.tsx';
import { TaskPanel } from './task-panel.tsx';
import { TimelineChart } from './timeline.tsx';
import { UsageChart } from './usage.tsx';

/** What each view of a run is given. */
export interface ViewProps {
  story: Story;
  /** The task in the side panel. */
  chosen?: string;
  choose(task: string | undefined): void;
}

export interface GroupedProps extends ViewProps {
  grouping: Grouping;
  chooseGroup(group: Box): void;
}

/** One run: its views on the left, and on the right its result or the chosen task. */
export function RunPanels({ story, report }: { story: Story; report?: Report }) {
  const { query, change } = useRoute();
  const { view, detail, state, shape } = story;
  const [opened, setOpened] = useState<ReadonlySet<string>>(new Set());
  const grouping = useMemo(() => groupingOf(story, opened), [story, shape, opened]);
  const made = detail.kind === 'pipeline' && state.status === 'completed' && !report;
  const deliverable =
    useLoad<Deliverable>(made ? runPath(detail.id, 'deliverable') : undefined).value ?? report?.deliverable;

  const task = query.task === undefined ? undefined : view.tasks.get(query.task);
  const group = grouping.boxes.find(({ id }) => id === query.group);
  const props: ViewProps = { story, chosen: task?.id, choose: (id) => change({ task: id, group: undefined }) };
  const grouped: GroupedProps = { ...props, grouping, chooseGroup: ({ id }) => change({ group: id, task: undefined }) };
  useEffect(() => {
    const closeOnEscape = ({ key, target }: KeyboardEvent): void => {
      if (key === 'Escape' && !(target as Element).closest('dialog, input, textarea')) props.choose(undefined);
    };
    addEventListener('keydown', closeOnEscape);
    return () => removeEventListener('keydown', closeOnEscape);
  });
  const graph = () => (
    <RunGraph {...grouped} chosenGroup={group} onRegroup={opened.size > 0 ? () => setOpened(new Set()) : undefined} />
  );

  return (
    <div className="run">
      {!report && <title>{`${detail.name} · ${state.status} · Weir`}</title>}
      <RunHeader story={story} />
      <Approvals {...props} />
      <div className="run-body">
        <section className="run-views" aria-label="Run">
          <Tabs
            name="Views of the run"
            chosen={query.view}
            onChoose={(title) => change({ view: title })}
            tabs={[
              !!deliverable && { title: 'Result', show: () => <DeliverableView deliverable={deliverable} /> },
              !!deliverable?.graph && { title: 'File', show: () => <DeliverableFile deliverable={deliverable} /> },
              { title: 'Graph', show: graph },
              { title: 'Timeline', show: () => <TimelineChart {...grouped} /> },
              {
                title: 'Tasks',
                count: view.tasks.size,
                show: () => <TaskList {...props} tasks={[...view.tasks.values()]} />,
              },
              { title: 'Usage', show: () => <UsageChart {...grouped} /> },
              { title: 'Blackboard', count: view.blackboard.size, show: () => <Blackboard {...props} /> },
              { title: 'Audit', count: view.audit.length, show: () => <AuditLog {...props} /> },
            ]}
          />
        </section>
        <aside className="side" aria-label="Details">
          {task ? (
            <TaskPanel {...props} task={task} onBack={group && (() => change({ task: undefined }))} />
          ) : group ? (
            <GroupPanel
              {...props}
              group={group}
              onTask={(id) => change({ task: id })}
              onOpen={() => setOpened(new Set(opened).add(group.id))}
            />
          ) : deliverable ? (
            <Scorecard deliverable={deliverable} />
          ) : detail.kind === 'handoff' ? (
            <Chat {...props} />
          ) : (
            <Overview {...props} />
          )}
        </aside>
      </div>
    </div>
  );
}
