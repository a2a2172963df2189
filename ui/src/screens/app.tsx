import type { ListedRun } from '../../../src/server/shapes.ts';
import { Refusal, useLoad } from '../model/api.ts';
import { href, useRoute } from '../model/route.ts';
import { useStory } from '../model/use-story.ts';
import { Empty, Notice, StatusIcon } from '../parts/badges.tsx';
import { Icon, type IconName } from '../parts/icon.tsx';
import { ThemeButton } from '../parts/theme-button.tsx';
import { RunPanels } from '../run/panels.tsx';
import { FlowScreen } from './flow.tsx';
import { FlowsScreen } from './flows.tsx';
import { RequestScreen } from './request.tsx';
import { RunsScreen } from './runs.tsx';

export function App() {
  const { screen, query } = useRoute();
  const recent = useLoad<ListedRun[]>('runs?limit=10', { everyMs: 1500, version: query.id });
  const locked = recent.error instanceof Refusal && recent.error.status === 401;
  const link = (to: string, icon: IconName, title: string, current: boolean) => (
    <a className="nav-link" href={href(to)} aria-current={current ? 'page' : undefined}>
      <Icon name={icon} />
      <span>{title}</span>
    </a>
  );
  return (
    <div className="app">
      <button type="button" className="button skip" onClick={() => document.querySelector('main')?.focus()}>
        Skip to content
      </button>
      <nav className="sidebar" aria-label="Weir">
        <div className="brand">
          <Icon name="weir" />
          <span>Weir</span>
        </div>
        {link('runs', 'runs', 'Runs', screen === 'runs' || screen === '')}
        {link('flows', 'flows', 'Flows', screen === 'flows' || screen === 'flow')}
        {link('request', 'request', 'New request', screen === 'request')}
        <div className="recent">
          {!!recent.value?.length && <h2>Recent</h2>}
          {recent.value?.map(({ run_id: id, name, status }) => (
            <a
              key={id}
              className="nav-link"
              href={href('run', { id })}
              title={id}
              aria-current={id === query.id ? 'page' : undefined}
            >
              <StatusIcon status={status} />
              <span>{name}</span>
            </a>
          ))}
        </div>
        <ThemeButton />
      </nav>
      <main tabIndex={-1}>
        {locked ? (
          <Empty icon="lock" title="This page needs its link">
            <p>
              Open the link that <code>weir ui</code> printed. It holds a token, which is new at each start.
            </p>
          </Empty>
        ) : screen === 'run' ? (
          <RunScreen key={query.id} id={query.id ?? ''} />
        ) : screen === 'flow' ? (
          <FlowScreen key={query.ref} flow={query.ref ?? ''} />
        ) : screen === 'flows' ? (
          <FlowsScreen />
        ) : screen === 'request' ? (
          <RequestScreen />
        ) : (
          <RunsScreen />
        )}
      </main>
    </div>
  );
}

function RunScreen({ id }: { id: string }) {
  const { story, error } = useStory(id);
  if (error instanceof Refusal && error.status === 404) {
    return (
      <Empty icon="runs" title="There is no such run">
        <p>It may have been pruned, or be kept in another data folder.</p>
      </Empty>
    );
  }
  return (
    <>
      {error && (
        <div className="toast">
          <Notice tone="running">Reconnecting. {error.message}</Notice>
        </div>
      )}
      {story && <RunPanels story={story} />}
    </>
  );
}
