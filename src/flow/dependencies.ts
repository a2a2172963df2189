/** For each task, by position, the positions of those that it depends on. No function here recurses. */
export type Dependencies = readonly (readonly number[])[];

/** The tasks with dependencies first, and one cycle for each knot that prevents such an order. */
export function sortTasks(dependencies: Dependencies): { order: number[]; cycles: number[][] } {
  const order: number[] = [];
  const cycles: number[][] = [];
  const [UNSEEN, DONE] = [-1, -2];
  /** While a task is on the trail, its place there. */
  const place = new Int32Array(dependencies.length).fill(UNSEEN);
  const followed = new Int32Array(dependencies.length);
  for (let start = 0; start < dependencies.length; start++) {
    if (place[start] !== UNSEEN) continue;
    const trail = [start];
    place[start] = 0;
    /** The trail before this place is part of a reported cycle, or leads to one. */
    let reported = 0;
    while (trail.length > 0) {
      const task = trail.at(-1) as number;
      const next = dependencies[task]?.[(followed[task] as number)++];
      if (next === undefined) {
        place[task] = DONE;
        order.push(task);
        trail.pop();
        reported = Math.min(reported, trail.length);
      } else if (place[next] === UNSEEN) {
        place[next] = trail.push(next) - 1;
      } else if ((place[next] as number) >= reported) {
        cycles.push(trail.slice(place[next]));
        reported = trail.length;
      }
    }
  }
  return { order, cycles };
}

/** For each pair, whether `target` is `task` or something that it depends on, directly or not. */
export function reachesBack(
  dependencies: Dependencies,
  order: readonly number[],
  pairs: readonly { task: number; target: number }[],
): boolean[] {
  const answers = pairs.map(({ task, target }) => task === target || dependencies[task]?.includes(target) === true);
  const open = pairs.map((pair, index) => ({ ...pair, index })).filter(({ index }) => !answers[index]);
  // One pass over the graph settles 32 pairs, a bit each.
  const marks = new Int32Array(dependencies.length);
  for (let first = 0; first < open.length; first += 32) {
    const batch = open.slice(first, first + 32);
    marks.fill(0);
    for (const [bit, { target }] of batch.entries()) (marks[target] as number) |= 1 << bit;
    for (const task of order) {
      for (const dependency of dependencies[task] ?? []) (marks[task] as number) |= marks[dependency] as number;
    }
    for (const [bit, { task, index }] of batch.entries()) answers[index] = (((marks[task] as number) >> bit) & 1) === 1;
  }
  return answers;
}
