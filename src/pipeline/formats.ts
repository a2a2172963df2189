import { isUtf8 } from 'node:buffer';
import { extname } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import { checkUnzippedSize } from './unzipped-size.ts';

/** Turns a file's bytes into plain text. It throws an error whose message reads after the file's name. */
type Reader = (bytes: Buffer) => string | Promise<string>;

const READERS = new Map<string, Reader>([
  ['.pdf', pdfText],
  ['.docx', wordText],
  ['.html', htmlText],
  ['.htm', htmlText],
  ['.csv', tableText],
  ['.tsv', tableText],
]);

/** Any file that is not PDF, Word, HTML or CSV is read as text. */
export async function textOf(name: string, bytes: Buffer, tablesAsWritten = false): Promise<string> {
  const reader = READERS.get(extname(name).toLowerCase()) ?? plainText;
  return tidy(await (tablesAsWritten && reader === tableText ? plainText : reader)(bytes));
}

/** One kind of line end, and none of the colour codes that a saved log has. */
export function tidy(text: string): string {
  return stripVTControlCharacters(text).replace(/\r\n?/g, '\n');
}

function plainText(bytes: Buffer): string {
  const advice = 'Save it as UTF-8 text, PDF or Word (.docx)';
  if (bytes.includes(0)) throw new Error(`it holds NUL bytes, as binary and UTF-16 files do. ${advice}`);
  if (!isUtf8(bytes)) throw new Error(`it is not UTF-8 text. ${advice}`);
  return new TextDecoder().decode(bytes);
}

async function pdfText(bytes: Buffer): Promise<string> {
  const { extractText, getDocumentProxy } = await import('unpdf');
  const document = await getDocumentProxy(new Uint8Array(bytes), { verbosity: 0 });
  try {
    const text = (await extractText(document)).text.join('\n\n');
    if (text.trim() === '') throw new Error('it has no text layer. If it is a scan, run OCR on it first');
    return text;
  } finally {
    await document.loadingTask.destroy();
  }
}

/** By way of HTML, which keeps a table's row on one line. */
async function wordText(bytes: Buffer): Promise<string> {
  await checkUnzippedSize(bytes);
  const { default: mammoth } = await import('mammoth');
  const convertImage = mammoth.images.imgElement(async () => ({ src: '' }));
  return htmlText(Buffer.from((await mammoth.convertToHtml({ buffer: bytes }, { convertImage })).value));
}

async function htmlText(bytes: Buffer): Promise<string> {
  const { convert } = await import('html-to-text');
  const headings = ['h1', 'h2', 'h3', 'h4', 'h5', 'h6'];
  return convert(plainText(bytes), {
    wordwrap: false,
    limits: { maxInputLength: bytes.length },
    formatters: {
      cell: (element, walk, builder) => {
        walk(element.children, builder);
        builder.addInline(' | ');
      },
    },
    selectors: [
      ...headings.map((selector) => ({ selector, options: { uppercase: false } })),
      { selector: 'a', options: { ignoreHref: true } },
      { selector: 'img', format: 'skip' },
      { selector: 'tr', format: 'block', options: { leadingLineBreaks: 2, trailingLineBreaks: 2 } },
      ...['td', 'th'].map((selector) => ({ selector, format: 'cell' })),
      ...['td > p', 'th > p'].map((selector) => ({
        selector,
        format: 'inlineSurround',
        options: { prefix: '', suffix: ' ' },
      })),
    ],
  });
}

/** One paragraph a row, each cell beside its column's name, so that a row makes sense in any section. */
async function tableText(bytes: Buffer): Promise<string> {
  const { parse } = await import('csv-parse/sync');
  const text = plainText(bytes).replace(/^sep=.\r?\n/, '');
  const loose = { relax_column_count: true, relax_quotes: true, trim: true, skip_records_with_empty_values: true };
  const rowsWith = (delimiter: string, to = -1): string[][] =>
    parse(text, { ...loose, delimiter, to, record_delimiter: ['\r\n', '\n', '\r'] });
  const [best] = ['\t', ';', ',', '|']
    .map((delimiter) => ({ delimiter, width: meanWidth(() => rowsWith(delimiter, 50)) }))
    .sort((a, b) => b.width - a.width);
  const rows = rowsWith(best?.delimiter ?? ',');
  const filled = (row: string[]) => row.filter(Boolean);
  const widest = Math.max(...rows.slice(0, 50).map((row) => filled(row).length));
  // Titles may stand above the header. A first full row with a digit in it is data, and then there is no header.
  const first = rows.findIndex((row) => filled(row).length === widest);
  const header = widest > 1 && !rows[first]?.some((cell) => /^\W*\d/.test(cell)) ? rows[first] : undefined;
  const line = (row: string[], names?: string[]) =>
    filled(row.map((cell, column) => (cell && names?.[column] ? `${names[column]}: ${cell}` : cell)))
      .join('; ')
      .replace(/\s+/g, ' ');
  return rows
    .flatMap((row, index) => (row === header ? [] : line(row, index > first ? header : undefined)))
    .join('\n\n');
}

/** The mean number of cells in a row; 0 when the text cannot be read that way. */
function meanWidth(rows: () => string[][]): number {
  try {
    const sample = rows();
    return sample.flat().length / sample.length || 0;
  } catch {
    return 0;
  }
}
