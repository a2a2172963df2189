// Fails when a folder of src/ imports from one that is listed after it.
import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join, sep } from 'node:path';

const order =
  'base trust config flow builder engine journal models tools agent runtime pipeline improve kinds cluster server cli'.split(
    ' ',
  );
const rank = (file) => (file.includes(sep) ? order.indexOf(file.split(sep)[0]) : order.length);

const faults = [];
for (const file of readdirSync('src', { recursive: true }).filter((name) => name.endsWith('.ts'))) {
  if (rank(file) < 0) faults.push(`src/${file}: its folder has no place in the import order`);
  for (const [, target] of readFileSync(join('src', file), 'utf8').matchAll(/(?:from |import ?\(?)'(\.[^']+)'/g)) {
    if (rank(join(dirname(file), target)) > rank(file)) faults.push(`src/${file}: may not import ${target}`);
  }
}
for (const fault of faults) console.error(fault);
process.exitCode = faults.length > 0 ? 1 : 0;
