import { useState } from 'react';
import type { ApprovalRequest } from '../../../src/journal/events.ts';
import { post, runPath, useAction } from '../model/api.ts';
import { json, number, visible } from '../model/format.ts';
import { Notice } from '../parts/badges.tsx';
import { Icon } from '../parts/icon.tsx';
import type { ViewProps } from './panels.tsx';

const ASKS: Record<ApprovalRequest['kind'], string> = {
  task: 'asks to start',
  tool: 'asks to call',
  grant: 'asks for more than the flow grants',
  in_doubt: 'may already have called',
  consent: 'needs your consent for',
  change: 'proposes a change',
};

/** The questions that wait for a person, one at a time, each with all that it covers in view. */
export function Approvals({ story, choose }: ViewProps) {
  const requests = story.openRequests;
  const [shown, setShown] = useState<string>();
  const { act, busy, error } = useAction();
  const place = Math.max(
    0,
    requests.findIndex(({ id }) => id === shown),
  );
  const request = requests[place];
  if (!request) return <Notice>{error}</Notice>;

  const { id, task, kind, tool, reason, standing } = request;
  // The key is the request's, so a click or a key meant for one request cannot land on the next.
  const button = (title: string, answer: boolean | 'always', look = '') => (
    <button
      key={`${id} ${title}`}
      type="button"
      className={`button ${look}`}
      disabled={busy}
      onClick={({ detail: clicks }) =>
        clicks < 2 && act(() => post(runPath(story.detail.id, 'answer'), { request: id, answer }))
      }
    >
      {title}
    </button>
  );
  const turn = (icon: 'back' | 'next', title: string, step: number) => (
    <button
      type="button"
      className="icon-button"
      aria-label={title}
      onClick={() => setShown(requests.at((place + step) % requests.length)?.id)}
    >
      <Icon name={icon} />
    </button>
  );
  return (
    <section className="approval" aria-label="Approval" data-status="waiting">
      <div className="approval-question">
        <h2 aria-live="polite">
          <Icon name="waiting" />
          <span>
            <button type="button" className="link" onClick={() => choose(task)}>
              {visible(task)}
            </button>{' '}
            {ASKS[kind]} {tool && <code>{visible(tool)}</code>}
          </span>
        </h2>
        <p>{visible(reason)}</p>
        <Notice>{error}</Notice>
        <div className="buttons">
          {!story.frozen && [
            button(kind === 'in_doubt' ? 'Call it again' : 'Approve', true, 'primary'),
            standing && button('Approve for this run', 'always'),
            button(kind === 'in_doubt' ? 'Skip it' : 'Deny', false),
          ]}
          {requests.length > 1 && (
            <span className="pager">
              {turn('back', 'Previous request', -1)}
              {number(place + 1)} of {number(requests.length)}
              {turn('next', 'Next request', 1)}
            </span>
          )}
        </div>
      </div>
      {request.arguments !== undefined && <Arguments key={id} value={request.arguments} />}
    </section>
  );
}

/** JSON, which is exact. Text of several lines, such as a diff, follows it as it reads. */
function Arguments({ value }: { value: unknown }) {
  const entries = typeof value === 'object' && value !== null ? Object.entries(value) : [];
  const long = entries.filter(([, part]) => typeof part === 'string' && part.includes('\n')) as [string, string][];
  return (
    <div className="approval-arguments">
      <h3>Exact arguments</h3>
      <pre className="plain">{visible(json(value))}</pre>
      {long.map(([name, text]) => (
        <details key={name} open={name === 'diff'}>
          <summary>{visible(name)}, line by line</summary>
          <pre className="plain">{visible(text)}</pre>
        </details>
      ))}
    </div>
  );
}
