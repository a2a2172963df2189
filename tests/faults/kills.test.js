import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { test } from 'vitest';
import { errand } from './errand.js';

const KILLS = Number(process.env.WEIR_KILLS ?? 10);
const seed = Number(process.env.WEIR_SEED ?? 1);

/** A kill comes some time after the nth request of a process. After none, it falls in the start-up or the replay. */
const moment = fc.oneof(
  { weight: 1, arbitrary: fc.record({ requests: fc.constant(0), ms: fc.nat(500) }) },
  { weight: 4, arbitrary: fc.record({ requests: fc.integer({ min: 1, max: 4 }), ms: fc.nat(30) }) },
);

test(`after ${KILLS} kills at random moments, no recorded call or effect has repeated and no child is left`, {
  timeout: KILLS * 30_000,
}, async () => {
  const moments = fc.sample(moment, { seed, numRuns: KILLS * 20, unbiased: true });
  let kills = 0;
  while (kills < KILLS) {
    let count;
    const aim = ({ child }) => {
      let { requests, ms } = moments.pop();
      count = () => requests-- === 0 && kills < KILLS && sleep(ms).then(() => child.kill('SIGKILL'));
      count();
    };
    const run = await errand({ intercept: () => void count() });
    let ended = await run.goOn(aim);
    for (; ended.signal === 'SIGKILL'; ended = await run.goOn(aim)) kills++;
    await run.expectWhole(ended);
  }
});
