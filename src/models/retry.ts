import { WeirError } from '../base/errors.ts';
import { sleep } from './abort.ts';
import { TransientError } from './faults.ts';
import { ModelError } from './types.ts';

export interface RetryNotice {
  model: string;
  waitMs: number;
  reason: string;
}

/** Shared by every call to one endpoint, so that a fan-out does not stampede a server that asked for a rest. */
export interface Pause {
  /** On the clock of `performance.now()`. */
  until: number;
}

const FIRST_WAIT_MS = 500;
const LONGEST_BACKOFF_MS = 30_000;
const LONGEST_PAUSE_MS = 15 * 60_000;
/** The waits for a busy server add up to more than the minute over which most rate limits are counted. */
const RETRIES = { busy: 8, broken: 3 };

export async function withRetries<T>(
  attempt: () => Promise<T>,
  pause: Pause,
  signal: AbortSignal,
  notify: (waitMs: number, reason: string) => void,
): Promise<T> {
  const used = { busy: 0, broken: 0 };
  for (;;) {
    while (pause.until > performance.now()) await sleep(pause.until - performance.now(), signal);
    try {
      return await attempt();
    } catch (error) {
      signal.throwIfAborted();
      if (!(error instanceof TransientError)) throw error;
      const kind = error.busy ? 'busy' : 'broken';
      if (used[kind] === RETRIES[kind]) throw new ModelError(`${error.message} (tried ${used[kind] + 1} times)`);
      const backoff = Math.min(FIRST_WAIT_MS * 2 ** used[kind]++, LONGEST_BACKOFF_MS) * (1 - Math.random() / 4);
      const waitMs = Math.ceil(error.busy?.waitMs ?? backoff);
      if (waitMs > LONGEST_PAUSE_MS) {
        const minutes = Math.ceil(waitMs / 60_000);
        throw new WeirError('setup', `The server asks for a wait of ${minutes} minutes; resume then. ${error.message}`);
      }
      notify(waitMs, error.message);
      if (error.busy) pause.until = Math.max(pause.until, performance.now() + waitMs);
      else await sleep(waitMs, signal);
    }
  }
}
