import { EXIT } from './exit-status.ts';
import type { Terminal } from './terminal.ts';

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

/** A wrapper such as npm passes on the Ctrl-C that the terminal has already sent, so one press may arrive twice. */
const SAME_PRESS_MS = 100;

/** Runs `work` with a signal that the first Ctrl-C or SIGTERM aborts. A second calls `lastWords`, and exits at once. */
export async function interruptible<T>(
  terminal: Terminal,
  work: (signal: AbortSignal) => Promise<T>,
  lastWords?: () => void,
): Promise<T> {
  const controller = new AbortController();
  let firstAt = 0;
  const interrupt = (): void => {
    if (!controller.signal.aborted) {
      firstAt = performance.now();
      controller.abort();
      terminal.note('Stopping. Press Ctrl-C again to quit at once.');
    } else if (performance.now() - firstAt > SAME_PRESS_MS) {
      lastWords?.();
      process.exit(EXIT.interrupted);
    }
  };
  for (const signal of SIGNALS) process.on(signal, interrupt);
  try {
    return await work(controller.signal);
  } finally {
    for (const signal of SIGNALS) process.off(signal, interrupt);
  }
}
