import { once } from 'node:events';
import { createServer } from 'node:http';

const usage = { prompt_tokens: 50, completion_tokens: 500, total_tokens: 550 };

/** An OpenAI-compatible server on loopback. `answer(request)` gives the fields of the assistant's message. */
export async function startChatServer(answer) {
  const server = createServer((request, response) => {
    if (request.url !== '/v1/chat/completions') return response.writeHead(404).end();
    const chunks = [];
    request.on('data', (chunk) => chunks.push(chunk));
    request.on('end', () => {
      const asked = JSON.parse(Buffer.concat(chunks));
      const message = { role: 'assistant', ...answer(asked) };
      const choices = [{ index: 0, [asked.stream ? 'delta' : 'message']: message, finish_reason: 'stop' }];
      const body = JSON.stringify({ id: 'reply', model: 'bench', choices, usage });
      response.setHeader('content-type', asked.stream ? 'text/event-stream' : 'application/json');
      response.end(asked.stream ? `data: ${body}\n\ndata: [DONE]\n\n` : body);
    });
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  return { url: `http://127.0.0.1:${server.address().port}/v1`, close: () => server.close() };
}
