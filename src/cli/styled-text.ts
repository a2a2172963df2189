/** Text for a terminal. Styles are kept apart from the words, so no string can carry an escape of its own. */
export type Text = string | { style: Style; text: Text } | Text[];

const CODES = { bold: [1, 22], dim: [2, 22], red: [31, 39], green: [32, 39], yellow: [33, 39], cyan: [36, 39] };
export type Style = keyof typeof CODES;

export const paint = (style: Style, text: Text): Text => ({ style, text });
export const dim = (text: Text): Text => paint('dim', text);
export const bold = (text: Text): Text => paint('bold', text);

export const joined = (parts: Text[], separator: Text): Text =>
  parts.flatMap((part, index) => (index === 0 ? [part] : [separator, part]));
export const lines = (parts: Text[]): Text => joined(parts, '\n');

/** The string to write. Colour codes in the words are dropped, and other control characters become visible signs. */
export function render(text: Text, colour = false): string {
  if (typeof text === 'string') return harmless(text);
  if (Array.isArray(text)) return text.map((part) => render(part, colour)).join('');
  const inner = render(text.text, colour);
  const [on, off] = CODES[text.style];
  return colour && inner ? `\x1b[${on}m${inner}\x1b[${off}m` : inner;
}

function harmless(text: string): string {
  // biome-ignore lint/suspicious/noControlCharactersInRegex: finding them is the purpose
  return text.replace(/\x1b\[[\d;]{0,32}m|(?![\t\n]|\r\n)\p{Cc}/gu, (found) => {
    if (found.length > 1) return '';
    return found < ' ' ? String.fromCharCode(0x2400 + found.charCodeAt(0)) : '\ufffd';
  });
}

/** Spells out, as JSON escapes, the characters that a terminal would obey, hide or reorder. */
export function revealed(text: string): string {
  return text.replace(/(?![\t\n])[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]/gu, (found) =>
    found.replace(/[\s\S]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`),
  );
}

/** The parts that are not empty, with a blank line between them. */
export const paragraphs = (parts: Text[]): Text =>
  joined(
    parts.filter((part) => !isEmpty(part)),
    '\n\n',
  );

const isEmpty = (text: Text): boolean =>
  typeof text === 'string' ? text === '' : Array.isArray(text) ? text.every(isEmpty) : isEmpty(text.text);

/** Quoted text. The bar keeps its lines from passing for Weir's own. */
export const indented = (text: string, margin = '  '): Text =>
  lines(text.split(/\r?\n/).map((line) => [margin, dim(line ? '│ ' : '│'), line]));
