import { closeSync, openSync, readSync } from 'node:fs';
import { messageOf } from '../base/errors.ts';
import type { Path, Report } from './problems.ts';

/** What every flow and config file must stay within. */
export const SOURCE_LIMITS = { bytes: 10_000_000, depth: 64, values: 2_000_000, tokens: 2_000_000 };

/** The content of a file, before it is checked. */
export interface Source {
  value: unknown;
  /** How a number or boolean was written, for a field that wants text: `1.10` must not become `1.1`. */
  spelling?: (path: Path) => string | undefined;
}

export const TOO_LARGE = `The file is larger than the limit of ${SOURCE_LIMITS.bytes / 1e6} MB.`;

/** Text without the marks of the editor that saved it. */
export const plainLines = (text: string) => text.replace(/^\uFEFF/, '').replace(/\r\n?/g, '\n');

/** Why a line is bad syntax, when the cause came from copying and pasting and the parser would not name it. */
export function pastingFault(line = ''): string | undefined {
  if (line.startsWith('```')) return 'This line is a Markdown fence. Remove it.';
  return line.includes('\u00A0') ? 'This line has a no-break space. Replace it with a plain one.' : undefined;
}

/** The text of a file, or undefined after reporting why there is none. */
export function readText(file: string, report: Report): string | undefined {
  try {
    const bytes = readUpTo(file, SOURCE_LIMITS.bytes + 1);
    if (bytes.length > SOURCE_LIMITS.bytes) return void report.errorAt(undefined, TOO_LARGE);
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  } catch (error) {
    const reasons: Record<string, string> = {
      ENOENT: 'There is no such file.',
      EISDIR: 'This is a folder, not a file.',
      ERR_ENCODING_INVALID_ENCODED_DATA: 'The file is not UTF-8 text. Save it as UTF-8.',
    };
    const { code = '' } = error as NodeJS.ErrnoException;
    return void report.errorAt(undefined, reasons[code] ?? `The file cannot be read: ${messageOf(error)}`);
  }
}

/** A pipe or a device has no size to ask for, and may never end. */
function readUpTo(file: string, most: number): Buffer {
  const descriptor = openSync(file, 'r');
  try {
    const chunks: Buffer[] = [];
    for (let size = 0; size < most; ) {
      const chunk = Buffer.allocUnsafe(65_536);
      const length = readSync(descriptor, chunk);
      if (length === 0) break;
      chunks.push(chunk.subarray(0, length));
      size += length;
    }
    return Buffer.concat(chunks);
  } finally {
    closeSync(descriptor);
  }
}
