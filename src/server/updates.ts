import { setTimeout as sleep } from 'node:timers/promises';
import type { Journal } from '../journal/types.ts';
import type { Update } from './shapes.ts';

const POLL_MS = { running: 100, idle: 400 };

/** The state is read first, so one that says "completed" never comes before the run's last event. */
export async function updateAfter(
  journal: Journal,
  id: string,
  after = 0,
): Promise<{ cursor: number; update: Update }> {
  const { status, hasTranscripts, settings } = await journal.summary(id);
  const [{ events, cursor }, { answers }] = await Promise.all([journal.events(id, after), journal.inbox(id)]);
  const state = { status, hasTranscripts, budget: settings.budget ?? {}, answered: [...answers.keys()] };
  return { cursor, update: { events, state } };
}

/** Each change to a run after a cursor, whichever process runs it, until it is over for good. */
export async function* updates(journal: Journal, id: string, after: number, signal: AbortSignal) {
  let told = '';
  for (let cursor = after; !signal.aborted; ) {
    const next = await updateAfter(journal, id, cursor);
    const { events, state } = next.update;
    const telling = JSON.stringify(state);
    if (events.length > 0 || telling !== told) yield next;
    if (state.status === 'completed' || state.status === 'cancelled') return;
    [cursor, told] = [next.cursor, telling];
    await sleep(state.status === 'running' ? POLL_MS.running : POLL_MS.idle, undefined, { ref: false });
  }
}
