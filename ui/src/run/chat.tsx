import { type KeyboardEvent, useEffect, useRef } from 'react';
import { post, runPath } from '../model/api.ts';
import { openRun } from '../model/route.ts';
import { Form } from '../parts/form.tsx';
import { Icon } from '../parts/icon.tsx';
import { Batches } from '../parts/lists.tsx';
import { Markdown } from '../parts/text.tsx';
import { Stoppage, Warnings } from './overview.tsx';
import type { ViewProps } from './panels.tsx';

/** A handoff flow's run as one turn of a conversation. A reply starts the next turn as a run of its own. */
export function Chat(props: ViewProps) {
  const { story, choose } = props;
  const { detail, view, state, output } = story;
  const turns = [...(detail.history ?? []), { role: 'user', text: detail.input?.text ?? '' }];
  const path = [...[...view.tasks.keys()].slice(0, 1), ...view.handoffs.map(({ to }) => to)];
  const log = useRef<HTMLDivElement>(null);
  const box = useRef<HTMLTextAreaElement>(null);
  useEffect(() => {
    log.current?.scrollTo({ top: log.current.scrollHeight });
  }, [state.status]);
  useEffect(() => {
    if (document.activeElement === document.body) box.current?.focus();
  }, []);
  const sendOnEnter = (event: KeyboardEvent<HTMLTextAreaElement>): void => {
    if (event.key !== 'Enter' || event.shiftKey || event.nativeEvent.isComposing) return;
    event.preventDefault();
    event.stopPropagation();
    event.currentTarget.form?.requestSubmit();
  };
  return (
    <>
      <header className="side-head">
        <h2>Chat</h2>
      </header>
      <div className="scroll" ref={log} role="log" aria-label="Conversation">
        <Batches items={turns} size={Infinity}>
          {({ role, text }) => (
            <div className="bubble" data-role={role}>
              {role === 'user' ? text : <Markdown text={text} />}
            </div>
          )}
        </Batches>
        <ol className="chain" aria-label="Route">
          <Batches items={path}>
            {(node) => (
              <li>
                <Icon name="next" />
                <button type="button" className="chip" onClick={() => choose(node)}>
                  {node}
                </button>
              </li>
            )}
          </Batches>
          {story.running && <Icon name="running" />}
        </ol>
        {output?.output !== undefined && (
          <div className="bubble" data-role="assistant">
            <Markdown text={output.output} />
          </div>
        )}
        <Stoppage {...props} />
        <Warnings story={story} />
      </div>
      {!story.frozen && (
        <Form
          className="composer"
          action="Send"
          icon="chat"
          disabled={state.status !== 'completed'}
          onSubmit={async (values) => openRun(await post(runPath(detail.id, 'reply'), { text: values.get('text') }))}
        >
          <textarea
            ref={box}
            name="text"
            rows={1}
            required
            aria-label="Reply"
            placeholder="Reply…"
            onKeyDown={sendOnEnter}
          />
        </Form>
      )}
    </>
  );
}
