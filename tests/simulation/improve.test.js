import { test } from 'vitest';
import { improveRun } from './improve-runs.js';
import { simulate } from './simulate.js';

/** Real git makes a crash point here far dearer than in other runs, so the same variables give fewer of them. */
const runs = Math.ceil(Number(process.env.WEIR_CRASH_POINTS ?? 2000) / 1000);
const firstSeed = Number(process.env.WEIR_SEED ?? 7);
const timeout = 300_000;

test.concurrent.for(Array.from({ length: runs }, (_run, index) => firstSeed + index))(
  'the improve run of seed %i makes each edit and commit once, through a crash at each journal write',
  { timeout },
  async (seed, { expect }) => {
    const { faults, result } = await simulate(seed, { generate: improveRun });
    expect(faults.slice(0, 5)).toEqual([]);
    if (result.status === 'failed') expect(result.error).toContain('A person refused');
    else expect(result.data.fixes.length).toBeGreaterThanOrEqual(2);
  },
);

test.concurrent('it catches a planted fault: the branch moves before its commit is synced', { timeout }, async ({
  expect,
}) => {
  const tamper = (group) => ({ ...group, sync: false });
  const { faults } = await simulate(5, { generate: improveRun, tamper, crashes: ['power cut'] });
  expect(faults).toContainEqual(expect.stringMatching(/power cut.*the outcome differs/));
});
