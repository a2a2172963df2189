import type { ListedRun } from '../../../src/server/shapes.ts';
import { useLoad } from '../model/api.ts';
import { ago, date, number } from '../model/format.ts';
import { href, useRoute } from '../model/route.ts';
import { Empty, Kind, Notice, StatusPill } from '../parts/badges.tsx';
import { Icon } from '../parts/icon.tsx';

const PAGE = 50;

export function RunsScreen() {
  const { query, change } = useRoute();
  const incomplete = query.show === 'unfinished';
  const offset = Number(query.from) || 0;
  const { value, error } = useLoad<ListedRun[]>(`runs?limit=${PAGE + 1}&offset=${offset}&incomplete=${incomplete}`, {
    everyMs: 1000,
  });
  const runs = value?.slice(0, PAGE);
  const more = (value?.length ?? 0) > PAGE;
  const filter = (title: string, show?: string) => (
    <button type="button" aria-pressed={query.show === show} onClick={() => change({ show, from: undefined })}>
      {title}
    </button>
  );
  const turn = (title: string, to: number, possible: boolean) => (
    <button type="button" className="button" disabled={!possible} onClick={() => change({ from: String(to) })}>
      {title}
    </button>
  );
  return (
    <div className="page">
      <title>Runs · Weir</title>
      <header className="page-head">
        <div>
          <h1>Runs</h1>
          <p>Every stored run, whether it began here, in a terminal or in a program.</p>
        </div>
        <div className="segments">
          {filter('All')}
          {filter('Unfinished', 'unfinished')}
        </div>
        <a className="button primary" href={href('flows')}>
          <Icon name="play" />
          Run a flow
        </a>
      </header>
      <Notice>{error?.message}</Notice>
      {runs?.length === 0 && offset === 0 && (
        <div className="card">
          <Empty icon="runs" title={incomplete ? 'Nothing is unfinished' : 'No runs yet'}>
            <p>
              <a href={href('flows')}>Pick a flow</a>, <a href={href('request')}>type a request</a>, or start one in a
              terminal and watch it appear here.
            </p>
            <pre className="plain">weir flow run review-lite</pre>
          </Empty>
        </div>
      )}
      {!!runs?.length && (
        <div className="card">
          <table className="table runs">
            <thead>
              <tr>
                <th>Name</th>
                <th>Status</th>
                <th>Kind</th>
                <th>Run</th>
                <th className="figure">Started</th>
              </tr>
            </thead>
            <tbody>
              {runs.map(({ run_id: id, name, kind, status, created_at }) => (
                <tr key={id}>
                  <td>
                    <a href={href('run', { id })}>{name}</a>
                  </td>
                  <td>
                    <StatusPill status={status} />
                  </td>
                  <td>
                    <Kind kind={kind} />
                  </td>
                  <td className="mono quiet">{id}</td>
                  <td className="figure quiet" title={date(Date.parse(created_at))}>
                    {ago(Date.parse(created_at))}
                  </td>
                </tr>
              ))}
            </tbody>
          </table>
        </div>
      )}
      {runs && (more || offset > 0) && (
        <div className="pager">
          <span className="quiet">
            {number(offset + 1)} to {number(offset + runs.length)}
          </span>
          {turn('Newer', Math.max(0, offset - PAGE), offset > 0)}
          {turn('Older', offset + PAGE, more)}
        </div>
      )}
    </div>
  );
}
