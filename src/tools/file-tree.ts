import { existsSync } from 'node:fs';
import { workspaceLabel } from '../trust/label.ts';
import { failed, mistake, Page, parameters, shownPath } from './page.ts';
import { selectFiles } from './ripgrep.ts';
import type { Tool } from './types.ts';
import { notFound, type Workspace } from './workspace.ts';
import { resolveInside } from './workspace-path.ts';

export function fileTree({ root }: Workspace): Tool {
  return {
    name: 'file_tree',
    description: 'List the files in the workspace, or in one folder of it.',
    parameters: parameters({
      path: { type: 'string' },
      depth: { type: 'integer', minimum: 0, description: 'Folder levels to open' },
      offset: { type: 'integer', minimum: 0, description: 'First entry' },
    }),
    effect: 'read',
    label: workspaceLabel(),
    resource: 'workspace',
    checkable: true,
    async call(args, { signal, maxChars }) {
      const { path = '.', depth, offset } = args as { path?: string; depth?: number; offset?: number };
      const place = await resolveInside(root, path === '/' ? '.' : path);
      if ('problem' in place) return failed(place);
      if (!existsSync(place.absolute)) return mistake(await notFound(place, signal));
      const files = await selectFiles(place, ['--files'], signal);
      if (files.length === 0) return { text: '[No files, or only ignored ones.]' };

      const above = place.relative === '.' ? 0 : place.relative.split('/').length;
      const entries = depth ? fold(files, above + depth) : files;
      const first = offset || 1;
      if (first > entries.length) return mistake(`The list ends at entry ${entries.length}.`);
      const page = new Page(maxChars);
      let last = first - 1;
      while (last < entries.length && page.add(shownPath(entries[last] ?? ''))) last++;
      if (last === entries.length) return { text: page.text() };
      const overview = depth ? '' : ' For an overview, use depth=1 or 2.';
      const next = `To go on, call again with offset=${last + 1}.${overview}`;
      return { text: page.text(`Entries ${first}-${last} of ${entries.length}. ${next}`) };
    },
  };
}

/** Replaces the files that lie more than `levels` deep by their folder and a count. */
function fold(files: string[], levels: number): string[] {
  const entries: { path: string; count: number }[] = [];
  for (const file of files) {
    const previous = entries.at(-1);
    if (previous?.count && file.startsWith(previous.path)) {
      previous.count++;
      continue;
    }
    const parts = file.split('/');
    entries.push(
      parts.length > levels ? { path: `${parts.slice(0, levels).join('/')}/`, count: 1 } : { path: file, count: 0 },
    );
  }
  return entries.map(({ path, count }) => (count ? `${path} (${count} ${count === 1 ? 'file' : 'files'})` : path));
}
