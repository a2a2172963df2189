import { existsSync, statSync } from 'node:fs';
import { isAbsolute, join as joinPath } from 'node:path';
import { join, type Label, workspaceLabel } from '../trust/label.ts';
import { HEAD_BYTES } from './credentials.ts';
import { failed, mistake, Page, parameters, shownPath } from './page.ts';
import { RipgrepError, ripgrep, selectFiles } from './ripgrep.ts';
import type { Tool, ToolContext, ToolResult } from './types.ts';
import { binaryProblem, labelOf, notFound, openContent, readContent, type Workspace } from './workspace.ts';
import { type Place, resolveInside } from './workspace-path.ts';

const LONGEST_PATTERN = 10_000;
const LINE_CHARS = 400;
/** Few enough for a command line, and to hold open at once. */
const FILES_A_BATCH = 64;

type Match = { path: string; line: string; label: Label };

export function fileGrep(workspace: Workspace): Tool {
  return {
    name: 'file_grep',
    description:
      'Search files for a regular expression; (?i) ignores case. Gives path:line: text. Skips credential files.',
    parameters: parameters(
      {
        pattern: { type: 'string', minLength: 1 },
        path: { type: 'string', description: 'File or folder' },
        offset: { type: 'integer', minimum: 0, description: 'First match' },
      },
      'pattern',
    ),
    effect: 'read',
    label: workspaceLabel(),
    resource: 'workspace',
    checkable: true,
    async call(args, context) {
      const { pattern, path = '.', offset } = args as { pattern: string; path?: string; offset?: number };
      if (pattern.includes('\0') || pattern.length > LONGEST_PATTERN) {
        return mistake(`A pattern has at most ${LONGEST_PATTERN} characters, and no NUL.`);
      }
      const place = await resolveInside(workspace.root, path === '/' ? '.' : path);
      if ('problem' in place) return failed(place);
      if (!existsSync(place.absolute)) return mistake(await notFound(place, context.signal));
      const file = statSync(place.absolute).isDirectory() ? undefined : await readContent(place, HEAD_BYTES);
      if (file) {
        if ('problem' in file) return failed(file);
        const label = await labelOf(workspace.credentials, place, file);
        const refusal = context.refusal(label);
        if (refusal) return { text: refusal, error: 'refused' };
        const problem = binaryProblem(place, file);
        if (problem) return { ...mistake(problem), label };
      }
      try {
        return await pageOf(matches(workspace, place, pattern, context), offset || 1, context.maxChars);
      } catch (error) {
        // A complaint that starts with a path is about a file, not the pattern.
        if (!(error instanceof RipgrepError) || isAbsolute(error.message)) throw error;
        const reason = /^error: (.*)/m.exec(error.message)?.[1] ?? error.message.split('\n')[0];
        return mistake(`The pattern does not work: ${reason}. To match one of ( ) [ ] { } . * + ?, put \\ before it.`);
      }
    },
  };
}

/** No total is given, and no count of skipped files: either would tell whether a credential file matched. */
async function pageOf(found: AsyncIterable<Match>, first: number, maxChars: number): Promise<ToolResult> {
  const page = new Page(maxChars);
  let label = workspaceLabel();
  let count = 0;
  for await (const match of found) {
    // A match before or after the page also shows, in the numbering.
    label = join(label, match.label);
    if (++count < first || page.add(`${shownPath(match.path)}:${match.line}`)) continue;
    const note = `Matches ${first}-${count - 1}; there are more. Narrow the search, or call again with offset=${count}.`;
    return { text: page.text(note), label };
  }
  if (count === 0) return { text: '[No matches.]', label };
  return count < first ? { ...mistake(`The matches end at ${count}.`), label } : { text: page.text(), label };
}

/**
 * Matches that the agent may see, by path and line. One parallel pass finds the files; their lines are then fetched in
 * order, and only as far as the caller reads. Asking ripgrep to sort would put the whole search on one thread.
 */
async function* matches({ credentials }: Workspace, place: Place, pattern: string, context: ToolContext) {
  const search = ['--crlf', `--regexp=${pattern}`];
  const [paths] = await Promise.all([
    selectFiles(place, ['--files-with-matches', ...search], context.signal),
    credentials.load(),
  ]);
  for (let start = 0; start < paths.length; start += FILES_A_BATCH) {
    const opening = paths.slice(start, start + FILES_A_BATCH).map(async (path) => {
      const each = { root: place.root, absolute: joinPath(place.root, path), relative: path, asked: path };
      const file = await openContent(each, HEAD_BYTES);
      return file && 'handle' in file ? [{ each, file }] : [];
    });
    try {
      const allowed = new Map<string, Omit<Match, 'line'>>();
      for (const { each, file } of (await Promise.all(opening)).flat()) {
        const label = await labelOf(credentials, each, file);
        if (!context.refusal(label)) allowed.set(file.path, { path: each.relative, label });
      }
      if (allowed.size > 0) yield* linesIn(place.root, allowed, search, context.signal);
    } finally {
      await Promise.allSettled(opening.map(async (opened) => (await opened)[0]?.file.handle.close()));
    }
  }
}

async function* linesIn(root: string, files: Map<string, Omit<Match, 'line'>>, search: string[], signal: AbortSignal) {
  const format = ['--messages', '--null', '--with-filename', '--line-number', '--text', '--threads=1'];
  const args = [...format, `--max-columns=${LINE_CHARS}`, '--max-columns-preview', ...search, '--', ...files.keys()];
  let rest = '';
  for await (const text of ripgrep(root, args, signal)) {
    rest += text;
    let used = 0;
    for (const [record, path = '', number, line = ''] of rest.matchAll(/([^\0]*)\0(\d+):([^\n]*)\n/gy)) {
      used += record.length;
      const file = files.get(path);
      if (file) yield { ...file, line: `${number}: ${line.replace(/\r$/, '')}` };
    }
    rest = rest.slice(used);
  }
}
