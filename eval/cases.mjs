// The evaluation set, the options that every script takes, and the folder of saved results.
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';

const here = fileURLToPath(new URL('.', import.meta.url));
const readJson = (file) => JSON.parse(readFileSync(file, 'utf8'));

export const { values: options } = parseArgs({
  options: {
    'base-url': { type: 'string' },
    model: { type: 'string', default: 'default' },
    out: { type: 'string', default: join(here, 'results') },
    jobs: { type: 'string', default: '1' },
    only: { type: 'string', default: '' },
  },
});

export const requests = readJson(join(here, 'requests.json'));

export const packs = readJson(join(here, 'packs.json')).map((pack) => {
  const folder = join(here, 'sources', pack.id);
  const files = readdirSync(folder).map((name) => ({ name, text: readFileSync(join(folder, name), 'utf8') }));
  return { ...pack, folder, files };
});

export const resultFile = (step, id) => join(options.out, step, `${id}.json`);

export function saved(step, id) {
  return existsSync(resultFile(step, id)) ? readJson(resultFile(step, id)) : undefined;
}

/** Does `work` for each case that has no saved result, and saves each as it comes, so a run can be continued. */
export async function forEachCase(step, cases, work) {
  mkdirSync(join(options.out, step), { recursive: true });
  const queue = cases.filter(({ id }) => new RegExp(options.only).test(id) && !saved(step, id)).values();
  const worker = async () => {
    for (const each of queue) {
      const started = Date.now();
      const result = await work(each);
      if (result === undefined) continue;
      writeFileSync(resultFile(step, each.id), JSON.stringify(result, null, 2));
      console.error(`${step} ${each.id}: ${Math.round((Date.now() - started) / 1000)} s`);
    }
  };
  await Promise.all(Array.from({ length: Number(options.jobs) }, worker));
}
