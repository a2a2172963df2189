import stringWidth from 'string-width';
import { joined, lines, render, type Text } from './styled-text.ts';

/** The columns of a terminal that one line of text takes. */
export function widthOf(text: Text): number {
  const plain = render(text);
  return /^[ -~·…━─]*$/.test(plain) ? plain.length : stringWidth(plain);
}

export function padded(text: Text, width: number, side: 'left' | 'right' = 'left'): Text {
  const gap = ' '.repeat(Math.max(0, width - widthOf(text)));
  return side === 'left' ? [text, gap] : [gap, text];
}

/** One line, cut to `width` columns. */
export function clipped(text: Text, width: number): Text {
  if (widthOf(text) <= width) return text;
  let room = width - 1;
  const cut = (part: Text): Text => {
    if (Array.isArray(part)) return part.map(cut);
    if (typeof part !== 'string') return { ...part, text: cut(part.text) };
    let kept = '';
    for (const character of render(part)) {
      room -= widthOf(character);
      if (room < 0) break;
      kept += character;
    }
    return kept;
  };
  return width > 0 ? [cut(text), '…'] : '';
}

/** Rows in aligned columns, of which those at the positions in `right` hold numbers. No cell is cut short. */
export function table(rows: Text[][], right: number[] = []): Text {
  const widths: number[] = [];
  for (const row of rows) {
    for (const [column, cell] of row.entries()) widths[column] = Math.max(widths[column] ?? 0, widthOf(cell));
  }
  const line = (row: Text[]): Text => {
    const last = row.findLastIndex((cell) => render(cell) !== '');
    const cells = row.slice(0, last + 1).map((cell, column) => {
      if (right.includes(column)) return padded(cell, widths[column] ?? 0, 'right');
      return column === last ? cell : padded(cell, widths[column] ?? 0);
    });
    return joined(cells, '  ');
  };
  return lines(rows.map(line));
}
