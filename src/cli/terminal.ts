import { messageOf } from '../base/errors.ts';
import { EXIT } from './exit-status.ts';
import { paint, render, revealed, type Text } from './styled-text.ts';

/** A region at the foot of stderr that is drawn again and again. Other output goes above it. */
export interface Foot {
  erase(): void;
  /** Shows news that replaces itself. */
  status(text: Text | undefined): void;
}

/** The one way to stdout and stderr. Nothing that passes it can carry an escape sequence. */
export class Terminal {
  /** Whether stdout must be exactly one JSON document. */
  json = false;
  foot?: Foot;
  /** Whether stderr can be drawn on. */
  readonly live = process.stderr.isTTY === true && process.env.TERM !== 'dumb';
  /** Whether there is a person to ask. */
  readonly interactive = process.stderr.isTTY === true && process.stdin.isTTY === true;
  #documents = 0;
  #lost?: unknown;
  #held?: Text[];

  constructor() {
    process.stdout.on('error', (error: NodeJS.ErrnoException) => {
      // A reader such as "head" that has seen enough is no failure. A full disk is.
      if (error.code !== 'EPIPE' && error.code !== 'ECONNRESET') this.#lost ??= error;
    });
    process.stderr.on('error', () => {});
  }

  /** Prints the outcome of a command: `document` with `--json`, else what `describe` gives. */
  result(document: unknown, describe: () => Text | undefined): void {
    if (this.json) this.printJson(document);
    else this.print(describe() ?? []);
  }

  /** Writes to stdout and ends the line. With `--json` it goes to stderr instead. */
  print(text: Text): void {
    const stream = this.json ? process.stderr : process.stdout;
    const rendered = render(text, hasColour(stream));
    this.foot?.erase();
    if (rendered) stream.write(rendered.endsWith('\n') ? rendered : `${rendered}\n`);
  }

  /** Only the first document is written. */
  printJson(document: unknown): void {
    this.foot?.erase();
    if (this.#documents++ === 0) process.stdout.write(`${revealed(JSON.stringify(document, null, 2))}\n`);
  }

  /** Writes a line of progress or advice to stderr. */
  note(text: Text): void {
    if (this.#held) return void this.#held.push(text);
    this.foot?.erase();
    process.stderr.write(`${render(text, hasColour(process.stderr))}\n`);
  }

  warn(text: Text): void {
    this.note([paint('yellow', 'warning: '), text]);
  }

  /** Whether a question has the screen. */
  get asking(): boolean {
    return this.#held !== undefined;
  }

  /** Holds notes back while `question` is open, so that what it is about stays in view. */
  async undisturbed<T>(question: () => Promise<T>): Promise<T> {
    const held: Text[] = [];
    this.foot?.erase();
    this.#held = held;
    try {
      return await question();
    } finally {
      this.#held = undefined;
      this.foot?.erase();
      for (const text of held) this.note(text);
    }
  }

  /** Resolves when all that was written has left the process. */
  async flushed(): Promise<void> {
    await drained(process.stdout);
    if (this.#lost) {
      this.note([paint('red', 'error: '), `The output could not be written: ${messageOf(this.#lost)}`]);
      process.exitCode ||= EXIT.failed;
    }
    await drained(process.stderr);
  }
}

export function hasColour(stream: NodeJS.WriteStream): boolean {
  return stream.isTTY === true && !process.env.NO_COLOR && process.env.TERM !== 'dumb';
}

const drained = (stream: NodeJS.WriteStream) => new Promise((resolve) => stream.write('', () => setImmediate(resolve)));
