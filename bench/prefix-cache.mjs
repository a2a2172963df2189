// A swarm that shares a long context, on a real llama-server: Weir's prompts against the same with the mandate first.
// tests/real/setup.js says how the server and the model are found.   --tasks N  --kilobytes N
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { json } from 'node:stream/consumers';
import { pathToFileURL } from 'node:url';
import { parseArgs } from 'node:util';
import { startLlamaServer } from '../tests/real/setup.js';
import { range } from './prompts.mjs';
import { machine, shown, table } from './report.mjs';
import { stage } from './stage.mjs';

const SLOTS = 2;
const TOPICS = 'trade debt treaties roads taxes schools militia harbours coinage courts farming mail'.split(' ');
const { values } = parseArgs({
  options: { tasks: { type: 'string', default: '16' }, kilobytes: { type: 'string', default: '4' } },
});
const { folder, weir, passage, env } = stage();
const { DagExecutor } = await import(pathToFileURL(join(weir, 'dist/index.js')));
const model = process.env.WEIR_REAL_MODEL ?? 'HuggingFaceTB/SmolLM2-135M-Instruct';

const input = range(Math.ceil(Number(values.kilobytes) / 2))
  .map(passage)
  .join('\n');
const tasks = range(Number(values.tasks)).map((index) => ({
  id: `t${index}`,
  specialist: 'analyst',
  mandate: `Question ${index + 1}: in one word, does the text speak of ${TOPICS[index % TOPICS.length]}?`,
  tools: [],
}));

const mandateFirst = (text) => text.replace(/^(.*)\n\n(## Your task\n.*)$/s, '$2\n\n$1');
const rows = [await swarm('Weir: shared context first', (text) => text), await swarm('Mandate first', mandateFirst)];
console.log(table(['Prompt order', 'Wall time, s', 'Prompt tokens', 'From the cache'], rows));
console.log(`\n${tasks.length} tasks, ${SLOTS} slots, ${model.split('/').at(-1)}. ${machine()}.`);

/** Each order gets a fresh server, behind a relay that puts the prompt in that order and fixes the length of replies. */
async function swarm(title, reorder) {
  const server = await startLlamaServer({ model, slots: SLOTS });
  const relay = createServer(async (request, response) => {
    const body = request.method === 'POST' ? await json(request) : undefined;
    if (body) {
      body.messages.at(-1).content = reorder(body.messages.at(-1).content);
      body.grammar = 'root ::= "Yes" | "No"';
    }
    // A kept connection may be closing just as it is used again, and fetch would not retry.
    const sent = { method: request.method, headers: { connection: 'close' }, body: JSON.stringify(body) };
    const reply = await fetch(new URL(request.url, server.url), sent);
    response.writeHead(reply.status, { 'content-type': reply.headers.get('content-type') });
    Readable.fromWeb(reply.body).pipe(response);
  }).listen(0, '127.0.0.1');
  await once(relay, 'listening');
  try {
    const baseUrl = `http://127.0.0.1:${relay.address().port}/v1`;
    const start = performance.now();
    const { status, usage } = await new DagExecutor({ baseUrl, model: 'bench', home: folder, env }).run(tasks, {
      input,
    });
    const seconds = (performance.now() - start) / 1000;
    assert.deepEqual([status, usage.model_calls], ['completed', tasks.length]);
    return [
      title,
      shown(seconds),
      shown(usage.input_tokens),
      `${Math.round((100 * usage.cached_tokens) / usage.input_tokens)}%`,
    ];
  } finally {
    relay.close();
    await server.stop();
  }
}
