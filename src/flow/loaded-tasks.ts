import { isRecord } from '../base/json.ts';
import { showCondition } from './graph.ts';
import type { Condition, Task } from './types.ts';

/**
 * A program may hand `defineFlow` the tasks of a flow that it has loaded, alone or among tasks of its own. This splits
 * such a task into what can be checked as if it were written, and the parts that are already in their final form.
 */
export function splitLoaded(task: unknown): { written: unknown; kept?: Partial<Task> } {
  if (!isRecord(task) || !(Array.isArray(task.mandate) || task.flow || task.back_edges)) return { written: task };
  const written = { ...task };
  const kept: Record<string, unknown> = {};
  if (Array.isArray(task.mandate) && task.mandate.some((part) => isRecord(part) && 'expression' in part)) {
    kept.mandate = task.mandate;
    written.mandate = 'kept';
  }
  if (isRecord(task.flow) && isRecord(task.flow.definition)) {
    Object.assign(kept, { flow: task.flow, specialist: '', mandate: task.mandate });
    Object.assign(written, { flow: undefined, specialist: 'kept', mandate: 'kept' });
  }
  if (Array.isArray(task.back_edges)) {
    written.back_edges = task.back_edges.map((edge) =>
      isRecord(edge) && isRecord(edge.condition)
        ? { ...edge, condition: showCondition(edge.condition as Condition) }
        : edge,
    );
  }
  return { written, kept };
}
