// What every engine is asked to do. Each work gives `run(engine)`, which is timed, and `check(result)`, which is not.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { lowerBound, randomDag } from './random-dag.mjs';

/** Calls in flight on the HTTP lines: Weir's default for a hosted model. */
export const SLOTS = 16;

const everyOnce = (calls) =>
  assert(
    calls.every((count) => count === 1),
    'Every agent must be called exactly once.',
  );

export const WORKS = {
  chain({ size, passage }) {
    const calls = new Uint8Array(size);
    let previous = '';
    const agent = async (index, input) => {
      assert(input.includes(previous), 'An agent must be given the output before its own.');
      calls[index]++;
      previous = passage(index);
      return previous;
    };
    return {
      run: (engine) => engine.chain(size, agent),
      check(output) {
        everyOnce(calls);
        assert.equal(output, passage(size - 1));
      },
    };
  },

  fanOut({ size, passage }) {
    const calls = new Uint8Array(size);
    const agent = async (index) => {
      calls[index]++;
      return passage(index);
    };
    return {
      run: (engine) => engine.fanOut(size, agent),
      check(outputs) {
        everyOnce(calls);
        for (let index = 0; index < size; index++) assert.equal(outputs[index], passage(index));
      },
    };
  },

  dag({ size, passage, seed, concurrency = Number.POSITIVE_INFINITY }) {
    const tasks = randomDag(size, seed);
    const calls = new Uint8Array(size);
    const outputs = [];
    let running = 0;
    const agent = async (index, input) => {
      assert(++running <= concurrency, 'More agents ran at once than allowed.');
      for (const need of tasks[index].needs) assert(input.includes(outputs[need]), 'An input is missing.');
      await sleep(tasks[index].ms);
      running--;
      calls[index]++;
      outputs[index] = passage(index);
      return outputs[index];
    };
    return {
      boundMs: lowerBound(tasks, concurrency),
      // These lines measure scheduling, and the others start-up, so a small DAG runs first, untimed.
      warmUp: (engine) => engine.dag(randomDag(10, seed), async (index) => passage(index), concurrency),
      run: (engine) => engine.dag(tasks, agent, concurrency),
      check: () => everyOnce(calls),
    };
  },

  // The model server checks the requests of these two.
  swarm: ({ size, passage }) => ({
    run: (engine) => engine.swarm(),
    check: (output) => assert.equal(output, passage(size)),
  }),

  oneCall: ({ passage }) => ({
    run: (engine) => engine.oneCall(),
    check: (output) => assert.equal(output, passage(0)),
  }),
};
