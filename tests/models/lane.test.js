import { getEventListeners } from 'node:events';
import { setImmediate as turn } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { createLane, LONGEST_STREAK } from '../../src/models/lane.ts';
import { never } from './harness.js';

/** The turns in the order in which the lane lets them in. */
async function admitted(lane, turns) {
  const seen = [];
  await Promise.all(
    turns.map(async (wanted) => {
      const release = await lane.acquire(wanted, never);
      seen.push(wanted);
      release();
    }),
  );
  return seen;
}

test('calls go by priority and then by order, even when the lane was idle', async () => {
  const turns = fc.array(fc.record({ priority: fc.nat(3), model: fc.constantFrom('a', 'b') }));
  const property = fc.asyncProperty(turns, async (drawn) => {
    const wanted = drawn.map((rest, position) => ({ ...rest, order: -position }));
    const ranked = wanted.toSorted((a, b) => b.priority - a.priority || a.order - b.order);
    expect(await admitted(createLane(1), wanted)).toEqual(ranked);
  });
  await fc.assert(property, { seed: 1 });
});

test('whoever gives up or releases twice, the slots are all used and never exceeded', async () => {
  const property = fc.asyncProperty(
    fc.integer({ min: 1, max: 4 }),
    fc.array(fc.boolean(), { maxLength: 30 }),
    async (slots, quits) => {
      const lane = createLane(slots, true);
      let running = 0;
      let most = 0;
      const outcomes = await Promise.allSettled(
        quits.map(async (quitting, order) => {
          const controller = new AbortController();
          const slot = lane.acquire({ priority: 0, order, model: `m${order % 3}` }, controller.signal);
          if (quitting) controller.abort('gave up');
          const release = await slot;
          most = Math.max(most, ++running);
          await turn();
          running--;
          release();
          release();
        }),
      );
      expect(outcomes.map(({ reason }) => reason === 'gave up')).toEqual(quits);
      expect(most).toBe(Math.min(slots, quits.filter((quitting) => !quitting).length));
    },
  );
  await fc.assert(property, { seed: 1 });
});

test('a local server loads each model once for calls of one priority', async () => {
  const turns = Array.from({ length: 150 }, (_, order) => ({ priority: 0, order, model: 'abc'[order % 3] }));
  const models = (await admitted(createLane(1, true), turns)).map(({ model }) => model);
  expect(models.join('')).toBe('a'.repeat(50) + 'b'.repeat(50) + 'c'.repeat(50));
});

test('the loaded model keeps a call of higher priority waiting, but not for ever', async () => {
  const others = Array.from({ length: 100 }, (_, order) => ({ priority: 0, order, model: 'a' }));
  const turns = [{ priority: 2, order: 0, model: 'a' }, { priority: 1, order: 0, model: 'b' }, ...others];
  const models = (await admitted(createLane(1, true), turns)).map(({ model }) => model);
  expect(models.indexOf('b')).toBe(LONGEST_STREAK + 1);
});

test('a call that has had its turn, or has given up, leaves no listener on its signal', async () => {
  const lane = createLane(1);
  const [served, givesUp] = [new AbortController(), new AbortController()];
  const turn = { priority: 0, order: 0, model: 'm' };
  await lane.acquire(turn, served.signal);
  const waiting = lane.acquire(turn, givesUp.signal);
  givesUp.abort();
  await expect(waiting).rejects.toThrow();
  expect([served, givesUp].flatMap(({ signal }) => getEventListeners(signal, 'abort'))).toEqual([]);
});
