import type { TaskShape } from '../../../src/engine/machine.ts';

/** One box of the picture: a task, or several that would not fit. */
export interface Box {
  id: string;
  title: string;
  members: string[];
}

export interface Grouping {
  boxes: Box[];
  links: { from: string; to: string }[];
  boxOf: Map<string, Box>;
}

/** More tasks than this side by side become one box. */
const WIDEST = 8;
const MOST_BOXES = 60;
const MOST_LINKS = 250;
const BANDS = 8;

/**
 * Puts any number of tasks into few enough boxes to lay out and to read. A box holds tasks of one depth, or of
 * neighbouring depths, so the picture has no cycle that the run lacks. Boxes named in `opened` are taken apart.
 */
export function groupTasks(tasks: TaskShape[], opened: ReadonlySet<string> = new Set()): Grouping {
  const family = familyOf(tasks);
  const depths = depthsOf(tasks, family);
  const depth = ({ id }: TaskShape): number => depths.get(id) ?? 0;
  const deepest = tasks.reduce((most, task) => Math.max(most, depth(task)), 0);
  const ifItFits = (boxes: Box[]): Grouping | undefined => {
    const grouping = boxes.length > MOST_BOXES ? undefined : linked(boxes, tasks, family);
    return grouping && grouping.links.length <= MOST_LINKS ? grouping : undefined;
  };
  const band = (task: TaskShape): string => `band ${Math.floor((depth(task) * BANDS) / (deepest + 1))}`;
  const closed =
    ifItFits(boxUp(tasks, (task) => `${depth(task)} ${task.parent ?? ''}`, WIDEST)) ??
    ifItFits(boxUp(tasks, (task) => `${depth(task)}`, 3)) ??
    linked(boxUp(tasks, band, 1), tasks, family);
  if (opened.size === 0) return closed;
  const apart = closed.boxes.flatMap((box) => (opened.has(box.id) && canOpen(box) ? box.members.map(single) : box));
  return linked(apart, tasks, family);
}

export const canOpen = ({ members }: Box): boolean => members.length <= 24;

const single = (id: string): Box => ({ id: `task ${id}`, title: id, members: [id] });

function boxUp(tasks: TaskShape[], keyOf: (task: TaskShape) => string, widest: number): Box[] {
  const groups = new Map<string, TaskShape[]>();
  for (const task of tasks) append(groups, keyOf(task), task);
  return [...groups].flatMap(([key, group]) => {
    const members = group.map(({ id }) => id);
    return members.length > widest ? { id: `group ${key}`, title: titleOf(group), members } : members.map(single);
  });
}

/** The name that the tasks share but for a number, else the task that added them, else the first and the last. */
function titleOf(group: TaskShape[]): string {
  const [stem, ...otherStems] = new Set(group.map(({ id }) => id.replace(/[\d.]+\]?$/, '')));
  const [parent, ...otherParents] = new Set(group.map((task) => task.parent));
  if (stem && otherStems.length === 0) return `${stem}…${group[0]?.id.endsWith(']') ? ']' : ''}`;
  return parent && otherParents.length === 0 ? `from ${parent}` : `${group[0]?.id} … ${group.at(-1)?.id}`;
}

interface Family {
  /** What a task waits for, its parent aside. */
  needs: Map<string, string[]>;
  /** The tasks that a task added and that none of the others waits for. What follows it follows these. */
  lastChildren: Map<string, string[]>;
  /** Tasks that wait for no sibling, and so follow their parent. */
  first: Set<string>;
}

function familyOf(tasks: TaskShape[]): Family {
  const byId = new Map(tasks.map((task) => [task.id, task]));
  const family: Family = { needs: new Map(), lastChildren: new Map(), first: new Set() };
  const followed = new Set<string>();
  for (const { id, parent, dependsOn } of tasks) {
    const needs = dependsOn.filter((need) => need !== parent && byId.has(need));
    const siblings = needs.filter((need) => byId.get(need)?.parent === parent);
    for (const sibling of siblings) followed.add(sibling);
    if (siblings.length === 0 && parent !== undefined && byId.has(parent)) family.first.add(id);
    family.needs.set(id, needs);
  }
  for (const { id, parent } of tasks)
    if (parent !== undefined && !followed.has(id)) append(family.lastChildren, parent, id);
  return family;
}

/** The longest way to each task. A task has a start and an end, with the tasks that it added between them. */
function depthsOf(tasks: TaskShape[], { needs, lastChildren, first }: Family): Map<string, number> {
  type Point = { depth: number; waits: number; next: [Point, number][] };
  const point = (): Point => ({ depth: 0, waits: 0, next: [] });
  const points = new Map(tasks.map(({ id }) => [id, { start: point(), end: point() }]));
  const at = (id: string) => points.get(id) as { start: Point; end: Point };
  const join = (from: Point, to: Point, length: number): void => {
    from.next.push([to, length]);
    to.waits++;
  };
  for (const { id, parent } of tasks) {
    const { start, end } = at(id);
    join(start, end, 0);
    if (first.has(id)) join(at(parent as string).start, start, 1);
    for (const need of needs.get(id) ?? []) join(at(need).end, start, 1);
    for (const child of lastChildren.get(id) ?? []) join(at(child).end, end, 0);
  }
  const ready = [...points.values()].map(({ start }) => start).filter(({ waits }) => waits === 0);
  for (const { depth, next } of ready) {
    for (const [later, length] of next) {
      later.depth = Math.max(later.depth, depth + length);
      if (--later.waits === 0) ready.push(later);
    }
  }
  return new Map(tasks.map(({ id }) => [id, at(id).start.depth]));
}

function linked(boxes: Box[], tasks: TaskShape[], { needs, lastChildren, first }: Family): Grouping {
  const boxOf = new Map(boxes.flatMap((box) => box.members.map((id) => [id, box] as const)));
  const known = new Map<string, Box[]>();
  const exits = (id: string): Box[] => {
    const found = known.get(id) ?? [...new Set(lastChildren.get(id)?.flatMap(exits) ?? [boxOf.get(id) as Box])];
    known.set(id, found);
    return found;
  };
  const sources = new Map(boxes.map((box) => [box, new Set<Box>()]));
  for (const { id, parent } of tasks) {
    const before = sources.get(boxOf.get(id) as Box);
    if (first.has(id)) before?.add(boxOf.get(parent as string) as Box);
    for (const need of needs.get(id) ?? []) for (const exit of exits(need)) before?.add(exit);
  }
  const links = [...sources].flatMap(([to, before]) =>
    [...before].filter((from) => from !== to).map((from) => ({ from: from.id, to: to.id })),
  );
  return { boxes, links, boxOf };
}

export function append<Key, Value>(lists: Map<Key, Value[]>, key: Key, value: Value): void {
  if (!lists.get(key)?.push(value)) lists.set(key, [value]);
}
