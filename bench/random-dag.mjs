/** `size` tasks of 20 to 200 ms, each needing up to three earlier ones. The same seed gives the same graph. */
export function randomDag(size, seed) {
  let state = 1234567 * (seed + 1);
  const below = (limit) => {
    state = (state * 48271) % 2147483647;
    return Math.floor((state / 2147483647) * limit);
  };
  return Array.from({ length: size }, (_, index) => ({
    ms: 20 + below(181),
    needs: index === 0 ? [] : [...new Set(Array.from({ length: below(4) }, () => below(index)))],
  }));
}

/** No schedule is shorter than the critical path, or than the work shared evenly among the slots. */
export function lowerBound(tasks, concurrency = Number.POSITIVE_INFINITY) {
  const ends = [];
  for (const { ms, needs } of tasks) ends.push(ms + Math.max(0, ...needs.map((need) => ends[need])));
  return Math.max(...ends, tasks.reduce((sum, { ms }) => sum + ms, 0) / concurrency);
}
