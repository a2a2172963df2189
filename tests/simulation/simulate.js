import { mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { makeConfig } from '../../src/config/load.ts';
import { allKinds } from '../../src/kinds/index.ts';
import { Runner } from '../../src/runtime/runner.ts';
import { exceeds } from '../../src/trust/label.ts';
import { CRASH, CRASHES, crashingJournal } from './crashing-journal.js';
import { randomFlow } from './flows.js';
import { otherRun } from './other-runs.js';
import { createWorld, levelsIn } from './world.js';

const config = makeConfig();

/** Runs the seed's flow whole, then once for each of its commits with a crash there. Gives each broken promise. */
export async function simulate(seed, { tamper, crashes = CRASHES, generate = seed % 8 ? randomFlow : otherRun } = {}) {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'weir-simulation-')));
  try {
    const scenario = { seed, folder, tamper, ...(await generate(seed, folder, config)) };
    const whole = await play(scenario);
    const faults = whole.faults.map((fault) => `seed ${seed}, no crash: ${fault}`);
    for (let at = 1; at <= whole.commits; at++) {
      const crash = { seed, at, how: CRASHES[(at + seed) % CRASHES.length] };
      if (!crashes.includes(crash.how)) continue;
      const broken = await play(scenario, crash);
      faults.push(
        ...[...broken.faults, ...differences(scenario, whole, broken)].map(
          (fault) => `seed ${seed}, ${crash.how} at commit ${at}: ${fault}`,
        ),
      );
    }
    return { faults, crashPoints: whole.commits, result: whole.result };
  } finally {
    rmSync(folder, { recursive: true });
  }
}

/** One run to its end, through a crash, questions and pauses for budget. */
async function play({ seed, folder, spec, concurrency, tokens: firstBudget, tamper, setting, reply, remains }, crash) {
  const world = createWorld(seed, crash?.at ?? 0, reply);
  const { journal, log } = crashingJournal(crash, tamper);
  const { faults } = world;
  let [tokens, result, recordedCalls, callsBefore] = [firstBudget, undefined, [], 0];
  for (let sitting = 0; sitting < 100 && !['completed', 'failed'].includes(result?.status); sitting++) {
    const runner = new Runner({
      journal,
      kinds: allKinds,
      config,
      home: folder,
      env: {},
      named: world.named,
      namedTools: world.tools,
      concurrency,
      budget: { tokens },
      now: () => world.time,
      ...setting,
    });
    const watch = seed % 2 ? { onApproval: world.decide } : {};
    try {
      result = await (sitting
        ? runner.resume('run', watch)
        : runner.start(spec(world.tools), { ...watch, runId: 'run' }));
    } catch (error) {
      if (error.message !== CRASH) throw error;
      recordedCalls = log.steps.flatMap(({ result: step }) => world.calls[step?.reply?.opaque] ?? []);
      callsBefore = world.calls.length;
      result = await runner.runs.result('run');
    }
    if (result.usage.input_tokens + result.usage.output_tokens > tokens) faults.push('the spend passed the budget');
    for (const request of result.requests)
      await runner.runs.answer('run', world.decide(request), { request: request.id });
    if (result.error?.includes('--max-tokens')) tokens *= 2;
  }
  await journal.close();

  if (!['completed', 'failed'].includes(result.status)) faults.push(`the run never ended: ${result.status}`);
  for (const [id, { status, output, error, taint }] of Object.entries(result.tasks)) {
    if (!['completed', 'failed', 'skipped'].includes(status)) faults.push(`the task ${id} never ended: ${status}`);
    if (levelsIn(output ?? '').some((level) => exceeds(level, taint.confidentiality)))
      faults.push(`the label of ${id} dropped`);
    if (/undefined|is not a function|not iterable/.test(error)) faults.push(`the engine broke in ${id}: ${error}`);
  }
  const places = new Set();
  for (const { job, key } of log.steps)
    if (places.size === places.add(`${job} ${key}`).size) faults.push(`the recorded step ${job} ${key} was done again`);
  return {
    faults,
    result,
    commits: log.commits,
    sent: [[...world.sent].sort(), remains?.()],
    calls: [...recordedCalls, ...world.calls.slice(callsBefore)],
  };
}

/** Where no race can change the outcome, a crash must not either. */
function differences({ settled, exact, steady = (text) => text }, whole, broken) {
  const outcome = ({ result }) => ({
    status: result.status,
    output: steady(result.output),
    tasks: Object.fromEntries(
      Object.entries(result.tasks).map(([id, { status, output, taint }]) => [
        id,
        { status, output: steady(output), taint },
      ]),
    ),
  });
  const faults = [];
  if (settled && !isDeepStrictEqual(outcome(whole), outcome(broken)))
    faults.push('the outcome differs from that of a run with no crash');
  if (exact && !isDeepStrictEqual(whole.sent, broken.sent)) faults.push('the side effects differ');
  if (exact && broken.calls.length > whole.calls.length) faults.push('a recorded model call was made again');
  return faults;
}
