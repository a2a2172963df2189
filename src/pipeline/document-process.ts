// The process behind a DocumentReader. A thread does the reading, so that the main one is always free to stop it.
import { isMainThread, parentPort, Worker } from 'node:worker_threads';
import { messageOf } from '../base/errors.ts';
import type { Order, Outcome } from './document-reader.ts';
import { EXTRACTORS } from './document-text.ts';

const LOOK_EVERY_MS = 10;
const megabytesInUse = (): number => process.memoryUsage.rss() / 1e6;

if (isMainThread) supervise();
else {
  parentPort?.on('message', async ({ kind, bytes }: Order) => {
    const outcome: Outcome = await EXTRACTORS[kind](Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length)).then(
      (text) => ({ text }),
      (error: unknown) => ({ error: messageOf(error) }),
    );
    parentPort?.postMessage(outcome);
  });
}

function supervise(): void {
  let thread: Worker | undefined;
  // An orderly exit would wait for the thread.
  process.on('disconnect', () => process.kill(process.pid, 'SIGKILL'));
  process.on('message', (order: Order) => {
    const { megabytes, seconds } = order.limits;
    // The thread's own limit covers no buffers. It is there to have garbage collected before it counts against the file.
    thread ??= new Worker(new URL(import.meta.url), { resourceLimits: { maxOldGenerationSizeMb: megabytes * 0.8 } });
    const answer = (outcome: Outcome): void => {
      clearInterval(watch);
      clearTimeout(deadline);
      thread?.off('message', answer).off('error', crashed);
      process.send?.({ spent: megabytesInUse() > megabytes / 4, ...outcome });
    };
    const refuse = (cost: string): void =>
      answer({ error: `reading it takes over ${cost}. Split it, or save it as text`, spent: true });
    const crashed = (error: NodeJS.ErrnoException): void =>
      error.code === 'ERR_WORKER_OUT_OF_MEMORY'
        ? refuse(`${megabytes} MB of memory`)
        : answer({ error: error.message, spent: true });
    const watch = setInterval(() => megabytesInUse() > megabytes && refuse(`${megabytes} MB of memory`), LOOK_EVERY_MS);
    const deadline = setTimeout(() => refuse(`${seconds} seconds`), seconds * 1000);
    thread.on('message', answer).on('error', crashed).postMessage(order);
  });
}
