const BOM = '\ufeff';
const LINES_NAMED = 5;

const withLf = (text: string): string => text.replaceAll('\r\n', '\n');
const lineAt = (text: string, index: number): number => text.slice(0, index).split('\n').length;

/** `text` with the line ending that most lines of `model` have. */
function endedLike(model: string, text: string): string {
  const lines = model.split('\n').length - 1;
  if (lines === 0) return model.includes('\r') ? text.replace(/\r?\n/g, '\r') : text;
  return (model.split('\r\n').length - 1) * 2 > lines ? text.replace(/\r?\n/g, '\r\n') : withLf(text);
}

/** New content for a file, with the line endings and byte order mark that it had. Models see and send neither. */
export function savedLike(before: string, content: string): string {
  return (before.startsWith(BOM) && !content.startsWith(BOM) ? BOM : '') + endedLike(before, content);
}

/**
 * Replaces the one place where `old` stands, whatever its line endings. If it stands nowhere, spaces at the ends of lines
 * are overlooked too, since models do not copy them. Every character outside the match stays as it is.
 */
export function replaceOnce(
  text: string,
  old: string,
  replacement: string,
): { text: string; line: number } | { problem: string } {
  for (const lineEnd of [/\r\n/g, /(?<![ \t])[ \t]*(?:\r\n?|\n)/g]) {
    const plain = text.replace(lineEnd, '\n');
    const wanted = old.replace(lineEnd, '\n');
    const places: number[] = [];
    for (let at = plain.indexOf(wanted); at >= 0 && places.length < LINES_NAMED; at = plain.indexOf(wanted, at + 1)) {
      places.push(at);
    }
    const [start] = places;
    if (start === undefined) continue;
    if (places.length > 1) {
      const lines = [...new Set(places.map((at) => lineAt(plain, at)))].join(', ');
      return { problem: `old_string is in several places (lines ${lines}). Add the text around the one to change.` };
    }
    const [from, to] = [start, start + wanted.length].map((index) => originalIndex(text, lineEnd, index));
    return { text: text.slice(0, from) + endedLike(text, replacement) + text.slice(to), line: lineAt(plain, start) };
  }
  return { problem: `old_string is not in the file. ${hint(withLf(text), withLf(old))}` };
}

/** Where `index` falls in `text`, given that it counts each match of `lineEnd` as one character. */
function originalIndex(text: string, lineEnd: RegExp, index: number): number {
  let original = index;
  for (const match of text.matchAll(lineEnd)) {
    if (match.index >= original) break;
    original += match[0].length - 1;
  }
  return original;
}

function hint(text: string, wanted: string): string {
  if (/^\d+: /.test(wanted)) return 'Leave out the line numbers that file_read shows.';
  const squeeze = (line: string): string => line.replace(/\s+/g, '');
  const wantedLines = wanted.trim().split('\n');
  const opening = squeeze(wantedLines[0] ?? '');
  const lines = text.split('\n');
  const index = opening ? lines.findIndex((line) => squeeze(line).includes(opening)) : -1;
  if (index < 0) return 'Read the file again and copy the text exactly.';
  const there = lines.slice(index, index + wantedLines.length).join('\n');
  return `Copy it exactly, spaces included. From line ${index + 1} the file has:\n${there.slice(0, 600)}`;
}
