import { availableParallelism, cpus, loadavg, type } from 'node:os';

export const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

/** Whole numbers from 100 up, and three digits below. */
export const shown = (value) => (value >= 99.95 ? Math.round(value).toLocaleString('en') : value.toPrecision(3));

export function table(header, rows) {
  const rule = header.map((_, column) => (column === 0 ? '---' : '--:'));
  return [header, rule, ...rows].map((cells) => `| ${cells.join(' | ')} |`).join('\n');
}

export function machine() {
  const cores = `${availableParallelism()} cores of ${cpus()[0].model.trim()}`;
  return `${cores}, ${type()}, Node ${process.versions.node}, load average ${loadavg()[1].toFixed(1)}`;
}

/** The names in a comma-separated option, or all of `known` without it. */
export function chosen(option, known) {
  const names = option?.split(',') ?? Object.keys(known);
  const unknown = names.find((name) => !Object.hasOwn(known, name));
  if (unknown !== undefined) throw new Error(`There is no "${unknown}". Choose from ${Object.keys(known).join(', ')}.`);
  return names;
}
