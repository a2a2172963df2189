import { chmodSync, lstatSync, readdirSync, readFileSync, statSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { replaceOnce } from '../../src/tools/text-edit.ts';
import { toolsAt, workspaceWith } from './workspace-fixture.js';

const edit = (path, old_string, new_string) => ['file_edit', { path, old_string, new_string }];

test('a write creates its folders and leaves nothing else behind', async () => {
  const { call, read, root } = workspaceWith({});
  expect((await call('file_write', { path: 'a/b/c.txt', content: 'é\n' })).text).toBe('Wrote a/b/c.txt.');
  expect(read('a/b/c.txt')).toBe('é\n');
  expect(readdirSync(join(root, 'a/b'))).toEqual(['c.txt']);
});

test('writes and edits keep the mode, the line endings, the byte order mark and a link to the file', async () => {
  const { call, read, root } = workspaceWith({ run: '\ufeffone\r\ntwo\r\nthree\r\n' });
  chmodSync(join(root, 'run'), 0o775);
  symlinkSync('run', join(root, 'link'));
  await call(...edit('link', 'one\ntwo', '$&\n2'));
  expect(read('run')).toBe('\ufeff$&\r\n2\r\nthree\r\n');
  await call('file_write', { path: 'link', content: 'a\nb\n' });
  expect(read('run')).toBe('\ufeffa\r\nb\r\n');
  expect(statSync(join(root, 'run')).mode & 0o777).toBe(0o775);
  expect(lstatSync(join(root, 'link')).isSymbolicLink()).toBe(true);
});

test('an edit changes nothing outside its match, whatever the mix of line endings', () => {
  const text = fc.string({ unit: fc.constantFrom('a', 'é', '\n', '\r\n', '\r', ' ') });
  const property = fc.property(text, text, fc.constantFrom('\n', '\r\n'), (before, after, ending) => {
    expect(replaceOnce(`${before}<${ending}>${after}`, '<\n>', '!').text).toBe(`${before}!${after}`);
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});

test('concurrent edits of one file all land, even from two runs', async () => {
  const numbers = Array.from({ length: 30 }, (_, n) => n);
  const first = workspaceWith({ a: numbers.map((n) => `<${n}>`).join('\n') });
  const runs = [first, toolsAt(first.root)];
  const results = await Promise.all(numbers.map((n) => runs[n % 2].call(...edit('a', `<${n}>`, `[${n}]`))));
  expect(results.filter(({ error }) => error)).toEqual([]);
  expect(first.read('a')).toBe(numbers.map((n) => `[${n}]`).join('\n'));
});

test.each([
  [edit('a', 'x', 'y'), 'lines 1, 3'],
  [edit('a', '2: \tif (ok)  go()', 'y'), 'Leave out the line numbers'],
  [edit('a', 'if (ok) go()', 'y'), 'From line 2 the file has:\n\tif (ok)  go()'],
  [edit('a', '', 'y'), 'old_string'],
  [edit('latin', 'caf', 'y'), 'not UTF-8'],
  [['file_write', { path: 'a', content: 'more', append: true }], '"append" is not allowed'],
  [['file_write', { path: 'a', content: null }], '"content" is required'],
  [['file_write', { path: 'a/b', content: '' }], 'is a file, not a folder'],
  [['file_write', { path: '.', content: '' }], 'is a folder'],
  [['file_write', { path: 'new/', content: '' }], 'names a folder'],
])('%j changes nothing and says why', async (request, hint) => {
  const files = { a: Buffer.from('x\n\tif (ok)  go()\nx\n'), latin: Buffer.from('café', 'latin1') };
  const { call, root } = workspaceWith(files);
  expect(await call(...request)).toMatchObject({ error: 'mistake', text: expect.stringContaining(hint) });
  expect(Object.fromEntries(readdirSync(root).map((name) => [name, readFileSync(join(root, name))]))).toEqual(files);
});

test.each([
  ['a  \nb \nc \n', 'x\ny \nc \n'],
  ['a\rb\rc\r', 'x\ry\rc\r'],
  ['a \nb, a\nb', 'a \nb, x\ny'],
])('an edit finds its lines in %j, preferring an exact match', (before, after) => {
  expect(replaceOnce(before, 'a\nb', 'x\ny').text).toBe(after);
});
