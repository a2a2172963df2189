import { isRecord } from '../base/json.ts';
import type { Backend, RawReply, Surroundings, Target } from './backend.ts';
import { classify, type Failure, failureIn, TransientError } from './faults.ts';
import { parseJson, record, string } from './fields.ts';
import { type HttpResponse, textOf } from './http.ts';
import { usageOf } from './openai-reply.ts';
import { failureOf, parseUrl, Server } from './server.ts';
import type { ModelRequest } from './types.ts';

/**
 * Ask Sage's own query endpoint, which serves all of its models. Its tool calling differs from model to model, so
 * tools are described in the prompt. It has no JSON mode and no limit on the length of a reply.
 */
export function connectAskSage(target: Target, { http }: Surroundings): Backend {
  const base = parseUrl(target.provider.base_url ?? '');
  base.pathname = base.pathname.replace(/\/(server(\/.*)?)?$/, '');
  const server = new Server(http, base, target, { 'x-access-tokens': target.provider.api_key ?? '' });
  const model = target.model ?? '';
  const list = async () =>
    [(await server.lookUp('server/get-models', {}))?.response].flat().map(string).filter(Boolean);

  return {
    provider: 'asksage',
    model,
    hosted: !server.local,
    endpoint: server.label,
    nativeTools: false,
    async call(request, signal) {
      const response = await server.send(server.at('server/query'), requestBody(model, request), signal);
      const outcome = (await failureOf(response)) ?? (await readAnswer(response, server.label));
      if ('status' in outcome) throw await classify(outcome, server, model, list);
      return outcome;
    },
  };
}

function requestBody(model: string, { messages, temperature }: ModelRequest): Record<string, unknown> {
  const turns = messages
    .filter(({ role }) => role !== 'system')
    .map(({ role, text }) => ({ user: role === 'assistant' ? 'gpt' : 'me', message: text }));
  return {
    model,
    message: turns.length === 1 ? turns[0]?.message : turns,
    // Without one, the service adds a long persona of its own.
    system_prompt: messages.find(({ role }) => role === 'system')?.text || 'Do as the user asks.',
    temperature: temperature === undefined ? undefined : Math.min(temperature, 1),
    // By default the service mixes all of the account's data into the prompt, where no label would follow it.
    dataset: 'none',
    limit_references: 0,
    live: 0,
    usage: true,
  };
}

/** Failures come with HTTP 200: as a status in the body, or even as the text of the answer. */
async function readAnswer(response: HttpResponse, from: string): Promise<RawReply | Failure> {
  const body = parseJson(await textOf(response));
  const failure = isRecord(body) ? failureIn(body) : undefined;
  if (failure) return failure;
  const { message, usage } = record(body);
  if (typeof message !== 'string') throw new TransientError(`${from} sent a reply with no message.`);
  if (!usage && message.startsWith('Sorry, this model is no longer available')) return { status: 404, body: message };
  return { text: message, calls: [], cutOff: false, usage: usageOf(record(record(usage).model_tokens ?? usage)) };
}
