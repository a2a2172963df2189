import type { ToolResult } from './types.ts';

/** Room for the note that says how to go on. */
const NOTE_CHARS = 160;
/** However small the window, a page must get somewhere. */
const SMALLEST_PAGE = 100;

/** Lines of a result, up to a size. */
export class Page {
  readonly lines: string[] = [];
  #room: number;

  constructor(maxChars: number) {
    this.#room = Math.max(maxChars - NOTE_CHARS, SMALLEST_PAGE);
  }

  get room(): number {
    return this.#room;
  }

  /** Gives false, adding nothing, when the page is full. A first line that is too long is cut, and marked so. */
  add(line: string): boolean {
    const fits = line.length < this.#room;
    if (!fits && this.lines.length > 0) return false;
    this.lines.push(fits ? line : `${startOf(line, this.#room - 2)}…`);
    this.#room -= line.length + 1;
    return true;
  }

  text(note?: string): string {
    return [...this.lines, ...(note ? [`[${note}]`] : [])].join('\n');
  }
}

/** At most `length` characters, never ending in half of one. */
export function startOf(text: string, length: number): string {
  return text.slice(0, length).replace(/[\ud800-\udbff]$/, '');
}

export const LONGEST_RESULT = 200_000;

/** For the result of a tool that has no pages. */
export function withinLimit(text: string): string {
  if (text.length <= LONGEST_RESULT) return text;
  return `${startOf(text, LONGEST_RESULT)}\n[Cut at ${LONGEST_RESULT} of ${text.length} characters. Ask for less.]`;
}

/** A path on one line, so that a file's name cannot pass for further results. */
export function shownPath(path: string): string {
  return /\p{Cc}/u.test(path) ? JSON.stringify(path) : path;
}

export const mistake = (text: string): ToolResult => ({ text, error: 'mistake' });

export const failed = ({ problem, error }: { problem: string; error: ToolResult['error'] }): ToolResult => ({
  text: problem,
  error,
});

/** An unknown argument is an error: ignoring `append: true` would lose a file. */
export function parameters(properties: Record<string, object>, ...required: string[]) {
  return { type: 'object', properties, required, additionalProperties: false };
}
