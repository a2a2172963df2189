// What the other engines leave to their user, written as lightly as it can be.
import { SYNTHESIZE, SYSTEM } from '../prompts.mjs';
import { SLOTS } from '../works.mjs';

// Importing node:http would load undici too, which is a large part of a short process.
const { Agent, request } = process.getBuiltinModule('node:http');

const messagesFor = (prompt) => [
  { role: 'system', content: SYSTEM },
  { role: 'user', content: prompt },
];

/** Gives `ask(prompt)`: bare keep-alive HTTP with no streaming, retries or timeouts, or LangChain's own client. */
export async function modelClient({ url, ownClient }) {
  if (ownClient) {
    const { ChatOpenAI } = await import('@langchain/openai');
    const configuration = { baseURL: url };
    const model = new ChatOpenAI({ model: 'bench', apiKey: 'none', maxConcurrency: SLOTS, configuration });
    return async (prompt) => (await model.invoke(messagesFor(prompt))).content;
  }
  const options = { method: 'POST', agent: new Agent({ keepAlive: true }) };
  return limited(
    SLOTS,
    (prompt) =>
      new Promise((resolve, reject) => {
        const read = (response) => {
          const chunks = [];
          response.on('data', (chunk) => chunks.push(chunk));
          response.on('end', () => resolve(JSON.parse(Buffer.concat(chunks)).choices[0].message.content));
        };
        request(`${url}/chat/completions`, options, read)
          .on('error', reject)
          .end(JSON.stringify({ model: 'bench', messages: messagesFor(prompt) }));
      }),
  );
}

export const mandatesIn = (plan) => JSON.parse(plan).tasks.map(({ mandate }) => mandate);

export const synthesisOf = (outputs) => `${outputs.join('\n\n')}\n\n${SYNTHESIZE}`;

/** `work`, with at most `slots` calls at once, first come first served. */
export function limited(slots, work) {
  const waiting = [];
  let free = slots;
  return async (...args) => {
    if (free-- <= 0) await new Promise((resolve) => waiting.push(resolve));
    try {
      return await work(...args);
    } finally {
      free++;
      waiting.shift()?.();
    }
  };
}

/** Starts each task of a DAG once the promises of its inputs have resolved. */
export function wire(tasks, start) {
  const outputs = [];
  for (const [index, { needs }] of tasks.entries())
    outputs.push(Promise.all(needs.map((need) => outputs[need])).then((inputs) => start(index, inputs.join('\n'))));
  return Promise.all(outputs);
}
