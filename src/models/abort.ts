const watchers = new WeakMap<AbortSignal, Set<() => void>>();

/**
 * Calls `react` when a signal that has not yet aborted does, and returns the function that stops watching.
 * Thousands of waiting calls may share one signal, and `addEventListener` takes time in the number of listeners.
 */
export function onAbort(signal: AbortSignal, react: () => void): () => void {
  const known = watchers.get(signal);
  const reactions = known ?? new Set<() => void>();
  if (!known) {
    watchers.set(signal, reactions);
    signal.addEventListener('abort', () => {
      for (const reaction of reactions) reaction();
    });
  }
  reactions.add(react);
  return () => reactions.delete(react);
}

/** Rejects with the signal's reason. */
export function sleep(ms: number, signal: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const timer = setTimeout(() => {
      stopWatching();
      resolve();
    }, ms);
    const stopWatching = onAbort(signal, () => {
      clearTimeout(timer);
      reject(signal.reason);
    });
  });
}
