/**
 * The Temporal workflow of one sitting. It runs in Temporal's sandbox and deals in numbers and queue names alone: even a
 * task's id may be a model's words, so the machine runs next to it, in the local activity `dispatch`.
 */
import {
  condition,
  continueAsNew,
  defineSignal,
  isCancellation,
  proxyActivities,
  proxyLocalActivities,
  setHandler,
  sleep,
  workflowInfo,
} from '@temporalio/workflow';
import type { Epoch } from './batch.ts';

/** Stands for one try at one job. */
export interface Ticket {
  ticket: number;
  queue: string;
}

export interface Turn {
  /** Those that are out, from the first that the workflow has not seen. */
  tickets: Ticket[];
  /** The longest wait before the next turn. */
  waitMs: number;
  deadAfterMs: number;
}

export interface Activities {
  dispatch(at: Epoch, seen: number): Promise<Turn | 'over'>;
  /** Ends when the ticket is spent, whichever worker did the job. */
  work(at: Epoch, ticket: number): Promise<void>;
}

const LONGEST_HISTORY = 2500;
/** Temporal refuses more than 2,000. */
const MOST_PENDING = 1900;

const { dispatch } = proxyLocalActivities<Activities>({
  startToCloseTimeout: '5m',
  retry: { initialInterval: '1s', maximumInterval: '10s' },
  localRetryThreshold: '5s',
});

/** All state is in the database. After continuing as new, it starts an activity again for each ticket that is out. */
export async function weirRun(at: Epoch): Promise<void> {
  let seen = 0;
  let pending = 0;
  let news = false;
  let ticking = false;
  const wake = (): void => {
    news = true;
  };
  setHandler(defineSignal('wake'), wake);

  for (;;) {
    news = false;
    const turn = await dispatch(at, seen);
    if (turn === 'over') return;
    const { historyLength, continueAsNewSuggested } = workflowInfo();
    if (continueAsNewSuggested || historyLength > LONGEST_HISTORY || pending + turn.tickets.length > MOST_PENDING) {
      return continueAsNew<typeof weirRun>(at);
    }
    for (const { ticket, queue } of turn.tickets) {
      seen = Math.max(seen, ticket);
      pending++;
      proxyActivities<Activities>({
        taskQueue: queue,
        startToCloseTimeout: '365d',
        heartbeatTimeout: turn.deadAfterMs,
        retry: { initialInterval: '200ms', maximumInterval: '1s' },
      })
        .work(at, ticket)
        .catch(unlessCancelled)
        .finally(() => {
          pending--;
          wake();
        });
    }
    if (turn.waitMs <= 0) continue;
    if (!ticking) {
      ticking = true;
      sleep(Math.ceil(turn.waitMs)).then(() => {
        ticking = false;
        wake();
      }, unlessCancelled);
    }
    await condition(() => news);
  }
}

/** An operator's cancellation ends the workflow where it waits. */
function unlessCancelled(error: unknown): void {
  if (!isCancellation(error)) throw error;
}
