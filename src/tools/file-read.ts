import { workspaceLabel } from '../trust/label.ts';
import { failed, mistake, Page, parameters, startOf } from './page.ts';
import type { Tool, ToolResult } from './types.ts';
import { labelOf, notFound, readContent, textOf, textProblem, type Workspace } from './workspace.ts';
import { resolveInside } from './workspace-path.ts';

type Range = { offset?: number; limit?: number; column?: number };

export function fileRead({ root, credentials }: Workspace): Tool {
  return {
    name: 'file_read',
    description: 'Read a text file. Each line is shown after its number.',
    parameters: parameters(
      {
        path: { type: 'string' },
        offset: { type: 'integer', minimum: 0, description: 'First line' },
        limit: { type: 'integer', minimum: 0, description: 'Number of lines' },
        column: { type: 'integer', minimum: 0, description: 'Only to go on in a cut line' },
      },
      'path',
    ),
    effect: 'read',
    label: workspaceLabel(),
    resource: 'workspace',
    checkable: true,
    async call(args, context) {
      const place = await resolveInside(root, args.path as string);
      if ('problem' in place) return failed(place);
      const file = await readContent(place);
      if (!file) return mistake(await notFound(place, context.signal));
      if ('problem' in file) return failed(file);
      const label = await labelOf(credentials, place, file);
      const refusal = context.refusal(label);
      if (refusal) return { text: refusal, error: 'refused' };
      const problem = textProblem(place, file);
      if (problem) return { ...mistake(problem), label };
      const { whole, ...result } = pageOf(textOf(file), args as Range, context.maxChars);
      return result.error ? { ...result, label } : { ...result, label, files: [{ path: place.relative, whole }] };
    },
  };
}

/** Small models write 0 for "from the start" and for "no limit". */
function pageOf(text: string, range: Range, maxChars: number): ToolResult & { whole: boolean } {
  if (text === '') return { text: '[The file is empty.]', whole: true };
  const lines = text.split(/\r?\n/);
  if (lines.at(-1) === '') lines.pop();
  const first = range.offset || 1;
  const column = range.column || 1;
  if (first > lines.length) return { ...mistake(`The file ends at line ${lines.length}.`), whole: false };

  const page = new Page(maxChars);
  const opening = lines[first - 1]?.slice(column - 1) ?? '';
  const room = page.room - `${first}: `.length - 1;
  if (opening.length > room) {
    const part = startOf(opening, room);
    page.add(`${first}: ${part}`);
    const next = `offset=${first} and column=${column + part.length}`;
    return {
      text: page.text(`Line ${first} of ${lines.length} is cut. To go on, call again with ${next}.`),
      whole: false,
    };
  }
  page.add(`${first}: ${opening}`);
  const end = Math.min(lines.length, first - 1 + (range.limit || lines.length));
  let last = first;
  while (last < end && page.add(`${last + 1}: ${lines[last]}`)) last++;

  const whole = first === 1 && column === 1 && last === lines.length;
  const next = last < lines.length ? `To go on, call again with offset=${last + 1}.` : 'The file ends here.';
  return { text: page.text(whole ? undefined : `Lines ${first}-${last} of ${lines.length}. ${next}`), whole };
}
