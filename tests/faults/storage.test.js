import { chmodSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import Database from 'better-sqlite3';
import { expect, onTestFinished, test } from 'vitest';
import { asker, chain, echo } from '../cli/flows.js';
import { commandLine, WEIR } from '../support/command.js';
import { errand, RESUME, RUN } from './errand.js';

function expectStorageError({ status, json, stderr }, remedy) {
  expect({ status, code: json.code }, stderr).toEqual({ status: 1, code: 'storage' });
  expect(stderr).toMatch(remedy);
}

/** A run that was stopped with `signal` when it came to its check. */
async function halfDone(signal) {
  let running;
  const intercept = (body) => asker(body) === 'check' && running.child.exitCode === null && running.child.kill(signal);
  const run = await errand({ intercept });
  running = run.weir.start(RUN);
  await running.ended;
  return run;
}

test.each([0, 200, 440])('when files cannot grow past %i blocks, the run stops and later resumes', async (blocks) => {
  const run = await errand();
  const limited = ['-c', `ulimit -f ${blocks}; exec "$@"`, 'sh', process.execPath, WEIR, ...RUN];
  expectStorageError(await run.weir.launch('sh', limited).ended, /disk has room/);
  expect(run.weir.server.requests.length > 0).toBe(blocks > 0);
  await run.finish();
});

test.each(['the file', 'its folder'])('when %s is read-only, nothing runs until that is mended', async (what) => {
  const run = await halfDone('SIGINT');
  const path = what === 'the file' ? run.database : run.weir.home;
  // Root heeds permissions only without this capability.
  const drop = process.getuid() === 0 ? ['setpriv', '--bounding-set=-dac_override', '--inh-caps=-dac_override'] : [];
  const resume = () => run.weir.launch('env', [...drop, process.execPath, WEIR, ...RESUME]).ended;
  const asked = run.weir.server.requests.length;
  chmodSync(path, 0o500);
  const refused = await resume();
  chmodSync(path, 0o700);
  expectStorageError(refused, /Make it writable/);
  expect(run.weir.server.requests).toHaveLength(asked);
  await run.expectWhole(await resume());
});

test('a lock that another program takes in mid-run is waited for, and then stops the run resumably', async () => {
  let other;
  const intercept = (body) => {
    if (asker(body) === 'check') other ??= new Database(run.database).exec('BEGIN EXCLUSIVE');
  };
  const run = await errand({ intercept });
  onTestFinished(() => other?.close());
  expectStorageError(await run.weir.run(RUN), /holds a lock.*weir runs resume r|weir runs resume r.*holds a lock/s);
  other.close();
  await run.finish();
});

const PAGE = 4096;

test.each([
  ['cut short', (bytes) => bytes.subarray(0, 3 * PAGE)],
  ['overwritten after its first page', (bytes) => Buffer.from(bytes).fill(0x55, PAGE)],
  ['changed inside a row', (bytes) => Buffer.from(bytes.toString('latin1').replaceAll('{"job":', '{#job":'), 'latin1')],
])('a journal that is %s is called damaged, and a restored copy resumes', async (_how, spoil) => {
  const run = await halfDone('SIGINT');
  const copy = readFileSync(run.database);
  writeFileSync(run.database, spoil(copy));
  expectStorageError(await run.weir.run(RESUME), /damaged/);
  expect(readFileSync(run.database).equals(spoil(copy))).toBe(true);
  writeFileSync(run.database, copy);
  await run.finish();
});

test('20 runs that start at once on a new journal all complete', async () => {
  const weir = await commandLine({ files: { 'flow.yaml': chain }, model: echo });
  const endings = await Promise.all(Array.from({ length: 20 }, () => weir.run(['flow', 'run', 'flow.yaml'])));
  for (const { status, stdout, stderr } of endings) expect([status, stdout], stderr).toEqual([0, 'c is done\n']);
  const { json } = await weir.run(['runs', 'list', '--limit', '50', '--json']);
  expect(json.map(({ status }) => status)).toEqual(Array(20).fill('completed'));
  expect(weir.server.requests).toHaveLength(60);
  expect(readdirSync(join(weir.home, 'weir.db-owners'))).toEqual([]);
});
