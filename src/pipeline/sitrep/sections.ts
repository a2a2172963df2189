/** A stretch of one source, small enough for one model call. */
export interface Section {
  source: number;
  start: number;
  end: number;
  /** Of its first character, counted from 1. */
  line: number;
}

/** Best first: a heading, a paragraph, a line that ends a sentence, a sentence, a line, a word. */
const BREAKS = [/\n(?=#{1,6} )/g, /\n[ \t]*\n/g, /[.!?]\n/g, /[.!?。]["”')]? |。/g, /\n/g, /\s/g];

/** Cuts a text into sections of at most `size` characters, which together hold all of it but blank stretches. */
export function cutIntoSections(text: string, source: number, size: number): Section[] {
  const sections: Section[] = [];
  let line = 1;
  for (let start = 0; start < text.length; ) {
    const end = text.length - start <= size ? text.length : cutBefore(text, start + (size >> 1), start + size);
    const part = text.slice(start, end);
    if (part.trim() !== '') sections.push({ source, start, end, line });
    line += countLines(part);
    start = end;
  }
  return sections;
}

/** How many line breaks a text holds. */
export function countLines(text: string): number {
  let count = 0;
  for (let at = text.indexOf('\n'); at >= 0; at = text.indexOf('\n', at + 1)) count++;
  return count;
}

function cutBefore(text: string, earliest: number, latest: number): number {
  const window = text.slice(earliest, latest);
  for (const pattern of BREAKS) {
    const last = [...window.matchAll(pattern)].at(-1);
    if (last) return earliest + last.index + last[0].length;
  }
  // Never between the halves of a surrogate pair.
  return /[\uD800-\uDBFF]/.test(text[latest - 1] ?? '') ? latest - 1 : latest;
}
