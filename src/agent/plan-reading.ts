import { isRecord } from '../base/json.ts';
import { excerpt, nearest } from '../base/text.ts';
import { sortTasks } from '../flow/dependencies.ts';
import type { Task } from '../flow/types.ts';
import { OPERATIONS, type Operation } from '../trust/capabilities.ts';
import { findJson } from './json-reply.ts';

/** What a model may say about a task. It has no field for a clearance, an endpoint or `declassify`. */
export interface GeneratedTask extends Task {
  mandate: string;
  /** Which part of its one large file. */
  part?: [index: number, of: number];
}

export interface PlanRules {
  specialists: string[];
  models: string[];
  /** Tasks outside the plan that a task may depend on. */
  reachable: Set<string>;
  mayPlan: boolean;
  mostTasks: number;
  /** What is wrong with a task's tools, servers or files. */
  problemWith(task: GeneratedTask): string | undefined;
}

export interface PlanReading {
  /** Ids are unique among them, and `depends_on` names only these and reachable tasks. */
  tasks: GeneratedTask[];
  /** One for each task that was left out, or one for a reply with no plan in it. */
  problems: string[];
}

const looksLikeTask = (value: unknown): boolean => isRecord(value) && ('mandate' in value || 'specialist' in value);

/** Finds the plan in a reply, and sorts its tasks into the usable and the faulty. */
export async function readPlan(reply: string, rules: PlanRules): Promise<PlanReading> {
  const { values, damaged } = await findJson(reply);
  const items = plansIn(values);
  if (!items || (damaged && items.length === 0))
    return { tasks: [], problems: ['The reply holds no JSON array of tasks.'] };
  const problems =
    damaged && !values.some((value) => Array.isArray(value) && value === items)
      ? ['The JSON is broken or cut off, so tasks may be missing.']
      : [];
  if (items.length > rules.mostTasks) {
    problems.push(
      `The plan has ${items.length} tasks, and the run has room for ${rules.mostTasks} (limits.generated_tasks); the rest are left out.`,
    );
  }
  const taken = new Set<string>();
  const firstWithName = new Map<string, string>();
  const drafts = items.slice(0, rules.mostTasks).map((item, index) => {
    const written =
      isRecord(item) && (typeof item.id === 'string' || typeof item.id === 'number') ? String(item.id) : '';
    const stem =
      written
        .trim()
        .replace(/[^\p{L}\p{N}_.-]+/gu, '_')
        .slice(0, 64) || `task-${index + 1}`;
    let id = stem;
    for (let suffix = index + 1; taken.has(id); suffix++) id = `${stem}-${suffix}`;
    taken.add(id);
    if (!firstWithName.has(written)) firstWithName.set(written, id);
    return { id, task: readTask(item, id, written, rules) };
  });

  const faults = new Map(drafts.flatMap(({ id, task }) => (typeof task === 'string' ? [[id, task] as const] : [])));
  const tasks = drafts.flatMap(({ task }) => (typeof task === 'string' ? [] : task));
  for (const task of tasks) {
    task.depends_on = task.depends_on.map((need) => {
      const sibling = firstWithName.get(need);
      const outside = rules.reachable.has(need);
      if (sibling !== undefined && !(outside && sibling === task.id)) return sibling;
      if (!outside)
        faults.set(task.id, `"depends_on" names "${excerpt(need, 64)}", which is not a task that it can wait for`);
      return OUTSIDE + need;
    });
  }
  const indexOf = new Map(tasks.map(({ id }, index) => [id, index]));
  const { order, cycles } = sortTasks(tasks.map((task) => task.depends_on.flatMap((need) => indexOf.get(need) ?? [])));
  for (const cycle of cycles) {
    const ids = cycle.map((index) => tasks[index]?.id as string);
    for (const id of ids) faults.set(id, `it is in a cycle: ${excerpt(ids.join(' > '), 200)}`);
  }
  const sound = new Set<string>();
  for (const task of order.map((index) => tasks[index] as GeneratedTask)) {
    if (!faults.has(task.id) && task.depends_on.every((need) => need.startsWith(OUTSIDE) || sound.has(need)))
      sound.add(task.id);
  }
  for (const { id } of drafts) {
    if (!sound.has(id)) problems.push(`Task "${id}": ${faults.get(id) ?? 'it depends on a faulty task'}.`);
  }
  return { tasks: tasks.filter(({ id }) => sound.has(id)), problems };
}

/** Marks a dependency on a task outside the plan, which may have the same id as one inside. */
export const OUTSIDE = '/';

/** The array with the most tasks, bare or wrapped in an object; else the single objects; else an empty array. */
function plansIn(values: unknown[]): unknown[] | undefined {
  const arrays = values.flatMap((value): unknown[][] => {
    if (Array.isArray(value)) return [value];
    const inside = isRecord(value) && !looksLikeTask(value) ? Object.values(value).filter(Array.isArray) : [];
    return inside.length === 1 ? inside : inside.filter((array) => array.some(looksLikeTask));
  });
  const count = (array: unknown[]): number => array.filter(looksLikeTask).length;
  const most = arrays.reduce((most, array) => Math.max(most, count(array)), 1);
  const best = arrays.findLast((array) => count(array) === most) ?? [];
  const singles = values.filter(looksLikeTask);
  if (best.length > 0 && most >= singles.length) return best;
  if (singles.length > 0) return singles;
  return arrays.find((array) => array.some(isRecord)) ?? arrays.find((array) => array.length === 0);
}

function names(value: unknown): string[] | undefined {
  if (value === undefined || value === null) return undefined;
  return [value]
    .flat()
    .filter((item) => item !== '')
    .map((item) => (typeof item === 'string' ? item : JSON.stringify(item)));
}

/** The task, or what is wrong with it. */
function readTask(item: unknown, id: string, writtenId: string, rules: PlanRules): GeneratedTask | string {
  if (!isRecord(item)) return 'it is not a JSON object';
  const { specialist, mandate, model, expected_output, temperature } = item;
  if (!writtenId.trim()) return '"id" is missing';
  if (typeof mandate !== 'string' || !mandate.trim()) return '"mandate" is missing';
  if (typeof specialist !== 'string') return '"specialist" is missing';
  if (!rules.specialists.includes(specialist)) {
    const guess = nearest(specialist, rules.specialists);
    return `there is no specialist "${excerpt(specialist, 64)}"; ${guess ? `did you mean "${guess}"` : 'use one from the list'}`;
  }
  const operations = names(item.operations);
  const odd = operations?.find((name) => !(OPERATIONS as readonly string[]).includes(name));
  if (odd) return `there is no operation "${excerpt(odd, 64)}"; the operations are ${OPERATIONS.join(', ')}`;
  if (item.generates_tasks === true && !rules.mayPlan)
    return 'it may not generate tasks, since planners are nested as deep as they may be';
  const task: GeneratedTask = {
    id,
    specialist,
    mandate,
    depends_on: names(item.depends_on) ?? [],
    // Any other name would let a model choose where the data goes, so it means the default.
    model: typeof model === 'string' && rules.models.includes(model) ? model : undefined,
    expected_output: typeof expected_output === 'string' ? expected_output : undefined,
    success_criteria: names(item.success_criteria),
    generates_tasks: item.generates_tasks === true || undefined,
    approval_required: item.approval_required === true || undefined,
    temperature: typeof temperature === 'number' && temperature >= 0 && temperature <= 2 ? temperature : undefined,
    tools: names(item.tools),
    operations: operations as Operation[] | undefined,
    mcp_servers: names(item.mcp_servers),
    files: names(item.files),
  };
  return rules.problemWith(task) ?? task;
}
