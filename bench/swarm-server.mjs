import assert from 'node:assert/strict';
import { startChatServer } from './chat-server.mjs';
import { mandateOf, PLAN, partIn, range, SYNTHESIZE } from './prompts.mjs';

/** A model server that answers at once, for a planner, `size` agents and a synthesizer. */
export async function startSwarmServer(size, passage) {
  const tasks = range(size).map((index) => ({ id: `part-${index}`, specialist: 'worker', mandate: mandateOf(index) }));
  const plan = JSON.stringify({ tasks });
  let prompts = [];
  const answer = (prompt) => {
    prompts.push(prompt);
    if (prompt.endsWith(SYNTHESIZE)) return passage(size);
    return prompt.includes(PLAN) ? plan : passage(partIn(prompt));
  };

  return {
    ...(await startChatServer(({ messages }) => ({ content: answer(messages.at(-1).content) }))),
    /** Throws unless the requests since the last check were exactly those of the work. */
    check(work) {
      const seen = prompts;
      prompts = [];
      if (work === 'oneCall') return assert.deepEqual(seen.map(partIn), [0]);
      const parts = seen.slice(1, -1).map(partIn);
      assert.deepEqual(
        parts.sort((a, b) => a - b),
        range(size),
      );
      for (const index of parts) assert(seen.at(-1).includes(passage(index)), 'The synthesizer missed an output.');
    },
  };
}
