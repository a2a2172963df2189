import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { mandateOf, PLAN, partIn, range, SYNTHESIZE } from './prompts.mjs';

const usage = { prompt_tokens: 50, completion_tokens: 500, total_tokens: 550 };

/** An OpenAI-compatible server that answers at once, for a planner, `size` agents and a synthesizer. */
export async function startModelServer(size, passage) {
  const tasks = range(size).map((index) => ({ id: `part-${index}`, specialist: 'worker', mandate: mandateOf(index) }));
  const plan = JSON.stringify({ tasks });
  let prompts = [];
  const answer = (prompt) => {
    prompts.push(prompt);
    if (prompt.endsWith(SYNTHESIZE)) return passage(size);
    return prompt.includes(PLAN) ? plan : passage(partIn(prompt));
  };

  const server = createServer((request, response) => {
    if (request.url !== '/v1/chat/completions') return response.writeHead(404).end();
    const chunks = [];
    request.on('data', (chunk) => chunks.push(chunk));
    request.on('end', () => {
      const { messages, stream } = JSON.parse(Buffer.concat(chunks));
      const message = { role: 'assistant', content: answer(messages.at(-1).content) };
      const choices = [{ index: 0, [stream ? 'delta' : 'message']: message, finish_reason: 'stop' }];
      const body = JSON.stringify({ id: 'reply', model: 'bench', choices, usage });
      response.setHeader('content-type', stream ? 'text/event-stream' : 'application/json');
      response.end(stream ? `data: ${body}\n\ndata: [DONE]\n\n` : body);
    });
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');

  return {
    url: `http://127.0.0.1:${server.address().port}/v1`,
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
    close: () => server.close(),
  };
}
