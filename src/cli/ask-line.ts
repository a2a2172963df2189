import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { render, type Text } from './styled-text.ts';
import { hasColour } from './terminal.ts';

/** One line typed in the terminal. Undefined for Ctrl-D, or once `signal` aborts. Ctrl-C is passed on as SIGINT. */
export function askLine(
  prompt: Text,
  { signal, history }: { signal?: AbortSignal; history?: string[] } = {},
): Promise<string | undefined> {
  const { stdin: input, stderr: output } = process;
  if (signal?.aborted || input.readableEnded) return Promise.resolve(undefined);
  const reader = createInterface({ input, output, history, prompt: render(prompt, hasColour(output)) });
  const close = (): void => reader.close();
  signal?.addEventListener('abort', close);
  return new Promise((resolve) => {
    let answer: string | undefined;
    reader.on('line', (line) => {
      answer = answer === undefined ? line : `${answer}\n${line}`;
      // Lines that were pasted together arrive in one piece, and make one answer.
      setImmediate(close);
    });
    reader.on('SIGINT', () => {
      close();
      process.emit('SIGINT', 'SIGINT');
    });
    reader.once('close', () => {
      signal?.removeEventListener('abort', close);
      if (answer === undefined || reader.line) output.write('\n');
      resolve(answer !== undefined && reader.line ? `${answer}\n${reader.line}` : answer);
    });
    reader.prompt();
  });
}

/** Drops what was typed ahead, so that no key answers a question that the person has not yet seen. */
export async function dropTypeAhead(): Promise<void> {
  const drop = (keys: Buffer): void => void (keys.includes(3) && process.emit('SIGINT', 'SIGINT'));
  process.stdin.setRawMode(true).on('data', drop).resume();
  await sleep(50);
  await new Promise(setImmediate);
  process.stdin.off('data', drop).pause().setRawMode(false);
}
