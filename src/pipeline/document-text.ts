import { isUtf8 } from 'node:buffer';
import type { DocumentKind } from './document-reader.ts';

/** Each throws an error whose message reads after the file's name. None bounds its memory: use a `DocumentReader`. */
export const EXTRACTORS: Record<DocumentKind, (bytes: Buffer) => Promise<string>> = {
  pdf: pdfText,
  word: wordText,
  html: htmlText,
};

export function plainText(bytes: Buffer): string {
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
