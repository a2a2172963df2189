import { hash } from 'node:crypto';
import { closest, distance } from 'fastest-levenshtein';

/** 132 bits of SHA-256: enough to tell requests and inputs apart, and short enough to store with each. */
export function digest(text: string): string {
  return hash('sha256', text, 'base64url').slice(0, 22);
}

/** Errs on the high side for prose and code, so that a prompt judged to fit does fit. */
export function estimateTokens(text: string): number {
  return Math.ceil(Buffer.byteLength(text) / 3);
}

/** One line of at most `length` characters, for summaries. Never use it on text that a model or a result needs whole. */
export function excerpt(text: string, length = 120): string {
  const line = text
    .slice(0, length * 4)
    .replace(/\s+/g, ' ')
    .trim();
  return line.length > length ? `${line.slice(0, length - 1)}…` : line;
}

/** The known name that `name` is most likely a misspelling of, if any is close. */
export function nearest(name: string, known: readonly string[]): string | undefined {
  if (known.length === 0) return undefined;
  const best = closest(name, known);
  return distance(name, best) <= Math.max(2, name.length / 3) ? best : undefined;
}
