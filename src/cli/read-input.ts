import { fstatSync } from 'node:fs';
import { WeirError } from '../base/errors.ts';
import { plainLines } from '../config/source.ts';
import type { Terminal } from './terminal.ts';

const MOST_BYTES = 50_000_000;

/**
 * How long a silent stdin is given to begin, when the run can do without it. A shell pipeline may be slow to start. A
 * socket is what a parent program leaves open by default, and what it meant to send is there already.
 */
const PATIENCE_MS = { pipe: 3000, socket: 10 };

export interface Input {
  text?: string;
  /** Aborts when text turns up on stdin after all, so that a run which lacks it can stop. */
  late?: AbortSignal;
}

/** The value of `--input`, else what is piped in. It waits for a silent stdin only if `needed`, or for `--input -`. */
export async function readInput(flag: string | undefined, needed: boolean, terminal: Terminal): Promise<Input> {
  if (flag !== undefined && flag !== '-') return { text: flag };
  const kind = fstatSync(0);
  if (flag === undefined && !kind.isFile() && !kind.isFIFO() && !kind.isSocket()) return {};
  const { stdin } = process;
  const begun = new Promise<true>((resolve) =>
    stdin.once('readable', () => resolve(true)).once('error', () => resolve(true)),
  );
  const mustWait = needed || flag === '-' || kind.isFile();
  const patience = mustWait || kind.isFIFO() ? PATIENCE_MS.pipe : PATIENCE_MS.socket;
  // The extra turn lets the event loop look at stdin even when the timer was already due.
  const silent = new Promise<false>((resolve) => setTimeout(() => setImmediate(resolve, false), patience));
  if (!(await Promise.race([begun, silent]))) {
    if (mustWait) terminal.note('Waiting for the input on stdin.');
    else {
      if (kind.isFIFO()) terminal.warn('Nothing came on stdin, so the run has no input. "--input -" waits for it.');
      return { late: lateText(terminal) };
    }
  }
  const text = await readAll();
  return text ? { text } : {};
}

function lateText(terminal: Terminal): AbortSignal {
  const late = new AbortController();
  process.stdin.on('data', (chunk) => {
    if (late.signal.aborted || !String(chunk).trim()) return;
    terminal.warn(
      'Text came on stdin after the run had begun without it. Start again with "--input -" to wait for it.',
    );
    late.abort();
  });
  return late.signal;
}

/** What is piped in, up to the limit. */
export async function* pipedBytes(): AsyncGenerator<Buffer> {
  let size = 0;
  for await (const chunk of process.stdin as AsyncIterable<Buffer>) {
    size += chunk.length;
    if (size > MOST_BYTES)
      throw new WeirError('input', `The input is larger than the limit of ${MOST_BYTES / 1e6} MB.`);
    yield chunk;
  }
}

async function readAll(): Promise<string> {
  const chunks: Buffer[] = [];
  for await (const chunk of pipedBytes()) chunks.push(chunk);
  try {
    return plainLines(new TextDecoder('utf-8', { fatal: true }).decode(Buffer.concat(chunks))).trimEnd();
  } catch {
    throw new WeirError('input', 'The input on stdin is not UTF-8 text. Convert it to UTF-8.');
  }
}
