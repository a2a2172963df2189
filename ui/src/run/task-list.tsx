import { useState } from 'react';
import type { TaskView } from '../../../src/journal/view.ts';
import { duration, number, plural, short, tokensOf } from '../model/format.ts';
import { type Box, canOpen } from '../model/grouping.ts';
import type { Phase } from '../model/story.ts';
import { LabelTags, StatusIcon } from '../parts/badges.tsx';
import { Icon } from '../parts/icon.tsx';
import { VirtualList } from '../parts/lists.tsx';
import type { ViewProps } from './panels.tsx';

export function TaskList({ story, tasks, chosen, choose }: ViewProps & { tasks: TaskView[] }) {
  const [search, setSearch] = useState('');
  const [only, setOnly] = useState('');
  const counts = new Map<Phase, number>(only ? [[only as Phase, 0]] : []);
  const wanted = search.toLowerCase();
  const shown = tasks.filter((task) => {
    const phase = story.phaseOf(task);
    counts.set(phase, (counts.get(phase) ?? 0) + 1);
    return (only === '' || phase === only) && (wanted === '' || task.id.toLowerCase().includes(wanted));
  });
  const row = (task: TaskView) => {
    const time = story.timeOf(task.id);
    return (
      <>
        <span className="row-name" title={task.id}>
          <StatusIcon status={story.phaseOf(task)} />
          <span className="clip">{task.id}</span>
        </span>
        <span className="wide clip quiet">{story.briefOf(task.id).role ?? story.modelOf(task.id)}</span>
        <span className="wide">{task.record && <LabelTags label={task.record.label} />}</span>
        <span className="figure quiet">{task.usage.model_calls > 0 && short(tokensOf(task.usage))}</span>
        <span className="figure quiet">{time !== undefined && duration(time)}</span>
      </>
    );
  };
  return (
    <>
      <div className="toolbar">
        <input
          type="search"
          aria-label="Find a task"
          placeholder="Find a task"
          onChange={({ target }) => setSearch(target.value)}
        />
        <select aria-label="Status" value={only} onChange={({ target }) => setOnly(target.value)}>
          <option value="">Any status</option>
          {[...counts].sort().map(([phase, count]) => (
            <option key={phase} value={phase}>
              {phase} ({number(count)})
            </option>
          ))}
        </select>
      </div>
      <div className="row row-head task-row" aria-hidden="true">
        <span>Task</span>
        <span className="wide">Agent</span>
        <span className="wide">Label</span>
        <span className="figure">Tokens</span>
        <span className="figure">Time</span>
      </div>
      <VirtualList
        name="Tasks"
        className="task-row"
        items={shown}
        row={row}
        isChosen={({ id }) => id === chosen}
        onChoose={({ id }) => choose(id)}
      />
    </>
  );
}

export function GroupPanel(props: ViewProps & { group: Box; onTask(id: string): void; onOpen(): void }) {
  const { story, group, choose, onTask, onOpen } = props;
  return (
    <>
      <header className="side-head">
        <h2>{group.title}</h2>
        <span className="count">{plural(group.members.length, 'task')}</span>
        <span className="buttons">
          {canOpen(group) && (
            <button type="button" className="button" onClick={onOpen}>
              Draw each
            </button>
          )}
          <button type="button" className="icon-button" aria-label="Close" onClick={() => choose(undefined)}>
            <Icon name="close" />
          </button>
        </span>
      </header>
      <TaskList
        story={story}
        tasks={group.members.flatMap((id) => story.view.tasks.get(id) ?? [])}
        choose={(id) => onTask(id as string)}
      />
    </>
  );
}
