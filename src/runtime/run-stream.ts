import { EventEmitter, on } from 'node:events';
import type { RunEvent } from '../journal/events.ts';
import type { Watch } from './host.ts';

/** A run under way. Leaving the loop over its events early does not stop it; its `signal` does. */
export interface RunStream<Result> extends AsyncIterable<RunEvent> {
  result: Promise<Result>;
}

/** Starts a run, and gives its events as they are committed. The loop throws what `result` would. */
export function streamOf<Options extends Watch, Result>(
  options: Options,
  run: (options: Options) => Promise<Result>,
): RunStream<Result> {
  const emitter = new EventEmitter();
  const events = on(emitter, 'event', { close: ['end'] });
  const onEvent: Watch['onEvent'] = (event, view) => {
    options.onEvent?.(event, view);
    emitter.emit('event', event);
  };
  const result = run({ ...options, onEvent });
  const end = (): boolean => emitter.emit('end');
  result.then(end, end);
  return {
    result,
    async *[Symbol.asyncIterator]() {
      for await (const [event] of events) yield event as RunEvent;
      await result;
    },
  };
}
