import { type ChildProcess, fork } from 'node:child_process';
import { packagePath } from '../base/package.ts';

export type DocumentKind = 'pdf' | 'word' | 'html';

export interface Order {
  kind: DocumentKind;
  bytes: Uint8Array;
  limits: typeof READING_LIMITS;
}

/** `spent` means that the process holds too much memory to be given another file. */
export type Outcome = ({ text: string } | { error: string }) & { spent?: boolean };

export const READING_LIMITS = { megabytes: 2000, seconds: 300 };

/**
 * Extracts text in another process, since a small PDF or Word file can unpack to any size, and only a process can be
 * held to a limit on all of its memory. It reads one file at a time, and serves for many until it is closed.
 */
export class DocumentReader {
  #child?: ChildProcess;

  constructor(private readonly limits = READING_LIMITS) {}

  /** Throws an error whose message reads after the file's name. */
  async text(kind: DocumentKind, bytes: Uint8Array): Promise<string> {
    this.#child ??= fork(packagePath('dist', 'document-process.js'), {
      execArgv: [],
      serialization: 'advanced',
      stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
    });
    const child = this.#child;
    const outcome = await new Promise<Outcome>((resolve) => {
      const settle = (answer: Outcome): void => {
        child.off('message', settle).off('exit', lost).off('error', lost);
        resolve(answer);
      };
      const lost = (): void => settle({ error: 'the process that read it ended without an answer', spent: true });
      child.on('message', settle).on('exit', lost).on('error', lost);
      child.send({ kind, bytes, limits: this.limits } satisfies Order, (error) => error && lost());
    });
    if (outcome.spent) this.close();
    if ('error' in outcome) throw new Error(outcome.error);
    return outcome.text;
  }

  close(): void {
    this.#child?.kill('SIGKILL');
    this.#child = undefined;
  }
}
