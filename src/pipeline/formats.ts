import { extname } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import type { DocumentKind, DocumentReader } from './document-reader.ts';
import { plainText } from './document-text.ts';

const DOCUMENTS = new Map<string, DocumentKind>([
  ['.pdf', 'pdf'],
  ['.docx', 'word'],
  ['.html', 'html'],
  ['.htm', 'html'],
]);

/** Any file that is not PDF, Word, HTML or CSV is read as text. An error's message reads after the file's name. */
export async function textOf(
  name: string,
  bytes: Buffer,
  documents: DocumentReader,
  tablesAsWritten = false,
): Promise<string> {
  const ending = extname(name).toLowerCase();
  const kind = DOCUMENTS.get(ending);
  if (kind) return tidy(await documents.text(kind, bytes));
  const isTable = !tablesAsWritten && (ending === '.csv' || ending === '.tsv');
  return tidy(isTable ? await tableText(bytes) : plainText(bytes));
}

/** One kind of line end, and none of the colour codes that a saved log has. */
export function tidy(text: string): string {
  return stripVTControlCharacters(text).replace(/\r\n?/g, '\n');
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
