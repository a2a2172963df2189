import { type Path, quote, type Report } from '../config/problems.ts';
import type { Source } from '../config/source.ts';
import type { Caller } from './parameters.ts';
import type { Placeholders } from './placeholders.ts';
import type { FlowDefinition, Task } from './types.ts';

/** What the readers of the three kinds of flow work with. */
export interface Context {
  report: Report;
  placeholders: Placeholders;
  spelling: Source['spelling'];
  /** For each task, the parts that an earlier load has already read. */
  kept?: (Partial<Task> | undefined)[];
  /** Loads a sub-flow. Undefined if it has errors, which are then in the report. */
  embed(reference: string, caller: Caller, path: Path): { file: string; definition: FlowDefinition } | undefined;
}

/** `auto` says the same as naming no model. */
export function dropAuto<Key extends string>(settings: { [K in Key]?: string }, key: Key): void {
  if (settings[key] === 'auto') delete settings[key];
}

/** The position of each task or node by its id. Reports ids that are used twice, and a list with nothing in it. */
export function indexById(items: readonly { id?: string }[] | undefined, key: 'tasks' | 'nodes', report: Report) {
  const positions = new Map<string, number>();
  if (items?.length === 0) report.error([key], `"${key}" is empty. A flow needs at least one.`);
  items?.forEach(({ id }, position) => {
    if (!id) return;
    if (positions.has(id)) report.error([key, position, 'id'], `The id ${quote(id)} is used twice. Rename one.`);
    else positions.set(id, position);
  });
  return positions;
}
