import { spawnSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, truncateSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { deflateSync } from 'node:zlib';
import { describe, expect, it, onTestFinished } from 'vitest';
import { DocumentReader } from '../../src/pipeline/document-reader.ts';
import { readSource, readSources } from '../../src/pipeline/sources.ts';

const fixture = (name) => fileURLToPath(new URL(`fixtures/${name}`, import.meta.url));

function folderWith(files) {
  const folder = mkdtempSync(join(tmpdir(), 'weir-sources-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return folder;
}

const textOf = async (name, content) => (await readSource(join(folderWith({ [name]: content }), name))).text;

function readerWith(limits) {
  const reader = new DocumentReader(limits);
  onTestFinished(() => reader.close());
  return reader;
}

/** One page, whose content is 200 MB of spaces. */
function swellingPdf() {
  const content = deflateSync(Buffer.alloc(200e6, ' '), { level: 1 });
  const opening = `%PDF-1.4
1 0 obj<</Type/Catalog/Pages 2 0 R>>endobj
2 0 obj<</Type/Pages/Kids[3 0 R]/Count 1>>endobj
3 0 obj<</Type/Page/Parent 2 0 R/MediaBox[0 0 9 9]/Contents 4 0 R>>endobj
4 0 obj<</Filter/FlateDecode/Length ${content.length}>>stream\n`;
  return Buffer.concat([Buffer.from(opening), content, Buffer.from('\nendstream endobj\ntrailer<</Root 1 0 R>>')]);
}

describe('reading sources', () => {
  it('starts the process for documents without the engine or its database', () => {
    const env = { NODE_DEBUG: 'esm' };
    const { status, stderr } = spawnSync(process.execPath, ['dist/document-process.js'], { env, encoding: 'utf8' });
    expect(status).toBe(0);
    expect([...new Set(stderr.match(/[\w-]+(?=\.js\b)/g))]).toEqual(['document-process']);
  });

  it('reads PDF and Word, with a table’s row on one line', async () => {
    expect((await readSource(fixture('report.pdf'))).text).toBe('The bridge was closed on\n5 April 2026.');
    expect((await readSource(fixture('report.docx'))).text).toMatch(
      /^The café flooded on 3 April 2026\.\n\n09:15 +\| Pump failed/,
    );
  });

  it('reads the words of a page, and not its scripts, styles or addresses', async () => {
    const page = '<style>p{}</style><h1>Fire &amp; flood</h1><script>x()</script><p>See <a href="http://a">this</a>.';
    expect(await textOf('a.HTML', page)).toBe('Fire & flood\n\nSee this.');
  });

  it('gives the same text for a file saved on Windows, or from a terminal', async () => {
    expect(await textOf('a.md', '\uFEFFone\r\n\u001b[32mtwo\u001b[0m\r\n')).toBe('one\ntwo\n');
  });

  it.each([
    ['commas', 'when,what\n2026-02-02,"Tyre burst, again"\n'],
    ['semicolons and empty rows', '\uFEFFwhen;what\r\n;\r\n2026-02-02;Tyre burst, again\r\n\r\n'],
    ['tabs', 'when\twhat\n2026-02-02\tTyre burst, again'],
    ['a line for Excel', 'sep=;\nwhen;what\n2026-02-02;"Tyre burst,\nagain"'],
  ])('puts each cell of a table with %s beside its column’s name', async (_, content) => {
    expect(await textOf('a.csv', content)).toBe('when: 2026-02-02; what: Tyre burst, again');
  });

  it('keeps a title above the header, and the first row of a table that has no header', async () => {
    expect(await textOf('a.csv', 'Fleet,\nwhen,what\n1 May,Crash\n')).toBe('Fleet\n\nwhen: 1 May; what: Crash');
    expect(await textOf('a.csv', '1 May,Crash\n2 May,Theft\n')).toBe('1 May; Crash\n\n2 May; Theft');
  });

  it('names the cause when a file cannot be read', async () => {
    const folder = folderWith({ 'old.txt': Buffer.from('café', 'latin1'), 'bad.docx': 'text', 'huge.txt': '' });
    truncateSync(join(folder, 'huge.txt'), 100_000_001);
    await expect(readSources([join(folder, 'old.txt')])).rejects.toThrow(/old.txt cannot be read: it is not UTF-8/);
    await expect(readSources([join(folder, 'bad.docx')])).rejects.toMatchObject({ code: 'input' });
    await expect(readSources([join(folder, 'huge.txt')])).rejects.toThrow(/over 100 MB/);
    await expect(readSources([join(folder, 'none.txt')])).rejects.toThrow(/no such file/);
    await expect(readSources([fixture('scan.pdf')])).rejects.toThrow(/no text layer/);
  });

  it.each([
    ['memory', { megabytes: 250, seconds: 300 }, /over 250 MB of memory/],
    ['time', { megabytes: 2000, seconds: 0.001 }, /over 0.001 seconds/],
  ])('refuses a small PDF that unpacks past the limit on %s', async (_, limits, message) => {
    await expect(readerWith(limits).text('pdf', swellingPdf())).rejects.toThrow(message);
  });

  it('refuses markup that fills the heap, and then reads the next file', async () => {
    const reader = readerWith({ megabytes: 250, seconds: 300 });
    await expect(reader.text('html', Buffer.from('<br>'.repeat(5e6)))).rejects.toThrow(/over 250 MB of memory/);
    expect(await reader.text('word', readFileSync(fixture('report.docx')))).toContain('The café flooded');
  });

  it('reads a folder once, and says which files it left out', async () => {
    const folder = folderWith({
      'a.txt': 'a',
      'sub/b.md': 'b',
      'photo.png': '\0',
      'credentials.json': '{}',
      '.env': 'K=1',
    });
    const { sources, skipped } = await readSources([folder, join(folder, 'a.txt')]);
    expect(sources.map(({ name, label }) => [basename(name), label.confidentiality])).toEqual([
      ['a.txt', 'sensitive'],
      ['b.md', 'sensitive'],
    ]);
    expect(skipped).toEqual([
      expect.stringMatching(/credentials.json.*holds credentials/),
      expect.stringMatching(/photo.png/),
    ]);
  });

  it('refuses a credential file, under any name', async () => {
    const folder = folderWith({ '.env': 'KEY=1' });
    symlinkSync(join(folder, '.env'), join(folder, 'notes.txt'));
    await expect(readSource(join(folder, 'notes.txt'))).rejects.toThrow(/holds credentials/);
  });
});
