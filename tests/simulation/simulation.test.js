import { expect, test } from 'vitest';
import { simulate } from './simulate.js';

/** `WEIR_CRASH_POINTS` makes it longer, and `WEIR_SEED` starts it at the seed that a failure named. */
const wanted = Number(process.env.WEIR_CRASH_POINTS ?? 2000);
const firstSeed = Number(process.env.WEIR_SEED ?? 1);

test('random flows keep every promise through a crash at each journal write', {
  timeout: 120_000 + wanted * 100,
}, async () => {
  let [crashPoints, seed] = [0, firstSeed];
  const endings = new Set();
  while (crashPoints < wanted) {
    const outcome = await simulate(seed++);
    expect(outcome.faults.slice(0, 5)).toEqual([]);
    crashPoints += outcome.crashPoints;
    endings.add(outcome.result.status);
  }
  if (process.env.WEIR_CRASH_POINTS) console.log(`${crashPoints} crash points in ${seed - firstSeed} flows`);
  else expect([...endings].sort()).toEqual(['completed', 'failed']);
});

const PUBLIC = { confidentiality: 'public', integrity: 'trusted', sources: [] };
const without = (part, unwanted) => (group) => ({ ...group, [part]: group[part].filter((entry) => !unwanted(entry)) });

test.each([
  ['replies are not stored', without('checkpoint', (entry) => entry.result?.type === 'model'), /done again|made again/],
  ['the start of a side effect is not stored', without('checkpoint', (entry) => entry.value?.open), /happened twice/],
  ['nothing is synced', (group) => ({ ...group, sync: false }), /power cut.*happened twice/],
  [
    'labels are not stored',
    (group) => ({
      ...group,
      history: group.history.map((event) =>
        event.record ? { ...event, record: { ...event.record, label: PUBLIC } } : event,
      ),
    }),
    /data reached/,
  ],
  [
    'calls cost more than was reserved',
    (group) => ({
      ...group,
      history: group.history.map((event) =>
        event.usage ? { ...event, usage: { ...event.usage, output: 5000 } } : event,
      ),
    }),
    /passed the budget/,
  ],
])('it catches a planted fault: %s', async (_name, tamper, expected) => {
  let faults = [];
  for (let seed = 1; seed < 60 && !faults.some((fault) => expected.test(fault)); seed++)
    ({ faults } = await simulate(seed, { tamper }));
  expect(faults).toContainEqual(expect.stringMatching(expected));
});
