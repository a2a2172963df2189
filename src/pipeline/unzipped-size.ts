import { createInflateRaw } from 'node:zlib';

/** XML has the lower limit because parsing it takes many times its size in memory. */
export const UNZIPPED_LIMITS = { parts: 10_000, bytes: 200_000_000, xmlBytes: 20_000_000 };

/** What each part of a zip file begins with. Its name follows the header, then an extra field, then its data. */
const SIGNATURE = Buffer.from('PK\x03\x04');
const HEADER = { nameLength: 26, extraLength: 28, length: 30 };

/**
 * Throws if a zip file unpacks to more than the limits. It counts the bytes as they come and keeps none, since the sizes
 * that a file states may be false. The error's message reads after the file's name.
 */
export async function checkUnzippedSize(zip: Buffer): Promise<void> {
  const { parts, bytes, xmlBytes } = UNZIPPED_LIMITS;
  const seen = { parts: 0, bytes: 0, xmlBytes: 0 };
  for (let at = zip.indexOf(SIGNATURE); at >= 0; at = zip.indexOf(SIGNATURE, at + 1)) {
    const name = at + HEADER.length;
    if (name > zip.length) return;
    if (++seen.parts > parts) throw new Error(`it has more than ${parts} parts`);
    const extra = name + zip.readUInt16LE(at + HEADER.nameLength);
    const isXml = /\.(?:xml|rels)$/i.test(zip.toString('latin1', name, extra));
    for await (const length of inflatedLengths(zip.subarray(extra + zip.readUInt16LE(at + HEADER.extraLength)))) {
      seen.bytes += length;
      if (isXml) seen.xmlBytes += length;
      if (seen.bytes > bytes) throw new Error(`it is over ${bytes / 1e6} MB once unzipped`);
      if (seen.xmlBytes > xmlBytes)
        throw new Error(`it holds over ${xmlBytes / 1e6} MB of XML once unzipped. Split it, or save it as text`);
    }
  }
}

async function* inflatedLengths(data: Buffer): AsyncGenerator<number> {
  try {
    for await (const chunk of createInflateRaw({ chunkSize: 2 ** 16 }).end(data)) yield (chunk as Buffer).length;
  } catch {
    // A part that is stored as it is cannot grow, and the reader reports one that is damaged.
  }
}
