// Times Weir's other features through the command, the library and the HTTP API.
//   --cases a,b  --ways command,library,api  --samples N
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';
import { parseArgs, promisify } from 'node:util';
import { startChatServer } from './chat-server.mjs';
import { CASES } from './feature-cases.mjs';
import { range } from './prompts.mjs';
import { chosen, machine, median, shown, table } from './report.mjs';
import { stage } from './stage.mjs';

const WAYS = { command: 'Command', library: 'Library', api: 'HTTP API' };
const string = { type: 'string' };
const { values } = parseArgs({ options: { cases: string, ways: string, samples: { ...string, default: '3' } } });
const ways = chosen(values.ways, WAYS);
const staged = stage();
const weir = await import(pathToFileURL(join(staged.weir, 'dist/index.js')));
const program = join(staged.weir, 'dist/weir.js');

const rows = [];
for (const name of chosen(values.cases, CASES)) {
  for (const size of CASES[name].sizes) {
    rows.push([CASES[name].title(size.toLocaleString('en')), ...(await timeEachWay(CASES[name], size))]);
    console.error(rows.at(-1).join('  '));
  }
}
console.log(table(['ms', ...ways.map((way) => WAYS[way])], rows));
console.log(`\nMedians of ${values.samples}. ${machine()}.`);

async function timeEachWay({ prepare }, size) {
  const folder = mkdtempSync(join(staged.folder, 'case-'));
  const home = join(folder, 'home');
  const env = { ...staged.env, WEIR_HOME: home };
  const server = await startChatServer((request) => work.answer(request));
  const flags = ['--base-url', server.url, '--model', 'bench', '--concurrency', '16'];
  const options = { home, env, baseUrl: server.url, model: 'bench', concurrency: 16, flags };
  const command = async (...args) => {
    const running = promisify(execFile)(process.execPath, [program, ...args, '--json'], {
      env,
      cwd: folder,
      maxBuffer: 2 ** 30,
    });
    running.child.stdin.end();
    return JSON.parse((await running).stdout);
  };
  const page = ways.includes('api') ? await startPage(flags, { env, cwd: folder }) : undefined;
  const work = await prepare(size, { folder, weir, options, passage: staged.passage, command, ...page });

  const cells = [];
  try {
    for (const way of ways) {
      const times = [];
      for (const _ of work[way] ? range(Number(values.samples)) : []) {
        await work.before?.();
        const start = performance.now();
        const result = await work[way]();
        times.push(performance.now() - start);
        work.check?.(result);
      }
      cells.push(times.length > 0 ? shown(median(times)) : '');
    }
  } finally {
    await page?.stop();
    server.close();
  }
  return cells;
}

async function startPage(flags, options) {
  const child = spawn(process.execPath, [program, 'ui', '--json', ...flags], options);
  process.on('exit', () => child.kill());
  const exited = once(child, 'exit');
  const [line] = await Promise.race([once(createInterface(child.stdout), 'line'), exited]);
  if (!line?.includes?.('token=')) throw new Error('"weir ui" did not start. Build the page too: npm run build');
  const link = new URL(JSON.parse(line).url);
  const headers = { authorization: `Bearer ${link.searchParams.get('token')}`, 'content-type': 'application/json' };
  const api = async (path, body) => {
    const request = { method: body ? 'POST' : 'GET', headers, body: JSON.stringify(body) };
    const response = await fetch(`${link.origin}/api/${path}`, request);
    if (!response.ok) throw new Error(await response.text());
    return response.json();
  };
  return {
    api,
    /** Starts or resumes a run, and gives its result. */
    async finish(path, body) {
      const { id } = await api(path, body);
      while ((await api('runs?limit=1'))[0].status === 'running') await sleep(10);
      return api(`runs/${id}`);
    },
    stop: () => child.kill() && exited,
  };
}
