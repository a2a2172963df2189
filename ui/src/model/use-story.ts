import { createParser } from 'eventsource-parser';
import { useEffect, useState } from 'react';
import type { RunDetail, Update } from '../../../src/server/shapes.ts';
import { call, get, runPath } from './api.ts';
import { Story } from './story.ts';

const RETRY_MS = 1000;
const TICK_MS = 500;
/** Also in place of the browser's own words for a stream that breaks, which come in a TypeError. */
const LOST = 'The connection was lost.';

/** Follows a run. After a lost connection it asks for what follows the last update that arrived whole. */
export function useStory(id: string): { story?: Story; error?: Error } {
  const [shown, show] = useState<{ story?: Story; error?: Error }>({});
  useEffect(() => {
    let story: Story | undefined;
    let cursor = '0';
    let connection: AbortController | undefined;
    let timer: number | undefined;

    const listen = async (signal: AbortSignal): Promise<void> => {
      story ??= new Story(await get<RunDetail>(runPath(id, 'detail'), signal));
      const { body } = await call(runPath(id, `events?after=${cursor}`), { signal });
      const parser = createParser({
        onEvent(message) {
          if (message.event === 'error') throw new Error((JSON.parse(message.data) as { error: string }).error);
          story?.apply(JSON.parse(message.data) as Update);
          cursor = message.id ?? cursor;
          show({ story });
        },
      });
      const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
      for (let part = await reader?.read(); part?.value && !signal.aborted; part = await reader?.read())
        parser.feed(part.value);
      if (story.state.status !== 'completed' && story.state.status !== 'cancelled') throw new Error(LOST);
    };
    const disconnect = (): void => {
      connection?.abort();
      clearTimeout(timer);
    };
    // A browser keeps only six connections to a server, so a hidden tab gives its own up.
    const connect = (): void => {
      disconnect();
      if (document.hidden) return;
      connection = new AbortController();
      const { signal } = connection;
      listen(signal).catch((error: Error) => {
        if (signal.aborted) return;
        show((last) => ({
          ...last,
          error: error instanceof TypeError ? new Error(LOST) : error,
        }));
        timer = window.setTimeout(connect, RETRY_MS);
      });
    };
    const ticking = setInterval(() => story?.running && show((last) => (last.error ? last : { ...last })), TICK_MS);
    document.addEventListener('visibilitychange', connect);
    connect();
    return () => {
      document.removeEventListener('visibilitychange', connect);
      clearInterval(ticking);
      disconnect();
    };
  }, [id]);
  return shown;
}
