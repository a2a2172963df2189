import TinyQueue from 'tinyqueue';
import { onAbort } from './abort.ts';
import type { Lane } from './types.ts';

interface Waiter {
  priority: number;
  order: number;
  model: string;
  /** Unset when the caller gives up; the entry is dropped once it reaches the front. */
  admit?: () => void;
}

/** How many calls in a row the loaded model may take ahead of another model's call of higher priority. */
export const LONGEST_STREAK = 16;

const byUrgency = (a: Waiter, b: Waiter): number => b.priority - a.priority || a.order - b.order;

/** @param swaps The server loads a model to serve it, so calls to the model that it served last go first. */
export function createLane(slots: number, swaps = false): Lane {
  const queues = new Map<string, TinyQueue<Waiter>>();
  let free = slots;
  let loaded: string | undefined;
  let streak = 0;
  let scheduled = false;

  function next(): Waiter | undefined {
    let best: Waiter | undefined;
    for (const [model, queue] of queues) {
      while (queue.length > 0 && !queue.peek()?.admit) queue.pop();
      const front = queue.peek();
      if (!front) queues.delete(model);
      else if (!best || byUrgency(front, best) < 0) best = front;
    }
    if (!best) return undefined;
    const ready = swaps && loaded !== undefined ? queues.get(loaded)?.peek() : undefined;
    const jumps = ready !== undefined && ready.priority < best.priority;
    const chosen = ready && !(jumps && streak === LONGEST_STREAK) ? ready : best;
    streak = jumps && chosen === ready ? streak + 1 : 0;
    loaded = chosen.model;
    return queues.get(loaded)?.pop();
  }

  function dispatch(): void {
    scheduled = false;
    while (free > 0) {
      const waiter = next();
      if (!waiter) return;
      waiter.admit?.();
    }
  }

  function take(): () => void {
    let held = true;
    free--;
    return () => {
      if (!held) return;
      held = false;
      free++;
      dispatch();
    };
  }

  return {
    acquire: ({ priority, order, model }, signal) =>
      new Promise((resolve, reject) => {
        signal.throwIfAborted();
        if (slots === Number.POSITIVE_INFINITY) return resolve(() => {});
        const admit = (): void => {
          stopWatching();
          resolve(take());
        };
        const waiter: Waiter = { priority, order, model, admit };
        const stopWatching = onAbort(signal, () => {
          waiter.admit = undefined;
          reject(signal.reason);
        });
        const queue = queues.get(model);
        if (queue) queue.push(waiter);
        else queues.set(model, new TinyQueue([waiter], byUrgency));
        // Calls that become ready together are ranked together, so the first to ask does not jump the queue.
        if (free > 0 && !scheduled) {
          scheduled = true;
          queueMicrotask(dispatch);
        }
      }),
  };
}
