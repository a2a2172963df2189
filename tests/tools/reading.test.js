import { execFileSync } from 'node:child_process';
import { readdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { replaceFile } from '../../src/tools/atomic-write.ts';
import { LARGEST_FILE, listFiles, readContent, readWorkspaceText, resolveInside } from '../../src/tools/workspace.ts';
import { tempFolder } from '../support/runs.js';
import { toolsAt, workspaceWith } from './workspace-fixture.js';

/** Follows each page's own advice on how to go on. */
async function allPages(call, name, args, maxChars) {
  const pages = [];
  for (let next = {}; next; ) {
    const { text, error } = await call(name, { ...args, ...next }, { maxChars });
    expect(error).toBeUndefined();
    expect(text.length).toBeLessThanOrEqual(maxChars);
    const [, offset, column] = /\n\[.*offset=(\d+)(?: and column=(\d+))?.*\]$/.exec(text) ?? [];
    pages.push(text.replace(/\n\[.*\]$/, ''));
    next = offset && { offset, ...(column && { column }) };
  }
  return pages.join('\n').split('\n');
}

describe('listing', () => {
  const project = { '.gitignore': 'dist/\n*.log\n', '.ignore': 'src', 'src/b.c': '', 'src/a.log': '', 'dist/x': '' };

  test.each([
    ['with', { '.git/HEAD': '' }],
    ['without', {}],
  ])('honours .gitignore %s a repository, keeps dotfiles and leaves out .git', async (_name, git) => {
    const root = tempFolder({ ...project, ...git });
    expect(await listFiles(root)).toEqual(['.gitignore', '.ignore', 'src/b.c']);
    expect(await listFiles(root, { path: 'src' })).toEqual(['src/b.c']);
  });

  test("a package follows its repository's rules", async () => {
    const root = tempFolder({ '.git/HEAD': '', '.gitignore': 'out\n', 'pkg/a.c': '', 'pkg/out/a.o': '' });
    expect(await listFiles(join(root, 'pkg'))).toEqual(['a.c']);
  });

  test('a home folder that ignores everything does not empty a project inside it', async () => {
    const files = { '.git/HEAD': '', '.gitignore': '*\n', 'p/.gitignore': '*.o\n', 'p/s/a.c': '', 'p/s/a.o': '' };
    const root = join(tempFolder(files), 'p');
    expect(await listFiles(root)).toEqual(['.gitignore', 's/a.c']);
    expect(await listFiles(root, { path: 's' })).toEqual(['s/a.c']);
  });

  test('a .gitignore saved on Windows works', async () => {
    const root = tempFolder({ '.gitignore': '\ufeffa\r\nb\r\n', a: '', b: '', c: '' });
    expect(await listFiles(root)).toEqual(['.gitignore', 'c']);
  });

  test('an empty workspace has no files and no matches', async () => {
    const { call } = workspaceWith({});
    expect(await call('file_tree')).toEqual({ text: '[No files, or only ignored ones.]' });
    expect((await call('file_grep', { pattern: 'x' })).text).toBe('[No matches.]');
  });

  test('depth folds deeper folders into counts', async () => {
    const { call } = workspaceWith({ 'a.c': '', 'src/b.c': '', 'src/x/c.c': '', 'src/x/d.c': '' });
    expect((await call('file_tree', { depth: 1 })).text).toBe('a.c\nsrc/ (3 files)');
    expect((await call('file_tree', { path: 'src/', depth: 1 })).text).toBe('src/b.c\nsrc/x/ (2 files)');
  });

  test('pages of a listing and of a search give everything once, in order', async () => {
    const names = Array.from({ length: 230 }, (_, n) => `d${n % 7}/f${n}.txt`).sort();
    const { call } = workspaceWith(Object.fromEntries(names.map((name) => [name, 'hit\nmiss\nhit\n'])));
    expect(await allPages(call, 'file_tree', {}, 900)).toEqual(names);
    expect(await allPages(call, 'file_grep', { pattern: 'hit' }, 3000)).toEqual(
      names.flatMap((name) => [`${name}:1: hit`, `${name}:3: hit`]),
    );
  });
});

describe('file_read', () => {
  test('numbers the lines, labels the result and reports a whole file', async () => {
    const { call, root } = workspaceWith({ 'src/a.c': 'one\ntwo\n' });
    for (const path of ['src/a.c', './src/../src/a.c', join(root, 'src/a.c')]) {
      expect(await call('file_read', { path })).toMatchObject({
        text: '1: one\n2: two',
        label: { confidentiality: 'sensitive', integrity: 'untrusted' },
        files: [{ path: 'src/a.c', whole: true }],
      });
    }
  });

  test('a range says where it is in the file and does not count as the whole', async () => {
    const { call } = workspaceWith({ a: '1\n2\n3\n4\n' });
    expect(await call('file_read', { path: 'a', offset: '2', limit: 2 })).toMatchObject({
      text: '2: 2\n3: 3\n[Lines 2-3 of 4. To go on, call again with offset=4.]',
      files: [{ whole: false }],
    });
    expect(await call('file_read', { path: 'a', offset: 5 })).toMatchObject({ error: 'mistake' });
  });

  test('a byte order mark, CRLF and a missing last newline make no difference', async () => {
    const { call } = workspaceWith({ a: '\ufeffone\r\ntwo' });
    expect((await call('file_read', { path: 'a' })).text).toBe('1: one\n2: two');
    expect((await call('file_grep', { pattern: '^one$' })).text).toBe('a:1: one');
  });

  test('pages give back any file exactly, however long its lines', async () => {
    const line = fc.string({ unit: fc.constantFrom('a', ' ', 'é', '😀', ':'), maxLength: 400, size: 'max' });
    const property = fc.asyncProperty(fc.array(line, { minLength: 1, maxLength: 8 }), async (lines) => {
      const { call } = workspaceWith({ a: `${lines.join('\n')}\n` });
      const rebuilt = [];
      for (const shown of await allPages(call, 'file_read', { path: 'a' }, 400)) {
        const [, number, text] = /^(\d+): (.*)$/.exec(shown);
        expect(text.isWellFormed()).toBe(true);
        rebuilt[number - 1] = (rebuilt[number - 1] ?? '') + text;
      }
      expect(rebuilt).toEqual(lines);
    });
    await fc.assert(property, { seed: 1, numRuns: 30 });
  });

  test.each([
    ['auth.py', 'Did you mean src/auth.py?'],
    ['src/auht.py', 'Did you mean src/auth.py?'],
    ['src', 'is a folder'],
    ['logo.png', 'binary'],
    ['big.log', 'over the limit'],
    ['pipe', 'not a regular file'],
    ['loop', 'back to itself'],
    ['a\0b', 'not a path'],
  ])('reading %j is a mistake that explains itself', async (path, hint) => {
    const big = path === 'big.log' ? 'x'.repeat(LARGEST_FILE + 1) : '';
    const { call, root } = workspaceWith({ 'src/auth.py': '', 'logo.png': 'PNG\0', 'big.log': big });
    execFileSync('mkfifo', [join(root, 'pipe')]);
    symlinkSync('loop', join(root, 'loop'));
    expect(await call('file_read', { path })).toMatchObject({ error: 'mistake', text: expect.stringContaining(hint) });
    expect(await readWorkspaceText(root, path)).toEqual({ problem: expect.any(String) });
  });
});

describe('file_grep', () => {
  test('a pattern or path that looks like an option or a shell word is only text', async () => {
    const { call } = workspaceWith({ '--files/a': '--version $(id)\n', '-/b': 'dash\n' });
    expect((await call('file_grep', { pattern: '--version', path: '--files' })).text).toBe(
      '--files/a:1: --version $(id)',
    );
    expect((await call('file_grep', { pattern: 'dash', path: '-' })).text).toBe('-/b:1: dash');
  });

  test('a broken pattern is a mistake, and one that backtracks elsewhere finishes', async () => {
    const { call } = workspaceWith({ a: `${'a'.repeat(5000)}!` });
    expect(await call('file_grep', { pattern: 'eval(' })).toMatchObject({
      error: 'mistake',
      text: expect.stringContaining('unclosed group'),
    });
    expect((await call('file_grep', { pattern: '^(a+)+$' })).text).toBe('[No matches.]');
  });

  test('a long line is shortened and marked, and a binary file is passed over', async () => {
    const { call } = workspaceWith({ 'min.js': `hit${'x'.repeat(100_000)}`, bin: '\0hit' });
    expect((await call('file_grep', { pattern: 'hit' })).text).toMatch(/^min\.js:1: hitx{1,400} \[.*omitted.*\]$/);
    expect(await call('file_grep', { pattern: 'hit', path: 'bin' })).toMatchObject({ error: 'mistake' });
  });

  test('a file name cannot forge a result', async () => {
    const { call } = workspaceWith({ 'a\nb.c:1: x': 'hit' });
    expect((await call('file_grep', { pattern: 'hit' })).text).toBe('"a\\nb.c:1: x":1: hit');
  });

  test('a named pipe is not searched', async () => {
    const { call, root } = workspaceWith({});
    execFileSync('mkfifo', [join(root, 'pipe')]);
    expect(await call('file_grep', { pattern: 'x', path: 'pipe' })).toMatchObject({ error: 'mistake' });
  });

  test('an aborted search stops', async () => {
    const { call } = workspaceWith({ a: 'hit' });
    await expect(call('file_grep', { pattern: 'hit' }, { signal: AbortSignal.abort() })).rejects.toThrow(/abort/i);
  });
});

test('no tool leaves the workspace or enters .git, by path or by link', async () => {
  const outer = tempFolder({ 'out/x': 'private', 'work-too/x': 'private', 'work/.git/config': 'private' });
  const { call, root } = toolsAt(join(outer, 'work'));
  symlinkSync('../out', join(root, 'folder'));
  symlinkSync('../out/new', join(root, 'dangling'));
  symlinkSync('.git', join(root, 'git'));
  const paths = ['../out/x', '../work-too/x', join(outer, 'out/x'), 'folder/x', 'folder/new/y', 'dangling'];
  for (const path of [...paths, '.git/config', 'git/hooks/pre-commit', 'sub/.GIT/config', 'sub/.git']) {
    const results = await Promise.all([
      call('file_read', { path }),
      call('file_tree', { path }),
      call('file_grep', { path, pattern: '.' }),
      call('file_write', { path, content: 'x' }),
      call('file_edit', { path, old_string: 'private', new_string: 'x' }),
      call('build_test', { path, command: 'test' }),
    ]);
    expect(
      results.map(({ error }) => error),
      path,
    ).toEqual(Array(6).fill('refused'));
  }
  expect((await call('file_grep', { pattern: 'private' })).text).toBe('[No matches.]');
  expect(await listFiles(outer, { path: 'out' })).toEqual(['out/x']);
});

test('a workspace that is itself reached through a link works', async () => {
  const outer = tempFolder({ 'real/a': 'text' });
  symlinkSync('real', join(outer, 'link'));
  expect(await readWorkspaceText(join(outer, 'link'), join(outer, 'link/a'))).toMatchObject({ text: 'text' });
});

test.runIf(process.platform === 'linux')(
  'a folder that becomes a link after a path was checked is not followed',
  async () => {
    const outside = tempFolder({ x: 'private' });
    const root = tempFolder();
    const place = await resolveInside(root, 'folder/x');
    symlinkSync(outside, join(root, 'folder'));
    expect(await readContent(place)).toMatchObject({ error: 'mistake' });
    await expect(replaceFile(join(root, 'folder/new'), 'text')).rejects.toThrow('was moved');
    expect(readdirSync(outside)).toEqual(['x']);
  },
);
