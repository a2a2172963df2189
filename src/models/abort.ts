const watchers = new WeakMap<AbortSignal, Set<() => void>>();

/**
 * Calls `react` when a signal that has not yet aborted does, and returns the function that stops watching.
 * Thousands of waiting calls may share one signal, and `addEventListener` takes time in the number of listeners.
 */
export function onAbort(signal: AbortSignal, react: () => void): () => void {
  const reactions = watchers.get(signal) ?? new Set<() => void>();
  watchers.set(signal, reactions);
  if (reactions.size === 0) signal.addEventListener('abort', tellWatchers);
  reactions.add(react);
  return () => {
    // Node keeps a combined signal alive while it has a listener, and with it the whole run.
    if (reactions.delete(react) && reactions.size === 0) signal.removeEventListener('abort', tellWatchers);
  };
}

function tellWatchers({ target }: Event): void {
  const signal = target as AbortSignal;
  signal.removeEventListener('abort', tellWatchers);
  for (const reaction of watchers.get(signal) ?? []) reaction();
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
